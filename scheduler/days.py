"""Time zones, and where their days and months begin."""

import contextlib
import difflib
import re
from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

from scheduler.records import ScheduleError, quoted

MAX_ZONE_CHARACTERS = 64
_CANONICAL_ZONE = re.compile(r"UTC|[A-Z][a-z]+/[A-Z][a-z]+(_[A-Z][a-z]+)*")


def parse_zone(text: str) -> str:
    typed = text.strip()
    if _CANONICAL_ZONE.fullmatch(typed):  # listing all zones would slow each start
        with contextlib.suppress(ZoneInfoNotFoundError, OSError, ValueError):
            return ZoneInfo(typed).key
    wanted = typed[:MAX_ZONE_CHARACTERS].lower().replace(" ", "_")
    names = {name.lower(): name for name in available_timezones() - {"localtime", "Factory"}}
    if wanted in names:
        return names[wanted]
    # Etc/GMT+2 is two hours behind UTC, so it is never what someone who typed GMT+2 means.
    places = {
        key: name for key, name in sorted(names.items()) if not key.startswith(("etc", "gmt"))
    }
    places |= {key.rpartition("/")[2]: name for key, name in places.items()}
    near = [places[key] for key in difflib.get_close_matches(wanted, places, n=1, cutoff=0.75)]
    hint = f"Did you mean {near[0]}?" if near else "Name a region and a city."
    example = near[0] if near else "Europe/Paris"
    raise ScheduleError(f"{quoted(typed)} is not a time zone. {hint}", example)


def local(at: float, zone: str) -> datetime:
    return datetime.fromtimestamp(at, ZoneInfo(zone))


def day_of(at: float, zone: str) -> str:
    return local(at, zone).date().isoformat()


def _start(day: date, zone: str) -> float:
    return datetime.combine(day, time(), ZoneInfo(zone)).timestamp()


def next_midnight(at: float, zone: str) -> float:
    return _start(local(at, zone).date() + timedelta(days=1), zone)


def next_month(at: float, zone: str) -> float:
    in_next_month = local(at, zone).date().replace(day=1) + timedelta(days=31)
    return _start(in_next_month.replace(day=1), zone)
