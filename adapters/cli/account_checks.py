"""Tries the mailbox and the calendars, and says what is amiss in the MCP servers' settings."""

import asyncio
from collections.abc import Iterator
from datetime import datetime
from zoneinfo import ZoneInfo

from adapters.cli.doctor_report import Finding
from bot.config import CalendarConfig, Config, MailConfig
from bot.errors import Refusal
from bot.http import client
from bot.markup import count
from bot.tools.calendar import agenda
from bot.tools.calendar.events import Span
from bot.tools.mail.mailbox import open_folder

_GRANTING = ("autoApprove", "alwaysAllow", "trust")


async def try_mail(account: MailConfig) -> str:
    """Say what the mailbox holds. A failure raises `Refusal` with advice."""
    async with open_folder(account) as folder:
        unread = await folder.search([b"UNSEEN"])
    return f"{folder.name} of {account.user} has {count(len(unread), 'unread message')}."


async def try_calendar(name: str, calendar: CalendarConfig, zone: str) -> str:
    now = datetime.now(ZoneInfo(zone))
    async with client(agenda.DOWNLOAD_SECONDS) as http:
        found = await agenda.read(http, {name: calendar}, Span(now.date(), 7, ZoneInfo(zone)))
    if found.failures:
        raise Refusal(found.failures[0])
    return f"{name} has {count(len(found.lines), 'event')} in the next 7 days."


def check_accounts(config: Config) -> Iterator[Finding]:
    trials = [("Mail", try_mail(config.mail))] if config.mail else []
    trials += [
        ("Calendar", try_calendar(*each, config.timezone)) for each in config.calendars.items()
    ]
    for subject, trial in trials:
        try:
            yield Finding("ok", subject, asyncio.run(trial))
        except Refusal as refusal:
            yield Finding(
                "fail", subject, str(refusal), "Mend it in config.yaml, or run: keepat setup"
            )
    for name, server in config.mcp_servers.items():
        if server.problem:
            yield Finding("fail", "MCP", f"{name} cannot start. {server.problem}")
        if server.ignored:
            grants = any(key in _GRANTING for key in server.ignored)
            remedy = "To let tools run unasked, list them under trust." * grants
            yield Finding(
                "note", "MCP", f"{name}: keepat ignores {', '.join(server.ignored)}.", remedy
            )
