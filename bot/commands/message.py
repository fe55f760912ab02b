"""Acts on one message or tap, and puts the answer in the outbox."""

import logging
import re
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from bot.async_calls import AsyncCalls
from bot.authority import Rank, Trust
from bot.chat import Ack, Button, Incoming, Post
from bot.chat_settings import chat_at, settings_of, workspace_of
from bot.commands import chat_message, grammar, lookup, table
from bot.commands.help_text import WELCOME
from bot.commands.records import Caller, Result
from bot.delivery.enqueue import post
from bot.engine.context import Runtime
from bot.errors import Refusal
from bot.markup import code, escape
from bot.permissions import Pairing, origin_of, rank_of
from bot.store import CardKind, Invocation, OutboxItem, Page, Store, Upload
from bot.workspace.workspace import Workspace

log = logging.getLogger(__name__)

MAX_MESSAGE_LENGTH = 100_000  # characters
STRANGER_ANSWERS = 3  # in an hour, to one stranger


class MessageHandler:
    """Handles one message. An instance is valid for one transaction."""

    def __init__(self, runtime: Runtime, incoming: Incoming, calls: AsyncCalls) -> None:
        self._runtime, self._store, self._config = runtime, runtime.store, runtime.config
        self._incoming, self._calls = incoming, calls
        self._text = self._store.clean(incoming.text).strip()
        self._rank = rank_of(self._store, self._config, incoming.address.platform, incoming.person)

    def upload_target(self) -> tuple[Workspace, Trust]:
        """Where the message's files go, and their trust. Refuses if this person may send none."""
        if self._rank is Rank.STRANGER:
            raise Refusal("This bot is private.")
        caller, store, config = self._caller(), self._store, self._config
        caller.require_thread(caller.thread)
        path = workspace_of(config, caller.chat, settings_of(store, caller.thread))
        return self._runtime.workspaces.at(path), self._rank.trust

    def handle(self, uploads: Sequence[Upload] | Refusal, pairing: Pairing) -> Ack:
        if self._rank is Rank.STRANGER:
            return self._handle_stranger(pairing)
        store, incoming, text = self._store, self._incoming, self._text
        caller, mark = self._caller(), len(store.outbox.changed)

        def act() -> Result:
            if isinstance(uploads, Refusal):
                raise uploads
            if grammar.is_command(text):
                return table.execute(caller, Invocation(text, folder=incoming.folder))
            if incoming.pressed:
                raise Refusal("That button is no longer in use.")
            return chat_message.handle_text(caller, text, uploads, store.clean(incoming.quoted))

        if isinstance(result := attempt(store, len(text), act), Refusal):
            return self._refuse(result)
        numbers = dict.fromkeys(number for _, number in store.outbox.changed[mark:])
        items = filter(None, map(store.outbox.find, numbers))
        return self._answer(caller, result, [item for item in items if item.chat == caller.chat.id])

    def _caller(self) -> Caller:
        store, incoming = self._store, self._incoming
        chat = chat_at(store, self._config, incoming.address)
        person = replace(incoming.person, name=store.clean(incoming.person.name))
        origin = origin_of(incoming.address.platform, person, self._rank)
        chat.private, chat.owned = incoming.private, incoming.private and self._rank is Rank.OWNER
        chat.folder, chat.follow_ups = incoming.folder or chat.folder, 0
        store.chats.save(chat)
        if chat.unreachable:
            store.outbox.changed.append((chat.id, 0))  # so that the sender tries it again
        thread = lookup.selected(store, chat, origin.who)
        item = store.outbox.for_message(chat.id, incoming.reply_to) if incoming.reply_to else None
        if item and (source := store.threads.find(item.thread)) and source.chat == chat.id:
            job = store.jobs.find(source.job)
            thread = (
                source
                if job and (job.kind == "loop" or (job.kind == "goal" and not job.ended))
                else store.threads.of_chat(chat.id)
            )
        replied = item.subject if item and item.card is CardKind.QUESTION else None
        return Caller(self._runtime, self._calls, chat, thread, origin, table.execute, replied)

    def _answer(self, caller: Caller, result: Result, caused: list[OutboxItem]) -> Ack:
        """The posts that the message caused are marked urgent, to go ahead of any backlog."""
        incoming = self._incoming
        is_typed_command = grammar.is_command(self._text) and not incoming.pressed
        if result.text and (is_typed_command or not (result.skip_if_card_changed and caused)):
            reply = Post(result.text, (*result.buttons, *_page_buttons(caller, result)))
            caused.append(item := post(self._store, caller.chat.id, reply))
            if incoming.pressed and result.replaces_message:
                item.state, item.message = "stale", incoming.pressed
        if first := next((item for item in caused if item.state == "pending"), None):
            first.post = replace(first.post, answers=incoming.key)
        for item in caused:
            item.urgent = True
            self._store.outbox.save(item)
        is_under_way = result.run and is_typed_command and incoming.can_whisper and not first
        return Ack("Working on it…" if is_under_way else "", answered=bool(first))

    def _refuse(self, refusal: Refusal) -> Ack:
        store, incoming = self._store, self._incoming
        if incoming.can_whisper:
            return Ack(store.clean(str(refusal)))
        example = refusal.example and f"\nExample: {code(refusal.example)}"
        reply = Post(f"⚠️ {escape(refusal.cause)}{example}", answers=incoming.key)
        post(store, chat_at(store, self._config, incoming.address).id, reply, urgent=True)
        return Ack(answered=True)

    def _handle_stranger(self, pairing: Pairing) -> Ack:
        person, platform = self._incoming.person, self._incoming.address.platform
        start = re.fullmatch(r"(?i)/start\S*\s+(\S+)", self._text)
        if start and pairing.pair(platform, person, start[1]):
            self._rank = Rank.OWNER
            caller = self._caller()
            caller.audit(f"paired as the owner on {platform}")
            return self._answer(caller, Result(f"Paired: you are the owner now.\n\n{WELCOME}"), [])
        this_hour = f"stranger:{platform}:{person.id}:{self._store.now // 3600}"
        if self._incoming.can_whisper or self._store.claim_key(this_hour, STRANGER_ANSWERS):
            return self._refuse(Refusal(f"This bot is private. Your id is {person.id}."))
        return Ack()


def attempt(store: Store, size: int, act: Callable[[], Result]) -> Result | Refusal:
    """Run `act`, and undo it if it fails. `size` is the length of what the person wrote."""
    if size > MAX_MESSAGE_LENGTH:
        return Refusal(f"That is over {MAX_MESSAGE_LENGTH:,} characters. Send it as a file.")
    try:
        with store.transaction():
            return act()
    except Refusal as refusal:
        return refusal
    except Exception as error:
        log.exception("A command broke")
        return Refusal(f"keepat hit an error of its own ({error!r}), and changed nothing.")


def _page_buttons(caller: Caller, result: Result) -> list[Button]:
    """A button is too small to hold a filter's text, so the commands behind it are stored."""
    if not (choices := result.pages.choices):
        return []
    store, chat, thread = caller.store, caller.chat.id, caller.thread.id
    page = store.pages.add(Page(chat=chat, thread=thread, created=store.now, choices=choices))
    return [Button(choice.label, f"/page {page.id} {n}") for n, choice in enumerate(choices, 1)]
