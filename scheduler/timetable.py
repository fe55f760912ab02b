"""Says when a schedule fires: its next times, how often, and in words."""

import functools
import math
import re

from scheduler.cron import next_firing
from scheduler.durations import DAY, format_duration
from scheduler.records import Cron, Every, Once, Schedule

_DAYS_IN_MONTH = 365.25 / 12


def next_time(schedule: Schedule, after: float) -> float | None:
    """The first time strictly after `after`, or None if no more come."""
    match schedule:
        case Every(seconds):
            return after + seconds
        case Once(at):
            return at if at > after else None
        case Cron():
            return next_firing(schedule, after)


def upcoming(schedule: Schedule, after: float, count: int = 3) -> list[float]:
    times: list[float] = []
    while len(times) < count and (at := next_time(schedule, after)) is not None:
        times.append(after := at)
    return times


def runs_per_day(schedule: Schedule, now: float) -> float:
    """The average number of runs a day, taken over years, so `now` does not affect it."""
    match schedule:
        case Every(seconds):
            return DAY / seconds
        case Once():
            return 0
        case Cron(expression):
            return _firings_per_day(expression)


def _firings_per_day(expression: str) -> float:
    from croniter import croniter

    minutes, hours, days, months, weekdays, *seconds = (
        None if values == ["*"] else len(values)
        for values in croniter.expand(expression, second_at_beginning=True)[0]
    )
    on_a_day = (minutes or 60) * (hours or 24) * math.prod(n or 60 for n in seconds)
    by_date, by_weekday = min((days or 0) / _DAYS_IN_MONTH, 1), (weekdays or 0) / 7
    share_of_days = by_date + by_weekday - by_date * by_weekday or 1
    return on_a_day * share_of_days * (months or 12) / 12


def describe(schedule: Schedule) -> str:
    match schedule:
        case Every(seconds):
            return f"every {format_duration(seconds, units=4)}"
        case Once():
            return "once"
        case Cron(expression):
            *clock, day, month, weekday = expression.split()
            if (day, month, weekday) == ("*", "*", "*") and "".join(clock).isdigit():
                return "daily at " + ":".join(part.zfill(2) for part in reversed(clock))
            if "*" in (day, weekday):
                return _words(expression)
            # Either day field is enough to fire, which cron-descriptor does not always say.
            halves = ((*clock, day, month, "*"), (*clock, "*", month, weekday))
            return ", and also ".join(_words(" ".join(half)) for half in halves)


@functools.lru_cache(maxsize=256)  # it is called for each tick and each line of a list
def _words(expression: str) -> str:
    from cron_descriptor import ExpressionDescriptor, Options

    options = Options()
    options.locale_code, options.use_24hour_time_format = "en_US", True
    description = ExpressionDescriptor(expression, options).get_description()
    words = re.sub(r"\bonly on\b", "on", description)
    return words[0].lower() + words[1:]
