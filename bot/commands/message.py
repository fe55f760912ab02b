"""Acts on one message or tap, and puts the answer in the outbox."""

import logging
import re
from collections.abc import Callable, Sequence
from pathlib import Path

import msgspec

from bot.access import Pairing, origin_of, rank_of, require_thread
from bot.authority import Rank
from bot.chat import Ack, Button, Incoming, Post
from bot.chat_settings import chat_at, rules_of, workspace_of
from bot.commands import table
from bot.commands.forms import Caller, Result
from bot.commands.grammar import is_command
from bot.commands.help_text import WELCOME
from bot.commands.lookup import selected
from bot.commands.plain_text import talk
from bot.delivery.enqueue import post
from bot.engine.desk import Desk
from bot.errors import Refusal
from bot.markup import code, escape
from bot.store.chats import Chat
from bot.store.outbox import OutboxItem
from bot.store.questions import Invocation, Question
from bot.store.runs import Upload

log = logging.getLogger(__name__)

MAX_MESSAGE_LENGTH = 100_000  # characters
STRANGER_ANSWERS = 3  # in an hour, to one stranger


class MessageHandler:
    """Good for one transaction."""

    def __init__(self, desk: Desk, incoming: Incoming) -> None:
        self._desk, self._incoming = desk, incoming
        self._text = desk.clean(incoming.text).strip()
        self._rank = rank_of(desk, incoming.address.platform, incoming.person)

    def workspace(self) -> Path:
        """Where its files go, if they may be downloaded at all."""
        if self._rank is Rank.STRANGER:
            raise Refusal("This bot is private.")
        caller = self._caller()
        require_thread(self._desk, caller.origin, caller.thread)
        return workspace_of(self._desk, caller.chat, rules_of(self._desk, caller.thread))

    def attend(self, saved: Sequence[Upload] | Refusal, pairing: Pairing) -> Ack:
        if self._rank is Rank.STRANGER:
            return self._meet_stranger(pairing)
        desk, incoming, text = self._desk, self._incoming, self._text
        caller, mark = self._caller(), len(desk.mailed)

        def act() -> Result:
            if isinstance(saved, Refusal):
                raise saved
            if is_command(text):
                return table.execute(caller, Invocation(text, folder=incoming.folder))
            if incoming.pressed:
                raise Refusal("That button is no longer in use.")
            return talk(caller, text, saved, desk.clean(incoming.quoted))

        result = attempt(desk, len(text), act)
        if isinstance(result, Refusal):
            return self._refuse(result)
        return self._answer(caller, result, _letters(desk, caller.chat, mark))

    def _caller(self) -> Caller:
        desk, store, incoming = self._desk, self._desk.store, self._incoming
        chat = chat_at(desk, incoming.address)
        person = msgspec.structs.replace(incoming.person, name=desk.clean(incoming.person.name))
        origin = origin_of(incoming.address.platform, person, self._rank)
        chat.private, chat.owned = incoming.private, incoming.private and self._rank is Rank.OWNER
        chat.folder, chat.follow_ups = incoming.folder or chat.folder, 0
        store.chats.save(chat)
        if chat.unreachable:
            desk.mailed.append((chat.id, 0))
        thread = selected(desk, chat, origin.who)
        item = store.outbox.behind(chat.id, incoming.reply_to) if incoming.reply_to else None
        if item and (its := store.threads.find(item.thread)) and its.chat == chat.id:
            job = store.jobs.find(its.job)
            thread = its if job and job.kind == "loop" else store.threads.of_chat(chat.id)
        view, _, subject = (item.card if item else "").partition(":")
        replied = int(subject) if view == "question" else None
        return Caller(desk, chat, thread, origin, table.execute, replied)

    def _answer(self, caller: Caller, result: Result, caused: list[OutboxItem]) -> Ack:
        """What a person's own act has caused goes ahead of any backlog."""
        desk, incoming = self._desk, self._incoming
        is_typed_command = is_command(self._text) and not incoming.pressed
        if result.text and (is_typed_command or not (result.is_on_card and caused)):
            shown = Post(result.text, (*result.buttons, *_page_buttons(caller, result)))
            caused.append(item := post(desk, caller.chat.id, shown))
            if incoming.pressed and result.replaces:
                item.state, item.message = "stale", incoming.pressed
        first = next((item for item in caused if item.state == "pending"), None)
        if first:
            first.post = msgspec.structs.replace(first.post, answers=incoming.key)
        for item in caused:
            item.urgent = True
            desk.store.outbox.save(item)
        is_under_way = result.run and is_typed_command and incoming.can_whisper and not first
        return Ack("Working on it…" if is_under_way else "", answered=bool(first))

    def _refuse(self, refusal: Refusal) -> Ack:
        desk, incoming = self._desk, self._incoming
        if incoming.can_whisper:
            return Ack(desk.clean(str(refusal)))
        example = refusal.example and f"\nExample: {code(refusal.example)}"
        shown = Post(f"⚠️ {escape(refusal.cause)}{example}", answers=incoming.key)
        post(desk, chat_at(desk, incoming.address).id, shown, urgent=True)
        return Ack(answered=True)

    def _meet_stranger(self, pairing: Pairing) -> Ack:
        desk, person = self._desk, self._incoming.person
        platform = self._incoming.address.platform
        start = re.fullmatch(r"(?i)/start\S*\s+(\S+)", self._text)
        if start and pairing.pair(platform, person, start[1]):
            self._rank = Rank.OWNER
            caller = self._caller()
            caller.audit(f"paired as the owner on {platform}")
            return self._answer(caller, Result(f"Paired: you are the owner now.\n\n{WELCOME}"), [])
        this_hour = f"stranger:{platform}:{person.id}:{desk.now // 3600}"
        turns = (f"{this_hour}:{number}" for number in range(STRANGER_ANSWERS))
        if self._incoming.can_whisper or any(desk.store.claim_key(t, desk.now) for t in turns):
            return self._refuse(Refusal(f"This bot is private. Your id is {person.id}."))
        return Ack()


def attempt(desk: Desk, size: int, act: Callable[[], Result]) -> Result | Refusal:
    """Act wholly or not at all. `size` is the length of what the person wrote."""
    if size > MAX_MESSAGE_LENGTH:
        return Refusal(f"That is over {MAX_MESSAGE_LENGTH:,} characters. Send it as a file.")
    try:
        with desk.store.transaction():
            return act()
    except Refusal as refusal:
        return refusal
    except Exception as error:
        log.exception("A command broke")
        return Refusal(f"keepat hit an error of its own ({error!r}), and changed nothing.")


def _letters(desk: Desk, chat: Chat, mark: int) -> list[OutboxItem]:
    """Those written or marked stale in a chat since `mark`."""
    numbers = dict.fromkeys(number for where, number in desk.mailed[mark:] if where == chat.id)
    found = (desk.store.outbox.find(number) for number in numbers)
    return [item for item in found if item and item.chat == chat.id]


def _page_buttons(caller: Caller, result: Result) -> list[Button]:
    """A button is too small for a filter's text, so the orders behind it are stored."""
    if not result.pages:
        return []
    desk = caller.desk
    pages = Question(
        kind="pages",
        chat=caller.chat.id,
        thread=caller.thread.id,
        text="",
        choices=result.pages,
        state="withdrawn",
        created=desk.now,
    )
    number = desk.store.questions.add(pages).id
    return [Button(page.label, f"/page {number} {n}") for n, page in enumerate(result.pages, 1)]
