"""Tells whether a silent run changed anything, which decides whether its thread remembers it."""

from bot.authority import Exposure
from bot.engine.context import RunContext

ACT_ON_CHATS = ("ask", "end_loop", "follow_up", "loop_send", "send_file")


def changed_something(ctx: RunContext) -> bool:
    """A sandboxed command with no network can change only the workspace, which is recorded."""
    return bool(ctx.store.changesets.of_run(ctx.run.id)) or any(
        (call.name in ACT_ON_CHATS and result.detail.ok)
        or (
            result.detail.changed
            and (call.name != "shell" or Exposure.OUTSIDE in result.detail.exposure)
        )
        for call, result in ctx.journal.calls()
    )
