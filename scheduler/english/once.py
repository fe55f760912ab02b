"""Turns the facts of a schedule that does not repeat into its times."""

from calendar import day_name, monthrange
from datetime import date, datetime, timedelta

from msgspec.structs import replace

from scheduler.days import local
from scheduler.durations import HOUR, MAX_SECONDS, MAX_YEARS, MINUTE
from scheduler.english import am_pm
from scheduler.english.am_pm import MIDNIGHT, NOON, USUAL_TIME
from scheduler.english.context import Context, Mismatch
from scheduler.english.facts import ClockTime, DateRange, Day, Facts, Length
from scheduler.records import WEEKEND, WORKDAYS, Days, ScheduleError
from scheduler.recurrence import dates_from, period_of
from scheduler.times import format_minute, format_time

_ALLOWED = {"delay", "clocks", "parts", "days", "within", "zones", "hours", "start"}


def after(start: datetime, length: Length) -> float:
    year, month = divmod(start.year * 12 + start.month - 1 + length.months, 12)
    day = min(start.day, monthrange(year, month + 1)[1])
    moved = start.replace(year=year, month=month + 1, day=day) + timedelta(days=length.days)
    return moved.timestamp() + length.seconds


def moments(facts: Facts, context: Context) -> list[float]:
    """The times that the facts name, in order. All are in the future."""
    if facts.stated() - _ALLOWED or (facts.start and not facts.delay):
        raise Mismatch("That needs a repeat, such as “every day”.")
    if facts.hours:  # something that takes from 2 to 4 begins at 2
        if facts.clocks:
            raise Mismatch
        start = am_pm.range_of_hours(facts.hours, facts.parts)[0]
        facts = replace(facts, hours=None, clocks=(ClockTime.at(start),))
    found = sorted(set(_moments(facts, context)))
    if found[0] <= context.now:
        named = format_time(found[0], context.home, context.now)
        now = format_minute(context.now, context.home, context.now)
        cause = f"{named} is in the past: it is {now} in {context.home}."
        raise ScheduleError(cause, "tomorrow at 9am")
    if found[-1] > context.now + MAX_SECONDS:
        raise ScheduleError(f"That is over {MAX_YEARS} years away.", "tomorrow at 9am")
    return found


def _moments(facts: Facts, context: Context) -> list[float]:
    if delay := facts.delay:
        if facts.days == (Day.only(context.today),) and delay.seconds:
            facts = replace(facts, days=())  # "today in an hour"
        if facts.stated() <= {"delay", "zones"}:
            start = local(context.now, context.zone)
            return [
                after(start, delay) if delay.months or delay.days else context.now + delay.seconds
            ]
        facts = _dated(facts, delay, context)
    if not (facts.days or facts.within):
        return _next_times(facts, context)
    found = []
    for day in facts.days or (Day((Days(),)),):
        if (times := _on_day(facts, day, context))[0] in found:
            raise Mismatch("Two of those days are the same day.")
        found += times
    return found


def _dated(facts: Facts, delay: Length, context: Context) -> Facts:
    """Replace the delay of "in 2 days at 9" or "a week before 3 May" by the date that it gives."""
    if delay.seconds or facts.within or (facts.days and facts.start):
        raise Mismatch
    base = context.today
    if facts.start:
        if not facts.start.days:
            raise Mismatch
        base = date_of(facts.start.days[0], facts.start.within, context)
    day = local(after(local(context.at(base, NOON), context.zone), delay), context.zone).date()
    if delay.unit == "day" and not all(each.options[0].matches(day) for each in facts.days):
        raise Mismatch
    if not facts.days or delay.unit == "day":
        return Facts(days=(Day.only(day),), clocks=facts.clocks, parts=facts.parts)
    weekdays = facts.days[0].options[0].weekdays
    if not delay.months and weekdays and day.weekday() - weekdays[0] > 3:
        day += timedelta(context.pick(0, 7))  # the following week's is nearer to that date
    within = DateRange(*period_of(day, "month" if delay.months else "week"))
    return replace(facts, delay=None, within=within)


def _next_times(facts: Facts, context: Context) -> list[float]:
    """With no day named, each time is the next that comes."""
    now = local(context.now, context.zone)

    def next_at(minutes: int) -> float:
        second = facts.clocks[0].second if facts.clocks else 0
        times = (context.at(day, minutes % MIDNIGHT, second) for day in dates_from(now.date(), 3))
        return next(at for at in times if at > context.now)

    if not (facts.clocks or facts.parts):
        raise Mismatch("That names no time.")
    if len(facts.clocks) != 1 or facts.parts or context.is_literal:
        return [next_at(at) for at in am_pm.times_of_day(facts, context)]
    (clock,) = facts.clocks
    times = sorted(map(next_at, am_pm.both(clock)))
    if hint := am_pm.hinted(clock, context):
        return [context.pick(next_at(hint), times[0])]
    if clock.hour == 12 and not clock.is_exact and now.hour >= 18:
        return [context.pick(next_at(clock.minute), *times)]
    # "At 3", typed at 16:00, may not mean 03:00 although that comes first.
    is_unlikely = local(times[0], context.zone).hour < 6 and now.hour >= 6
    return [context.pick(*times) if is_unlikely else times[0]]


def _on_day(facts: Facts, day: Day, context: Context) -> list[float]:
    first = date_of(day, facts.within, context)
    second = facts.clocks[0].second if facts.clocks else 0
    is_today, clocks = first == context.today, facts.clocks
    is_fixed = all(each.year for each in day.options)
    if is_today and is_fixed and len(clocks) == 1 and not (facts.parts or context.is_literal):
        times = [context.at(first, at, second) for at in am_pm.both(clocks[0])]
        return [next((at for at in times if at > context.now), times[-1])]
    minutes = am_pm.times_of_day(facts, context) or [USUAL_TIME]
    if minutes == [MIDNIGHT] and not (facts.parts or is_today):
        minutes = [context.pick(MIDNIGHT, 0)]
    if is_today and is_fixed and min(minutes) > MIDNIGHT:  # "tonight at 2", said after midnight
        early = [at - MIDNIGHT for at in minutes]
        minutes = early if context.at(first, min(early)) > context.now else minutes
    times = [context.at(first, at, second) for at in minutes]
    is_plain_weekday = not (day.which or facts.within or day.options[0].day or len(facts.days) > 1)
    if is_today and is_plain_weekday and min(times) > context.now:
        return context.pick(times, [context.at(first + timedelta(7), at) for at in minutes])
    if not is_today or min(times) > context.now:
        return times
    is_one_day = is_fixed or (day.which in ("the", "this") and len(day.options[0].weekdays) == 1)
    if not is_one_day:
        later = date_of(day, facts.within, context, first + timedelta(1), default=first)
        if later != first:
            return [context.at(later, at, second) for at in minutes]
    return times if clocks else [_later_today(facts, context, times[0])]


def _later_today(facts: Facts, context: Context, usual: float) -> float:
    """A time for "today" or "tonight" when the usual one has passed."""
    soon = (context.now + 15 * MINUTE) // (HOUR / 2) * (HOUR / 2) + HOUR / 2
    if not facts.parts:
        evening = context.at(context.today, 18 * 60)
        return context.pick(soon, evening if evening > soon else soon + HOUR)
    return soon if context.now < context.at(context.today, facts.parts[0].last * 60) else usual


def dates_of(day: Day, within: DateRange | None, context: Context) -> list[date]:
    """As `date_of`, with the Sunday of a weekend as well."""
    first = date_of(day, within, context)
    has_sunday = day.options[0].weekdays == WEEKEND and first.weekday() == WEEKEND[0]
    return list(dates_from(first, 1 + has_sunday))


def date_of(
    day: Day,
    within: DateRange | None,
    context: Context,
    earliest: date | None = None,
    default: date | None = None,
) -> date:
    """The first date that a day can be, from today or `earliest` on."""
    days, today = context.pick(*day.options), context.today
    first = earliest or today
    if days.year and days.day > 0:
        found = date(days.year, days.months[0], days.day)
        if within and not within.first <= found <= within.last:
            raise Mismatch
    elif within:
        inside = dates_from(within.first, (within.last - within.first).days + 1)
        matching = [each for each in inside if days.matches(each)]
        if not matching:
            raise Mismatch("There is no such day.")
        found = next((each for each in matching if each >= first), matching[-1])
    else:
        pattern = replace(days, weekdays=()) if days.day else days
        first = (
            date(days.year, 1, 1)
            if days.year
            else first + timedelta(day.which in ("next", "coming"))
        )
        if not (coming := next(filter(pattern.matches, dates_from(first)), default)):
            raise Mismatch("There is no such day.")
        found = coming
        is_this_week = period_of(found, "week") == period_of(today, "week")
        if day.which == "next" and is_this_week and days.weekdays != WORKDAYS:
            following = dates_from(period_of(today, "week")[1] + timedelta(1))
            later = next(filter(days.matches, following))
            found = later if today.weekday() in days.weekdays else context.pick(found, later)
    if days.day and days.weekdays and found.weekday() not in days.weekdays:
        cause = f"{found.day} {found:%b %Y} is a {day_name[found.weekday()]}."
        raise ScheduleError(cause, f"on {found.day} {found:%b} at 9am")
    return found
