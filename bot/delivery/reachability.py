"""Records that a chat cannot be reached, can be reached again, or has a new address."""

from bot.chat import Address
from bot.delivery.enqueue import invalidate_boards
from bot.store import Chat, Store


def set_unreachable(store: Store, chat: Chat, why: str) -> None:
    """An empty `why` means that posts get through."""
    if chat.unreachable != why:
        chat.unreachable = why
        store.chats.save(chat)
        invalidate_boards(store, chat.id)


def move_chat(store: Store, old: Address, new: Address) -> None:
    """A chat keeps its jobs and history at its new address."""
    if not (chat := store.chats.at(str(old))) or old == new:
        return
    if existing := store.chats.at(str(new)):  # the new chat's posts still go to that address
        existing.address = f"{new}:"
        store.chats.save(existing)
    chat.address, chat.unreachable = str(new), ""
    store.chats.save(chat)
