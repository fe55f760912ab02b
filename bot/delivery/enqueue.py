"""Puts posts and cards in the outbox."""

from typing import TypedDict, Unpack

from msgspec.structs import replace

from bot.chat import Post
from bot.markup import escape
from bot.store import CardKind, OutboxItem, PostKind, Store


class ItemOptions(TypedDict, total=False):
    """The fields of an `OutboxItem` that a caller may set."""

    kind: PostKind
    thread: int | None
    run: int | None
    urgent: bool
    loud: bool
    pin: bool
    needs_person: bool


def post(
    store: Store, chat: int, content: Post | str, **options: Unpack[ItemOptions]
) -> OutboxItem:
    content = Post(content) if isinstance(content, str) else content
    content = replace(content, text=store.clean(content.text))
    item = OutboxItem(chat=chat, post=content, **options)
    if item.run in store.outbox.followed and not content.file:
        item.state = "sent"
    return _add(store, item)


def warn(store: Store, chat: int, text: str, **options: Unpack[ItemOptions]) -> None:
    """Tell a chat about a problem. `text` is plain text."""
    options |= {"needs_person": True, "kind": PostKind.WARNING}
    post(store, chat, f"⚠️ {escape(text)}", **options)


def show_card(
    store: Store, chat: int, card: CardKind, subject: int, **options: Unpack[ItemOptions]
) -> None:
    """Post a card. An older copy in the same chat loses its buttons."""
    for older in store.outbox.copies(card, subject, chat):
        older.retired = True
        _mark_stale(store, older)
    _add(store, OutboxItem(chat=chat, card=card, subject=subject, post=Post(""), **options))


def invalidate(store: Store, card: CardKind, subject: int | None) -> None:
    """Have every copy of a card rewritten, because its subject has changed."""
    for item in store.outbox.copies(card, subject):
        _mark_stale(store, item)


def invalidate_boards(store: Store, chat: int) -> None:
    invalidate(store, CardKind.BOARD, chat)
    invalidate(store, CardKind.BOARD, 0)


def _mark_stale(store: Store, item: OutboxItem) -> None:
    item.version += 1
    if item.state == "sent":
        item.state, item.urgent = "stale", False
    store.outbox.save(item)
    store.outbox.changed.append((item.chat, item.id))


def _add(store: Store, item: OutboxItem) -> OutboxItem:
    item.created = store.now
    store.outbox.changed.append((item.chat, store.outbox.add(item).id))
    return item
