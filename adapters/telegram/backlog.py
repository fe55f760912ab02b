"""Holds the messages that cannot be delivered at once: albums, split texts and files.

Telegram sends each photo of an album, and each piece of a long text, as a message of its own, and
does not say which is the last. They are stored before their updates are confirmed, so a crash
loses none. While a chat has a backlog its later messages join it, and other chats go on.
"""

import asyncio
import contextlib
import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from msgspec.structs import replace
from telegram import Message, Update
from telegram.constants import MessageLimit
from telegramify_markdown import utf16_len

from adapters.async_tasks import BackgroundTasks, first_completed
from bot.chat import Address, Inbox, Incoming
from scheduler import Clock

GAP_SECONDS = 1.0  # the longest wait for the next part
MAX_PARTS = 100
_KEY = "telegram.backlog"
# The desktop app cuts at a paragraph or a sentence, anywhere in the second half of the limit.
_SHORTEST_PIECE = MessageLimit.MAX_TEXT_LENGTH // 2
_SAME_MOMENT_SECONDS = 3  # between the dates of two pieces; after downtime all arrive together


@dataclass(frozen=True)
class Part:
    raw: dict[str, Any]  # the update as it came
    update: Update
    message: Message
    incoming: Incoming
    arrived: float

    @property
    def may_continue(self) -> bool:
        is_long = utf16_len(self.message.text or "") >= _SHORTEST_PIECE
        is_piece = is_long and not self.incoming.forwards
        return bool(self.message.media_group_id or is_piece) and not self.incoming.edited


class Backlog:
    def __init__(
        self,
        inbox: Inbox,
        clock: Clock,
        tasks: BackgroundTasks,
        deliver: Callable[[Update, Incoming], Awaitable[None]],
    ) -> None:
        self._inbox, self._clock, self._tasks, self._deliver = inbox, clock, tasks, deliver
        self._chats: dict[Address, list[Part]] = {}
        self._grown: dict[Address, asyncio.Event] = {}
        self._is_saved = True

    def stored(self) -> list[dict[str, Any]]:
        """The updates that the last process left."""
        return list(json.loads(self._inbox.get_setting(_KEY) or "[]"))

    def take(self, raw: dict[str, Any], update: Update, incoming: Incoming) -> bool:
        """Hold the message and return True, unless it can be delivered at once."""
        if not (message := update.message or update.edited_message):
            return False
        part, chat = Part(raw, update, message, incoming, self._clock.now()), incoming.address
        if chat not in self._chats:
            if not (part.may_continue or (incoming.files and incoming.addressed)):
                return False
            self._chats[chat], self._grown[chat] = [], asyncio.Event()
            self._tasks.start(self._drain(chat))
        if all(each.incoming.key != incoming.key for each in self._chats[chat]):
            self._chats[chat].append(part)
            self._grown[chat].set()
            self._is_saved = False
        return True

    def save(self) -> None:
        """Call this before the updates are confirmed."""
        if not self._is_saved:
            updates = [part.raw for parts in self._chats.values() for part in parts]
            self._inbox.set_setting(_KEY, json.dumps(updates) if updates else "")
            self._is_saved = True

    async def _drain(self, chat: Address) -> None:
        waiting, grown = self._chats[chat], self._grown[chat]
        while waiting:
            parts, is_whole = _first_message(waiting)
            left = parts[-1].arrived + GAP_SECONDS - self._clock.now()
            if not is_whole and 0 < left <= GAP_SECONDS:
                grown.clear()
                await first_completed(grown.wait(), self._clock.sleep(left))
                continue
            await self._deliver(parts[0].update, _as_one(parts))
            waiting[:] = [each for each in waiting if not any(each is part for part in parts)]
            self._is_saved = False
            with contextlib.suppress(Exception):  # the inbox ignores what it is given twice
                self.save()
        del self._chats[chat], self._grown[chat]


def _first_message(waiting: list[Part]) -> tuple[list[Part], bool]:
    """The parts of the oldest message, and whether it is certain that no more will come."""
    parts = waiting[:1]
    for part in waiting[1:]:
        if part.incoming.person.id == parts[0].incoming.person.id:
            if len(parts) == MAX_PARTS or not _continues(parts[-1], part):
                return parts, True
            parts.append(part)
    return parts, not parts[-1].may_continue


def _continues(last: Part, part: Part) -> bool:
    if not last.may_continue or part.incoming.edited:
        return False
    if album := last.message.media_group_id:
        return album == part.message.media_group_id
    is_command = any(e.type == e.BOT_COMMAND and not e.offset for e in part.message.entities)
    is_path = "/" in (part.message.text or "").split(" ")[0][1:]
    gap = (part.message.date - last.message.date).total_seconds()
    is_text = part.message.text and not part.incoming.forwards and (is_path or not is_command)
    return bool(is_text) and gap <= _SAME_MOMENT_SECONDS


def _as_one(parts: list[Part]) -> Incoming:
    more = (
        replace(part.incoming, text=_separator(last, part) + part.incoming.text)
        for last, part in pairwise(parts)
    )
    return replace(parts[0].incoming, more=tuple(more))


def _separator(last: Part, part: Part) -> str:
    """Telegram drops the space or line break at a cut, so this is the likeliest one."""
    before, after = last.message.text, part.message.text
    if not (before and after):
        return "\n\n" if part.incoming.text else ""
    if kept := before[len(before.rstrip()) :] + after[: len(after) - len(after.lstrip())]:
        return kept
    if utf16_len(before) >= MessageLimit.MAX_TEXT_LENGTH:
        return ""
    return " " if before[-1].isalnum() or before[-1] == "," else "\n"
