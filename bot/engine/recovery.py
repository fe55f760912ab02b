"""Resumes the runs that the last process left unfinished."""

from bot.delivery.enqueue import invalidate
from bot.engine import background, budget, queue, run_state
from bot.engine.context import RunContext
from bot.engine.runner import Runner
from bot.store import CardKind, Store

RECOVERIES = 10  # after this many with no progress, the run is assumed to cause the crash


def recover(store: Store, runner: Runner) -> None:
    background.tell_of_restart(store)
    for run in store.runs.running():
        runner.proceed(run, _resume)
    retry_under_new_config(store)
    for run in store.outbox.subjects_of(CardKind.PROGRESS):
        invalidate(store, CardKind.PROGRESS, run)


def retry_under_new_config(store: Store) -> None:
    """Wake the runs that wait for a model or at a cap, since the config may have changed either."""
    for run in store.runs.waiting_for("model"):
        queue.make_ready(store, run)
    budget.release(store)


def _resume(ctx: RunContext) -> None:
    if ctx.run.unpaid:  # the provider has probably billed the call that was cut off
        budget.charge(ctx, ctx.run.unpaid)
    ctx.run.recoveries += 1
    if ctx.run.recoveries >= RECOVERIES:
        cause = f"keepat stopped {RECOVERIES} times at the same point of this run"
        run_state.fail(ctx, f"{cause}, so it was given up.", permanent=True)
    else:
        ctx.run.state = "ready"
