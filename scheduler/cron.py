"""Parses cron expressions, and finds their times across daylight saving changes."""

import bisect
import functools
import math
import re
from datetime import datetime, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

lazy from croniter import CroniterBadDateError, croniter

from scheduler.days import local
from scheduler.records import Cron, ScheduleError, quoted
from scheduler.times import DASHES

EXAMPLE = "cron 0 8 * * mon-fri"
QUOTES = "'\"`‘’“”„«»"
MAX_CRON_CHARACTERS = 500
_SECOND = timedelta(seconds=1)
_NICKNAMES = {"@hourly": "0 * * * *", "@weekly": "0 0 * * 0", "@monthly": "0 0 1 * *"}
_NICKNAMES |= dict.fromkeys(("@daily", "@midnight"), "0 0 * * *")
_NICKNAMES |= dict.fromkeys(("@yearly", "@annually"), "0 0 1 1 *")
_QUOTED = re.compile(rf"[{QUOTES}]([^{QUOTES}]*)[{QUOTES}]|(@\w+)")
_FIVE_WORDS = re.compile(r"\S*(?:\s+\S+){0,4}")
_NEXT_WORD = re.compile(r"[^\S\n]*(\S*)")


class _Field(NamedTuple):
    name: str
    low: int
    high: int
    words: tuple[str, ...] = ()  # the names of its values, from `low` up

    def number(self, word: str) -> int:
        if re.fullmatch("[0-9]+", word) and self.low <= int(word) <= self.high:
            return int(word)
        for number, name in enumerate(self.words, self.low):
            if len(word) >= 3 and name.startswith(word):
                return number
        raise ValueError(word)

    def item(self, typed: str) -> str:
        """One item of a list, in a form that croniter reads as cron does."""
        span, slash, step = typed.partition("/")
        if slash and not (re.fullmatch("[0-9]+", step) and 0 < int(step) <= self.high + 1):
            raise ValueError(step)
        if span == "*":
            return typed
        words = span.split("-", 1)
        ends = [self.number(word) for word in words]
        spelt = [word[:3] if word.isalpha() else str(int(word)) for word in words]
        last = ends[1] if ends[1:] else self.high if slash else ends[0]
        # croniter reads a range of one value, such as 5-5, as every value.
        if ends[0] == last or (self is _WEEKDAY and ends == [7, 0]):
            return spelt[0]
        # croniter also ends a week on Saturday, whereas in cron 1/2 reaches 7, which is Sunday.
        if self is _WEEKDAY and slash and ends[0] < last:
            return ",".join(str(day) for day in range(ends[0], last + 1, int(step)))
        return "-".join(spelt) + slash + step


_MONTHS = "january february march april may june july august september october november december"
_WEEKDAYS = "sunday monday tuesday wednesday thursday friday saturday"
_DAY = _Field("day of the month", 1, 31)
_WEEKDAY = _Field("weekday", 0, 7, tuple(_WEEKDAYS.split()))
_FIELDS = (
    _Field("second", 0, 59),
    _Field("minute", 0, 59),
    _Field("hour", 0, 23),
    _DAY,
    _Field("month", 1, 12, tuple(_MONTHS.split())),
    _WEEKDAY,
)


def _normalize(field: _Field, typed: str) -> str:
    if typed == "?" and field in (_DAY, _WEEKDAY):
        return "*"
    if typed == "l" and field is _DAY:
        return "L"
    try:
        if field is _WEEKDAY and (nth := re.fullmatch(r"(\w+)#([1-5])|([0-7]|[a-z]{3})l", typed)):
            weekday = field.number(nth[1] or nth[3]) % 7
            return f"{weekday}#{nth[2]}" if nth[2] else f"L{weekday}"
        return ",".join(field.item(item) for item in typed.split(","))
    except ValueError:
        names = f" or {field.words[0][:3]} to {field.words[-1][:3]}" if field.words else ""
        rule = f"Use {field.low} to {field.high}{names}, with * , - or /."
        raise ScheduleError(f"{quoted(typed)} is no cron {field.name}. {rule}", EXAMPLE) from None


def _is_weekday_field(word: str) -> bool:
    try:
        return bool(_normalize(_WEEKDAY, word[:MAX_CRON_CHARACTERS].lower().translate(DASHES)))
    except ScheduleError:
        return False


def parse_cron(text: str, zone: str, now: float, *, shell: bool = False) -> Cron:
    if len(text) > MAX_CRON_CHARACTERS:
        raise ScheduleError(f"A cron is at most {MAX_CRON_CHARACTERS} characters long.", EXAMPLE)
    typed = text.strip().strip(QUOTES).lower().translate(DASHES)
    words = _NICKNAMES.get(typed, typed).split()
    if len(words) != 5 and not (shell and len(words) == 6):
        six = ", or six with seconds first" if shell else ""
        rule = f"A cron has five fields (minute, hour, day, month, weekday){six}."
        raise ScheduleError(f"{rule} This one has {len(words)}.", EXAMPLE)
    cron = Cron(" ".join(map(_normalize, _FIELDS[-len(words) :], words, strict=True)), zone)
    *_, day, _, weekday = cron.expression.split()
    if day != "*" and re.search("[#L]", weekday):
        raise ScheduleError("With # or L in its weekday, a cron's day is *.", "cron 0 9 * * 1#2")
    if next_firing(cron, now) is None:
        raise ScheduleError(f"{quoted(cron.expression)} never fires: no such day comes.", EXAMPLE)
    return cron


def take_cron(line: str, zone: str, now: float) -> tuple[Cron, str]:
    """The cron that a chat line begins with, and the rest of the line."""
    if found := _QUOTED.match(line):
        return parse_cron(found[1] or found[2] or "", zone, now), line[found.end() :]
    fields = _FIVE_WORDS.findall(line[:1000])[0]
    rest = line[len(fields) :]
    sixth = _NEXT_WORD.findall(rest[:1000])[0]
    # After "* * mon" or "* * 1" a number begins the prompt. After "* * *" it may be a weekday.
    in_doubt = fields.endswith("*") and len(sixth) <= len("mon")
    if _is_weekday_field(sixth) and (in_doubt or not sixth.isalnum()):
        cause = (
            f"A cron in a chat has five fields, and {quoted(sixth)} reads as a sixth. "
            "If it begins the prompt, put the five in quotes."
        )
        raise ScheduleError(cause, EXAMPLE.replace(" ", ' "', 1) + '"')
    return parse_cron(fields, zone, now), rest


@functools.lru_cache(maxsize=64)
def _parsed(expression: str) -> croniter:
    return croniter(expression, datetime.min, second_at_beginning=True)  # noqa: DTZ901


def _next_wall_time(expression: str, after: datetime) -> datetime | None:
    """The next wall-clock time that matches, whether or not it exists in a given zone."""
    start = after.replace(tzinfo=None, microsecond=0, fold=0)
    try:
        found: datetime = _parsed(expression).get_next(datetime, start)
    except CroniterBadDateError:
        return None
    return found


def _timestamps(wall_time: datetime, zone: str) -> tuple[float, float]:
    """The timestamps of a wall-clock time before and after any change of the clocks. The first is
    the smaller if the time is repeated, and the larger if it is skipped."""
    aware = wall_time.replace(tzinfo=ZoneInfo(zone))
    return aware.replace(fold=0).timestamp(), aware.replace(fold=1).timestamp()


def _transition(early: float, late: float, zone: str) -> float:
    """The timestamp, between two others, at which the zone's offset changes."""
    seconds, before = range(int(early), int(late) + 1), local(early, zone).utcoffset()
    index = bisect.bisect(seconds, False, key=lambda at: local(at, zone).utcoffset() != before)
    return float(seconds[index])


def next_firing(cron: Cron, after: float) -> float | None:
    """As in Debian's cron, a fixed time of day fires once on a day when the clocks change, and
    a cron whose minute or hour begins with `*` fires whenever the clock shows a match."""
    return _next_firing(cron, math.floor(after))


@functools.lru_cache(maxsize=256)  # the jobs that share a cron all ask in the same second
def _next_firing(cron: Cron, after: int) -> float | None:
    fixed = not any(field.startswith("*") for field in cron.expression.split()[-5:-3])
    now = local(after, cron.zone)
    found = _search(cron, now, after, fixed)
    first, second = _timestamps(now, cron.zone)
    if first < second and not (fixed or now.fold):  # the current hour will be repeated
        transition = _transition(first, second, cron.zone)
        if found is None or found >= transition:
            return _search(cron, local(transition, cron.zone) - _SECOND, transition - 1, fixed)
    return found


def _search(cron: Cron, start: datetime, after: float, fixed: bool) -> float | None:
    while wall_time := _next_wall_time(cron.expression, start):
        start = wall_time
        first, second = _timestamps(wall_time, cron.zone)
        if first > second:
            transition = _transition(second, first, cron.zone)
            if fixed:
                return transition
            start = local(transition, cron.zone) - _SECOND
        elif first > after:
            return first
        elif not fixed:
            return second
    return None
