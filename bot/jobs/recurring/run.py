"""What the runs of all scheduled jobs share: reporting, retries, and ending the job."""

from bot.authority import Exposure
from bot.delivery.enqueue import post
from bot.engine.context import RunContext, RunKind, Runtime
from bot.engine.job_state import arm, finish, pause_for_person
from bot.errors import Refusal
from bot.jobs.messaging import add_to_history
from bot.jobs.recurring.settings import RecurringSettings
from bot.markup import bold, count, escape
from bot.permissions import require_thread
from bot.store import Ending, Job, Run
from scheduler import Once


def is_scheduled_run(run: Run) -> bool:
    """Whether the job's own schedule woke the run."""
    return run.wake.by == "schedule" and not run.wake.timer


class RecurringRun(RunKind):
    def failed(self, ctx: RunContext, why: str, permanent: bool) -> float | None:
        job, by_hand = ctx.job, ctx.run.wake.by == "hand"
        job.failures, job.last_error = job.failures + 1, why
        ctx.store.jobs.save(job)
        may_retry = not (permanent or by_hand) and job.state == "active"
        delays = job.settings_as(RecurringSettings).retry_minutes
        delay = delays[job.failures - 1] if may_retry and job.failures <= len(delays) else None
        if job.failures == 1 or by_hand:
            again = f"\nIt will be tried again in {delay}m." if delay else ""
            ctx.warn(f"{job.title} failed: {why}{again}")
        return delay and delay * 60

    def ended(self, ctx: RunContext) -> None:
        store, job, run = ctx.store, ctx.job, ctx.run
        if run.state == "done":
            job.failures, job.last_error = 0, ""
        job.runs += run.state != "stopped" and not run.skipped
        store.jobs.save(job)
        if job.settings.sees_chat and ctx.journal.entries:
            ctx.thread.since, ctx.thread.summary = ctx.journal.entries[-1].id, ""
            ctx.thread.exposure = Exposure.NONE
            store.threads.save(ctx.thread)
        if job.ended:
            return
        settings = job.settings_as(RecurringSettings)
        if job.failures >= settings.max_failures:
            why = f"{job.failures} runs in a row failed. {job.last_error}"
            verb = "switched off" if settings.retry_minutes else "stopped"
            pause_for_person(ctx.runtime, job, why, verb)
        if 0 < settings.max_runs <= job.runs:
            why = f"it reached its limit of {count(job.runs, 'run')}"
            finish_and_tell(ctx.runtime, job, Ending.DONE, why)
        elif is_scheduled_run(run):
            _rearm_or_finish(ctx)


def _rearm_or_finish(ctx: RunContext) -> None:
    store, job, run = ctx.store, ctx.job, ctx.run
    if not (trigger := store.triggers.schedule_of(job.id)):
        return
    if not isinstance(trigger.schedule, Once):
        if job.settings_as(RecurringSettings).counts_from_end and job.state == "active":
            arm(store, trigger)
    elif not trigger.fired_at:
        return  # it was given a new time while it ran
    elif job.state == "paused" and run.state != "done":  # it runs again when it is resumed
        trigger.fired_at, run.slot = 0, None
        store.triggers.save(trigger)
        store.runs.save(run)
    elif run.state == "failed" and job.failures > 1:
        why = f"its run failed again. {run.outcome.rstrip('.')}"
        finish_and_tell(ctx.runtime, job, Ending.FAILED, why)
    elif run.skipped and job.loop:
        finish_and_tell(ctx.runtime, job, Ending.FAILED, f"{run.outcome} at its one time")
    elif run.state == "done":
        finish(ctx.runtime, job, Ending.DONE, "it ran")
    else:
        finish(ctx.runtime, job, Ending.FAILED, f"its run {run.state}")


def finish_and_tell(runtime: Runtime, job: Job, ending: Ending, how: str) -> None:
    finish(runtime, job, ending, how)
    post(runtime.store, job.chat, f"🏁 {bold(job.title)} ended: {escape(how)}.", thread=job.thread)


def report(ctx: RunContext, text: str) -> None:
    """Post a run's result under its job's name. `text` is Markdown."""
    settings = ctx.job.settings_as(RecurringSettings)
    if settings.announce or ctx.run.wake.by == "hand":
        ctx.post(f"{bold(settings.report_heading(ctx.job.name))}\n{text}")
        if settings.reports_to_history:
            add_to_chat_history(ctx, text)


def add_to_chat_history(ctx: RunContext, text: str) -> None:
    """Add a report to the main thread, so that "tell me more" has something to refer to."""
    main = ctx.store.threads.of_chat(ctx.chat.id)
    try:
        require_thread(ctx.store, ctx.config, ctx.caused_origin, main)
    except Refusal:
        return
    intro = f"[{ctx.job.title} ran, and this was posted in the chat.]"
    add_to_history(ctx, main, "user", intro)
    add_to_history(ctx, main, "assistant", text)
