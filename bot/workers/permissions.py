"""Puts a worker's request for a permission to the gate.

A request that the sandbox can serve needs nothing more. One that names a path that the sandbox
keeps from it needs a person, and that path is then opened until the call ends.
"""

import os
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from bot.addresses import AllowList, resolve
from bot.authority import Authority, Grant, Need, Trust
from bot.diff import hunks
from bot.tools.context import ToolContext
from bot.tools.gate import Writes
from bot.tools.grants import endpoint, host_grant
from bot.tools.shell import ShellCommand
from bot.tools.tool import ToolError
from bot.workers.calls import WRITING_KINDS, WorkerCall
from bot.workers.choice import Worker
from bot.workers.launch import folder_of
from bot.workspace.command_files import named_paths
from bot.workspace.errors import WorkspaceError
from bot.workspace.program import Opening
from bot.workspace.sandbox.path_rules import Access, within

MAX_PATHS, MAX_DIFF_LENGTH = 50, 100_000
_SCRATCH = (Path("/"), Path("/tmp"))  # a new name directly in these means the sandbox's own
_VIRTUAL = (Path("/dev"), Path("/proc"))
OpenPaths = dict[str, Opening]
_GUIDES = ("AGENTS.md", "CLAUDE.md", "GEMINI.md")


async def permit(ctx: ToolContext, worker: Worker, call: WorkerCall) -> OpenPaths:
    """Returns the paths to open. Raises `NeedsApproval`, or `ToolError` for a refusal."""
    if ctx.gate.authority is Authority.YOLO:
        if call.kind == "execute" and call.command.strip():
            await ShellCommand(ctx, call.command, 1).permit_outside()
        return {}
    if call.kind == "fetch":
        for url in call.urls:
            await _permit_fetch(ctx, url)
        return {}
    if call.kind in ("think", "switch_mode"):
        return {}
    if call.kind in WRITING_KINDS:
        return await _permit_write(ctx, worker, call)
    is_command, is_read = call.kind == "execute", call.kind in ("read", "search")
    words = sorted(named_paths(call.command)[0]) if is_command else ()
    named = [*call.paths, *(word for word in words if word.startswith(("/", "~", "..")))]
    located = await _locate(ctx, worker, named)
    hidden = [path for path, access in located if access < Access.READ and _is_outside(ctx, path)]
    if is_command:
        action = "run a command that uses files outside the workspace"
        need = Need(Authority.YOLO, action, call.command, "sh")
    elif is_read:
        need = Need(Authority.YOLO, "read outside the workspace", "\n".join(map(str, hidden)))
    else:
        always = None if hidden else Grant("tool", f"{worker.name}: {call.title}")
        need = Need(Authority.YOLO, f"use a tool of {worker.name}", _whole(call), always=always)
    if hidden or not (is_command or is_read):
        ctx.gate.require(need)
    return dict.fromkeys(map(str, hidden), Opening.READ if is_read else Opening.REPLACE)


async def _permit_write(ctx: ToolContext, worker: Worker, call: WorkerCall) -> OpenPaths:
    located = await _locate(ctx, worker, call.paths or ["."])
    may_write = ctx.gate.authority.covers(Authority.SAFE)
    if not (closed := [path for path, access in located if access < Access.WRITE or not may_write]):
        return {}
    is_inside = all(access is Access.WRITE for _, access in located)
    what = f"{'write' if call.kind == 'edit' else call.kind} a file"
    action = what if is_inside else f"{what} that the sandbox protects"
    always = Grant("write", str(closed[0])) if len(closed) == 1 and call.paths else None
    diffs = [
        line
        for each in call.content
        if each.type == "diff"
        for line in hunks(each.old_text or "", each.new_text or "")
    ]
    detail = "\n".join([*(f"+++ {path}" for path in closed), *(diffs or [_whole(call)])])
    ctx.gate.require(Need(Authority.YOLO, action, detail, "diff", always=always))
    return dict.fromkeys(
        map(str, closed), Opening.WRITE if call.kind == "edit" else Opening.REPLACE
    )


async def _permit_fetch(ctx: ToolContext, url: str) -> None:
    await ctx.gate.check_url(url)
    (host, port), grant = endpoint(url), host_grant(url)
    with suppress(OSError):  # the worker is left to report a name that does not resolve
        addresses = await resolve(host)
        if not AllowList(ctx.services.config.fetch.allow).allows(host, port, addresses):
            ctx.gate.require(Need(Authority.YOLO, "fetch a private address", url, always=grant))


async def _locate(ctx: ToolContext, worker: Worker, names: list[str]) -> list[tuple[Path, Access]]:
    """Each path with what the sandbox allows there. The worker's own files are left out."""
    folder, found = folder_of(worker), {}
    own = [*filter(None, [folder]), *worker.paths]
    for name in names[:MAX_PATHS]:
        with suppress(WorkspaceError):
            path, access = await ctx.workspace.locate(name)
            if access is Access.PRIVATE:
                raise ToolError(f"{name} is in keepat's own home, which is closed to this run.")
            if path.parent == folder and path.name in worker.preset.logins:
                raise ToolError(f"{name} is {worker.name}'s sign-in, which no tool may use.")
            if not any(within(path, top) for top in (*own, *_VIRTUAL)):
                found[path] = access
    return [*found.items()]


def _is_outside(ctx: ToolContext, path: Path) -> bool:
    """Whether a hidden path is one of this machine's, and not a word that only looks like one."""
    nearest = next(each for each in (path, *path.parents) if os.path.lexists(each))
    is_above = within(ctx.workspace.path, path) or within(Path.home(), path)
    return nearest not in _SCRATCH and not is_above


def _whole(call: WorkerCall) -> str:
    given = msgspec.json.format(msgspec.json.encode(call.inputs)).decode() if call.inputs else ""
    return "\n".join(filter(None, dict.fromkeys((call.title, *call.paths, given))))


async def permit_start(ctx: ToolContext, worker: Worker, trust: Trust) -> None:
    """A worker runs what its project settings name, and obeys the project's guide. If a less
    trusted run or person wrote those, an approver sees them first."""
    workspace, authority = ctx.workspace, ctx.gate.authority
    settings = tuple(f"{name}/" for name in worker.preset.project_settings)
    changes = await workspace.checkpoints.unseen(trust, _GUIDES) if trust > Trust.MEMBER else []
    changes += [
        change
        for change in (await workspace.checkpoints.unseen(Trust.FULL, None) if settings else ())
        if f"{change.path}/".startswith(settings)
    ]
    need = Need(Authority.READ_ONLY, f"start {worker.name}", worker.command, changes=True)
    if contents := [(each.path, each.after.content) for each in changes if each.after]:
        need = replace(need, level=None, unseen=await workspace.diff(changes, MAX_DIFF_LENGTH))
    await ctx.gate.begin(need, writes_of(authority) if authority.covers(Authority.SAFE) else None)
    if contents:
        await workspace.checkpoints.accept(contents)


def writes_of(authority: Authority) -> Writes:
    return Writes(confined=authority is not Authority.YOLO, command="worker")
