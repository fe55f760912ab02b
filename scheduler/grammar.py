"""Reads a schedule from the front of a chat line, or from the value of `--every`."""

import re
from datetime import timedelta

from scheduler.cron import EXAMPLE, QUOTES, is_weekday_field, parse_cron
from scheduler.days import local
from scheduler.durations import DURATION, MINUTE, parse_duration
from scheduler.records import Cron, Every, Once, Schedule, ScheduleError, quoted
from scheduler.times import DASHES, MOMENT, TIME, moment, not_a_moment, time_of_day

_END = r"(?=[,:]?(?:\s|\Z))"
_PERIODS = (
    r"(?:second|minute|hour|day|week|month|morning|evening|night|weekday|weekend"
    r"|(?:mon|tues|wednes|thurs|fri|satur|sun)day)s?\b"
)
_NUMBER = r"[-+.]?\d"
# "in the garden" and "every file" are the start of a prompt, and "every hour" is not.
_OPENING = re.compile(
    rf"\s*(?:(cron|daily)(?:\s+|\Z)|(every|in|at)(?:\s*\Z|\s+(?={_NUMBER}|(?:an? )?{_PERIODS}))"
    rf"|(?={_NUMBER}))",
    re.IGNORECASE,
)
_TOMORROW = (
    re.compile(rf"\s*(?:at\s+)?tomorrow,?\s+(?:at\s+)?(?P<clock>{TIME})", re.IGNORECASE),
    re.compile(rf"\s*at\s+(?P<clock>{TIME})[^\S\n]+tomorrow{_END}", re.IGNORECASE),
)
_QUOTED = re.compile(rf"[{QUOTES}]([^{QUOTES}]*)[{QUOTES}]")
_FIVE_WORDS = re.compile(r"\S*(?:\s+\S+){0,4}")
_NEXT_WORD = re.compile(r"[^\S\n]*(\S*)")


def take_schedule(text: str, now: float, zone: str) -> tuple[Schedule, str] | None:
    """The schedule that the text begins with and the rest of the text, or None if it has none."""
    text = _with_date(text, now, zone)
    opening = _OPENING.match(text)
    if not opening:
        return None
    line = text[opening.end() :]
    schedule: Schedule
    match (opening[1] or opening[2] or "every").lower():
        case "cron":
            schedule, rest = _take_cron(line, zone, now)
        case "daily":
            schedule, rest = _take_daily(line, zone)
        case "at":
            schedule, rest = _take_moment(line, zone, now)
        case "in":
            seconds, rest = _take_duration(line, "in 20m")
            schedule = Once(now + seconds, zone)
        case _:
            seconds, rest = _take_duration(line, "every 10m")
            schedule = _every(seconds, MINUTE)
    return schedule, re.sub(r"\A[,:]", "", rest).lstrip()


def whole_schedule(text: str, now: float, zone: str) -> Schedule:
    found = take_schedule(text, now, zone)
    if not found or found[1]:
        raise ScheduleError(f"{quoted(text)} is not a schedule.", "daily 03:00")
    return found[0]


def _with_date(text: str, now: float, zone: str) -> str:
    """Write "tomorrow at 9:00" and "at 9:00 tomorrow" with the date."""
    for form in _TOMORROW:
        if found := form.match(text):
            day = local(now, zone).date() + timedelta(days=1)
            return f"at {day} {found['clock']}{text[found.end() :]}"
    return text


def parse_every(
    text: str, zone: str, now: float, *, shell: bool = False, bare_minutes: bool = False
) -> Schedule:
    typed = text.strip().strip(QUOTES)
    if len(typed.split(maxsplit=5)) >= 5:
        return parse_cron(typed, zone, now, shell=shell)
    if bare_minutes and typed.isdecimal():
        typed += "m"
    return _every(parse_duration(typed, "every 10m"), 1 if shell else MINUTE)


def _every(seconds: int, shortest: int) -> Every:
    if seconds < shortest:
        least = "one minute" if shortest == MINUTE else "one second"
        raise ScheduleError(f"The shortest interval is {least}.", "every 1m")
    return Every(seconds)


def _next_word(line: str) -> str:
    """The first word, unless it is on a later line."""
    found = _NEXT_WORD.match(line)
    return found[1] if found else ""


def _take_duration(line: str, example: str) -> tuple[int, str]:
    word = _next_word(line).rstrip(",:")
    if not word:
        raise ScheduleError("A length of time is missing.", example)
    rest = line[len(word) :]
    more = _next_word(rest)
    if word.isdecimal() and re.fullmatch(r"(?i)(sec(ond)?|min(ute)?|hour|day)s?", more):
        cause = f"Write {quoted(f'{word} {more}')} with one letter, and no spaces."
        raise ScheduleError(cause, f"{example.split()[0]} {word[:6]}{more[0].lower()}")
    seconds = parse_duration(word, example)
    if DURATION.fullmatch(joined := (word + more).lower()) and more:
        cause = f"{quoted(f'{word} {more}')} has a space in it."
        raise ScheduleError(cause, f"{example.split()[0]} {joined}")
    if not seconds:
        raise ScheduleError(f"{quoted(word)} is no time at all.", example)
    return seconds, rest


def _take_cron(line: str, zone: str, now: float) -> tuple[Cron, str]:
    if found := _QUOTED.match(line):
        return parse_cron(found[1], zone, now), line[found.end() :]
    fields = _FIVE_WORDS.findall(line[:1000])[0]
    rest = line[len(fields) :]
    sixth = _next_word(rest)
    # After "* * mon" or "* * 1" a number begins the prompt. After "* * *" it may be a weekday.
    in_doubt = fields.endswith("*") and len(sixth) <= len("mon")
    if is_weekday_field(sixth) and (in_doubt or not sixth.isalnum()):
        cause = (
            f"A cron in a chat has five fields, and {quoted(sixth)} reads as a sixth. "
            "If it begins the prompt, put the five in quotes."
        )
        raise ScheduleError(cause, EXAMPLE.replace(" ", ' "', 1) + '"')
    return parse_cron(fields, zone, now), rest


def _take_daily(line: str, zone: str) -> tuple[Cron, str]:
    example = "daily 09:00"
    found = re.match(rf"(?:at\s+)?{TIME}{_END}", line, re.IGNORECASE)
    if not found or (clock := time_of_day(found, example)).second:
        raise ScheduleError("“daily” needs a time of day, as HH:MM.", example)
    rest = _after_time(line[found.end() :], example)
    return Cron(f"{clock.minute} {clock.hour} * * *", zone), rest


def _take_moment(line: str, zone: str, now: float) -> tuple[Once, str]:
    found = re.match(MOMENT + _END, line.translate(DASHES), re.IGNORECASE)
    if not found:
        raise not_a_moment(_next_word(line), zone, now, "at ")
    return moment(found, zone, now, "at "), _after_time(line[found.end() :], "at 17:30")


def _after_time(rest: str, example: str) -> str:
    """Refuse a word that would be taken for the prompt although it changes the time."""
    word = _next_word(rest).rstrip(",:")
    if word.lower() in ("utc", "gmt"):
        raise ScheduleError(f"Give the zone with --tz, not as {quoted(word)}.", example)
    if word.lower() == "tomorrow":
        raise ScheduleError("“tomorrow” does not go with a date, or with “daily”.", example)
    return rest
