"""What is to be sent, and what was."""

from typing import Literal

from bot.chat import Post
from bot.store.table import Row, Table

_UNSENT = "state IN ('pending', 'stale')"


class OutboxItem(Row, kw_only=True):
    chat: int
    thread: int | None = None  # where a reply to it goes
    run: int | None = None
    card: str = ""  # its subject, if its text is to be rendered when it is sent
    retired: bool = False  # a newer copy of the card has the buttons
    pin: bool = False
    urgent: bool = False  # a person is waiting for it
    loud: bool = False  # it makes a sound even in quiet hours
    needs_person: bool = False  # worth a notification if it cannot be delivered
    created: float = 0
    # pending: to be sent. stale: sent, and to be rewritten. dead: the platform refused it.
    state: Literal["pending", "stale", "sent", "dead"] = "pending"
    version: int = 0  # goes up with each change to a card's subject
    parts_sent: int = 0
    message: str = ""  # the platform's id of its last part
    digest: str = ""  # of what the chat shows
    post: Post


class Outbox(Table[OutboxItem]):
    name = "outbox"
    record = OutboxItem

    def next_for(self, chat: int) -> int | None:
        """Answers to people go first, and new posts before rewrites."""
        found = self._ids(f"chat = ? AND {_UNSENT} ORDER BY urgent DESC, state, id LIMIT 1", chat)
        return found[0] if found else None

    def chats_with_unsent(self) -> list[int]:
        rows = self.db.execute(f"SELECT DISTINCT chat FROM outbox WHERE {_UNSENT}")
        return [chat for (chat,) in rows]

    def copies(self, card: str, chat: int | None = None) -> list[OutboxItem]:
        where = "card <> '' AND card = ?1 AND NOT retired AND (?2 IS NULL OR chat = ?2)"
        return self._all(where, card, chat)

    def cards_like(self, pattern: str) -> list[str]:
        sql = "SELECT card FROM outbox WHERE card <> '' AND card GLOB ?"
        return [card for (card,) in self.db.execute(sql, (pattern,))]

    def undelivered_alerts(self, chat: int) -> list[OutboxItem]:
        return self._all("chat = ? AND needs_person AND state = 'pending' ORDER BY id", chat)

    def latest(self) -> int:
        return int(self.db.value("SELECT coalesce(max(id), 0) FROM outbox"))

    def after(self, number: int) -> list[OutboxItem]:
        return self._all("id > ? ORDER BY id", number)

    def note_message(self, item: OutboxItem, message: str) -> None:
        sql = "INSERT OR REPLACE INTO messages VALUES (?, ?, ?)"
        self.db.execute(sql, (item.chat, message, item.id))

    def behind(self, chat: int, message: str) -> OutboxItem | None:
        sql = "SELECT letter FROM messages WHERE chat = ? AND id = ?"
        return self.find(self.db.value(sql, chat, message))

    def mark_dead(self, number: int) -> None:
        self.db.loaded.pop((self.name, number), None)
        self.db.execute("UPDATE outbox SET state = 'dead', card = '' WHERE id = ?", (number,))
