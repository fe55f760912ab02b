"""Pauses, resumes and ends jobs, and arms their schedules."""

from bot.delivery.enqueue import invalidate, invalidate_boards
from bot.engine import questions
from bot.engine.desk import Desk
from bot.engine.queue import make_ready
from bot.engine.run_state import stop
from bot.markup import bold, escape
from bot.store.jobs import Job, Trigger
from bot.store.questions import Choice, Invocation, Question
from scheduler import Cron, Once, next_time

# A clock set back by less than this does not bring a slot round again. By more, it was wrong.
CLOCK_CORRECTION = 86400
_OWED = ("event", "thread", "hand")  # wakes that would not come again


def arm(desk: Desk, trigger: Trigger, after: float | None = None) -> None:
    """Set a trigger's next time: its schedule's, or its job's end if that comes first."""
    schedule, after = trigger.schedule, after or desk.now
    if isinstance(schedule, Cron) and 0 < trigger.fired_at - after < CLOCK_CORRECTION:
        after = trigger.fired_at
    if isinstance(schedule, Once):
        at = None if trigger.fired_at else schedule.at
    else:
        at = next_time(schedule, after) if schedule else None
    until = desk.store.jobs.get(trigger.job).rules.until
    trigger.next_at = min(filter(None, (at, until)), default=None)
    trigger.armed_at = desk.now
    desk.store.triggers.save(trigger)


def changed(desk: Desk, job: Job) -> None:
    """Save a job whose cards should show the change."""
    desk.store.jobs.save(job)
    invalidate(desk, f"job:{job.id}")
    invalidate_boards(desk, job.chat)


def pause(desk: Desk, job: Job, why: str) -> None:
    """A run at work may finish, and a message or event that is queued waits for `resume`."""
    job.state, job.why = "paused", why
    _halt(desk, job)


def pause_for_person(desk: Desk, job: Job, why: str, verb: str = "paused") -> None:
    """Pause a job on its own account, and say why."""
    if job.state != "active":
        return
    pause(desk, job, why)
    questions.put(
        desk,
        Question(
            kind="attention",
            chat=job.chat,
            thread=job.thread,
            job=job.id,
            text=f"⏸ {bold(job.title)} {verb}: {escape(why)}",
            choices=(Choice("Resume", Invocation(f"/job resume {job.ref}")),),
        ),
    )


def resume(desk: Desk, job: Job) -> None:
    if is_over_budget(job):
        job.rules.budgets += 1
    job.state, job.why, job.failures = "active", "", 0
    changed(desk, job)
    for question in desk.store.questions.open_of_job(job.id):
        if question.kind == "attention":
            questions.withdraw(desk, question, "it was resumed")
    for run in desk.store.runs.open_of(job.id):
        if run.waits_for == "budget" or run.held:
            run.held = False
            make_ready(desk, run)
    if trigger := desk.store.triggers.schedule_of(job.id):
        arm(desk, trigger)
    desk.kinds[job.rules.action].resumed(desk, job)


def finish(desk: Desk, job: Job, how: str) -> None:
    """End a job for good, with the timers that wake it."""
    job.state, job.why, job.ended = "ended", how, desk.now
    _halt(desk, job)
    for question in desk.store.questions.open_of_job(job.id):
        why = "" if question.kind == "offer" else f"{job.name} has ended"
        questions.withdraw(desk, question, why)
    for trigger in desk.store.triggers.of(job.id):
        if trigger.event:
            desk.store.triggers.remove(trigger)
            desk.files_to_watch_changed = True
    for probe in desk.store.probes.of(job.id):
        desk.store.probes.remove(probe)
    for granted in desk.store.grants.held_by(job.chat, job.id):
        desk.store.grants.remove(granted)
    for timer in desk.store.jobs.timers_of(job):
        finish(desk, timer, f"its loop {job.name} ended")


def is_over_budget(job: Job) -> bool:
    rules = job.rules
    return (
        0 < rules.max_cost * rules.budgets <= job.usd + 1e-9
        or 0 < rules.max_tokens * rules.budgets <= job.tokens
    )


def _halt(desk: Desk, job: Job) -> None:
    changed(desk, job)
    if trigger := desk.store.triggers.schedule_of(job.id):
        trigger.next_at = None
        desk.store.triggers.save(trigger)
    for run in desk.store.runs.open_of(job.id):
        is_kept = job.state == "paused" and run.waits_for == "budget"
        if job.state == "paused" and run.state == "queued" and run.wake.by in _OWED:
            run.held = True
            desk.store.runs.save(run)
        elif run.state != "running" and run.wake.by != "person" and not is_kept:
            stop(desk, run, f"{job.name} {'has ended' if job.ended else 'was paused'}")
        elif run.waits_for in ("person", "budget") and job.state == "ended":
            stop(desk, run, f"{job.name} has ended")
