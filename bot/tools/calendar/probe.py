"""The probe `calendar`, whose items are the events that have come or gone since its last look."""

import re
from collections.abc import Mapping
from datetime import UTC

import msgspec

from bot.authority import Exposure
from bot.config import CalendarConfig
from bot.readings import Content, Item, Reading, Version
from bot.tools.calendar import agenda
from bot.tools.calendar.events import Span
from bot.tools.context import ToolContext
from bot.tools.tool import ToolError

MAX_EVENTS = 500

_DAYS = re.compile(
    r"(?i)(?<!\S)(?:next )?(?:(?:days[=: ])?(\d{1,3}) ?(d|days?|w|weeks?)?|(week))(?!\S)"
)


class Arguments(msgspec.Struct, forbid_unknown_fields=True):
    """As the `calendar` tool's."""

    start: str = ""
    days: int = 1
    name: str = ""
    query: str = ""


def parse(text: str, calendars: Mapping[str, CalendarConfig]) -> Arguments:
    """A calendar's name, a first day, a number of days and words to look for, in any order."""
    given, words = Arguments(), []
    for name in sorted(calendars, key=len, reverse=True):
        if found := re.search(rf"(?i)(?<!\S){re.escape(name)}(?!\S)", text):
            given.name, text = name, text.replace(found[0], "", 1)
            break
    if found := _DAYS.search(text):
        is_weeks = (found[2] or found[3] or "").lower().startswith("w")
        given.days, text = int(found[1] or 1) * (7 if is_weeks else 1), _DAYS.sub("", text, count=1)
    for word in text.split():
        if re.fullmatch(r"(?i)today|tomorrow|\d{4}-\d\d-\d\d", word):
            given.start = word
        else:
            words.append(word)
    given.query = " ".join(words)
    return given


async def read(
    ctx: ToolContext, calendars: Mapping[str, CalendarConfig], given: Arguments, cursor: str
) -> Reading:
    """The cursor has the events of the last look. One that has merely passed is not news."""
    first = agenda.parse_day(given.start, ctx.now.date())
    span = Span(first, given.days, ctx.now.tzinfo or UTC, tuple(given.query.split()))
    found = await agenda.read(
        ctx.services.http(), agenda.named(calendars, given.name), span, in_background=True
    )
    if found.failures:
        raise ToolError(" ".join(found.failures))
    if len(found.lines) > MAX_EVENTS:
        raise ToolError(f"That is over {MAX_EVENTS} events. Watch fewer days.")
    ends = dict(zip(found.lines, found.ends, strict=True))
    before = msgspec.json.decode(cursor or "{}", type=dict[str, float])
    passed = max(ctx.now.timestamp(), span.start.timestamp())
    news = [line for line in ends if line not in before]
    news += [
        f"No longer: {line}" for line, end in before.items() if line not in ends and end > passed
    ]
    # The time is in the key and the text, since an event may be moved back to where it was.
    noticed = f"Seen {ctx.now:%Y-%m-%d %H:%M}"
    items = tuple(Item(f"{noticed} {line}", line, text=noticed) for line in news)
    content = Content("\n".join(found.lines) or "No events.", items)
    version = Version(cursor=msgspec.json.encode(ends).decode())
    return Reading(content, exposure=Exposure.BOTH, version=version)
