"""The runs behind `/undo` and `/goal undo`: one lists the files and asks, the other restores."""

import asyncio
from functools import partial
from itertools import islice

from bot.agent.journal import Key
from bot.agent.steps import Action, Fail, Finish, Step
from bot.engine import questions
from bot.engine.changes import new_changeset
from bot.engine.context import RunContext, RunKind
from bot.jobs.undo import messages
from bot.jobs.undo.target import LAST_UNDO, Target, target_of
from bot.store import CANCEL, Choice, Entry, Invocation, Question, Store
from bot.tools.context import ToolContext
from bot.tools.tool import Outcome
from bot.workspace.checkpoint.records import Author


class _TargetRun(RunKind):
    """Its action is never marked as started, so it is simply repeated after a crash."""

    def step(self, ctx: RunContext) -> Step:
        if not (target := target_of(ctx.store, ctx.run.wake)):
            return Fail("That is too old to be taken back.")
        if not (done := ctx.journal.get(Key.UNDO)):
            return self.action(ctx, target)
        if not done.detail.ok:
            return Fail(done.detail.remark)
        return Finish("done", partial(self.post, ctx, target, done))

    def action(self, ctx: RunContext, target: Target) -> Action:
        raise NotImplementedError

    def post(self, ctx: RunContext, target: Target, done: Entry) -> None:
        ctx.post(done.text)


class PreviewRun(_TargetRun):
    def action(self, ctx: RunContext, target: Target) -> Action:
        async def preview(tool_ctx: ToolContext) -> Outcome:
            plan = await tool_ctx.workspace.checkpoints.plan_undo(target.selection)
            text, file = await asyncio.to_thread(messages.preview, target, plan)
            return Outcome(
                text, data={"asks": bool(plan.restore), "unsure": bool(plan.unsure)}, file=file
            )

        return Action(Key.UNDO, preview)

    def post(self, ctx: RunContext, target: Target, done: Entry) -> None:
        data, option = done.detail.data, " --all" * target.selection.with_unsure
        if not (data["asks"] or data["unsure"]):
            _pass_over(ctx)
            ctx.post(done.text)
            return
        confirm = [Choice("Confirm Undo", Invocation(f"{target.command}{option} --yes"))]
        widen = [Choice("Those too", Invocation(f"{target.command} --all --yes"))]
        choices = (*confirm * data["asks"], *widen * data["unsure"], CANCEL)
        card = Question(kind="confirm", chat=ctx.chat.id, text=done.text, choices=choices)
        questions.put(ctx.store, card, run=ctx.run.id, urgent=True)


class UndoRun(_TargetRun):
    def action(self, ctx: RunContext, target: Target) -> Action:
        author, row = Author(ctx.run.id, target.job), new_changeset(ctx, 0)

        async def undo(tool_ctx: ToolContext) -> Outcome:
            plan, mark = await tool_ctx.workspace.checkpoints.undo(target.selection, author)
            text, file = await asyncio.to_thread(messages.result, target, plan)
            names = ", ".join(islice((each.name for each in plan.restore if each.is_file), 20))
            data = {
                "mark": mark,
                "changed": bool(plan.restore),
                "names": names,
                "unsure": bool(plan.unsure),
            }
            return Outcome(text, data=data, file=file)

        def record(store: Store, outcome: Outcome) -> None:
            """An undo is a changeset too, so that it can be taken back."""
            if outcome.data["changed"]:
                row.since, row.at, row.changed = outcome.data["mark"], store.now, True
                row.title, row.undoes = LAST_UNDO, target.scope
                row.job, row.authority = target.job or None, target.authority
                store.changesets.add(row)

        return Action(Key.UNDO, undo, then=record)

    def post(self, ctx: RunContext, target: Target, done: Entry) -> None:
        ctx.post(done.text)
        if not (data := done.detail.data)["changed"]:
            if not data["unsure"]:
                _pass_over(ctx)
            return
        job = ctx.store.jobs.find(target.job)
        notice = (
            f"{ctx.run.origin.name} undid the changes of {target.title}: "
            f"{data['names'] or 'git’s state'}."
        )
        for thread in {ctx.store.threads.of_chat(ctx.chat.id).id, *([job.thread] if job else [])}:
            ctx.store.threads.tell(thread, notice)


def _pass_over(ctx: RunContext) -> None:
    """Forget a run of which nothing can be taken back, so that `/undo` reaches the one before."""
    if (row := ctx.store.changesets.find(ctx.run.wake.changeset)) and not row.pending:
        ctx.store.changesets.remove(row)
