"""The table of posts and cards, both unsent and sent."""

from enum import StrEnum
from typing import Literal

from bot.chat import Post
from bot.store.database import Database
from bot.store.table import Row, Table

_UNSENT = "state IN ('pending', 'stale')"


class CardKind(StrEnum):
    """What a card shows. Each comment says what the `subject` id refers to."""

    NONE = ""  # a plain post
    JOB = "job"
    QUESTION = "question"
    BOARD = "board"  # the chat whose /status is pinned; 0 for all chats
    HELD = "held"  # a chat that has work held at a spending cap
    PROGRESS = "progress"  # a person's run that is under way
    QUEUED = "queued"  # a person's run that waits for another


class PostKind(StrEnum):
    NORMAL = "normal"
    WARNING = "warning"
    DELIVERY_FAILURE = "delivery-failure"  # says that another post was rejected


class OutboxItem(Row, kw_only=True):
    chat: int
    thread: int | None = None  # where a reply to it goes
    run: int | None = None
    kind: PostKind = PostKind.NORMAL
    card: CardKind = CardKind.NONE  # a card's text is rendered from its subject when it is sent
    subject: int = 0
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
    message: str = ""  # the platform's id of the last part
    digest: str = ""  # a digest of what the chat shows
    post: Post


class Outbox(Table[OutboxItem]):
    def __init__(self, db: Database) -> None:
        super().__init__(db)
        # These are hints within this process. Readers check the rows, so a rollback does no harm.
        self.changed: list[tuple[int, int]] = []  # chat and item ids, for the sender
        self.followed: set[int] = set()  # runs whose posts a shell prints, so that none is sent

    def next_for(self, chat: int) -> int | None:
        """Answers to people go first, and new posts before rewrites."""
        found = self._ids(f"chat = ? AND {_UNSENT} ORDER BY urgent DESC, state, id LIMIT 1", chat)
        return found[0] if found else None

    def chats_with_unsent(self) -> list[int]:
        return self.db.column(f"SELECT DISTINCT chat FROM outbox WHERE {_UNSENT}")

    def copies(
        self, card: CardKind, subject: int | None, chat: int | None = None
    ) -> list[OutboxItem]:
        where = "card <> '' AND card = ?1 AND subject = ?2 AND NOT retired"
        return self._all(f"{where} AND (?3 IS NULL OR chat = ?3)", card, subject, chat)

    def subjects_of(self, card: CardKind) -> list[int]:
        return [item.subject for item in self._all("card <> '' AND card = ?", card)]

    def undelivered_alerts(self, chat: int) -> list[OutboxItem]:
        return self._all("chat = ? AND needs_person AND state = 'pending' ORDER BY id", chat)

    def unsent_copies(self) -> list[str]:
        """The paths of the large files that have yet to be sent."""
        sql = f"SELECT json_extract(post, '$.file.path') FROM outbox WHERE {_UNSENT}"
        return [*filter(None, self.db.column(f"{sql} AND json_valid(post)"))]

    def latest(self) -> int:
        return int(self.db.value("SELECT coalesce(max(id), 0) FROM outbox"))

    def after(self, number: int) -> list[OutboxItem]:
        return self._all("id > ? ORDER BY id", number)

    def record_message(self, item: OutboxItem, message: str) -> None:
        sql = "INSERT OR REPLACE INTO messages VALUES (?, ?, ?)"
        self.db.execute(sql, (item.chat, message, item.id))

    def for_message(self, chat: int, message: str) -> OutboxItem | None:
        sql = "SELECT item FROM messages WHERE chat = ? AND id = ?"
        return self.find(self.db.value(sql, chat, message))

    def mark_dead(self, number: int) -> None:
        self.db.loaded.pop((self.name, number), None)
        self.db.execute("UPDATE outbox SET state = 'dead', card = '' WHERE id = ?", (number,))
