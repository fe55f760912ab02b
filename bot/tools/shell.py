"""Decides where a command runs and what that needs: for the agent, and for checks and probes."""

import re
from typing import Annotated

from msgspec import Meta
from msgspec.structs import replace

from bot.authority import Authority, Grant, Need
from bot.tools import grants
from bot.tools.context import ToolContext
from bot.tools.tool import Outcome, ToolError
from bot.workspace import process

DEFAULT_SECONDS = 120
CHECK_SECONDS = 900
MAX_SECONDS = 1800
MAX_COMMAND_BYTES = 100_000  # Linux takes 128 KiB in one argument

NETWORK = Grant("network")
OFFLINE = re.compile(
    r"could(?: not|n't) (?:resolve|connect)|(?:unable|failed) to (?:resolve host|connect)"
    r"|failure in name resolution|name or service not known|nodename nor servname|no such host"
    r"|network is unreachable|no route to host|connection (?:refused|timed out|reset)"
    r"|connection to the server .{0,200} was refused|error connecting to|dial tcp|dns error"
    r"|\b(?:ENOTFOUND|EAI_AGAIN|ECONNREFUSED|ENETUNREACH)\b",
    re.IGNORECASE,
)
_UNWRITABLE = re.compile(r"(?i)read-only file system|resource busy|operation not permitted")
_UNSEEN = re.compile(
    r"auth login|not logged in|credentials|publickey|command not found|\.sock\b"
    r"|/(?:home|root|Users|var|run|mnt|srv)/.{0,200}no such file",
    re.IGNORECASE,
)


async def shell(
    ctx: ToolContext,
    command: str,
    network: Annotated[bool, Meta(description="Sandbox with network")] = False,
    outside: Annotated[bool, Meta(description="No sandbox: the user's files and logins")] = False,
    timeout: Annotated[float, Meta(description="Seconds: 120, at most 1800")] = DEFAULT_SECONDS,
) -> Outcome:
    """Run a bash command in the workspace, with no stdin. It is sandboxed: no network, no home
    folder, and only workspace writes last. `network` and `outside` may ask the user, so set them
    only when needed. Background processes end with the command."""
    _check(command)
    if not 0 < timeout <= MAX_SECONDS:
        raise ToolError(f"timeout is in seconds: more than 0 and at most {MAX_SECONDS}.")
    if outside or ctx.gate.authority is Authority.YOLO or await ctx.workspace.sandbox_problem():
        return _outcome(await _outside(ctx, command, timeout))
    write = ctx.gate.authority.covers(Authority.SAFE)
    done = await _sandboxed(ctx, command, timeout, write=write, network=network)
    return _outcome(done, _advice(done, write, network))


async def run_check(ctx: ToolContext, command: str) -> Outcome:
    """Run a command that the engine starts, with as much as the authority and grants give."""
    return _outcome(await run_unattended(ctx, command, CHECK_SECONDS))


async def run_script(ctx: ToolContext, command: str) -> Outcome:
    """As `run_check`, but `yolo` alone is not enough: the script may have been edited since."""
    if ctx.gate.authority is not Authority.YOLO:
        return await run_check(ctx, command)
    _check(command)
    return _outcome(await _outside(ctx, command, CHECK_SECONDS, level=None))


async def run_unattended(
    ctx: ToolContext, command: str, seconds: float, is_probe: bool = False
) -> process.ProcessResult:
    """Run a check, script or probe. One that has a grant never falls back to the sandbox."""
    _check(command)
    gate = ctx.gate
    meant_outside = any(grants.is_about(grant, command) for grant in gate.grants)
    if meant_outside or gate.authority is Authority.YOLO or await ctx.workspace.sandbox_problem():
        return await _outside(ctx, command, seconds, is_probe=is_probe)
    write = gate.authority.covers(Authority.SAFE) and not is_probe
    return await _sandboxed(ctx, command, seconds, write, NETWORK in list(gate.grants), is_probe)


def _check(command: str) -> None:
    if not command.strip() or "\0" in command:
        raise ToolError("The command is empty or holds a NUL character.")
    if len(command.encode()) > MAX_COMMAND_BYTES:
        raise ToolError(f"The command is over {MAX_COMMAND_BYTES:,} bytes. Put it in a file.")


async def _outside(
    ctx: ToolContext,
    command: str,
    seconds: float,
    level: Authority | None = Authority.YOLO,
    is_probe: bool = False,
) -> process.ProcessResult:
    gate, workspace = ctx.gate, ctx.workspace
    need = Need(level, "run a command outside the sandbox", command, "sh", changes=not is_probe)
    granted = gate.allows(need) or any(
        [await grants.covers(g, workspace, command) for g in gate.grants]
    )
    if not granted:
        problem = await ctx.workspace.sandbox_problem() if level else ""
        need = replace(
            need,
            action=f"run a command unconfined. {problem.rstrip('.')}" if problem else need.action,
            always=await grants.command_grant(workspace, command),
            wider=await grants.suggested_prefix(workspace, command),
        )

    gate.require(need, granted)
    return await workspace.run_outside(command, seconds)


async def _sandboxed(
    ctx: ToolContext,
    command: str,
    seconds: float,
    write: bool,
    network: bool,
    is_probe: bool = False,
) -> process.ProcessResult:
    level = Authority.SAFE if write else Authority.READ_ONLY
    need = Need(level, "run a command", command, "sh", changes=(write or network) and not is_probe)
    if network:
        action = "run a command with the network"
        need = replace(need, level=Authority.YOLO, action=action, always=NETWORK)

    ctx.gate.require(need)
    return await ctx.workspace.run_sandboxed(command, seconds, write=write, network=network)


def _advice(done: process.ProcessResult, write: bool, network: bool) -> str:
    """How to ask for more, if the sandbox may be why the command failed."""
    said = done.output[-4000:] if done.status else ""
    if not network and OFFLINE.search(said):
        return "The sandbox has no network. To ask for it, call again with network=true."
    if _UNWRITABLE.search(said):
        limit = "writes only in the workspace" if write else "is read-only in this run"
        return f"The sandbox {limit}. To ask for more, call again with outside=true."
    if _UNSEEN.search(said):
        return "The sandbox hides the user's files and logins. To ask for them, use outside=true."
    return ""


def _outcome(done: process.ProcessResult, advice: str = "") -> Outcome:
    if done.stopped:
        remark = f"Stopped: it {done.stopped}."
    elif done.status:
        remark = f"Exit status {done.status}."
    else:
        remark = "" if done.output.strip() else "Exit status 0, no output."
    data = {"status": done.status}
    return Outcome(done.output, f"{remark} {advice}".strip(), done.status == 0, data)
