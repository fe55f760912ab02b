"""Reads a schedule from a chat line, or from the value of an option such as `--every`.

The readers of English are imported when first needed, since they take memory and time.
"""

import contextlib
import re

from scheduler.cron import QUOTES, parse_cron
from scheduler.durations import DURATION, MINUTE, parse_duration
from scheduler.records import (
    Certainty,
    Every,
    Once,
    Parsed,
    Reading,
    Schedule,
    ScheduleError,
    Style,
    UnreadError,
    quoted,
)
from scheduler.times import parse_moment
from scheduler.timetable import in_full
lazy from scheduler.english import elsewhere, front, leftovers, words
lazy from scheduler.english.line import Line

_SCRIPT = Style(is_script=True)
_CRON_START = re.compile(r"@\w+\Z|[\d*][\d*,/–-]*\s+[\d*][\d*,/–-]*\s+[\d*?lL]\S*\s+\S+\s+\S")


def read_line(text: str, now: float, zone: str, style: Style, about: str = "") -> Parsed | None:
    """The readings of a line that holds a schedule and a text, or None if it has no schedule."""
    line = Line(text, now, zone, style, about)
    if found := front.read(line) or (None if style.only_front else elsewhere.read(line)):
        return found
    number = re.match(r"(?i)(?:(?:every|in) )?([-+.][0-9]\w*|[0-9]+[smhd]?)(?:\s|\Z)", line.text)
    if number and not leftovers.foreign_in(line.cursor, 0):
        cause = f"{quoted(number[1])} is not a length of time. Give a number and its unit."
        raise ScheduleError(cause, "in 10m" if style.is_reminder else "every 10m")
    return None


def read_schedule(text: str, now: float, zone: str, style: Style, about: str = "") -> Parsed:
    """The readings of words that are all schedule. `about` is the text that goes with them."""
    parsed = read_line(text, now, zone, style, about)
    if not parsed or not (whole := [each for each in parsed.readings if not each.text]):
        raise UnreadError(f"{quoted(text)} is not a schedule.")
    return Parsed(whole, parsed.certainty if whole[1:] else Certainty.SURE)


def is_schedule(text: str, now: float, zone: str) -> bool:
    """Whether the words are all schedule, even if one that is in the past."""
    line = Line(text, now, zone, _SCRIPT)
    try:
        return any(not line.without(span) for span in line.front())
    except ScheduleError:
        return False


def may_hold_time(text: str, now: float, zone: str) -> bool:
    return leftovers.any_in(Line(text, now, zone, _SCRIPT).cursor)


def is_english(text: str) -> bool:
    """Whether a short text has any of the commonest words of a reminder."""
    found = set(text[:300].lower().split())
    return len(found) == 1 or bool(found & (words.VERBS | {"to", "the", "my", "about", "that"}))


def only_reading(parsed: Parsed, now: float, zone: str) -> Reading:
    """For where nobody can be asked."""
    if parsed.certainty is Certainty.UNSURE:
        meanings = [in_full(each, now, zone) for each in parsed.readings]
        cause = f"That could mean: {'; or '.join(meanings)}. Say it so that it has one meaning."
        raise ScheduleError(cause, "tomorrow at 9am --")
    return parsed.readings[0]


def whole_schedule(text: str, now: float, zone: str, style: Style = _SCRIPT) -> Schedule:
    """A schedule that has no end of its own."""
    reading = only_reading(read_schedule(text, now, zone, style), now, zone)
    if reading.until or reading.runs:
        raise ScheduleError(
            f"{quoted(text)} has an end, which cannot be given here.", "daily 03:00"
        )
    return reading.schedule


def parse_every(
    text: str, zone: str, now: float, *, shell: bool = False, bare_minutes: bool = False
) -> Schedule:
    typed = text.strip().strip(QUOTES)
    if _CRON_START.match(typed):
        return parse_cron(typed, zone, now, shell=shell)
    if bare_minutes and typed.isdecimal():
        typed += "m"
    if not DURATION.fullmatch(typed.lower()):
        for phrase in (f"every {typed}", typed):
            with contextlib.suppress(UnreadError):
                if not isinstance(found := whole_schedule(phrase, now, zone), Once):
                    return found
    seconds, shortest = parse_duration(typed, "every 10m"), 1 if shell else MINUTE
    if seconds < shortest:
        least = "one second" if shell else "one minute"
        raise ScheduleError(f"The shortest interval is {least}.", "every 1m")
    return Every(seconds)


def parse_at(text: str, zone: str, now: float) -> Once:
    """One time. In the ISO form, a date alone means the start of that day."""
    if found := parse_moment(text, zone, now):
        return found
    for phrase in (text, f"at {text}"):
        with contextlib.suppress(UnreadError):
            named = whole_schedule(phrase, now, zone, Style(is_reminder=True))
            if isinstance(named, Once):
                return named
    raise ScheduleError(f"{quoted(text)} is not a time.", "tomorrow 09:00")


def parse_until(text: str, zone: str, now: float) -> float:
    """An end: a length of time, a time, or a day, which is included whole."""
    if DURATION.fullmatch(text.strip().lower()):
        return now + parse_duration(text)
    if not parse_moment(text, zone, now):
        with contextlib.suppress(UnreadError):
            parsed = read_schedule(f"every 1m until {text}", now, zone, _SCRIPT)
            return only_reading(parsed, now, zone).until
    return parse_at(text, zone, now).at
