"""Polls Telegram, and confirms an update only once the inbox has stored it."""

import asyncio
import hashlib
import json
import logging
from contextlib import aclosing
from typing import Any, cast
from urllib.parse import urlencode

from telegram import Bot, CallbackQuery, ChatMember, Message, Update, User
from telegram.constants import CallbackQueryLimit
from telegram.error import Conflict, InvalidToken, TelegramError
from telegram.request import BaseRequest

from adapters.async_tasks import BackgroundTasks
from adapters.telegram.backlog import Backlog
from adapters.telegram.failures import BAD_TOKEN, classify
from adapters.telegram.incoming import from_message, from_tap
from bot.chat import Address, Inbox, Incoming, TryLater
from bot.markup import shorten
from scheduler import Clock

log = logging.getLogger(__name__)

POLL_SECONDS = 50
POLL_TIMEOUT_SECONDS = POLL_SECONDS + 15
MAX_BACKOFF_SECONDS = 5
BAD_TOKEN_BACKOFF_SECONDS = 30
CONFLICT_LASTS_SECONDS = 120  # two pollers succeed by turns, so one good poll proves nothing
CONFLICT = "Another program is reading this Telegram bot's messages. Stop it, or use another token."
WEBHOOK_IS_SET = (
    "This Telegram bot sends its messages to a webhook, so keepat gets none. "
    "Remove it with the Bot API's deleteWebhook, or use another token."
)
_UPDATE_TYPES = json.dumps(["message", "edited_message", "callback_query", "my_chat_member"])


class Listener:
    def __init__(self, bot: Bot, polls: BaseRequest, inbox: Inbox, clock: Clock) -> None:
        self._bot, self._polls, self._inbox, self._clock = bot, polls, inbox, clock
        self._tasks = BackgroundTasks(self._log_failure)  # calls that must not delay a poll
        self._backlog = Backlog(inbox, clock, self._tasks, self._deliver_surely)
        self._problem: str | None = None
        self._conflict_until = 0.0

    async def run(self) -> None:
        async with aclosing(self._tasks):
            await self._listen()

    async def _listen(self) -> None:
        me: User | None = None
        offset, failures, has_menu = 0, 0, False
        while True:
            # An offset is sent once and then forgotten: ids start again after an idle week,
            # and an old offset would confirm those updates unread.
            confirm, offset = offset, 0
            try:
                if not me:
                    me = await self._bot.get_me()
                    await self._process_all(self._backlog.stored(), me)
                updates = await self._poll(confirm, at_once=failures > 0 or not has_menu)
            except TimeoutError:
                log.info("A poll of Telegram did not end in time; polling again")
                continue
            except TelegramError as failure:
                failures += 1
                await self._clock.sleep(self._wait_after(failure, failures))
                continue
            failures = 0
            if self._clock.now() >= self._conflict_until:
                self._report("")
            await self._process_all(updates, me)
            if updates:
                await self._inbox.synced()
            offset = updates[-1]["update_id"] + 1 if updates else 0
            if not has_menu:
                has_menu = True
                self._tasks.start(self._set_menu(me))

    async def _poll(self, offset: int, at_once: bool) -> list[dict[str, Any]]:
        """Updates are parsed one by one later, so that one odd update cannot block the rest."""
        query = {"timeout": 0 if at_once else POLL_SECONDS, "allowed_updates": _UPDATE_TYPES}
        if offset:
            query["offset"] = offset
        url = f"{self._bot.base_url}/getUpdates?{urlencode(query)}"
        # `Clock` counts the machine's sleep, so a connection that died in it is dropped at once.
        async with asyncio.timeout(None) as limit:
            deadline = self._clock.now() + POLL_TIMEOUT_SECONDS
            timer = self._clock.call_at(deadline, lambda: limit.reschedule(0))
            try:
                return cast("list[dict[str, Any]]", await self._polls.post(url, read_timeout=None))
            finally:
                timer.cancel()

    def _wait_after(self, failure: TelegramError, failures: int) -> float:
        if isinstance(failure, InvalidToken):
            self._report(BAD_TOKEN)
            return BAD_TOKEN_BACKOFF_SECONDS
        if isinstance(failure, Conflict):
            self._report(WEBHOOK_IS_SET if "webhook" in failure.message.lower() else CONFLICT)
            self._conflict_until = self._clock.now() + CONFLICT_LASTS_SECONDS
            return MAX_BACKOFF_SECONDS
        error = classify(failure, self._bot.token)
        if failures == 1:
            log.warning("%s", error)
        asked = error.after if isinstance(error, TryLater) else None
        return asked or _backoff(failures)

    def _report(self, problem: str) -> None:
        if problem != self._problem:
            self._inbox.health("telegram", problem)
            self._problem = problem

    async def _process_all(self, updates: list[dict[str, Any]], me: User) -> None:
        for raw in updates:
            try:
                update = Update.de_json(raw, self._bot)
                incoming = _translate(update, me)
            except Exception:
                log.exception(
                    "Skipping Telegram's update %s, which is unreadable", raw["update_id"]
                )
                continue
            if not (incoming and self._backlog.take(raw, update, incoming)):
                await self._deliver_surely(update, incoming)
        self._backlog.save()

    async def _deliver_surely(self, update: Update, incoming: Incoming | None) -> None:
        failures = 0
        while True:
            try:
                return await self._deliver(update, incoming)
            except Exception:
                failures += 1
                if failures == 1:
                    log.exception("Telegram's update %s is not stored yet", update.update_id)
                await self._clock.sleep(_backoff(failures))

    async def _deliver(self, update: Update, incoming: Incoming | None) -> None:
        whisper = (await self._inbox.receive(incoming)).whisper if incoming else ""
        if update.callback_query:
            self._tasks.start(_answer_tap(update.callback_query, whisper))
        elif update.message:
            self._on_service_message(update.message)
        elif change := update.my_chat_member:
            member = change.new_chat_member
            gone = member.status in (ChatMember.BANNED, ChatMember.LEFT)
            if not gone and getattr(member, "can_send_messages", True):
                chat = Address("telegram", str(change.chat.id))
                topics = (a for a in self._inbox.addresses("telegram") if a.id == chat.id)
                for address in dict.fromkeys((chat, *topics)):
                    self._inbox.reachable(address)

    def _on_service_message(self, message: Message) -> None:
        chat = str(message.chat.id)
        # Telegram reports a migration in both chats, in either order.
        if new := message.migrate_to_chat_id:
            self._inbox.moved(Address("telegram", chat), Address("telegram", str(new)))
        elif old := message.migrate_from_chat_id:
            self._inbox.moved(Address("telegram", str(old)), Address("telegram", chat))
        elif message.forum_topic_reopened or message.general_forum_topic_unhidden:
            topic = message.message_thread_id if message.is_topic_message else None
            self._inbox.reachable(Address("telegram", chat, str(topic or "")))

    async def _set_menu(self, me: User) -> None:
        commands = [(item.name, item.summary) for item in self._inbox.menu()]
        digest = hashlib.sha256(json.dumps([me.id, commands]).encode()).hexdigest()
        if self._inbox.get_setting("telegram.menu") != digest:
            await self._bot.set_my_commands(commands)
            self._inbox.set_setting("telegram.menu", digest)

    def _log_failure(self, failure: BaseException) -> None:
        if isinstance(failure, TelegramError):
            log.warning("%s", classify(failure, self._bot.token))
        else:
            log.error("A call to Telegram failed", exc_info=failure)


def _translate(update: Update, me: User) -> Incoming | None:
    if update.callback_query:
        return from_tap(update.callback_query, me)
    message = update.message or update.edited_message
    return (
        from_message(message, me, edit=update.update_id if update.edited_message else None)
        if message
        else None
    )


async def _answer_tap(query: CallbackQuery, whisper: str) -> None:
    text = shorten(whisper, CallbackQueryLimit.ANSWER_CALLBACK_QUERY_TEXT_LENGTH)
    await query.answer(text or None, show_alert=bool(text))


def _backoff(failures: int) -> float:
    return min(failures / 2, MAX_BACKOFF_SECONDS)
