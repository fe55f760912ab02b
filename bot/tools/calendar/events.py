"""Finds the events of an ICS file that fall in a span of days. It runs in a child process."""

import re
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import Any

from msgspec import Struct
lazy import icalendar
lazy import recurring_ical_events

from bot.errors import Refusal
from bot.markup import shorten

NOTES_CHARACTERS = 300
_MARGIN = timedelta(days=2)  # more than any two zones differ by

_EVENT = re.compile(r"^BEGIN:VEVENT\s.*?^END:VEVENT\s", re.DOTALL | re.MULTILINE)
_REPEATS = re.compile(r"^(?:RRULE|RDATE|RECURRENCE-ID|DURATION)[;:]", re.MULTILINE)
_HAS_TIME = re.compile(r"^DTSTART.*:\d{8}T", re.MULTILINE)
_BOUND = re.compile(r"^DT(?:START|END)[;:](?:.*:)?(\d{8})(?:T\d{6}Z?)?\r?$", re.MULTILINE)


class Span(Struct, frozen=True):
    first: date
    days: int
    zone: tzinfo
    words: tuple[str, ...] = ()  # only the events that have all of these are wanted

    @property
    def start(self) -> datetime:
        return datetime.combine(self.first, time(), self.zone)


class Event(Struct, frozen=True):
    """One occurrence. An all-day one runs from midnight to midnight."""

    start: datetime
    end: datetime
    is_all_day: bool
    title: str
    place: str
    notes: str
    is_tentative: bool


def between(content: bytes, span: Span) -> tuple[list[Event], int]:
    """The events in the span, and the number of those that cannot be read."""
    # Lines are unfolded first, since a fold may lie within a character.
    text = re.sub(rb"\r?\n[ \t]", b"", content).decode("utf-8-sig", "replace")
    if not text.lstrip().upper().startswith("BEGIN:VCALENDAR"):
        raise Refusal("Its address does not give a calendar. Use the private ICS (iCal) address.")
    zone, words = span.zone, span.words
    start, end = span.start, span.start + timedelta(span.days)
    earliest, latest = f"{start - _MARGIN:%Y%m%d}", f"{end + _MARGIN:%Y%m%d}"
    # This forgets the zones that another calendar defined, perhaps under the same names.
    icalendar.use_zoneinfo()  # type: ignore[no-untyped-call]
    try:
        kept = _EVENT.sub(lambda found: _prepared(found[0], earliest, latest), text)
        calendars = icalendar.Calendar.from_ical(kept.encode(), multiple=True)
    except ValueError:
        calendars = []
    if not calendars:
        raise Refusal("The calendar is damaged or incomplete.")
    events, unreadable = [], 0
    for calendar in calendars:
        for single in _each_series(calendar):
            try:
                found = recurring_ical_events.of(single).between(start - _MARGIN, end + _MARGIN)
                events += [_event(each, zone) for each in found if _is_wanted(each, words)]
            except ValueError, TypeError, KeyError, AttributeError, OverflowError:
                unreadable += 1
    within = [e for e in events if e.start < end and (e.end > start or e.start == start)]
    return within, unreadable


def _prepared(event: str, earliest: str, latest: str) -> str:
    """Most of a calendar is years of single events, which are slow to parse and quick to drop."""
    if not _REPEATS.search(event):
        bounds = _BOUND.findall(event)
        return "" if bounds and (min(bounds) > latest or max(bounds) < earliest) else event
    if _HAS_TIME.search(event):  # a series that ends on a bare date still has that day
        return re.sub(r"(?m)^(RRULE:.*UNTIL=\d{8})(?=;|\r?$)", r"\1T235959", event)
    return event


def _each_series(calendar: Any) -> list[Any]:
    """A calendar for each event with its exceptions, so that a bad event loses only itself."""
    events, series = calendar.walk("VEVENT"), {}
    # Some generators give all events one UID. Only a revision or an exception is of the same event.
    shared = {str(e.get("UID")) for e in events if "RECURRENCE-ID" in e or e.get("SEQUENCE")}
    for event in events:
        uid = str(event.get("UID"))
        key = uid if uid in shared else (uid, str(event.get("SUMMARY")), str(event.get("DTSTART")))
        if key not in series:
            series[key] = calendar.copy()  # with X-WR-TIMEZONE, and without components
        series[key].add_component(event)
    return [*series.values()]


def _is_wanted(event: Any, words: tuple[str, ...]) -> bool:
    text = " ".join(str(event.get(key, "")) for key in ("SUMMARY", "LOCATION", "DESCRIPTION"))
    is_cancelled = str(event.get("STATUS", "")).upper() == "CANCELLED"
    return not is_cancelled and all(word.casefold() in text.casefold() for word in words)


def _event(event: Any, zone: tzinfo) -> Event:
    start, end = event["DTSTART"].dt, event["DTEND"].dt
    # Outlook may write an all-day event as midnight to midnight in its owner's zone.
    is_marked = str(event.get("X-MICROSOFT-CDO-ALLDAYEVENT", "")).upper() == "TRUE"
    if is_all_day := is_marked or not isinstance(start, datetime):
        start, end = (datetime.combine(each, time()) for each in (start, end))
        end = max(end, start + timedelta(1))
    return Event(
        _local(start, zone),
        _local(end, zone),
        is_all_day,
        shorten(str(event.get("SUMMARY", "")), 200) or "(no title)",
        shorten(str(event.get("LOCATION", "")), 200),
        shorten(
            re.sub(r"</?[a-z]+(\s[^<>]*)?/?>", " ", str(event.get("DESCRIPTION", ""))),
            NOTES_CHARACTERS,
        ),
        str(event.get("STATUS", "")).upper() == "TENTATIVE",
    )


def _local(moment: datetime, zone: tzinfo) -> datetime:
    """A time without a zone is in the reader's."""
    return moment.replace(tzinfo=moment.tzinfo or zone).astimezone(UTC).astimezone(zone)
