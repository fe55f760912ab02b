"""Tells the owners and the `notify:` targets about things that they would otherwise miss."""

import logging

from bot.chat import Address
from bot.chat_settings import chat_at, owner_chats
from bot.config import Config
from bot.delivery.cards import Renderer
from bot.delivery.enqueue import post
from bot.markup import escape, plain, shorten
from bot.store import Chat, Store

log = logging.getLogger(__name__)


def notify(store: Store, config: Config, text: str, about: Chat | None = None) -> None:
    """Tell each `notify:` target, except the chat that the text is about."""
    for number, target in enumerate(config.notify):
        is_chat = isinstance(target, str) and target != "desktop"
        address = Address.of(str(target)) if is_chat else Address("notify", str(number))
        chat = chat_at(store, config, address)
        if not (about and about.id == chat.id):
            post(store, chat.id, text)


def forward_alerts(store: Store, config: Config, renderer: Renderer, chat: Chat) -> None:
    """Notify, once for each, about posts that need a person in a chat that cannot be reached."""
    for item in store.outbox.undelivered_alerts(chat.id):
        item.needs_person = False
        store.outbox.save(item)
        if (card := renderer.render(item)) and (card.live or not item.card):
            summary = shorten(plain(card.post.text), 300)
            notify(store, config, escape(f"In {chat.address}: {summary}"), chat)


def tell_owners(store: Store, config: Config, text: str, except_on: str = "") -> None:
    """Report a problem that belongs to no chat. `except_on` names a platform to leave out."""
    log.error("%s", text)
    for chat in owner_chats(store, config):
        if Address.of(chat.address).platform != except_on and chat.address not in config.notify:
            post(store, chat.id, f"⚠️ {escape(text)}")
    notify(store, config, escape(text))
