"""Offers the `mail` and `calendar` tools to the chats that may read those accounts."""

import functools

from bot.config import CalendarConfig, Config, MailConfig
from bot.store import Chat
from bot.tools.tool import Tool
lazy from bot.tools.calendar.tool import calendar_tool
lazy from bot.tools.mail.tool import mail_tool


def mail_of(config: Config, chat: Chat) -> MailConfig | None:
    return config.mail if config.mail and chat.is_owned_or_in(config.mail.chats) else None


def calendars_of(config: Config, chat: Chat) -> dict[str, CalendarConfig]:
    return {
        name: each for name, each in config.calendars.items() if chat.is_owned_or_in(each.chats)
    }


def tools_for(config: Config, chat: Chat) -> list[Tool]:
    return _tools(mail_of(config, chat), tuple(calendars_of(config, chat).items()))


@functools.lru_cache(maxsize=64)  # a tool's schema is slow to make, and each request needs it
def _tools(
    mail: MailConfig | None, calendars: tuple[tuple[str, CalendarConfig], ...]
) -> list[Tool]:
    tools: list[Tool] = []
    if mail:
        tools.append(mail_tool(mail))
    if calendars:
        tools.append(calendar_tool(dict(calendars)))
    return tools
