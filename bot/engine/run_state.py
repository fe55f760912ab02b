"""Changes a run's state: ends it, stops it, fails it or makes it wait."""

import logging
from collections.abc import Callable
from typing import Literal

from bot.delivery.enqueue import invalidate, invalidate_boards
from bot.engine import changes, questions
from bot.engine.context import RunContext, Runtime
from bot.markup import shorten
from bot.store import CardKind, Run, Wait

log = logging.getLogger(__name__)

RUN_LOG = 50  # ended runs that are kept for each job
EndState = Literal["done", "failed", "stopped"]


def end(
    ctx: RunContext, state: EndState, outcome: str, then: Callable[[], object] = lambda: None
) -> None:
    store, run = ctx.store, ctx.run
    if run.waits_for == "cap":
        invalidate(store, CardKind.HELD, run.chat)
    run.state, run.ended, run.waits_for, run.due = state, store.now, "", None
    run.outcome = shorten(store.clean(outcome), 600)
    store.runs.save(run)
    for question in store.questions.open_of_run(run.id):
        questions.withdraw(store, question, run.outcome)
    then()
    changes.announce_deletions(store, run.id, urgent=ctx.person_waits)
    ctx.kind.ended(ctx)
    if run.job:
        store.runs.trim_log(run.job, RUN_LOG)
    invalidate_boards(store, run.chat)
    if state == "stopped":
        invalidate(store, CardKind.QUEUED, run.id)


def stop(runtime: Runtime, run: Run, why: str) -> None:
    """Stop a run from outside it. The dispatcher then cancels its task and its processes."""
    if run.ended is not None:
        return
    ctx, started_step = RunContext(runtime, run), run.started_step
    for call in ctx.journal.unanswered:
        status = "Cut off, so its outcome is unknown" if call.id == started_step else "Not done"
        ctx.record("tool", "", call.id, call.name, remark=f"{status}: {why}.", ok=False)
    runtime.store.runs.stopped.add(run.id)
    end(ctx, "stopped", why)


def fail(ctx: RunContext, why: str, *, permanent: bool = False) -> None:
    why = ctx.store.clean(why)
    log.warning("Run %d on %s failed: %s", ctx.run.id, ctx.thread.name, why)
    ctx.emit("logs", why, error=why)
    if (delay := ctx.kind.failed(ctx, why, permanent)) is not None:
        ctx.run.retries += 1
        wait(ctx, "retry", ctx.store.now + delay)
    else:
        end(ctx, "failed", why)


def wait(ctx: RunContext, what: Wait, due: float | None = None) -> bool:
    """Make a run wait. If its job was paused or ended meanwhile, stop it and return False."""
    run, job = ctx.run, ctx.optional_job
    outlasts_pause = run.wake.by == "hand" or what == "budget"
    wanted = job and (job.state == "active" or (job.state == "paused" and outlasts_pause))
    if job and not wanted and run.wake.by != "person":
        end(ctx, "stopped", f"{job.name} is {job.state}")
        return False
    run.state, run.waits_for, run.due = "waiting", what, due
    ctx.store.runs.save(run)
    return True
