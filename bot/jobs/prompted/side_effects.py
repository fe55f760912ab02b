"""Tells whether a silent run changed anything, which decides whether its thread remembers it."""

from functools import partial

from bot.agent.journal import Key
from bot.agent.steps import Action
from bot.authority import Authority
from bot.engine.context import RunContext
from bot.tools.context import ToolContext
from bot.tools.tool import Outcome, read_arguments

FILE_CLOCK_LAG = 0.012  # the kernel stamps files from a clock that ticks coarsely
ACT_ON_CHATS = ("ask", "end_loop", "follow_up", "loop_send", "send_file")


def changed_something(ctx: RunContext) -> bool | Action:
    """A sandboxed command can change only the workspace, so the workspace is scanned."""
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
    if looked := ctx.journal.get(Key.UNTOUCHED):
        return not looked.detail.ok
    return Action(Key.UNTOUCHED, partial(_scan, ctx.run.changed_at - FILE_CLOCK_LAG))


async def _scan(since: float, tool_ctx: ToolContext) -> Outcome:
    return Outcome(ok=not await tool_ctx.workspace.changed_since(since))
