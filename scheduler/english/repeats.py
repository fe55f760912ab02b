"""Turns the facts of a schedule that repeats into that schedule, with its limits."""

from datetime import date, timedelta

from msgspec.structs import replace

from scheduler.days import local
from scheduler.durations import DAY, HOUR, MINUTE
from scheduler.english import am_pm, once
from scheduler.english.am_pm import MIDNIGHT, USUAL_TIME
from scheduler.english.context import Context, Mismatch
from scheduler.english.facts import LIMITS, ClockTime, Day, Facts, Period
from scheduler.records import WORKDAYS, Calendar, Cron, Days, Every, Reading, ScheduleError
from scheduler.recurrence import occurrences
from scheduler.timetable import next_time

_SPREAD_OVER_WEEK = {2: (0, 3), 3: (0, 2, 4), 4: (0, 1, 3, 4), 5: WORKDAYS}
_WAKING_HOURS = 9 * 60, 21 * 60
_DAYS_IN = {"day": 1, "week": 7}


def reading(facts: Facts, context: Context) -> Reading:
    facts = _with_dates_as_limits(_with_hours_in_one_day(_with_own_clocks(facts)), context)
    if facts.delay:  # "in 10 minutes, then every hour"
        if facts.start:
            raise Mismatch
        facts = replace(facts, delay=None, start=Facts(delay=facts.delay))
    wait = facts.start and facts.start.delay
    if wait and wait.seconds and not (facts.interval or facts.clocks or facts.parts):
        then = local(once.after(local(context.now, context.zone), wait), context.zone)
        facts = replace(facts, clocks=(ClockTime(then.hour, then.minute),))
    if 0 < facts.interval < MINUTE:
        raise ScheduleError("The shortest interval is one minute.", "every 1m")
    schedule: Every | Cron | Calendar
    if facts.cron:
        schedule = Cron(facts.cron, context.zone)
    elif seconds := _plain_interval(facts):
        schedule = Every(seconds, _first_time(facts, context))
    else:
        schedule = _calendar(facts, context)
    first, until = next_time(schedule, context.now), _until(facts, schedule, context)
    if first is None:
        raise ScheduleError("That never comes.", "every day at 9am")
    if until and until <= first:
        raise Mismatch("That would end before its first time.")
    return Reading(schedule, until=until, runs=facts.runs)


def _with_own_clocks(facts: Facts) -> Facts:
    """In "every day until Friday at 9", the time is that of each day."""
    for name in ("start", "until"):
        limit: Facts | None = getattr(facts, name)
        is_free = not (facts.interval or facts.clocks or facts.cron or facts.frequency)
        if not (limit and is_free and (name == "start" or limit.days)):
            continue
        if limit.clocks or (limit.parts and facts.parts in ((), limit.parts)):
            rest = replace(limit, clocks=(), parts=())
            changes = {name: rest if rest.stated() else None}
            facts = replace(facts, clocks=limit.clocks, parts=facts.parts or limit.parts, **changes)
    return facts


def _with_hours_in_one_day(facts: Facts) -> Facts:
    """A `Calendar` would put the hours after midnight at the start of the day that is named."""
    if not (facts.interval and facts.hours and (facts.days or facts.skipped)):
        return facts
    first, last = am_pm.range_of_hours(facts.hours, facts.parts)
    if first < MIDNIGHT < last:
        cause = "Those hours run into the next day. Make one job for each side of midnight."
        raise ScheduleError(cause, "every hour from 10pm to midnight on Fridays")
    if last == MIDNIGHT:
        return replace(facts, hours=(ClockTime.at(first), ClockTime(23, 59)), parts=())
    return facts


def _with_dates_as_limits(facts: Facts, context: Context) -> Facts:
    """ "Every hour tomorrow" and "every day next week" begin and end with those dates."""
    is_dated = any(day.options[0].year for day in facts.days)
    is_one_day = facts.interval and len(facts.days) == 1 and not (facts.recurs or facts.period)
    if is_one_day and (is_dated or facts.days[0].which or context.pick(False, True)):
        dates = once.dates_of(facts.days[0], facts.within, context)
        first, last = dates[0], dates[-1]
        facts = replace(facts, days=(), within=None)
    elif is_dated:
        raise Mismatch("A date does not go with a repeat. For its first day, say “starting”.")
    elif facts.within:
        first, last = facts.within.first, facts.within.last
        facts = replace(facts, within=None)
    else:
        return facts
    start, until = (Facts(days=(Day.only(day),)) for day in (first, last))
    own_start, own_until = (
        (facts.start or Facts()).joined(start),
        (facts.until or Facts()).joined(until),
    )
    if not (own_start and own_until):
        raise Mismatch
    return replace(
        facts, start=own_start if first > context.today else facts.start, until=own_until
    )


def _plain_interval(facts: Facts) -> int:
    """The seconds of a repeat that ignores the calendar, or 0."""
    stated = facts.stated() - LIMITS - {"zones"}
    if facts.period and stated == {"period", "is_counted"}:
        return facts.period.every * _DAYS_IN.get(facts.period.unit, 0) * DAY
    return facts.interval if stated <= {"interval", "start", "clocks"} else 0


def _first_time(facts: Facts, context: Context) -> float:
    start = (facts.start or Facts()).joined(Facts(clocks=facts.clocks))
    if start is None or len(start.clocks) > 1:
        raise Mismatch
    is_now = start.delay and not (start.delay.months or start.delay.days or start.delay.seconds)
    is_today = start == Facts(days=(Day.only(context.today),))
    return once.moments(start, context)[0] if start.stated() and not (is_now or is_today) else 0


def _first_date(facts: Facts, context: Context) -> date:
    if not (start := facts.start):
        return local(context.now, context.zone).date()
    if start.clocks and start.clocks != facts.clocks:
        raise Mismatch
    if start.delay and not start.start:
        return local(once.after(local(context.now, context.zone), start.delay), context.zone).date()
    if start.stated() <= {"days", "within"}:
        return once.date_of(start.days[0] if start.days else Day((Days(),)), start.within, context)
    return local(once.moments(start, context)[0], context.zone).date()


def _calendar(facts: Facts, context: Context) -> Calendar | Cron:
    first, period = _first_date(facts, context), facts.period or Period(1, "day")
    days = _days(facts, period, first, context)
    times = _times(facts, period, days, context)
    skipped = tuple(each for day in facts.skipped for each in _skipped(day, context))
    if times == [MIDNIGHT] and (days or skipped) and not facts.parts:
        times = [context.pick(MIDNIGHT, 0)]
    if min(times) >= MIDNIGHT:  # "Friday night at 1" is on Saturday
        days, skipped = tuple(map(_day_after, days)), tuple(map(_day_after, skipped))
    clocks = tuple(dict.fromkeys(at % MIDNIGHT for at in times))
    start = first if facts.start and first > context.today else None
    calendar = Calendar(clocks, context.zone, days, skipped, start)
    if period.every > 1 and (at := next(occurrences(calendar, context.now), None)):
        is_named = facts.days or period.unit == "day"  # or else it counts from today
        start = local(at, context.zone).date() if is_named else first
        return replace(calendar, start=start, every=period.every, unit=period.unit)
    if calendar == Calendar(clocks[:1], context.zone):
        return Cron(f"{clocks[0] % 60} {clocks[0] // 60} * * *", context.zone)
    return calendar


def _skipped(day: Day, context: Context) -> list[Days]:
    """In "except this Friday" one date is skipped, and in "except Friday" every Friday."""
    if day.which in ("", "the"):
        return [context.pick(*day.options)]
    return [Days.only(each) for each in once.dates_of(day, None, context)]


def _day_after(days: Days) -> Days:
    """Weekdays and whole dates move. No pattern says "the day after the last Friday"."""
    if days.year and days.day > 0:
        return Days.only(date(days.year, days.months[0], days.day) + timedelta(1))
    if days == Days(days.weekdays):
        return Days(tuple(sorted((n + 1) % 7 for n in days.weekdays)))
    return days


def _days(facts: Facts, period: Period, first: date, context: Context) -> tuple[Days, ...]:
    days = tuple(context.pick(*day.options) for day in facts.days)
    count = facts.frequency if period.unit != "day" else 0
    if not days and count:
        if period.unit == "week" and count in _SPREAD_OVER_WEEK:
            return (Days(_SPREAD_OVER_WEEK[count]),)
        if (period.unit, count) == ("month", 2):
            return Days(day=1), Days(day=15)
        raise Mismatch("Name the days, as in “every Monday and Thursday”.")
    if not days:
        usual = {"week": Days((first.weekday(),)), "month": Days(day=first.day)}
        usual["year"] = Days(day=first.day, months=(first.month,))
        return (usual[period.unit],) if period.unit in usual else ()
    is_weekly = all(each == Days(each.weekdays) for each in days)
    fits = {
        "day": not facts.period or facts.recurs or len(days) > 1 or len(days[0].weekdays) > 1,
        "week": is_weekly,
        "month": all(each.day or each.nth for each in days),
        "year": all(each.months for each in days),
    }
    if not fits[period.unit] or count not in (0, len(days)):
        raise Mismatch("That day does not go with that repeat.")
    if is_weekly:
        weekdays = tuple(sorted({number for each in days for number in each.weekdays}))
        return (Days(weekdays),) if len(weekdays) < 7 else ()
    return days


def _times(facts: Facts, period: Period, days: tuple[Days, ...], context: Context) -> list[int]:
    hours = am_pm.range_of_hours(facts.hours, facts.parts) if facts.hours else None
    if any(clock.second for clock in facts.clocks):
        raise ScheduleError("A repeat's time of day has no seconds.", "daily 09:00")
    if facts.interval:
        return _steps(facts, hours or (am_pm.hours_of(facts.parts[0]) if facts.parts else None))
    if facts.past_hour or facts.skipped_hours or (hours and facts.clocks):
        raise Mismatch
    count = facts.frequency if period.unit == "day" else 0
    is_routine = not days or len(days[0].weekdays) >= len(WORKDAYS)
    times = [] if hours else am_pm.times_of_day(facts, context, is_routine=is_routine)
    if count and not times:
        first, last = hours or _WAKING_HOURS
        if count > 24:
            raise Mismatch("Give an interval, such as “every 30 minutes”.")
        return [first + (last - first) * number // (count - 1) // 5 * 5 for number in range(count)]
    if count not in (0, len(times)):
        raise Mismatch(f"That names {len(times)} of the {count} times.")
    return times or [hours[0] if hours else USUAL_TIME]


def _steps(facts: Facts, hours: tuple[int, int] | None) -> list[int]:
    """The times of day of an interval that is held to certain hours or days."""
    is_hourly = facts.interval % HOUR == 0
    if facts.interval % MINUTE or facts.interval > DAY or facts.clocks or len(facts.parts) > 1:
        raise Mismatch
    if facts.until and not facts.until.days and facts.until.clocks and (facts.days or facts.period):
        raise Mismatch("Say when each day begins too, as in “from 9am to 6pm”.")
    first, last = hours or (0, MIDNIGHT - 1)
    if facts.past_hour and (is_hourly or facts.past_hour != (0,)):
        first += (facts.past_hour[0] - first) % 60
    times = list(range(first, last + 1, facts.interval // MINUTE))
    if facts.skipped_hours:
        start, end = am_pm.range_of_hours(facts.skipped_hours)
        times = [at for at in times if (at - start) % MIDNIGHT >= end - start]
    if not times:
        raise ScheduleError("That never comes.", "every 2h between 9 and 5")
    return times


def _until(facts: Facts, schedule: Every | Cron | Calendar, context: Context) -> float:
    if facts.lasts:
        if facts.until:
            raise Mismatch
        start = schedule.start if isinstance(schedule, Every) else 0
        if isinstance(schedule, Calendar) and facts.start and schedule.start:
            start = context.at(schedule.start, 0)
        return once.after(local(start or context.now, context.zone), facts.lasts)
    return _end_of(facts.until, context) if facts.until else 0


def _end_of(until: Facts, context: Context) -> float:
    """A day without a time is included whole. "Until March" and "until next week" end before."""
    if until.stated() & {"clocks", "parts", "delay"}:
        return once.moments(until, context)[-1]
    if not until.days:
        return once.moments(replace(until, clocks=(ClockTime(0),)), context)[0]
    return context.at(once.dates_of(until.days[-1], until.within, context)[-1], MIDNIGHT) - 1
