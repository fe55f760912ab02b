"""What loops, tasks and heartbeats share: reporting, the failure ladder, and coming to an end."""

from bot.access import require_thread
from bot.delivery.enqueue import post
from bot.engine.context import RunContext, RunKind
from bot.engine.desk import Desk
from bot.engine.job_state import arm, finish, pause_for_person
from bot.errors import Refusal
from bot.jobs.messaging import join
from bot.markup import bold, count, escape
from bot.store.jobs import Job
from bot.store.runs import Run
from scheduler import Once

RETRY_MINUTES = (1, 2, 4, 8)
LOOP_FAILURES = 3


def is_tick(run: Run) -> bool:
    """Whether the job's own schedule woke it."""
    return run.wake.by == "schedule" and not run.wake.timer


class RecurringRun(RunKind):
    def failed(self, ctx: RunContext, why: str, permanent: bool) -> float | None:
        job, by_hand = ctx.job, ctx.run.wake.by == "hand"
        job.failures, job.last_error = job.failures + 1, why
        ctx.desk.store.jobs.save(job)
        retries = job.rules.retries and not (permanent or by_hand) and job.state == "active"
        delay = (
            RETRY_MINUTES[job.failures - 1] if retries and job.failures < _allowed(job) else None
        )
        if job.failures == 1 or by_hand:
            again = f"\nIt will be tried again in {delay}m." if delay else ""
            ctx.warn(f"{job.title} failed: {why}{again}")
        return delay and delay * 60

    def ended(self, ctx: RunContext) -> None:
        desk, job, run = ctx.desk, ctx.job, ctx.run
        if run.state == "done":
            job.failures, job.last_error = 0, ""
        job.runs += run.state != "stopped" and not run.skipped
        desk.store.jobs.save(job)
        if job.rules.tail and ctx.journal.entries:
            ctx.thread.since, ctx.thread.summary = ctx.journal.entries[-1].id, ""
            desk.store.threads.save(ctx.thread)
        if job.ended:
            return
        if job.failures >= _allowed(job):
            why = f"{job.failures} runs in a row failed. {job.last_error}"
            pause_for_person(desk, job, why, "switched off" if job.rules.retries else "stopped")
        if 0 < job.rules.max_runs <= job.runs:
            finish_and_tell(desk, job, f"it reached its limit of {count(job.runs, 'run')}")
        elif is_tick(run):
            _after_tick(ctx)


def _allowed(job: Job) -> int:
    return len(RETRY_MINUTES) + 1 if job.rules.retries else LOOP_FAILURES


def _after_tick(ctx: RunContext) -> None:
    desk, job, run = ctx.desk, ctx.job, ctx.run
    if not (trigger := desk.store.triggers.schedule_of(job.id)):
        return
    if not isinstance(trigger.schedule, Once):
        if job.rules.rests and job.state == "active":
            arm(desk, trigger)
    elif not trigger.fired_at:
        return  # it was given a new time while it ran
    elif job.state == "paused" and run.state != "done":  # it is still owed its one run
        trigger.fired_at, run.slot = 0, None
        desk.store.triggers.save(trigger)
        desk.store.runs.save(run)
    elif run.state == "failed" and job.failures > 1:
        finish_and_tell(desk, job, f"its run failed again. {run.outcome.rstrip('.')}")
    elif run.skipped and job.rules.loop:
        finish_and_tell(desk, job, f"{run.outcome} at its one time")
    else:
        finish(desk, job, "it ran" if run.state == "done" else f"its run {run.state}")


def finish_and_tell(desk: Desk, job: Job, how: str) -> None:
    finish(desk, job, how)
    post(desk, job.chat, f"🏁 {bold(job.title)} ended: {escape(how)}.", thread=job.thread)


def report(ctx: RunContext, text: str) -> None:
    """Post a run's result under its job's name. `text` is Markdown."""
    job = ctx.job
    if job.rules.announce or ctx.run.wake.by == "hand":
        heading = {"loop": job.name, "heartbeat": "Heartbeat"}.get(job.kind)
        ctx.post(f"{bold(heading or f'Scheduled Task · {job.name}')}\n{text}")
        if job.kind != "loop":
            join_chat(ctx, text)


def join_chat(ctx: RunContext, text: str) -> None:
    """So that "tell me more" has something to refer to."""
    main = ctx.desk.store.threads.of_chat(ctx.chat.id)
    try:
        require_thread(ctx.desk, ctx.onward, main)
    except Refusal:
        return
    join(ctx.desk, main, "user", f"[{ctx.job.title} ran, and this was posted in the chat.]")
    join(ctx.desk, main, "assistant", text)
