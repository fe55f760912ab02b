"""Acts on one message or tap, and puts the answer in the outbox."""

import logging
import re
from collections.abc import Callable

from msgspec.structs import replace

from bot.async_calls import AsyncCalls
from bot.authority import Exposure, Rank, Trust
from bot.chat import Ack, Button, Forward, Incoming, Post
from bot.chat_settings import chat_at, settings_of, workspace_of
from bot.commands import arrival, chat_message, edited, grammar, lookup, table, uploads
from bot.commands.arrival import Downloads
from bot.commands.channel_threads import chat_under
from bot.commands.help_text import WELCOME
from bot.commands.records import Caller, Result
from bot.delivery.enqueue import post, warn
from bot.engine.context import Runtime
from bot.errors import Refusal
from bot.markup import code, escape, shorten
from bot.permissions import Pairing, origin_of, rank_of
from bot.store import CardKind, Chat, Invocation, OutboxItem, Page, Store, Wake
from bot.store.received import ReceivedMessage, TakenAs
from bot.workspace.workspace import Workspace

log = logging.getLogger(__name__)

MAX_MESSAGE_LENGTH = 100_000  # characters
STRANGER_ANSWERS = 3  # in an hour, to one stranger


class MessageHandler:
    """Handles one message. An instance is valid for one transaction."""

    def __init__(self, runtime: Runtime, incoming: Incoming, calls: AsyncCalls) -> None:
        self._runtime, self._store, self._config = runtime, runtime.store, runtime.config
        self._incoming, self._calls = incoming, calls
        self._text = text = self._store.clean(incoming.text).strip()
        self._command = text if grammar.is_command(text) else chat_message.as_reminder(text)
        self._rank = rank_of(self._store, self._config, incoming.address.platform, incoming.person)

    def upload_target(self) -> tuple[Workspace, Trust]:
        """Where the message's files go, and their trust. Refuses if this person may send none."""
        if self._rank is Rank.STRANGER:
            raise Refusal("This bot is private.")
        caller = self._caller()
        caller.require_thread(caller.thread)
        return self._workspace(caller), self._rank.trust

    def handle(self, got: Downloads, pairing: Pairing) -> Ack:
        store, incoming = self._store, self._incoming
        if self._rank is Rank.STRANGER:
            return Ack() if incoming.edited else self._handle_stranger(pairing)
        caller, mark = self._caller(), len(store.outbox.changed)
        earlier = store.received.of(caller.chat.id, incoming.message) if incoming.edited else None
        if earlier and earlier.digest == arrival.digest(incoming):
            return Ack()
        newest_job, size = store.received.newest_job(), len(self._text) + len(got.pasted)
        result = attempt(store, size, lambda: self._act(caller, got, earlier))
        self._record(caller, result, earlier, newest_job)
        if isinstance(result, Refusal):
            return self._refuse(result)
        numbers = dict.fromkeys(number for _, number in store.outbox.changed[mark:])
        items = filter(None, map(store.outbox.find, numbers))
        return self._answer(caller, result, [item for item in items if item.chat == caller.chat.id])

    def _act(self, caller: Caller, got: Downloads, earlier: ReceivedMessage | None) -> Result:
        store, incoming = self._store, self._incoming
        if got.refusals and (self._command or not got.saved):
            raise got.refusals[0]
        pasted = store.clean(got.pasted).strip()
        if self._command:
            return self._run_command(caller, f"{self._command}\n{pasted}".strip(), got, earlier)
        if incoming.pressed:
            raise Refusal("That button is no longer in use.")
        for refusal in got.refusals:
            warn(store, caller.chat.id, refusal.cause)
        forwards = (
            Forward(shorten(store.clean(each.sender), 100), store.clean(each.text))
            for each in incoming.forwards
        )
        message = Wake(
            "person",
            text=f"{self._text}\n{pasted}".strip(),
            quoted=store.clean(incoming.quoted),
            forwards=tuple(forwards),
            uploads=tuple(got.saved),
        )
        is_edit = incoming.edited and not (earlier and earlier.taken_as is TakenAs.REFUSED)
        gathers = bool(incoming.message)
        return chat_message.handle_text(caller, message, gathers=gathers, is_edit=is_edit)

    def _run_command(
        self, caller: Caller, line: str, got: Downloads, earlier: ReceivedMessage | None
    ) -> Result:
        options = uploads.as_options(self._workspace(caller), got.saved) if got.saved else {}
        invocation = Invocation(line, options, folder=self._incoming.folder)
        if self._incoming.edited and (not earlier or earlier.taken_as is TakenAs.COMMAND):
            return edited.rerun(
                caller, invocation, self._store.jobs.find(earlier.job if earlier else None)
            )
        result = uploads.execute(caller, invocation)
        if names := [upload.path for upload in got.saved]:
            notice = f"With {line.split()[0]} they sent {', '.join(names)}, now in the workspace."
            self._store.threads.tell(caller.thread.id, notice)
            self._store.threads.expose(self._store.threads.get(caller.thread.id), Exposure.OUTSIDE)
            saved = f"Saved {', '.join(map(code, names))} in the workspace."
            return replace(result, text=f"{result.text}\n{saved}".strip())
        return result

    def _record(
        self, caller: Caller, result: Result | Refusal, earlier: ReceivedMessage | None, after: int
    ) -> None:
        """Note what came of the message. A job with an id above `after` was created by it."""
        store, incoming = self._store, self._incoming
        taken_as, job, run = TakenAs.REFUSED, earlier.job if earlier else None, None
        if isinstance(result, Result):
            taken_as, run = TakenAs.COMMAND if self._command else TakenAs.TALK, result.run
            job = after + 1 if store.received.newest_job() > after else job
        elif earlier:  # what the first version did still stands
            taken_as = earlier.taken_as
        for part in incoming.more if incoming.message else ():
            row = ReceivedMessage(
                chat=caller.chat.id,
                message=part.message,
                at=store.now,
                digest=arrival.digest(part),
                taken_as=taken_as,
                job=job,
                run=run,
            )
            store.received.put(row)

    def _workspace(self, caller: Caller) -> Workspace:
        settings = settings_of(self._store, caller.thread)
        return self._runtime.workspaces.at(workspace_of(self._config, caller.chat, settings))

    def _chat(self) -> Chat:
        address, parent = self._incoming.address, self._incoming.parent
        if parent:
            return chat_under(self._store, self._config, address, parent)
        return chat_at(self._store, self._config, address)

    def _as_answer(self, reply: Post) -> Post:
        incoming = self._incoming
        reply_to = "" if incoming.private else incoming.message
        return replace(reply, answers=incoming.key, reply_to=reply_to)

    def _caller(self) -> Caller:
        store, incoming = self._store, self._incoming
        chat = self._chat()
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
        is_typed_command = self._command and not incoming.pressed
        if result.text and (is_typed_command or not (result.skip_if_card_changed and caused)):
            reply = Post(result.text, (*result.buttons, *_page_buttons(caller, result)))
            caused.append(item := post(self._store, caller.chat.id, reply))
            if incoming.pressed and result.replaces_message:
                item.state, item.message = "stale", incoming.pressed
        if first := next((item for item in caused if item.state == "pending"), None):
            first.post = self._as_answer(first.post)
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
        reply = self._as_answer(Post(f"⚠️ {escape(refusal.cause)}{example}"))
        post(store, self._chat().id, reply, urgent=True)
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
