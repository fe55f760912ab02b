"""Finds a goal's changes in its workspace's log, and shows them for `/goal diff`."""

from functools import partial

from bot.agent.journal import Key
from bot.agent.steps import Action, Fail, Finish, Step
from bot.engine.context import RunContext, RunKind
from bot.markup import block, bold
from bot.store import Job, Store
from bot.tools.context import ToolContext
from bot.tools.tool import Outcome
from bot.workspace.checkpoint.records import Selection

DIFF_SIZE = 1_000_000


def selection_of(goal: Job, undos: int = 0) -> Selection:
    """A goal of format 1 has a snapshot for its start, and one for the time before each undo."""
    if goal.progress.mark is not None:
        return Selection(job=goal.id, since=goal.progress.mark)
    return Selection(job=goal.id, snapshot=f"{goal.ref}:{undos}" if undos else goal.ref)


def mark_start(goal: Job) -> Action:
    async def save(tool_ctx: ToolContext) -> Outcome:
        return Outcome(data={"mark": (await tool_ctx.workspace.checkpoints.save()).mark})

    def keep(store: Store, outcome: Outcome) -> None:
        job = store.jobs.get(goal.id)
        job.progress.mark = outcome.data["mark"]
        store.jobs.save(job)

    return Action(Key.SNAPSHOT, save, then=keep)


class DiffRun(RunKind):
    def step(self, ctx: RunContext) -> Step:
        if not (done := ctx.journal.get(Key.CHANGES)):
            return Action(Key.CHANGES, partial(_diff, ctx.store.jobs.get(ctx.run.wake.goal)))
        return (
            Finish("done", partial(ctx.post, done.text))
            if done.detail.ok
            else Fail(done.detail.remark)
        )


async def _diff(goal: Job, tool_ctx: ToolContext) -> Outcome:
    if diff := (await tool_ctx.workspace.changes(selection_of(goal), DIFF_SIZE)).diff:
        return Outcome(f"Changes since {bold(goal.name)} began:\n{block(diff, 'diff')}")
    return Outcome(f"Nothing has changed since {bold(goal.name)} began.")
