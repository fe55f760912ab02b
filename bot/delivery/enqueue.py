"""Puts posts and cards in the outbox."""

import logging
from typing import TypedDict, Unpack

import msgspec

from bot.chat import Address, Post
from bot.chat_settings import chat_at, owner_chats
from bot.engine.desk import Card, Desk
from bot.markup import escape, plain, shorten
from bot.store.chats import Chat
from bot.store.outbox import OutboxItem

log = logging.getLogger(__name__)


class Handling(TypedDict, total=False):
    """The fields of a `Letter` that its sender may set."""

    thread: int | None
    run: int | None
    urgent: bool
    loud: bool
    pin: bool
    needs_person: bool


def post(desk: Desk, chat: int, content: Post | str, **handling: Unpack[Handling]) -> OutboxItem:
    content = Post(content) if isinstance(content, str) else content
    content = msgspec.structs.replace(content, text=desk.clean(content.text))
    item = OutboxItem(chat=chat, post=content, created=desk.now, **handling)
    if item.run in desk.followed and not content.file:
        item.state = "sent"
    return _mail(desk, desk.store.outbox.add(item))


def warn(desk: Desk, chat: int, text: str, **handling: Unpack[Handling]) -> None:
    """Tell a chat of a trouble, in plain text."""
    handling["needs_person"] = True
    post(desk, chat, f"⚠️ {escape(text)}", **handling)


def show_card(desk: Desk, chat: int, card: str, **handling: Unpack[Handling]) -> None:
    """Post a card. An older copy in the same chat loses its buttons."""
    for older in desk.store.outbox.copies(card, chat):
        older.retired = True
        _mark_stale(desk, older)
    item = OutboxItem(chat=chat, card=card, post=Post(""), created=desk.now, **handling)
    _mail(desk, desk.store.outbox.add(item))


def invalidate(desk: Desk, card: str) -> None:
    """Say that a card's subject has changed."""
    for item in desk.store.outbox.copies(card):
        _mark_stale(desk, item)


def invalidate_boards(desk: Desk, chat: int) -> None:
    invalidate(desk, f"board:{chat}")
    invalidate(desk, "board:all")


def render(desk: Desk, item: OutboxItem) -> Card | None:
    """A letter as it should read now."""
    if not item.card:
        return Card(item.post, live=False)
    view, _, subject = item.card.partition(":")
    card = desk.views[view](desk, desk.store.chats.get(item.chat), subject)
    if card is None:
        return None
    shown = msgspec.structs.replace(
        card.post,
        text=desk.clean(card.post.text),
        buttons=() if item.retired else card.post.buttons,
        answers=item.post.answers,
    )
    return Card(shown, card.live and not item.retired)


def notify(desk: Desk, text: str, about: Chat | None = None) -> None:
    """Tell each `notify:` target, but for the chat that it is about."""
    for number, target in enumerate(desk.config.notify):
        is_chat = isinstance(target, str) and target != "desktop"
        address = Address.of(str(target)) if is_chat else Address("notify", str(number))
        chat = chat_at(desk, address)
        if not (about and about.id == chat.id):
            post(desk, chat.id, text)


def forward_alerts(desk: Desk, chat: Chat) -> None:
    """Pass on, once, what needs a person in a chat that cannot be reached."""
    for item in desk.store.outbox.undelivered_alerts(chat.id):
        item.needs_person = False
        desk.store.outbox.save(item)
        if (card := render(desk, item)) and (card.live or not item.card):
            gist = shorten(plain(card.post.text), 300)
            notify(desk, escape(f"In {chat.address}: {gist}"), chat)


def tell_owners(desk: Desk, text: str, but_on: str = "") -> None:
    """Tell of a trouble that belongs to no chat."""
    log.error("%s", text)
    notified = desk.config.notify
    for chat in owner_chats(desk):
        if Address.of(chat.address).platform != but_on and chat.address not in notified:
            post(desk, chat.id, f"⚠️ {escape(text)}")
    notify(desk, escape(text))


def _mark_stale(desk: Desk, item: OutboxItem) -> None:
    item.version += 1
    if item.state == "sent":
        item.state, item.urgent = "stale", False
    desk.store.outbox.save(item)
    _mail(desk, item)


def _mail(desk: Desk, item: OutboxItem) -> OutboxItem:
    desk.mailed.append((item.chat, item.id))
    return item
