"""Reruns a stalled goal's check now and then, and resumes the goal once it passes."""

from functools import partial

from bot.agent.journal import Key
from bot.agent.steps import Action, Finish, Step
from bot.authority import Origin
from bot.engine import job_state, queue
from bot.engine.context import RunContext, RunKind
from bot.jobs.goal.settings import GoalSettings
from bot.jobs.goal.waiting import pause_after
from bot.markup import bold, code
from bot.store import Job, Store, Wake
from bot.tools.context import ToolContext
from bot.tools.gate import NeedsApproval
from bot.tools.shell import run_check
from bot.tools.tool import Outcome

KIND = "recheck"
LONGEST_SECONDS = 3 * 86400
REST = 10  # times as long as the check took, at least


def schedule(store: Store, goal: Job, since: float, took: float = 0) -> None:
    due = store.now + max(pause_after(store.now - since), REST * took)
    why = Wake("itself", text=str(since))
    queue.wake(store, store.threads.get(goal.thread), KIND, why, Origin(), job=goal, due=due)


class RecheckRun(RunKind):
    def step(self, ctx: RunContext) -> Step:
        if not (ran := ctx.journal.get(Key.CHECK)):
            return Action(Key.CHECK, partial(_run, ctx.job.settings_as(GoalSettings).check))
        then = _resume if ran.detail.ok else _look_again
        return Finish(
            f"the check {'passes' if ran.detail.ok else 'still fails'}",
            partial(then, ctx),
            skipped=True,
        )


async def _run(command: str, tool_ctx: ToolContext) -> Outcome:
    try:
        return Outcome(ok=(await run_check(tool_ctx, command)).ok)
    except NeedsApproval:  # nobody is asked on behalf of a goal that is paused
        return Outcome(ok=False)


def _resume(ctx: RunContext) -> None:
    goal = ctx.job
    if goal.state == "paused":
        goal.progress.feedback = "The check has started to pass. See why, and finish the goal."
        ctx.post(
            f"▶️ {bold(goal.title)} goes on: {code(goal.settings_as(GoalSettings).check)} "
            "passes now."
        )
        job_state.resume(ctx.runtime, goal)


def _look_again(ctx: RunContext) -> None:
    since = float(ctx.run.wake.text)
    if ctx.job.state == "paused" and ctx.store.now - since < LONGEST_SECONDS:
        schedule(ctx.store, ctx.job, since, ctx.run.seconds)
