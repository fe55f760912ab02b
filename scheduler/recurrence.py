"""Finds the times of a `Calendar`, and says it in words."""

from collections.abc import Iterator, Sequence
from datetime import UTC, date, datetime, time, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo
lazy from calendar import day_name, month_abbr

lazy from apscheduler.triggers.calendarinterval import CalendarIntervalTrigger

from scheduler.days import local
from scheduler.durations import format_duration
from scheduler.records import LAST, WEEKEND, WORKDAYS, Calendar, Days, Unit

DAYS_SEARCHED = 3000  # 29 February can be eight years away
_DAYS_IN = {"day": 1, "week": 7, "month": 365.25 / 12, "year": 365.25}
_ADVERBS = {"day": "daily", "week": "weekly", "month": "monthly", "year": "yearly"}


def dates_from(first: date, count: int = DAYS_SEARCHED) -> Iterator[date]:
    return (first + timedelta(days=ahead) for ahead in range(count))


def period_of(day: date, unit: Unit) -> tuple[date, date]:
    """The first and last date of the day, week, month or year that holds `day`."""
    if unit == "day":
        return day, day
    if unit == "week":
        monday = day - timedelta(days=day.weekday())
        return monday, monday + timedelta(days=6)
    first = day.replace(day=1, month=day.month if unit == "month" else 1)
    following = first + timedelta(days=31 if unit == "month" else 366)
    return first, following.replace(day=1) - timedelta(days=1)


def _dates_in_use(calendar: Calendar, first: date) -> Iterator[date]:
    """The dates from `first` on that are in one of the calendar's days, weeks, months or years."""
    first = max(first, calendar.start or first)
    if calendar.every == 1 or not calendar.start:
        yield from dates_from(first)
        return
    origin, step = (
        period_of(calendar.start, calendar.unit)[0],
        {f"{calendar.unit}s": calendar.every},
    )
    trigger = CalendarIntervalTrigger(start_date=origin, timezone=UTC, **step)
    begins, now = None, datetime.combine(origin, time(), UTC)
    horizon = first + timedelta(DAYS_SEARCHED + calendar.every * _DAYS_IN[calendar.unit])
    while (begins := trigger.get_next_fire_time(begins, now)).date() < horizon:
        start, last = max(begins.date(), first), period_of(begins.date(), calendar.unit)[1]
        yield from dates_from(start, (last - start).days + 1)


def _is_chosen(calendar: Calendar, day: date) -> bool:
    is_named = not calendar.days or any(each.matches(day, clamp=True) for each in calendar.days)
    return is_named and not any(each.matches(day) for each in calendar.skipped)


def occurrences(calendar: Calendar, after: float) -> Iterator[float]:
    """A time of day comes once on a day when the clocks change. One that they skip comes late."""
    zone, clocks = ZoneInfo(calendar.zone), [time(*divmod(at, 60)) for at in calendar.times]
    for day in _dates_in_use(calendar, local(after, calendar.zone).date()):
        if _is_chosen(calendar, day):
            times = {datetime.combine(day, clock, zone).timestamp() for clock in clocks}
            yield from sorted(at for at in times if at > after)


def runs_per_day(calendar: Calendar) -> float:
    year = list(dates_from(date(2024, 1, 1), 364))
    share = sum(_is_chosen(calendar, day) for day in year) / len(year)
    return len(calendar.times) * share / calendar.every


def describe(calendar: Calendar) -> str:
    days, times = calendar.days, calendar.times
    unit: Unit = "day"
    if days and all(each.day or each.nth for each in days):
        unit = "year" if all(each.months for each in days) else "month"
    named = _listed([_days_in_words(each) for each in days])
    if calendar.every > 1:
        dates = f"every {calendar.every} {calendar.unit}s" + (named and f" on {named}")
    elif days and unit == "day":
        dates = f"every {named}"
    else:
        dates = _ADVERBS[unit] + (named and f" on {named}")
    clocks = [f"{at // 60:02}:{at % 60:02}" for at in times]
    steps = {(later - earlier) % 1440 for earlier, later in pairwise(times)}
    if len(times) > 4 and len(steps) == 1:
        step = steps.pop()
        hours = f"from {clocks[0]} to {clocks[-1]}"
        if step * len(times) == 1440:
            hours = f"at {clocks[0][2:]}" if step == 60 else f"from {clocks[0]}"
        words = f"every {format_duration(step * 60)} {hours}" + f", {dates}" * (dates != "daily")
    else:
        words = f"{dates} at {_listed(clocks if len(clocks) <= 8 else [*clocks[:7], 'more'])}"
    skipped = _listed([_days_in_words(each) for each in calendar.skipped])
    return words + (skipped and f", except {skipped}")


def _days_in_words(days: Days) -> str:
    names = _listed([day_name[number] for number in days.weekdays])
    names = {WORKDAYS: "weekday", WEEKEND: "Saturday and Sunday"}.get(days.weekdays, names)
    months = _listed([month_abbr[number] for number in days.months])
    if days.day > 0 and len(days.months) == 1:
        return f"{days.day} {months} {days.year or ''}".strip()
    if days.nth:
        names = f"the {_ordinal(days.nth)} {names}"
    elif days.day:
        names = f"the {_ordinal(days.day)}" + " day" * (days.day == LAST)
        names += " (or the last day)" * (days.day > 28)
    return " of ".join(filter(None, (names, months)))


def _ordinal(number: int) -> str:
    suffix = {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th") if number // 10 != 1 else "th"
    return "last" if number == LAST else f"{number}{suffix}"


def _listed(words: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(words[:-1]), *words[-1:])))
