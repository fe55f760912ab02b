"""Reads and writes times of day, dates, and ranges of hours."""

import re
from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from msgspec import Struct

from scheduler.days import local
from scheduler.durations import MAX_SECONDS, MAX_YEARS
from scheduler.records import Once, ScheduleError, quoted

DASHES = str.maketrans("‐‑–—−", "-----")

# An hour alone needs am or pm: "at 5" could be either.
TIME = (
    r"(?P<hour>[0-9]{1,2})(?=:| ?[ap]\.?m\b)(?::(?P<minute>[0-9]{2})(?::(?P<second>[0-9]{2}))?)?"
    r"(?:[^\S\n]*(?P<half>[ap])\.?m\b\.?)?+"
)
_DATE = r"[0-9]{4}-[0-9]{2}-[0-9]{2}"
MOMENT = (
    rf"(?:(?P<date>{_DATE})(?:t|\s+(?:at\s+)?))?{TIME}"
    r"(?(date)(?:\.[0-9]{1,9})?(?P<offset>z| ?[+-][0-9]{2}(?::?[0-9]{2})?)?)"
)


def _time_of_day(found: re.Match[str], example: str) -> time:
    """The time that `TIME` matched."""
    hour, minute, second = (int(found[part] or 0) for part in ("hour", "minute", "second"))
    hours = range(1, 13) if found["half"] else range(24)
    if hour not in hours or max(minute, second) > 59:
        raise ScheduleError(f"{quoted(found[0])} is not a time of day.", example)
    if found["half"]:
        hour = hour % 12 + (12 if found["half"].lower() == "p" else 0)
    return time(hour, minute, second)


def _moment(found: re.Match[str], zone: str, now: float) -> Once:
    clock, today = _time_of_day(found, "17:30"), local(now, zone).date()
    if not found["date"]:
        days = (today + timedelta(days=ahead) for ahead in range(3))
        times = (datetime.combine(day, clock, ZoneInfo(zone)).timestamp() for day in days)
        return Once(next(at for at in times if at > now), zone)
    example = f"{today + timedelta(days=1)} 09:00"
    try:
        offset = (found["offset"] or "").strip().upper()
        named = datetime.fromisoformat(f"{date.fromisoformat(found['date'])}T{clock}{offset}")
    except ValueError:
        raise ScheduleError(f"{quoted(found[0])} is not in the calendar.", example) from None
    at = named.replace(tzinfo=named.tzinfo or ZoneInfo(zone)).timestamp()
    if at <= now:
        cause = f"{quoted(found[0])} is in the past: it is {format_minute(now, zone, now)}"
        raise ScheduleError(f"{cause} in {zone}.", example)
    if at > now + MAX_SECONDS:
        raise ScheduleError(f"{quoted(found[0])} is over {MAX_YEARS} years away.", example)
    return Once(at, zone)


def parse_moment(text: str, zone: str, now: float) -> Once | None:
    """A time, an ISO date with a time, or such a date alone, which means the start of that day."""
    typed = text.strip().translate(DASHES)
    whole = f"{typed} 00:00" if re.fullmatch(_DATE, typed) else typed
    found = re.fullmatch(MOMENT, whole, re.IGNORECASE)
    return _moment(found, zone, now) if found else None


def format_time(at: float, zone: str, now: float) -> str:
    then = local(at, zone)
    year = "" if then.year == local(now, zone).year else f" {then.year}"
    seconds = f":{then:%S}" if then.second else ""
    return f"{then:%a} {then.day} {then:%b}{year} {then:%H:%M}{seconds}"


def format_minute(at: float, zone: str, now: float) -> str:
    """As `format_time`, without the seconds."""
    return format_time(at // 60 * 60, zone, now)


class Hours(Struct, frozen=True):
    """A daily range, in minutes since midnight. `end` is excluded, and may be before `start`."""

    start: int
    end: int

    def contains(self, at: float, zone: str) -> bool:
        then = local(at, zone)
        minute = then.hour * 60 + then.minute
        if self.start < self.end:
            return self.start <= minute < self.end
        return minute >= self.start or minute < self.end

    def __str__(self) -> str:
        return "-".join(f"{edge // 60:02}:{edge % 60:02}" for edge in (self.start, self.end))


def parse_hours(text: str) -> Hours:
    typed, example = text.strip(), "08:00-22:00"
    edge = r"([01]?[0-9]|2[0-3]|24(?=:00)):([0-5][0-9])"
    found = re.fullmatch(rf"{edge} *- *{edge}", typed.translate(DASHES))
    if not found:
        raise ScheduleError(f"{quoted(typed)} is not a range of hours. Use HH:MM-HH:MM.", example)
    hours = Hours(int(found[1]) % 24 * 60 + int(found[2]), int(found[3]) * 60 + int(found[4]))
    if hours.start == hours.end:
        raise ScheduleError(f"{quoted(typed)} ends as soon as it starts.", example)
    return hours
