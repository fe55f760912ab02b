"""Decides where a command runs and what that needs: for the agent, and for checks and probes."""

import re
from dataclasses import dataclass
from typing import Annotated

from msgspec import Meta
from msgspec.structs import replace

from bot.authority import Authority, Exposure, Grant, Need
from bot.secrets import REDACTED
from bot.tools import grants
from bot.tools.context import ToolContext
from bot.tools.gate import NeedsApproval, Writes
from bot.tools.reach import unseen_by
from bot.tools.tool import Outcome, ToolError
from bot.workspace.process import ProcessResult

DEFAULT_SECONDS = 120
CHECK_SECONDS = 900
MAX_SECONDS = 1800
MAX_COMMAND_BYTES = 100_000  # Linux allows 128 KiB in one argument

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
_HIDDEN = re.compile(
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
    checked = ShellCommand(ctx, command, timeout)
    if not 0 < timeout <= MAX_SECONDS:
        raise ToolError(f"timeout is in seconds: more than 0 and at most {MAX_SECONDS}.")
    if REDACTED in command and await ctx.workspace.has_env_secrets():
        raise ToolError(
            f"{REDACTED} stands for a secret that you cannot see. Let the command read it from "
            "its file, as in: set -a; . ./.env; COMMAND"
        )
    if outside or ctx.gate.authority is Authority.YOLO or await ctx.workspace.sandbox_problem():
        return _outcome(await checked.outside(), has_network=True)
    write = ctx.gate.authority.covers(Authority.SAFE)
    result = await checked.sandboxed(write, network)
    return _outcome(result, _advice(result, write, network), has_network=network)


async def run_check(ctx: ToolContext, command: str) -> Outcome:
    """Run a command that the engine starts, with all that the authority and grants allow."""
    return _outcome(await ShellCommand(ctx, command, CHECK_SECONDS).unattended())


async def run_script(ctx: ToolContext, command: str) -> Outcome:
    """Like `run_check`, but `yolo` alone is not enough: the script may have been edited since."""
    if ctx.gate.authority is not Authority.YOLO:
        return await run_check(ctx, command)
    return _outcome(await ShellCommand(ctx, command, CHECK_SECONDS).outside(level=None))


@dataclass(frozen=True)
class ShellCommand:
    """A valid command line. Each method passes the gate and runs it."""

    ctx: ToolContext
    line: str
    seconds: float
    is_probe: bool = False

    def __post_init__(self) -> None:
        if not self.line.strip() or "\0" in self.line:
            raise ToolError("The command is empty or holds a NUL character.")
        if len(self.line.encode()) > MAX_COMMAND_BYTES:
            raise ToolError(f"The command is over {MAX_COMMAND_BYTES:,} bytes. Put it in a file.")

    async def unattended(self) -> ProcessResult:
        """Run a check, script or probe. If the files of its grant have changed, it asks again and
        does not fall back to the sandbox, where it could give a different answer."""
        gate, workspace = self.ctx.gate, self.ctx.workspace
        has_grant = any(grants.is_about(grant, self.line) for grant in gate.grants)
        if has_grant or gate.authority is Authority.YOLO or await workspace.sandbox_problem():
            return await self.outside()
        write = gate.authority.covers(Authority.SAFE) and not self.is_probe
        return await self.sandboxed(write, network=NETWORK in list(gate.grants))

    async def outside(self, level: Authority | None = Authority.YOLO) -> ProcessResult:
        gate, workspace, line = self.ctx.gate, self.ctx.workspace, self.line
        need = Need(
            level, "run a command outside the sandbox", line, "sh", changes=not self.is_probe
        )
        unseen = await unseen_by(workspace, line)
        granted = gate.allows(need) or any(
            [await grants.covers(g, workspace, line) for g in gate.grants]
        )
        if not gate.allows(need) and (unseen.diff or not granted):
            need = await self._with_grants(need)
        if unseen.diff:  # no authority or grant covers this, but only an approval of that very diff
            need, granted = replace(need, unseen=unseen.diff), True
            if need not in gate.approved:
                raise NeedsApproval(need)
        await gate.begin(need, Writes(confined=False, is_command=True), granted)
        if unseen.diff:
            await workspace.checkpoints.accept(unseen.contents, folders=unseen.folders)
        return await workspace.run_outside(line, self.seconds)

    async def _with_grants(self, need: Need) -> Need:
        """The need as a card shows it, with what its buttons would grant."""
        workspace, line = self.ctx.workspace, self.line
        if need.level and (problem := await workspace.sandbox_problem()):
            need = replace(need, action=f"run a command unconfined. {problem.rstrip('.')}")
        always = await grants.command_grant(workspace, line)
        wider = await grants.suggested_prefix(workspace, line)
        is_enough = wider and await grants.covers(wider, workspace, line)
        return replace(need, always=always, wider=wider if is_enough else None)

    async def sandboxed(self, write: bool, network: bool) -> ProcessResult:
        level = Authority.SAFE if write else Authority.READ_ONLY
        changes = (write or network) and not self.is_probe
        need = Need(level, "run a command", self.line, "sh", changes=changes)
        if network:
            action = "run a command with the network"
            need = replace(need, level=Authority.YOLO, action=action, always=NETWORK)
        gate = self.ctx.gate
        await gate.begin(need, Writes(is_command=True) if write else None)
        hosts = (
            [grant.subject for grant in gate.grants if grant.kind == "host"] if network else None
        )
        return await self.ctx.workspace.run_sandboxed(self.line, self.seconds, write, hosts)


def _advice(result: ProcessResult, write: bool, network: bool) -> str:
    """How to ask for more, if the sandbox may be why the command failed."""
    tail = result.output[-4000:] if result.status else ""
    if result.refused:
        hosts = ", ".join(result.refused[:3])
        return (
            f"The network grant covers only the public internet, so not {hosts}. "
            "To ask for such a host, `fetch` it, or call again with outside=true."
        )
    if network and OFFLINE.search(tail):
        return (
            "The sandbox reaches only the public internet, through the HTTP proxy in $https_proxy. "
            "For this machine, the LAN or another protocol, call again with outside=true."
        )
    if not network and OFFLINE.search(tail):
        return "The sandbox has no network. To ask for it, call again with network=true."
    if _UNWRITABLE.search(tail):
        limit = "writes only in the workspace" if write else "is read-only in this run"
        return f"The sandbox {limit}. To ask for more, call again with outside=true."
    if _HIDDEN.search(tail):
        return "The sandbox hides the user's files and logins. To ask for them, use outside=true."
    return ""


def _outcome(result: ProcessResult, advice: str = "", *, has_network: bool = False) -> Outcome:
    if result.stopped:
        remark = f"Stopped: it {result.stopped}."
    elif result.status:
        remark = f"Exit status {result.status}."
    else:
        remark = "" if result.output.strip() else "Exit status 0, no output."
    data = {"status": result.status}
    remark, exposure = (
        f"{remark} {advice}".strip(),
        Exposure.BOTH if has_network else Exposure.PRIVATE,
    )
    return Outcome(result.output, remark, result.status == 0, data, exposure=exposure)
