"""Resumes the runs that the last process left unfinished."""

from bot.delivery.enqueue import invalidate
from bot.engine import budget
from bot.engine.context import RunContext
from bot.engine.queue import make_ready
from bot.engine.run_state import fail
from bot.engine.runner import Runner
from bot.store import CardKind, Store

RECOVERIES = 10  # with no progress, after which the run is assumed to cause the crash


def recover(store: Store, runner: Runner) -> None:
    for run in store.runs.running():
        runner.proceed(run, _resume)
    for waiting in store.runs.waiting_for("model"):
        make_ready(store, waiting)  # the config may name another
    budget.release(store)  # the config may have new caps
    for run in store.outbox.subjects_of(CardKind.PROGRESS):
        invalidate(store, CardKind.PROGRESS, run)


def _resume(ctx: RunContext) -> None:
    run = ctx.run
    run.recoveries += 1
    if run.recoveries >= RECOVERIES:
        why = (
            f"keepat stopped {RECOVERIES} times at the same point of this run, so it was given up."
        )
        fail(ctx, why, permanent=True)
    else:
        run.state = "ready"
