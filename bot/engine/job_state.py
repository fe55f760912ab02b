"""Pauses, resumes and ends jobs, and arms their schedules."""

from msgspec.structs import replace

from bot.delivery.enqueue import invalidate, invalidate_boards
from bot.engine import questions, queue, run_state
from bot.engine.context import Runtime
from bot.markup import bold, escape
from bot.store import CardKind, Ending, Job, Store, Trigger
from scheduler import Calendar, Cron, Once, next_time

# If the clock is set back by less than this many seconds, a cron slot does not fire twice.
CLOCK_CORRECTION = 86400
_KEPT_WHILE_PAUSED = ("event", "thread", "hand")  # wakes that would not come again


def arm(store: Store, trigger: Trigger, after: float | None = None) -> None:
    """Set a trigger's next time: its schedule's, or its job's end if that comes first."""
    schedule, after = trigger.schedule, after or store.now
    if isinstance(schedule, Cron | Calendar) and 0 < trigger.fired_at - after < CLOCK_CORRECTION:
        after = trigger.fired_at
    if isinstance(schedule, Once):
        at = None if trigger.fired_at else schedule.at
    else:
        at = next_time(schedule, after) if schedule else None
    until = store.jobs.get(trigger.job).settings.until
    trigger.next_at = min(filter(None, (at, until)), default=None)
    trigger.armed_at = store.now
    store.triggers.save(trigger)


def save_job(store: Store, job: Job) -> None:
    """Save a job whose cards should show the change."""
    store.jobs.save(job)
    invalidate(store, CardKind.JOB, job.id)
    invalidate_boards(store, job.chat)


def pause(runtime: Runtime, job: Job, why: str) -> None:
    """Pause a job. A running run may finish, and a queued message or event waits for `resume`."""
    job.state, job.why = "paused", why
    _deactivate(runtime, job)


def pause_for_person(runtime: Runtime, job: Job, why: str, verb: str = "paused") -> None:
    """Pause a job that cannot go on by itself, and post why with a Resume button."""
    if job.state != "active":
        return
    pause(runtime, job, why)
    text = f"⏸ {bold(job.title)} {verb}: {escape(why)}"
    card = questions.job_offer(job, text, "Resume", "resume")
    questions.put(runtime.store, replace(card, kind="attention", thread=job.thread))


def resume(runtime: Runtime, job: Job) -> None:
    if is_over_budget(job):
        job.settings.budgets += 1
    job.state, job.why, job.failures = "active", "", 0
    save_job(runtime.store, job)
    for question in runtime.store.questions.open_of_job(job.id):
        if question.kind == "attention":
            questions.withdraw(runtime.store, question, "it was resumed")
    for run in runtime.store.runs.open_of(job.id):
        if run.waits_for == "budget" or run.held:
            run.held = False
            queue.make_ready(runtime.store, run)
    if trigger := runtime.store.triggers.schedule_of(job.id):
        arm(runtime.store, trigger)
    runtime.kinds[job.settings.run_kind].resumed(runtime.store, job)


def finish(runtime: Runtime, job: Job, ending: Ending, why: str) -> None:
    """End a job for good, with the timers that wake it."""
    job.state, job.ending, job.why, job.ended = "ended", ending, why, runtime.store.now
    _deactivate(runtime, job)
    for question in runtime.store.questions.open_of_job(job.id):
        reason = "" if question.kind == "offer" else f"{job.name} has ended"
        questions.withdraw(runtime.store, question, reason)
    for trigger in runtime.store.triggers.of(job.id):
        if trigger.event:
            runtime.store.triggers.remove(trigger)
    runtime.store.processes.end(job=job.id)
    runtime.store.probes.stop_look(job.id)
    for probe in runtime.store.probes.of(job.id):
        runtime.store.probes.remove(probe)
    for granted in runtime.store.grants.held_by(job.chat, job.id):
        runtime.store.grants.remove(granted)
    for timer in runtime.store.jobs.timers_of(job):
        finish(runtime, timer, Ending.CANCELLED, f"its loop {job.name} ended")


def is_over_budget(job: Job) -> bool:
    settings = job.settings
    return (
        0 < settings.max_cost * settings.budgets <= job.usd + 1e-9
        or 0 < settings.max_tokens * settings.budgets <= job.tokens
    )


def _deactivate(runtime: Runtime, job: Job) -> None:
    """Save a job that was paused or ended, disarm its schedule, and hold or stop its runs."""
    save_job(runtime.store, job)
    if trigger := runtime.store.triggers.schedule_of(job.id):
        trigger.next_at = None
        runtime.store.triggers.save(trigger)
    for run in runtime.store.runs.open_of(job.id):
        is_kept = job.state == "paused" and run.waits_for == "budget"
        if job.state == "paused" and run.state == "queued" and run.wake.by in _KEPT_WHILE_PAUSED:
            run.held = True
            runtime.store.runs.save(run)
        elif run.state != "running" and run.wake.by != "person" and not is_kept:
            run_state.stop(runtime, run, f"{job.name} {'has ended' if job.ended else 'was paused'}")
        elif run.waits_for in ("person", "budget") and job.state == "ended":
            run_state.stop(runtime, run, f"{job.name} has ended")
