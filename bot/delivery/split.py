"""Turns a letter into the next thing to ask of a platform, and records what came of it."""

import hashlib
from typing import Any

import msgspec
from msgspec import Struct

from bot.chat import Address, File, Platform, Post
from bot.chat_settings import is_remote
from bot.delivery.enqueue import forward_alerts, invalidate_boards, notify, post, render
from bot.engine.desk import Desk
from bot.markup import escape, plain, shorten
from bot.store.chats import Chat
from bot.store.outbox import OutboxItem
from scheduler import parse_hours

LONGEST_POST = 12_000  # characters; a longer one is attached as a file
PRIVATE_REWRITES, GROUP_REWRITES = 1.5, 6.0  # seconds between rewrites that bring only news
_NOT_DELIVERED = "⚠️ A message could not be delivered"


class PlatformCall(Struct, frozen=True, kw_only=True):
    """One call: send `part`; or, given a `message`, rewrite it, or with no `part` delete it."""

    item: int
    chat: int
    address: Address
    version: int
    urgent: bool
    part: Any = None
    message: str = ""
    nonce: str = ""
    is_last: bool = True
    digest: str = ""
    live: bool = False
    pin: bool = False
    can_wait: float = 0


def pack(desk: Desk, platform: Platform, number: int) -> PlatformCall | None:
    """None if it turns out that the letter needs no call."""
    item = desk.store.outbox.get(number)
    chat, card = desk.store.chats.get(item.chat), render(desk, item)
    is_new = item.state == "pending"
    digest = _digest(card.post) if card and item.card else ""
    call = PlatformCall(
        item=item.id,
        chat=chat.id,
        address=Address.of(chat.address),
        version=item.version,
        urgent=item.urgent,
        message="" if is_new else item.message,
        digest=digest,
        live=bool(card and card.live),
    )
    is_outdated = is_new and item.card and not item.parts_sent and not call.live
    if (is_outdated and not item.post.answers) or (is_new and not card):
        _close(desk, item, call)
        return None
    if not card:
        return call
    if not is_new and digest and digest == item.digest:
        _close(desk, item, call)
        return None
    parts = platform.split(_dressed(desk, chat, item, card.post, platform.file_limit))
    if not is_new:
        is_news = not item.urgent and call.live and digest[:8] == item.digest[:8]
        spacing = PRIVATE_REWRITES if chat.private else GROUP_REWRITES
        return msgspec.structs.replace(call, part=parts[-1], can_wait=spacing if is_news else 0)
    index = min(item.parts_sent, len(parts) - 1)
    is_last = index == len(parts) - 1
    return msgspec.structs.replace(
        call,
        part=parts[index],
        nonce=f"{int(item.created):x}-{item.id:x}-{index:x}",
        is_last=is_last,
        pin=item.pin and is_last,
    )


def _digest(shown: Post) -> str:
    """Eight characters for the buttons, then the text's."""
    buttons, text = msgspec.json.encode(shown.buttons), shown.text.encode()
    return hashlib.sha256(buttons).hexdigest()[:8] + hashlib.sha256(text).hexdigest()[:16]


def _dressed(desk: Desk, chat: Chat, item: OutboxItem, shown: Post, file_limit: int) -> Post:
    text, file = shown.text, shown.file
    if len(text) > LONGEST_POST and not (file or shown.buttons) and is_remote(desk, chat):
        file = File("answer.md", text.encode())
        text = f"{escape(shorten(plain(text[:2000]), 500))}\n\nThe whole is in the file."
    if file and len(file.content) > file_limit:
        text += (
            f"\n⚠️ This file is too big to send here: the limit is {file_limit // 2**20} MB. "
            "Ask me to compress or split it."
        )
        file = None
    quiet = desk.config.quiet_hours
    is_quiet = bool(quiet) and parse_hours(quiet).contains(desk.now, desk.config.timezone)
    silent = shown.silent or (is_quiet and not item.loud)
    return msgspec.structs.replace(shown, text=text, file=file, silent=silent)


def delivered(desk: Desk, call: PlatformCall, message: str) -> None:
    item, chat = desk.store.outbox.get(call.item), desk.store.chats.get(call.chat)
    if not call.message:
        item.parts_sent, item.message = item.parts_sent + 1, message
        desk.store.outbox.note_message(item, message)
    if call.is_last:
        _close(desk, item, call)
    else:
        desk.store.outbox.save(item)
    set_reach(desk, chat, "")


def _close(desk: Desk, item: OutboxItem, call: PlatformCall) -> None:
    """The chat shows the letter as it was when the parcel was packed."""
    is_current = item.version == call.version
    item.state = "sent" if is_current else "stale"
    item.card = item.card if call.live or not is_current else ""
    item.digest, item.post = call.digest, Post("")
    desk.store.outbox.save(item)


def rejected(desk: Desk, call: PlatformCall, why: str) -> None:
    item, chat = desk.store.outbox.get(call.item), desk.store.chats.get(call.chat)
    card = render(desk, item)
    desk.store.outbox.mark_dead(item.id)
    is_notice = item.post.text.startswith(_NOT_DELIVERED)
    if card and not call.message and not is_notice and is_remote(desk, chat):
        gist = shorten(plain(card.post.text), 500)
        post(desk, chat.id, f"{_NOT_DELIVERED} ({escape(why)}). It began: {escape(gist)}")


def unreachable(desk: Desk, number: int, why: str) -> None:
    """Its letters stay in the outbox, and one is tried again when there is a new one."""
    chat = desk.store.chats.get(number)
    if not chat.unreachable:
        set_reach(desk, chat, why)
        if is_remote(desk, chat):
            notify(desk, escape(f"keepat cannot post to {chat.address}: {why}"), chat)
    forward_alerts(desk, chat)


def set_reach(desk: Desk, chat: Chat, problem: str) -> None:
    if chat.unreachable != problem:
        chat.unreachable = problem
        desk.store.chats.save(chat)
        invalidate_boards(desk, chat.id)


def move(desk: Desk, old: Address, new: Address) -> None:
    """A chat keeps its jobs and history at its new address."""
    chats = desk.store.chats
    if not (chat := chats.at(str(old))) or old == new:
        return
    if newcomer := chats.at(str(new)):  # what was said there first still gets its answers
        newcomer.address = f"{new}:"
        chats.save(newcomer)
    chat.address, chat.unreachable = str(new), ""
    chats.save(chat)
