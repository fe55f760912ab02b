"""Tells whether a silent run changed anything, which decides whether its thread remembers it."""

import asyncio
import os
from functools import partial
from pathlib import Path

from bot.agent.steps import Action
from bot.authority import Authority
from bot.engine.context import RunContext
from bot.tools.context import ToolContext
from bot.tools.tool import Outcome, read_arguments

FILES_LOOKED_AT = 5000  # a bigger workspace is taken to have changed
FILE_CLOCK_LAG = 0.012  # the kernel stamps files from a clock that ticks coarsely
ACT_ON_CHATS = ("ask", "end_loop", "follow_up", "loop_send", "send_file")


def changed_something(ctx: RunContext) -> bool | Action:
    """A sandboxed command can change only the workspace, so that is looked at."""
    calls = list(ctx.journal.calls())
    if any(call.name in ACT_ON_CHATS and result.detail.ok for call, result in calls):
        return True
    acts = [call for call, result in calls if result.detail.changed]
    if not acts:
        return False
    if ctx.authority is not Authority.SAFE or any(call.name != "shell" for call in acts):
        return True
    given = [read_arguments(call.arguments) for call in acts]
    if any(arguments.get("outside") or arguments.get("network") for arguments in given):
        return True
    if looked := ctx.journal.get("@untouched"):
        return not looked.detail.ok
    return Action("@untouched", partial(_look, ctx.run.changed_at - FILE_CLOCK_LAG))


async def _look(since: float, tool_ctx: ToolContext) -> Outcome:
    return Outcome(ok=await asyncio.to_thread(_is_untouched, tool_ctx.workspace, since))


def _is_untouched(workspace: Path, since: float) -> bool:
    folders, seen = [str(workspace)], 0
    while folders:
        with os.scandir(folders.pop()) as entries:
            for entry in entries:
                seen += 1
                if seen > FILES_LOOKED_AT or entry.stat(follow_symlinks=False).st_ctime >= since:
                    return False
                if entry.is_dir(follow_symlinks=False):
                    folders.append(entry.path)
    return workspace.stat().st_ctime < since
