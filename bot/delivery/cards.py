"""Renders outbox items. A card's text is made from its subject each time that it is sent."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from msgspec import Struct
from msgspec.structs import replace

from bot.chat import Post
from bot.store import CardKind, Chat, OutboxItem, Store


class Card(Struct, frozen=True):
    post: Post
    live: bool = True  # the subject can still change


@dataclass(frozen=True)
class Renderer:
    store: Store
    # Each function gets the chat and the subject's id. If it returns None, the message is deleted.
    cards: Mapping[CardKind, Callable[[Chat, int], Card | None]]

    def render(self, item: OutboxItem) -> Card | None:
        if not item.card:
            return Card(item.post, live=False)
        if not (card := self.cards[item.card](self.store.chats.get(item.chat), item.subject)):
            return None
        text, buttons = self.store.clean(card.post.text), () if item.retired else card.post.buttons
        answers, reply_to = item.post.answers, item.post.reply_to
        post = replace(card.post, text=text, buttons=buttons, answers=answers, reply_to=reply_to)
        return Card(post, card.live and not item.retired)
