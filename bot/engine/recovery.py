"""Takes up what the last process left."""

from bot.delivery.enqueue import invalidate
from bot.engine import budget
from bot.engine.context import RunContext
from bot.engine.desk import Desk
from bot.engine.queue import make_ready
from bot.engine.run_state import fail
from bot.engine.runner import Runner

RECOVERIES = 10  # with no progress, after which a run is taken to be what crashes the bot


def recover(desk: Desk, runner: Runner) -> None:
    for run in desk.store.runs.running():
        runner.proceed(run, _take_up)
    for waiting in desk.store.runs.waiting_for("model"):
        make_ready(desk, waiting)  # the config may name another
    budget.release(desk)  # the config may have new caps
    for card in desk.store.outbox.cards_like("passing:*"):
        invalidate(desk, card)


def _take_up(ctx: RunContext) -> None:
    run = ctx.run
    run.recoveries += 1
    if run.recoveries >= RECOVERIES:
        why = (
            f"keepat stopped {RECOVERIES} times at the same point of this run, so it was given up."
        )
        fail(ctx, why, permanent=True)
    else:
        run.state = "ready"
