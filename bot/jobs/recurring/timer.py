"""Timers, which wake a loop on a schedule."""

from bot.agent.steps import Finish, Step
from bot.authority import Origin
from bot.engine.context import RunContext
from bot.engine.queue import wake_job
from bot.jobs.options import PROBE, TASK, without
from bot.jobs.recurring.run import RecurringRun
from bot.jobs.recurring.settings import RecurringSettings
from bot.store import Priority, Wake

# These options belong to the loop that is woken, so a timer does not take them.
_LOOP_ONLY = ("authority", "network", "allow", "model", "worker", "tools", *PROBE, "own", "quiet")


class TimerSettings(RecurringSettings, tag="timer"):
    label = "timer"
    run_kind = "timer"
    options = (*without(TASK, *_LOOP_ONLY), "loop")
    chosen_by = "loop"
    priority = Priority.INSTANT
    has_authority = False


class TimerRun(RecurringRun):
    def step(self, ctx: RunContext) -> Step:
        store, timer = ctx.store, ctx.job
        loop = store.jobs.get(timer.loop or 0)
        is_busy = any(run.wake.timer == timer.id for run in store.runs.open_of(loop.id))
        if ctx.run.wake.by != "hand" and (is_busy or loop.state != "active"):
            return Finish(f"{loop.name} was {'busy' if is_busy else 'off'}", skipped=True)
        why = Wake(ctx.run.wake.by, ctx.run.wake.mark, timer.prompt, timer=timer.id)
        creator = timer.origin
        origin = Origin(rank=creator.rank, ceiling=creator.ceiling, cause=ctx.run.origin.cause)
        return Finish(f"woke {loop.name}", lambda: wake_job(ctx.store, loop, why, origin))
