"""Turns an outbox item into the next call to its platform: one part to send, edit or delete."""

import hashlib
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from bot.chat import Address, File, Platform, Post
from bot.chat_settings import is_remote
from bot.config import Config
from bot.delivery.cards import Renderer
from bot.markup import escape, plain, shorten
from bot.store import CardKind, Chat, OutboxItem, Store
from scheduler import parse_hours

MAX_POST_LENGTH = 12_000  # characters; a longer post is attached as a file
PRIVATE_EDIT_SECONDS, GROUP_EDIT_SECONDS = 1.5, 6.0  # between edits that change only a card's text


class PlatformCall(Struct, frozen=True, kw_only=True):
    """A call that sends `part`, or edits `message`, or deletes `message` if `part` is None."""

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
    copy: str = ""  # the path of the post's large file, which is deleted once the post has gone
    spacing: float = 0  # seconds that should pass after the chat's last edit


def next_call(
    store: Store, config: Config, renderer: Renderer, platform: Platform, item: OutboxItem
) -> PlatformCall | None:
    """Prepare the item's next call. If it needs none, mark it as sent and return None."""
    chat, card = store.chats.get(item.chat), renderer.render(item)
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
        copy=item.post.file.path if item.post.file else "",
    )
    is_outdated = item.card and not (item.parts_sent or call.live or item.post.answers)
    if (is_outdated or not card) if is_new else (digest and digest == item.digest):
        mark_sent(store, item, call)
        return None
    if not card:
        return call
    post = _within_limits(config, chat, card.post, platform.file_limit)
    quiet = config.quiet_hours
    if quiet and not item.loud and parse_hours(quiet).contains(store.now, config.timezone):
        post = replace(post, silent=True)
    if is_new and item.run and not (chat.private or post.reply_to):
        post = replace(post, reply_to=store.received.answered_by(item.run, chat.id))
    parts = platform.split(post)
    if not is_new:
        can_wait = not item.urgent and call.live and digest[:8] == item.digest[:8]
        spacing = PRIVATE_EDIT_SECONDS if chat.private else GROUP_EDIT_SECONDS
        return replace(call, part=parts[-1], spacing=spacing if can_wait else 0)
    index = min(item.parts_sent, len(parts) - 1)
    nonce, is_last = f"{int(item.created):x}-{item.id:x}-{index:x}", index == len(parts) - 1
    return replace(call, part=parts[index], nonce=nonce, is_last=is_last, pin=item.pin and is_last)


def mark_begun(store: Store, item: OutboxItem) -> None:
    """If an edit's answer is lost, nobody knows what the chat shows, so the next is not skipped."""
    item.digest = ""
    store.outbox.save(item)


def mark_sent(store: Store, item: OutboxItem, call: PlatformCall) -> None:
    """An item that has changed since the call was prepared becomes stale, to be edited again."""
    is_current = item.version == call.version
    item.state = "sent" if is_current else "stale"
    item.card = item.card if call.live or not is_current else CardKind.NONE
    item.digest, item.post = call.digest, Post("")
    store.outbox.save(item)


def _digest(post: Post) -> str:
    """Eight characters for the buttons, then sixteen for the text."""
    buttons, text = msgspec.json.encode(post.buttons), post.text.encode()
    return hashlib.sha256(buttons).hexdigest()[:8] + hashlib.sha256(text).hexdigest()[:16]


def _within_limits(config: Config, chat: Chat, post: Post, file_limit: int) -> Post:
    text, file = post.text, post.file
    if len(text) > MAX_POST_LENGTH and not (file or post.buttons) and is_remote(config, chat):
        file = File("answer.md", text.encode())
        text = f"{escape(shorten(plain(text[:2000]), 500))}\n\nThe whole is in the file."
    if file and file.path and not Path(file.path).exists():  # as after restoring a backup
        text, file = f"{text}\n⚠️ The copy of this file is gone. Ask me to send it again.", None
    if file and file.size > file_limit:
        text += (
            f"\n⚠️ This file is too big to send here: the limit is {file_limit // 2**20} MB. "
            "Ask me to compress or split it."
        )
        file = None
    return replace(post, text=text, file=file)
