"""The `calendar` tool."""

from collections.abc import Mapping
from datetime import UTC, timedelta

from bot.authority import Exposure
from bot.config import CalendarConfig
from bot.markup import count
from bot.tools.context import ToolContext
from bot.tools.tool import FunctionTool, Outcome, Tool, ToolError
lazy from bot.tools.calendar import agenda, events

MAX_EVENTS = 2000


def calendar_tool(calendars: Mapping[str, CalendarConfig]) -> Tool:
    async def calendar(
        ctx: ToolContext, start: str = "", days: int = 1, name: str = "", query: str = ""
    ) -> Outcome:
        """List the user's events for `days` days from `start` (YYYY-MM-DD); by default, today's.
        `query` keeps those with its words. It cannot change them. To hear of changes, use the
        probe or watched command `calendar 7 days`."""
        first, chosen = agenda.parse_day(start, ctx.now.date()), agenda.named(calendars, name)
        wanted = events.Span(first, days or 1, ctx.now.tzinfo or UTC, tuple(query.split()))
        found = await agenda.read(ctx.services.http(), chosen, wanted)
        if len(found.failures) == len(chosen):
            raise ToolError(" ".join(found.failures))
        last = first + timedelta((days or 1) - 1)
        span = f"on {first:%a %Y-%m-%d}" if last == first else f"from {first} to {last}"
        others = " in the other calendars" if found.failures else ""
        remarks = [
            *found.failures,
            f"{count(len(found.lines), 'event')} {span}{others}. Times are in {ctx.now.tzinfo}.",
            f"Only the first {MAX_EVENTS:,} are listed." * (len(found.lines) > MAX_EVENTS),
            f"{count(found.unreadable, 'more event')} could not be read." * bool(found.unreadable),
        ]
        text, remark = "\n".join(found.lines[:MAX_EVENTS]), " ".join(filter(None, remarks))
        return Outcome(text, remark, not found.failures, exposure=Exposure.BOTH)

    names = f" `name` picks one of: {', '.join(calendars)}." if len(calendars) > 1 else ""
    return FunctionTool(calendar, note=names)
