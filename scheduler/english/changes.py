"""Reads "10:00" or "on weekdays" as a change to a schedule, which keeps what is not named."""

from msgspec.structs import replace

from scheduler.days import local
from scheduler.english import am_pm
from scheduler.english.context import Context
from scheduler.english.facts import ClockTime, Day, Facts
from scheduler.records import Calendar, Cron, Once, Schedule


def _times_of(old: Schedule) -> tuple[int, ...]:
    """Its times of day, in minutes since midnight, if it has any."""
    if isinstance(old, Once):
        then = local(old.at, old.zone)
        return (then.hour * 60 + then.minute,)
    if isinstance(old, Cron) and "".join(fields := old.expression.split()[:-3]).isdigit():
        return (int(fields[-1]) * 60 + int(fields[-2]),)
    return old.times if isinstance(old, Calendar) else ()


def amended(old: Schedule, facts: Facts, context: Context) -> Facts | Cron | Calendar:
    """The new schedule, or else the facts, filled in from the old one."""
    times, stated = _times_of(old), facts.stated() - {"zones"}
    if not times:
        return facts
    if not stated <= {"clocks", "parts"}:
        has_time = stated - {"days", "within", "recurs", "period", "skipped", "start", "until"}
        if has_time or len(times) > 4:
            return facts
        kept = replace(facts, clocks=tuple(ClockTime.at(at) for at in times))
        is_weekly = facts.days and all(
            not day.which and day.options[0].weekdays for day in facts.days
        )
        return replace(kept, recurs=True) if is_weekly and not isinstance(old, Once) else kept
    if len(facts.clocks) == 1 and not facts.parts:
        new = [min(am_pm.both(facts.clocks[0]), key=lambda at: abs(at - times[0]))]
    else:
        new = am_pm.times_of_day(facts, context)
    if isinstance(old, Once):
        day, clocks = local(old.at, old.zone).date(), tuple(ClockTime.at(at) for at in new)
        is_ahead = context.at(day, min(new)) > context.now
        return replace(facts, days=(Day.only(day),), clocks=clocks, parts=()) if is_ahead else facts
    new = [at % am_pm.MIDNIGHT for at in new]
    if isinstance(old, Calendar):
        return replace(old, times=tuple(new), zone=context.zone)
    if isinstance(old, Cron) and len({at % 60 for at in new}) == 1:
        hours, days = ",".join(str(at // 60) for at in new), old.expression.split()[-3:]
        return Cron(" ".join([str(new[0] % 60), hours, *days]), context.zone)
    return facts
