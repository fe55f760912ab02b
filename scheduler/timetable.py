"""Says when a schedule fires: its next times, how often, and in words."""

import functools
import math
import re
from itertools import islice

lazy from croniter import croniter
lazy from cronsim import CronSimError
lazy from cronsim.explain import explain

from scheduler import recurrence
from scheduler.cron import next_firing
from scheduler.durations import DAY, format_duration
from scheduler.records import Calendar, Cron, Every, Once, Reading, Schedule
from scheduler.times import format_minute, format_time

_DAYS_IN_MONTH = 365.25 / 12
_PLAINER = (
    (r"(?: every day| of every (?:minute|hour))$", ""),
    (r"^Every (\d+)(?:st|nd|rd|th) (second|minute)", r"Every \1 \2s"),
    (r"^At the start of every hour", "Every hour"),
    (r" on (\w+day through \w+day)", r", \1"),
    (r"(?<!,) on ", ", on "),
)


def next_time(schedule: Schedule, after: float) -> float | None:
    """The first time strictly after `after`, or None if no more come."""
    match schedule:
        case Every(seconds, start):
            return start if start > after else after + seconds
        case Once(at, _, then):
            return next((each for each in (at, *then) if each > after), None)
        case Cron():
            return next_firing(schedule, after)
        case Calendar():
            return next(recurrence.occurrences(schedule, after), None)


def zone_in(schedule: Schedule | None, default: str) -> str:
    """The zone whose clocks a schedule follows. An interval or a single time follows none."""
    return schedule.zone if isinstance(schedule, Cron | Calendar) else default


def upcoming(schedule: Schedule, after: float, count: int = 3) -> list[float]:
    times: list[float] = []
    if isinstance(schedule, Calendar):  # one pass over the dates, which may stop short
        times = list(islice(recurrence.occurrences(schedule, after), count))
        after = times[-1] if times else after
    while len(times) < count and (at := next_time(schedule, after)) is not None:
        times.append(after := at)
    return times


def runs_per_day(schedule: Schedule) -> float:
    """The average number of runs a day, taken over years."""
    match schedule:
        case Every(seconds):
            return DAY / seconds
        case Once():
            return 0
        case Cron(expression):
            return _firings_per_day(expression)
        case Calendar():
            return recurrence.runs_per_day(schedule)


def _firings_per_day(expression: str) -> float:
    minutes, hours, days, months, weekdays, *seconds = (
        None if values == ["*"] else len(values)
        for values in croniter.expand(expression, second_at_beginning=True)[0]
    )
    on_a_day = (minutes or 60) * (hours or 24) * math.prod(n or 60 for n in seconds)
    by_date, by_weekday = min((days or 0) / _DAYS_IN_MONTH, 1), (weekdays or 0) / 7
    if re.search("[#L]", expression.split()[-1]):
        by_weekday = 1 / _DAYS_IN_MONTH
    share_of_days = by_date + by_weekday - by_date * by_weekday or 1
    return on_a_day * share_of_days * (months or 12) / 12


def describe(schedule: Schedule) -> str:
    match schedule:
        case Every(seconds):
            return f"every {format_duration(seconds, units=4)}"
        case Once():
            return "once"
        case Calendar():
            return recurrence.describe(schedule)
        case Cron(expression):
            *clock, day, month, weekday = expression.split()
            if (day, month, weekday) == ("*", "*", "*") and "".join(clock).isdigit():
                return "daily at " + ":".join(part.zfill(2) for part in reversed(clock))
            if hourly := re.fullmatch(r"0 \*/(\d+) \* \* \*", expression):
                return f"every {hourly[1]} hours"
            if "*" in (day, weekday):
                return _words(expression)
            # Either day field is enough to fire, which cronsim does not always say.
            halves = ((*clock, day, month, "*"), (*clock, "*", month, weekday))
            return ", and also ".join(_words(" ".join(half)) for half in halves)


@functools.lru_cache(maxsize=256)  # it is called for each tick and each line of a list
def _words(expression: str) -> str:
    try:
        words = explain(re.sub(r"L(\d)$", r"\1L", expression))
    except CronSimError:
        return f"cron {expression}"
    for pattern, plainer in _PLAINER:
        words = re.sub(pattern, plainer, words)
    return words[0].lower() + words[1:]


def in_full(reading: Reading, now: float, zone: str) -> str:
    """A reading in words, with all that can tell it from another."""
    schedule = reading.schedule
    if isinstance(schedule, Once):
        times = (format_minute(at, zone, now) for at in (schedule.at, *schedule.then))
        return " and ".join(times)
    words = describe(schedule)
    if (own := zone_in(schedule, zone)) != zone:
        words += f" ({own})"
    if isinstance(schedule, Every | Calendar) and schedule.start:
        words += f", from {format_time(next_time(schedule, now) or now, zone, now)}"
    if reading.until:
        words += f", until {format_minute(reading.until, zone, now)}"
    return words + f", {reading.runs} times" * bool(reading.runs)
