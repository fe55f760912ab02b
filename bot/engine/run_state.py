"""How a run ends, fails or is set aside."""

import logging
from collections.abc import Callable
from typing import Literal

from bot.delivery.enqueue import invalidate, invalidate_boards
from bot.engine import questions
from bot.engine.context import RunContext
from bot.engine.desk import Desk
from bot.markup import shorten
from bot.store.runs import Run, Wait

log = logging.getLogger(__name__)

RUN_LOG = 50  # ended runs that a job remembers


def end(
    ctx: RunContext,
    state: Literal["done", "failed", "stopped"],
    outcome: str,
    then: Callable[[], object] = lambda: None,
) -> None:
    desk, run = ctx.desk, ctx.run
    if run.waits_for == "cap":
        invalidate(desk, f"held:{run.chat}")
    run.state, run.ended, run.waits_for, run.due = state, desk.now, "", None
    run.outcome = shorten(desk.clean(outcome), 600)
    desk.store.runs.save(run)
    for question in desk.store.questions.open_of_run(run.id):
        questions.withdraw(desk, question, run.outcome)
    then()
    ctx.kind.ended(ctx)
    if run.job:
        desk.store.runs.forget_beyond(run.job, RUN_LOG)
    invalidate_boards(desk, run.chat)
    if state == "stopped":
        invalidate(desk, f"queued:{run.id}")


def stop(desk: Desk, run: Run, why: str) -> None:
    """End a run from outside, with its processes."""
    if run.ended is not None:
        return
    ctx, under_way = RunContext(desk, run), run.started_step
    for call in ctx.journal.unanswered:
        fate = "Cut off, so its outcome is unknown" if call.id == under_way else "Not done"
        ctx.record("tool", "", call.id, call.name, remark=f"{fate}: {why}.", ok=False)
    desk.halted.add(run.id)
    end(ctx, "stopped", why)


def fail(ctx: RunContext, why: str, *, permanent: bool = False) -> None:
    why = ctx.desk.clean(why)
    log.warning("Run %d on %s failed: %s", ctx.run.id, ctx.thread.name, why)
    ctx.emit("logs", why, error=why)
    if (delay := ctx.kind.failed(ctx, why, permanent)) is not None:
        ctx.run.retries += 1
        wait(ctx, "retry", ctx.desk.now + delay)
    else:
        end(ctx, "failed", why)


def wait(ctx: RunContext, what: Wait, due: float | None = None) -> bool:
    """Set a run aside, holding nothing. False if its job no longer wants it, and it was dropped."""
    run, job = ctx.run, ctx.owner
    outlasts_pause = run.wake.by == "hand" or what == "budget"
    wanted = job and (job.state == "active" or (job.state == "paused" and outlasts_pause))
    if job and not wanted and run.wake.by != "person":
        end(ctx, "stopped", f"{job.name} is {job.state}")
        return False
    run.state, run.waits_for, run.due = "waiting", what, due
    ctx.desk.store.runs.save(run)
    return True
