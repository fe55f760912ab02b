"""Reads and writes lengths of time, such as 1h30m."""

import re

from scheduler.records import ScheduleError, quoted

MINUTE, HOUR, DAY = 60, 3600, 86400
MAX_YEARS = 100
MAX_SECONDS = MAX_YEARS * 365 * DAY

_UNITS = {"d": DAY, "h": HOUR, "m": MINUTE, "s": 1}
DURATION = re.compile("(?=.)" + "".join(f"(?:([0-9]{{1,20}}){unit})?" for unit in _UNITS))


def parse_duration(text: str, example: str = "10m") -> int:
    typed = text.strip()
    found = DURATION.fullmatch(typed.lower())
    if not found:
        rule = "Use whole numbers with d, h, m or s, largest first, and no spaces."
        raise ScheduleError(f"{quoted(typed)} is not a length of time. {rule}", example)
    seconds = sum(int(n) * size for n, size in zip(found.groups("0"), _UNITS.values(), strict=True))
    if seconds > MAX_SECONDS:
        raise ScheduleError(f"{quoted(typed)} is longer than {MAX_YEARS} years.", example)
    return seconds


def format_duration(seconds: float, units: int = 2) -> str:
    """Write the largest unit and the next ones, `units` in all. Smaller units are left out."""
    left = max(0, round(seconds))
    parts: list[str] = []
    for unit, size in _UNITS.items():
        number, left = divmod(left, size)
        if number or parts:
            parts.append(f"{number}{unit}" if number else "")
    return "".join(parts[:units]) or "0s"
