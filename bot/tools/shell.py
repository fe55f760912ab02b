"""Decides where a command runs and what that needs: for the agent, and for checks and probes."""

import asyncio
import re
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from functools import partial
from typing import Annotated

from msgspec import Meta
from msgspec.structs import replace

from bot.authority import Authority, Exposure, Grant, Need
from bot.diff import digest_of
from bot.secrets import REDACTED
from bot.tools import grants
from bot.tools.context import ToolContext
from bot.tools.gate import NeedsApproval, Writes
from bot.tools.reach import unseen_by
from bot.tools.sandbox_hints import hint_for
from bot.tools.tool import Outcome, ToolError
from bot.workspace.process import Command, ProcessResult, as_seen

DEFAULT_SECONDS = 120
CHECK_SECONDS = 900
MAX_SECONDS = 1800
MAX_COMMAND_BYTES = 100_000  # Linux allows 128 KiB in one argument

NETWORK = Grant("network")


async def shell(
    ctx: ToolContext,
    command: str,
    network: Annotated[bool, Meta(description="Sandbox with network")] = False,
    outside: Annotated[bool, Meta(description="No sandbox: the user's files and logins")] = False,
    background: Annotated[bool, Meta(description="Keep it running, as for a server")] = False,
    timeout: Annotated[float, Meta(description="Seconds: 120, at most 1800")] = DEFAULT_SECONDS,
) -> Outcome:
    """Run a bash command in the workspace, with no stdin. It is sandboxed: the home folder is
    hidden, and only workspace writes last. `network` and `outside` may ask the user, so set them
    only when needed. What it starts with & ends with it."""
    line = re.sub(r"(?<!&)&\s*\Z", "", command) if background else command
    checked = ShellCommand(ctx, line, None if background else timeout)
    if not 0 < timeout <= MAX_SECONDS:
        raise ToolError(f"timeout is in seconds: more than 0 and at most {MAX_SECONDS}.")
    if REDACTED in command and await ctx.workspace.has_env_secrets():
        raise ToolError(
            f"{REDACTED} stands for a secret that you cannot see. Let the command read it from "
            "its file, as in: set -a; . ./.env; COMMAND"
        )
    if outside or ctx.gate.authority is Authority.YOLO or await ctx.workspace.sandbox_problem():
        return _outcome(await checked.outside())
    write, network = (
        ctx.gate.authority.covers(Authority.SAFE),
        network or NETWORK in list(ctx.gate.grants),
    )
    result = await checked.sandboxed(write, network)
    return _outcome(result, await hint_for(ctx, command, result, write, network))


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
    seconds: float | None  # None for a background process
    is_probe: bool = False

    def __post_init__(self) -> None:
        if not self.line.strip() or "\0" in self.line:
            raise ToolError("The command is empty or holds a NUL character.")
        if len(self.line.encode()) > MAX_COMMAND_BYTES:
            raise ToolError(f"The command is over {MAX_COMMAND_BYTES:,} bytes. Put it in a file.")

    async def unattended(self, *, outside: bool = False, network: bool = False) -> ProcessResult:
        """Run a check, script or probe. If the files of its grant have changed, it asks again and
        does not fall back to the sandbox, where it could give a different answer."""
        gate, workspace = self.ctx.gate, self.ctx.workspace
        has_grant = any(grants.is_about(grant, self.line) for grant in gate.grants)
        if (
            outside
            or has_grant
            or gate.authority is Authority.YOLO
            or await workspace.sandbox_problem()
        ):
            return await self.outside()
        write = gate.authority.covers(Authority.SAFE) and not self.is_probe
        return await self.sandboxed(write, network or NETWORK in list(gate.grants))

    async def outside(self, level: Authority | None = Authority.YOLO) -> ProcessResult:
        await self.permit_outside(level)
        return await self._run(self.ctx.workspace.run_outside, is_online=True)

    async def permit_outside(self, level: Authority | None = Authority.YOLO) -> None:
        gate, workspace, line = self.ctx.gate, self.ctx.workspace, self.line
        need = Need(
            level, f"{self._action} outside the sandbox", line, "sh", changes=not self.is_probe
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
        await gate.begin(
            need, Writes(confined=False, command=line, copies_unseen=unseen.may_copy), granted
        )
        if unseen.diff:
            await workspace.checkpoints.accept(unseen.contents, folders=unseen.folders)

    async def _with_grants(self, need: Need) -> Need:
        """The need as a card shows it, with what its buttons would grant."""
        workspace, line = self.ctx.workspace, self.line
        if need.level and (problem := await workspace.sandbox_problem()):
            need = replace(need, action=f"{self._action} unconfined. {problem.rstrip('.')}")
        always = await grants.command_grant(workspace, line)
        wider = await grants.suggested_prefix(workspace, line)
        is_enough = wider and await grants.covers(wider, workspace, line)
        return replace(need, always=always, wider=wider if is_enough else None)

    async def sandboxed(self, write: bool, network: bool) -> ProcessResult:
        gate, group = self.ctx.gate, self.ctx.processes
        level = Authority.SAFE if write else Authority.READ_ONLY
        changes = (write or network) and not self.is_probe
        need = Need(level, self._action, self.line, "sh", changes=changes)
        if network:
            action = f"{self._action} with the network"
            need = replace(need, level=Authority.YOLO, action=action, always=NETWORK)
        await gate.begin(need, Writes(command=self.line) if write else None)
        if self.seconds is None:
            await group.open_network()
        hosts = [each.subject for each in gate.grants if each.kind == "host"] if network else None
        run = partial(
            self.ctx.workspace.run_sandboxed, write=write, hosts=hosts, network=group.network
        )
        return await self._run(run, is_online=network)

    @property
    def _action(self) -> str:
        return "run a command" if self.seconds else "start a background process"

    async def _run(
        self, run: Callable[[Command], Coroutine[None, None, ProcessResult]], is_online: bool
    ) -> ProcessResult:
        if self.seconds is not None:
            return await run(Command(self.line, self.seconds))
        group = self.ctx.processes
        ports_before = await group.ports()

        async def listens() -> bool:
            return bool(await group.ports() - ports_before)

        started = group.start(self.line, lambda output: run(Command(self.line, None, output)))
        started.is_online = is_online
        try:
            if not await started.has_started(listens):
                return started.task.result()
        except asyncio.CancelledError:
            await started.stop()
            raise
        return ProcessResult(0, started.read(), was_online=is_online, running_as=started.number)


def exposure_of(result: ProcessResult) -> Exposure:
    return Exposure.BOTH if result.was_online else Exposure.PRIVATE


def _outcome(result: ProcessResult, hint: str = "") -> Outcome:
    output = as_seen(result.output)
    if result.running_as:
        remark = f"It is running as background process {result.running_as}."
    else:
        remark = (
            result.ending
            if result.status
            else ""
            if output.strip()
            else "Exit status 0, no output."
        )
    data = {"status": result.status, "digest": digest_of(result.output.encode())}
    return Outcome(
        output, f"{remark} {hint}".strip(), result.status == 0, data, exposure=exposure_of(result)
    )
