"""/task rezone: moves the schedules that still follow an earlier time zone to the present one."""

from msgspec.structs import replace

from bot.chat import Button
from bot.commands.records import Args, Caller, Result
from bot.jobs.creation import JOB_LIMIT, reschedule
from bot.jobs.finding import live_jobs
from bot.markup import count, escape
from bot.store import Job
from scheduler import Calendar, Cron


def _left_behind(caller: Caller) -> list[tuple[Job, Cron | Calendar]]:
    """The chat's jobs that have times of day in another zone, and were never given that zone."""
    jobs = live_jobs(caller.store, caller.chat.id, JOB_LIMIT)
    schedules = (
        (job, caller.store.triggers.schedule(job)) for job in jobs if not job.settings.zone
    )
    return [
        (job, schedule)
        for job, schedule in schedules
        if isinstance(schedule, Cron | Calendar) and schedule.zone != caller.config.timezone
    ]


def offer(caller: Caller) -> tuple[str, tuple[Button, ...]]:
    """A sentence and a button for after the zone has changed. Both are empty if nothing is left."""
    if not (found := _left_behind(caller)):
        return "", ()
    zones = ", ".join(sorted({schedule.zone for _, schedule in found}))
    text = f"{count(len(found), 'repeating job')} here will keep to the clocks of {zones}."
    text += " /task rezone moves them." if found[1:] else " /task rezone moves it."
    return escape(text), (Button(f"Move to {caller.config.timezone}", "/task rezone"),)


def rezone(caller: Caller, args: Args) -> Result:
    zone, found = caller.config.timezone, _left_behind(caller)
    for job, schedule in found:
        caller.require_job(job)
        reschedule(caller.store, job, replace(schedule, zone=zone))
        caller.audit(f"moved {job.name} to {zone}")
    if not found:
        return Result(escape(f"No job here is left in another zone than {zone}."))
    return Result(escape(f"Moved {count(len(found), 'job')} to the same times of day in {zone}."))
