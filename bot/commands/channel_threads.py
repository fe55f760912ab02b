"""Creates the chat for a thread under a channel, with what it takes over from that channel."""

from bot.agent import context
from bot.chat import Address
from bot.chat_settings import SHARED_SETTINGS, chat_at
from bot.config import Config
from bot.store import Chat, Detail, Entry, Store


def chat_under(store: Store, config: Config, address: Address, parent: Address) -> Chat:
    """A chat that exists already is left as it is, since it may have files and jobs of its own."""
    if chat := store.chats.at(str(address)):
        return chat
    channel = chat_at(store, config, parent)
    shared = {name: getattr(channel, name) for name in SHARED_SETTINGS}
    chat = Chat(address=str(address), parent=channel.id, parent_address=channel.address, **shared)
    _copy_latest_talk(store, channel, store.chats.add(chat))
    return chat


def _copy_latest_talk(store: Store, channel: Chat, chat: Chat) -> None:
    source, target = store.threads.of_chat(channel.id), store.threads.of_chat(chat.id)
    latest = store.entries.messages_before(source.id, 2**62, context.TAIL_ENTRIES)
    detail = Detail(exposure=source.exposure)
    for message in context.tail(entry for entry in latest if entry.id > source.since):
        role, text = message.role, message.text
        entry = Entry(thread=target.id, run=None, role=role, at=store.now, text=text, detail=detail)
        entry.tokens = context.tokens_in(text)
        store.entries.add(entry)
        store.threads.expose(target, source.exposure)
