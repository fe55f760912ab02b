"""The runs behind `/goal diff` and `/goal undo`."""

from collections.abc import Awaitable, Callable
from functools import partial

from bot.agent.journal import Key
from bot.agent.steps import Action, Fail, Finish, Step
from bot.engine.context import RunContext, RunKind
from bot.markup import block, bold, count
from bot.store import Job
from bot.tools.context import ToolContext
from bot.tools.tool import Outcome
from bot.workspace.checkpoint.snapshots import Snapshots

DIFF_SIZE = 1_000_000


class SnapshotRun(RunKind):
    """Does one thing with the snapshot of the goal that its wake names, and posts the result."""

    def __init__(self, do: Callable[[Job, Snapshots, ToolContext], Awaitable[str]]) -> None:
        self._do = do

    def step(self, ctx: RunContext) -> Step:
        goal = ctx.store.jobs.get(ctx.run.wake.goal)

        async def work(tool_ctx: ToolContext) -> Outcome:
            return Outcome(await self._do(goal, tool_ctx.workspace.checkpoints, tool_ctx))

        if not (done := ctx.journal.get(Key.SNAPSHOT)):
            return Action(Key.SNAPSHOT, work)
        if not done.detail.ok:
            return Fail(done.detail.remark)
        return Finish("done", partial(ctx.post, done.text))

    def ended(self, ctx: RunContext) -> None:
        """Even an undo that was cut off has first saved what it replaced."""
        if ctx.run.changed_at:
            goal = ctx.store.jobs.get(ctx.run.wake.goal)
            goal.progress.undos += 1
            ctx.store.jobs.save(goal)


def snapshot_name(goal: Job, undos: int) -> str:
    """What the workspace held when the goal began, or before that many undos."""
    return f"{goal.ref}:{undos}" if undos else goal.ref


async def show_diff(goal: Job, snapshots: Snapshots, _: ToolContext) -> str:
    if diff := await snapshots.diff(goal.ref, DIFF_SIZE):
        return f"Changes since {bold(goal.name)} began:\n{block(diff, 'diff')}"
    return f"Nothing has changed since {bold(goal.name)} began."


async def undo(goal: Job, snapshots: Snapshots, tool_ctx: ToolContext) -> str:
    undos = goal.progress.undos
    await snapshots.changes(snapshot_name(goal, undos))  # fails if there is nothing to go back to
    await snapshots.take(snapshot_name(goal, undos + 1))
    tool_ctx.gate.before_change()
    undone = await snapshots.restore(snapshot_name(goal, undos), snapshot_name(goal, undos + 1))
    when = "before the last undo" if undos else f"before {bold(goal.name)} began"
    return (
        f"↩️ The workspace is as it was {when}: {count(len(undone), 'file')} put back or removed. "
        "/goal undo takes this back."
    )
