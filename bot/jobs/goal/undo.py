"""Commands that take a while, and so are runs: a goal's draft, diff and undo, and compaction."""

import re
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path

import msgspec

from bot.agent.prompts import prompt
from bot.agent.steps import Action, Fail, Finish, Step, UserMessage
from bot.agent.turn import next_step
from bot.engine import model_request, questions
from bot.engine.context import RunContext, RunKind
from bot.markup import block, bold, clip, code, count, escape, shorten
from bot.sanitize import for_chat
from bot.store.jobs import Job
from bot.store.questions import Choice, Invocation, Question
from bot.tools.context import ToolContext
from bot.tools.tool import Outcome
from bot.workspace.checkpoint.snapshots import Snapshots

DIFF_SIZE = 1_000_000
_CHECK = re.compile(r"^\W*Check\W*`([^`\n]+)`\W*\Z", re.IGNORECASE | re.MULTILINE)


class Draft(RunKind):
    """Its wake holds the order that would start the goal."""

    def step(self, ctx: RunContext) -> Step:
        invocation = msgspec.json.decode(ctx.run.wake.text, type=Invocation)
        if not ctx.journal.spoken:
            return UserMessage(prompt("draft", objective=invocation.options["prompt"][0]))
        return next_step(ctx.journal) or Finish("drafted", partial(_offer_plan, ctx, invocation))


def _offer_plan(ctx: RunContext, invocation: Invocation) -> None:
    plan = for_chat(ctx.journal.answer)
    if found := _CHECK.search(plan):
        invocation.options.setdefault("check", [found[1]])
        plan = plan[: found.start()].rstrip()
    check = "".join(f"\nCheck: {code(command)}" for command in invocation.options.get("check", ()))
    objective = escape(shorten(invocation.options["prompt"][0], 300))
    card = Question(
        kind="confirm",
        chat=ctx.chat.id,
        thread=ctx.thread.id,
        text=f"📝 {bold('Draft goal')}: {objective}{check}\n\n{clip(plan, 6000)}",
        choices=(Choice("Start", invocation), Choice(questions.CANCEL)),
    )
    questions.put(ctx.desk, card, run=ctx.run.id, urgent=True)


class OnSnapshot(RunKind):
    """Does one thing with the snapshot of the goal that its wake names, and posts the result."""

    def __init__(self, do: Callable[[Job, Snapshots, ToolContext], Awaitable[str]]) -> None:
        self._do = do

    def step(self, ctx: RunContext) -> Step:
        goal = ctx.desk.store.jobs.get(ctx.run.wake.goal)

        async def work(tool_ctx: ToolContext) -> Outcome:
            snapshots = Snapshots(tool_ctx.services.home, Path(goal.rules.workspace))
            return Outcome(await self._do(goal, snapshots, tool_ctx))

        if not (done := ctx.journal.get("@snapshot")):
            return Action("@snapshot", work)
        if not done.detail.ok:
            return Fail(done.detail.remark)
        return Finish("done", partial(ctx.post, done.text))

    def ended(self, ctx: RunContext) -> None:
        """Even an undo that was cut off has first saved what it replaced."""
        if ctx.run.changed_at:
            goal = ctx.desk.store.jobs.get(ctx.run.wake.goal)
            goal.progress.undos += 1
            ctx.desk.store.jobs.save(goal)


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


class Compaction(RunKind):
    def step(self, ctx: RunContext) -> Step:
        return model_request.summarize_all(ctx) or Finish(
            "summarized", partial(_say_summarized, ctx)
        )


def _say_summarized(ctx: RunContext) -> None:
    summary = for_chat(ctx.thread.summary)
    ctx.post(f"🗜 {bold(ctx.thread.name)} is summarized. /history still has it all.\n\n{summary}")
