"""Decides what to do when a job's schedule is due: start a run, skip it, or end the job."""

import random
from collections.abc import Callable

from bot.authority import Origin
from bot.chat_settings import zone_of
from bot.engine import events, job_state, questions, queue
from bot.engine.context import Runtime
from bot.jobs.prompted import follow_up
from bot.jobs.prompted.settings import FollowUpSettings
from bot.jobs.recurring.run import finish_and_tell, is_scheduled_run
from bot.jobs.recurring.settings import RecurringSettings
from bot.markup import bold
from bot.store import Ending, Job, Run, Store, Trigger, Wake
from scheduler import (
    Every,
    Once,
    Schedule,
    describe,
    format_time,
    next_time,
    runs_per_day,
    zone_in,
)

# A slot may be late by this share of the time between runs, within these seconds, and still run.
GRACE_SHARE, LEAST_GRACE, MOST_GRACE = 1 / 12, 60, 3600
RARE_RUNS = 4  # in a day; a job with no more than these is told of one that it missed


def tick(
    runtime: Runtime,
    trigger: Trigger,
    begin: Callable[[Store, Job, Schedule, str], object] | None = None,
) -> None:
    """`begin` is called in place of `start`."""
    store, now = runtime.store, runtime.store.now
    job, schedule = store.jobs.get(trigger.job), trigger.schedule
    settings = job.settings_as(RecurringSettings)
    assert trigger.next_at is not None
    is_only_run = isinstance(schedule, Once) and trigger.next_at == schedule.at
    if not schedule or (0 < settings.until <= now and not is_only_run):
        finish_and_tell(runtime, job, Ending.DONE, "it reached its end time")
        return
    slot = trigger.fired_at = _latest_slot(schedule, trigger.next_at, now)
    counts_from_slot = isinstance(schedule, Every) and not settings.counts_from_end
    if isinstance(schedule, Once) and (later := [at for at in schedule.then if at > now]):
        trigger.schedule, trigger.fired_at = Once(later[0], schedule.zone, tuple(later[1:])), 0
    job_state.arm(store, trigger, slot if counts_from_slot else now)
    if not is_only_run:
        zone = zone_in(schedule, zone_of(runtime.config, settings))
        hours, at = settings.active, now if settings.catch_up else slot
        is_busy = any(is_scheduled_run(run) for run in store.runs.open_of(job.id))
        if is_busy or (hours and not hours.contains(at, zone)):
            return
        if not settings.catch_up and now - slot >= LEAST_GRACE and now - slot >= _grace(schedule):
            if runs_per_day(schedule) <= RARE_RUNS:
                _offer_missed(store, job, format_time(slot, zone, now))
            return
    is_follow_up = isinstance(settings, FollowUpSettings)
    if not is_follow_up or follow_up.count_run(runtime, job, is_last=is_only_run):
        (begin or start)(store, job, schedule, f"{trigger.id}@{slot}")


def start(store: Store, job: Job, schedule: Schedule, slot: str = "") -> Run | None:
    if slot and store.runs.slot_is_used(slot):
        return None
    jitter = job.settings_as(RecurringSettings).jitter
    due = store.now + random.uniform(0, jitter) if jitter else None
    why = Wake("schedule", f"timer ({describe(schedule)})")
    run = queue.wake_job(store, job, why, Origin(), due=due, slot=slot)
    thread = store.jobs.get(job.loop).thread if job.loop else job.thread
    event = events.Event("timer", job.name, {"job": job.name}, run.origin, thread)
    events.emit(store, job.chat, event)
    return run


def _latest_slot(schedule: Schedule, first: float, now: float) -> float:
    """Pick one slot to represent all that passed during downtime or sleep."""
    if isinstance(schedule, Every):
        return first + (now - first) // schedule.seconds * schedule.seconds
    if isinstance(schedule, Once) or now - first < LEAST_GRACE:
        return first
    recent = next_time(schedule, now - _grace(schedule))
    while recent and (following := next_time(schedule, recent)) and following <= now:
        recent = following
    return recent if recent and first < recent <= now else first


def _grace(schedule: Schedule) -> float:
    between_runs = 86400 / (runs_per_day(schedule) or 1)
    return min(max(between_runs * GRACE_SHARE, LEAST_GRACE), MOST_GRACE)


def starts_at_once(schedule: Schedule) -> bool:
    """Whether a loop on this schedule has its first run when it is made."""
    return isinstance(schedule, Every) and not schedule.start


def _offer_missed(store: Store, job: Job, when: str) -> None:
    text = f"⏭ {bold(job.title)} missed its run of {when}, while keepat was down or asleep."
    questions.put(store, questions.job_offer(job, text, "Run now", "run"))
