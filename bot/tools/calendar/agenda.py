"""Downloads the calendars, and lists their events in a span of days."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, timedelta

import httpx

from bot import child_process
from bot.config import CalendarConfig
from bot.errors import Refusal, did_you_mean
from bot.tools.calendar.events import Event, Span, between
from bot.tools.tool import ToolError

MAX_DAYS = 366
MAX_BYTES = 50_000_000
DOWNLOAD_SECONDS = 60


@dataclass(frozen=True)
class Agenda:
    lines: list[str]
    ends: list[float]  # when the event of each line ends
    failures: list[str]  # a sentence for each calendar that cannot be read
    unreadable: int  # events


async def read(
    http: httpx.AsyncClient,
    calendars: Mapping[str, CalendarConfig],
    span: Span,
    *,
    in_background: bool = False,
) -> Agenda:
    if not 0 < span.days <= MAX_DAYS:
        raise ToolError(f"A span is of 1 to {MAX_DAYS} days.")
    found: list[tuple[Event, str]] = []
    failures: dict[str, str] = {}
    unreadable: list[int] = []

    async def add(name: str, url: str) -> None:
        try:
            content = await _download(http, url)
            events, skipped = await child_process.call(
                between, content, span, in_background=in_background
            )
        except Refusal as refusal:
            failures[name] = f"The calendar {name} cannot be read. {refusal}"
        else:
            found.extend((event, name if len(calendars) > 1 else "") for event in events)
            unreadable.append(skipped)

    await asyncio.gather(*(add(name, each.url) for name, each in calendars.items()))
    found.sort(key=lambda each: (each[0].start.timestamp(), not each[0].is_all_day, _line(*each)))
    return Agenda(
        [_line(*each) for each in found],
        [event.end.timestamp() for event, _ in found],
        [failures[name] for name in sorted(failures)],
        sum(unreadable),
    )


def named(calendars: Mapping[str, CalendarConfig], name: str) -> Mapping[str, CalendarConfig]:
    """The calendar with that name, or all of them if it is empty."""
    chosen = {
        key: each for key, each in calendars.items() if key.casefold() == name.strip().casefold()
    }
    if not chosen and name.strip().lower() not in ("", "all"):
        hint = did_you_mean(name, calendars) or f" There are: {', '.join(calendars)}."
        raise ToolError(f"There is no calendar named {name}.{hint}")
    return chosen or calendars


def parse_day(typed: str, today: date) -> date:
    word = typed.strip().lower()
    if (offset := {"": 0, "today": 0, "tomorrow": 1, "yesterday": -1}.get(word)) is not None:
        return today + timedelta(offset)
    try:
        if 1900 < (day := date.fromisoformat(word[:10])).year < 3000:
            return day
    except ValueError:
        pass
    raise ToolError(f"“{typed}” is not a day.", str(today))


async def _download(http: httpx.AsyncClient, url: str) -> bytes:
    """The address is a secret, so no error repeats it."""
    content = bytearray()
    try:
        async with (
            asyncio.timeout(DOWNLOAD_SECONDS),
            http.stream("GET", url, follow_redirects=True) as response,
        ):
            if not response.is_success:
                is_gone = response.status_code in (401, 403, 404, 410)
                advice = " Its private address may have been reset: copy it again." * is_gone
                raise ToolError(
                    f"Its server answered with HTTP status {response.status_code}.{advice}"
                )
            async for chunk in response.aiter_bytes():
                content += chunk
                if len(content) > MAX_BYTES:
                    raise ToolError(f"It is over the limit of {MAX_BYTES // 10**6} MB.")
    except TimeoutError, httpx.TimeoutException:
        raise ToolError("Its server did not answer in time.") from None
    except httpx.ConnectError as error:
        raise ToolError(f"Its server cannot be reached: {str(error).rstrip('.')}.") from None
    except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
        raise ToolError(f"Its download failed ({type(error).__name__}).") from None
    return bytes(content)


def _line(event: Event, calendar: str) -> str:
    start, end = event.start, event.end
    when = f"{start:%a %Y-%m-%d}"
    if event.is_all_day:
        last = end.date() - timedelta(1)
        when += " all day" if last == start.date() else f" to {last:%a %Y-%m-%d}, all day"
    elif end.date() != start.date():
        when += f" {start:%H:%M} to {end:%a %Y-%m-%d %H:%M}"
    else:
        when += f" {start:%H:%M}" + (f"–{end:%H:%M}" if end != start else "")
    parts = [
        when,
        event.title + " (tentative)" * event.is_tentative,
        event.place and f"at {event.place}",
        calendar and f"in {calendar}",
        event.notes,
    ]
    return " | ".join(filter(None, parts))
