"""Reads the probes `mail …` and `calendar …`. Each takes words, or its tool's JSON arguments."""

import re
import shutil

import msgspec

from bot.config import Config
from bot.readings import Reading
from bot.store import Chat
from bot.tools import accounts
from bot.tools.context import ToolContext
from bot.tools.tool import ToolError, read_arguments
lazy from bot.tools.calendar import probe as calendar_probe
lazy from bot.tools.mail import probe as mail_probe

_TARGET = re.compile(r"\s*(mail|calendar)(?:\s*:|\s+|(?=\{)|\Z)(.*)", re.IGNORECASE | re.DOTALL)
_CLOSED = "This chat may not read {0}. An owner can list it under `chats` in the config."


class _Search(msgspec.Struct, forbid_unknown_fields=True):
    query: str = ""
    folder: str = ""
    limit: int = 0  # the tool's, which a probe has no use for


def takes(config: Config, target: str) -> bool:
    """Unix has programs of both names. Without such an account, the target is that program."""
    if not (parts := _TARGET.fullmatch(target)):
        return False
    name = parts[1].lower()
    return bool(config.mail if name == "mail" else config.calendars) or not shutil.which(name)


async def read(config: Config, chat: Chat, ctx: ToolContext, target: str, cursor: str) -> Reading:
    parts = _TARGET.fullmatch(target)
    assert parts
    reader = _read_mail if parts[1].lower() == "mail" else _read_calendar
    return await reader(config, chat, ctx, parts[2].strip(), cursor)


async def _read_mail(
    config: Config, chat: Chat, ctx: ToolContext, text: str, cursor: str
) -> Reading:
    if not (account := accounts.mail_of(config, chat)):
        missing = "No mailbox is set up. To add one: keepat setup"
        raise ToolError(_CLOSED.format("the mail") if config.mail else missing)
    search = _from_json(text, _Search) or _Search(text)
    return await mail_probe.read(ctx, account, search.query, search.folder, cursor)


async def _read_calendar(
    config: Config, chat: Chat, ctx: ToolContext, text: str, cursor: str
) -> Reading:
    if not (calendars := accounts.calendars_of(config, chat)):
        missing = "No calendar is set up. To add one: keepat setup"
        raise ToolError(_CLOSED.format("a calendar") if config.calendars else missing)
    given = _from_json(text, calendar_probe.Arguments) or calendar_probe.parse(text, calendars)
    return await calendar_probe.read(ctx, calendars, given, cursor)


def _from_json[T](text: str, record: type[T]) -> T | None:
    try:
        return (
            msgspec.convert(read_arguments(text), record, strict=False) if text[:1] == "{" else None
        )
    except msgspec.ValidationError as error:
        raise ToolError(f"The arguments do not fit: {error}.") from None
