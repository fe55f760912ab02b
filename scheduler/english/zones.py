"""Reads the name of a time zone: "EST", "New York time", "UTC+2", "Europe/Paris"."""

import functools
from datetime import date
from zoneinfo import available_timezones

from scheduler.days import MAX_ZONE_CHARACTERS, parse_zone
from scheduler.english import words
from scheduler.english.tokens import Cursor, attempt
from scheduler.records import ScheduleError, quoted

# People write EST all the year round, so an abbreviation stands for its region's clocks.
_ABBREVIATIONS = {
    "UTC": "utc gmt zulu",
    "America/New_York": "est edt et eastern",
    "America/Chicago": "cst cdt ct central",
    "America/Denver": "mst mdt mt mountain",
    "America/Los_Angeles": "pst pdt pt pacific",
    "America/Anchorage": "akst akdt",
    "America/Halifax": "ast adt atlantic",
    "America/Sao_Paulo": "brt",
    "Pacific/Honolulu": "hst",
    "Pacific/Auckland": "nzst nzdt nzt",
    "Europe/London": "bst",
    "Europe/Paris": "cet cest",
    "Europe/Athens": "eet eest",
    "Europe/Moscow": "msk",
    "Africa/Johannesburg": "sast",
    "Asia/Kolkata": "ist",
    "Asia/Karachi": "pkt",
    "Asia/Singapore": "sgt",
    "Asia/Hong_Kong": "hkt",
    "Asia/Tokyo": "jst",
    "Asia/Seoul": "kst",
    "Australia/Sydney": "aest aedt aet",
    "Australia/Adelaide": "acst acdt",
    "Australia/Perth": "awst",
}
_BY_ABBREVIATION = {word: zone for zone, names in _ABBREVIATIONS.items() for word in names.split()}
_SHARED = {
    "ist": ("Asia/Kolkata", "Europe/Dublin", "Asia/Jerusalem"),
    "cst": ("America/Chicago", "Asia/Shanghai", "Asia/Taipei"),
    "bst": ("Europe/London", "Asia/Dhaka"),
}
_PLACES = {
    "America/New_York": "ny,nyc,boston,miami,washington,dc,east coast,us eastern",
    "America/Chicago": "texas,dallas,houston,austin,us central",
    "America/Los_Angeles": "la,sf,san francisco,seattle,california,west coast,us pacific",
    "America/Sao_Paulo": "brazil,rio",
    "Europe/London": "uk,british,england,british summer",
    "Europe/Dublin": "ireland,irish",
    "Europe/Paris": "france,french,central european",
    "Europe/Berlin": "germany,german,munich,frankfurt",
    "Europe/Madrid": "spain,spanish,barcelona",
    "Europe/Rome": "italy,italian,milan",
    "Asia/Kolkata": "india,indian,delhi,new delhi,mumbai,bangalore",
    "Asia/Shanghai": "china,chinese,beijing",
    "Asia/Tokyo": "japan,japanese",
    "Asia/Seoul": "korea,korean",
    "Pacific/Honolulu": "hawaii",
    "Pacific/Auckland": "nz,new zealand",
}
_HALF_HOURS = {"+5:30": "Asia/Kolkata", "+5:45": "Asia/Kathmandu", "+9:30": "Australia/Darwin"}
HOME = ""  # "my time"


@functools.cache
def _places() -> dict[str, str]:
    names = sorted(name for name in available_timezones() if "/" in name and name[:3] != "Etc")
    known = {name.rpartition("/")[2].replace("_", " ").lower(): name for name in names}
    known |= {name.lower(): name for name in names} | _BY_ABBREVIATION
    return known | {place: zone for zone, places in _PLACES.items() for place in places.split(",")}


def find_zone(text: str) -> str:
    """The zone of a name as people give it: "tokyo", "New York", "PST", "GMT+2"."""
    typed = " ".join(text[:MAX_ZONE_CHARACTERS].split())
    if offset := _offset(cursor := Cursor(typed, date.min)):
        return offset[0] if cursor.sees("$") else parse_zone(text)
    name = typed.lower().removesuffix(" time")
    return _places()[name] if name in _places() else parse_zone(text)


@attempt
def zone(cursor: Cursor) -> tuple[str, ...] | None:
    """The zones that the next words may name."""
    is_bracketed = cursor.take(r"\( ")
    found = _offset(cursor) or _place(cursor) or _abbreviation(cursor)
    return found if not is_bracketed or cursor.take(r"\) ") else None


def _offset(cursor: Cursor) -> tuple[str, ...] | None:
    pattern = (
        r"(?i)(?:(?:utc|gmt)(?: ?[-+−–]| ?\+ )|[-+](?=[01][0-9]:?[03]0\b))"
        r"([0-9]{1,2}?)(?:[:.]?([0-9]{2})|(\.5))?\b"
    )
    if not (found := cursor.take_typed(pattern)):
        return None
    sign, hours = "+" if "+" in found[0] else "-", int(found[1])
    minutes = 30 if found[3] else int(found[2] or 0)
    if not minutes and hours <= (14 if sign == "+" else 12):
        return (f"Etc/GMT{'-' if sign == '+' else '+'}{hours}",)  # these names have the other sign
    if name := _HALF_HOURS.get(f"{sign}{hours}:{minutes}"):
        return (name,)
    raise ScheduleError(f"{quoted(found[0])} is no zone that I know.", "at 9am Tokyo time")


@attempt
def _place(cursor: Cursor) -> tuple[str, ...] | None:
    if cursor.take("(?:my|local|our) time "):
        return (HOME,)
    named = r"(?:in )?((?:[a-z]+ ){1,3}?)(?:standard |daylight )?time(?: zone|zone)? "
    if found := cursor.take_typed(r"(?:in )?([A-Za-z]+(?:/[A-Za-z_-]+)+)") or cursor.take(named):
        name = _places().get(found[1].strip().lower())
        return (name,) if name else None
    return None


@attempt
def _abbreviation(cursor: Cursor) -> tuple[str, ...] | None:
    word = found[1] if (found := cursor.take("([a-z]+) ")) else ""
    return _SHARED.get(word, (_BY_ABBREVIATION[word],)) if word in _BY_ABBREVIATION else None


@attempt
def possible_zone(cursor: Cursor) -> str | None:
    """The zone of "in Tokyo" or "Tokyo", which may as well say where something happens."""
    is_led = cursor.take("in ")
    if not is_led and cursor.word(cursor.index) in words.VERBS:  # Pacific/Wake
        return None
    for pattern in ("[a-z]+ [a-z]+ ", "[a-z]+ "):
        if (found := cursor.sees(pattern)) and (name := _places().get(found[0].strip())):
            cursor.take(pattern)
            return name if is_led or cursor.is_break(cursor.index) else None
    return None
