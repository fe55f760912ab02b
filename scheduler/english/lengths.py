"""Reads lengths of time: "1h30m", "half an hour", "2 weeks and 3 days"."""

from scheduler.durations import DAY, HOUR, MAX_SECONDS, MAX_YEARS, MINUTE
from scheduler.english.facts import Length
from scheduler.english.tokens import Cursor, attempt
from scheduler.records import ScheduleError, quoted

_MONTH = 30 * DAY
_SIZES = {"second": 1, "minute": MINUTE, "hour": HOUR, "day": DAY, "week": 7 * DAY}
_SIZES |= {"fortnight": 14 * DAY, "month": _MONTH, "quarter": 3 * _MONTH, "year": 12 * _MONTH}
UNIT = rf"(?!quarter (?:past|after|to \d))({'|'.join(_SIZES)}) "
_AMOUNTS = {
    r"(?:a )?(?:half|1/2|½) (?:of )?(?:a |- )?": 0.5,
    r"(?:a |1 )?(?:quarter|1/4) (?:of )?(?:a )?(?=hour )": 0.25,
    r"(?:3 (?:- )?quarter|3/4) (?:of )?(?:a )?(?=hour )": 0.75,
    r"(?:a )?(?:couple|pair) (?:of )?": 2,
    r"(?:a )?few ": 3,
    r"a |another ": 1,
}
_AND_HALF = r"(?:and (?:a )?half|(?:and )?1/2|½) "


def _amount(cursor: Cursor) -> float | None:
    if named := next((size for pattern, size in _AMOUNTS.items() if cursor.take(pattern)), None):
        return named
    if not (found := cursor.take_typed(r"[0-9]+,[0-9](?![0-9])") or cursor.take(r"\d+(\.\d+)? ")):
        return None
    amount = float(found[0].replace(",", ".")) + (0.5 if cursor.take(_AND_HALF) else 0)
    cursor.take("more |- ")
    return amount


@attempt
def _part(cursor: Cursor, below: float) -> tuple[float, str] | None:
    amount = _amount(cursor)
    unit = cursor.take(UNIT) if amount is not None else None
    if amount is None or not unit or _SIZES[unit[1]] >= below:
        return None
    return amount + (0.5 if cursor.take(f"{_AND_HALF}(?!a |hour )") else 0), unit[1]


@attempt
def _next_part(cursor: Cursor, unit: str) -> tuple[float, str] | None:
    is_glued, index = cursor.is_glued(), cursor.index
    is_joined = cursor.take("(?:, )?and |, ")
    if (is_joined or not cursor.sees("a ")) and (part := _part(cursor, _SIZES[unit])):
        return part
    cursor.index = index
    minutes = cursor.take(r"([0-5]\d) ") if unit == "hour" else None  # "1h30"
    return (int(minutes[1]), "minute") if minutes and (is_glued or cursor.sees("to |$")) else None


def length(cursor: Cursor) -> Length | None:
    index, parts = cursor.index, []
    part = _part(cursor, float("inf"))
    while part:
        parts.append(part)
        part = _next_part(cursor, part[1])
    if not parts:
        return None
    typed, total = cursor.typed(index, cursor.index), sum(n * _SIZES[unit] for n, unit in parts)
    if total > MAX_SECONDS:
        raise ScheduleError(f"{quoted(typed)} is longer than {MAX_YEARS} years.", "in 20m")
    if not round(total):
        raise ScheduleError(f"{quoted(typed)} is no time at all.", "in 20m")
    months = int(sum(n * _SIZES[unit] for n, unit in parts if _SIZES[unit] >= _MONTH) // _MONTH)
    rest = round(total) - months * _MONTH
    days = int(sum(n * _SIZES[unit] for n, unit in parts if _SIZES[unit] >= DAY) // DAY)
    days -= months * 30
    return Length(months, days, rest - days * DAY, parts[-1][1])


def one(unit: str) -> Length:
    months, rest = divmod(_SIZES[unit], _MONTH)
    return Length(months, *divmod(rest, DAY), unit)


def scaled(length: Length, factor: int) -> Length:
    months, days, seconds = (factor * n for n in (length.months, length.days, length.seconds))
    return Length(months, days, seconds, length.unit)
