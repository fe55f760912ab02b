"""/task rezone: moves the schedules that still follow an earlier time zone to the present one."""

from msgspec.structs import replace

from bot.chat import Button
from bot.commands.records import Args, Caller, Result
from bot.jobs.creation import reschedule
from bot.markup import count, escape
from scheduler import Calendar, Cron


def _left_behind(caller: Caller) -> dict[int, str]:
    return caller.store.jobs.in_other_zones(caller.chat.id, caller.config.timezone)


def offer(caller: Caller) -> tuple[str, tuple[Button, ...]]:
    """A sentence and a button for after the zone has changed. Both are empty if nothing is left."""
    if not (found := _left_behind(caller)):
        return "", ()
    zones = ", ".join(sorted({*found.values()}))
    text = f"{count(len(found), 'repeating job')} here will keep to the clocks of {zones}."
    text += " /task rezone moves them." if len(found) > 1 else " /task rezone moves it."
    return escape(text), (Button(f"Move to {caller.config.timezone}", "/task rezone"),)


def rezone(caller: Caller, args: Args) -> Result:
    zone, found = caller.config.timezone, _left_behind(caller)
    for job in map(caller.store.jobs.get, found):
        schedule = caller.store.triggers.schedule(job)
        assert isinstance(schedule, Cron | Calendar)
        caller.require_job(job)
        reschedule(caller.store, job, replace(schedule, zone=zone))
        caller.audit(f"moved {job.name} to {zone}")
    if not found:
        return Result(escape(f"No job here is left in another zone than {zone}."))
    return Result(escape(f"Moved {count(len(found), 'job')} to the same times of day in {zone}."))
