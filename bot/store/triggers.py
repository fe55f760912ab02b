"""The table of triggers, which are the schedules and events that wake jobs."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

from bot.store.chats import in_family
from bot.store.database import Database
from bot.store.deferred import DeferringTable
from bot.store.jobs import NEXT_WAKE, Job
from bot.store.table import Row
from scheduler import Schedule


class Trigger(Row, kw_only=True):
    """What wakes a job: a schedule, or else an event."""

    job: int
    chat: int
    schedule: Schedule | None = None
    next_at: float | None = None
    armed_at: float = 0  # when `next_at` was computed
    fired_at: float = 0  # the last slot that was used
    event: str = ""
    match: str = ""
    debounce: int = 0
    batch: int = 0
    enabled: bool = True
    condition: str = ""  # a JMESPath that an event's data must match


class Triggers(DeferringTable[Trigger]):
    """In its SQL, `next_time(id, next_at)` is `next_at` or the later time that is deferred."""

    def __init__(self, db: Database) -> None:
        super().__init__(db)
        db.define("next_time", 2, self._reader_of("next_at"))
        self._is_deferring = False
        self._not_before = 0.0  # nothing is due before then, which spares most passes a query

    @contextmanager
    def deferring(self) -> Iterator[None]:
        """In this block, `save` is `save_later`."""
        self._is_deferring = True
        try:
            yield
        finally:
            self._is_deferring = False

    def add(self, record: Trigger) -> Trigger:
        self._not_before = 0
        return super().add(record)

    def save(self, record: Trigger) -> None:
        self._not_before = 0
        (self.save_later if self._is_deferring else super().save)(record)

    def schedule_of(self, job: int) -> Trigger | None:
        return self._first("job = ? AND event = ''", job)

    def schedule(self, job: Job) -> Schedule | None:
        trigger = self.schedule_of(job.id)
        return trigger.schedule if trigger else None

    def next_wake(self, job: Job) -> float | None:
        """When the job's own schedule or one of its timers next wakes it."""
        at: float | None = self.db.value(f"SELECT ({NEXT_WAKE}) FROM jobs it WHERE id = ?", job.id)
        return at

    def of(self, job: int) -> list[Trigger]:
        return self._all("job = ?", job)

    def due(self, now: float, limit: int) -> list[int]:
        where = "next_at <= ?1 AND next_time(id, next_at) <= ?1 ORDER BY next_at LIMIT ?2"
        return self._ids(where, now, limit) if now >= self._not_before else []

    def earliest(self, now: float) -> float | None:
        """It may be too early, after a trigger was removed."""
        if now >= self._not_before:
            sql = """SELECT min(next_time(id, next_at)) FROM
                (SELECT id, next_at FROM triggers WHERE next_at NOTNULL ORDER BY next_at LIMIT ?)"""
            self._not_before = self.db.value(sql, len(self._deferred) + 1) or math.inf
        return None if self._not_before == math.inf else self._not_before

    def upcoming(self, chat: int | None, limit: int) -> list[Trigger]:
        condition, chats = ("TRUE", []) if chat is None else in_family(self.db, chat)
        near = f"SELECT id FROM triggers WHERE {condition} AND next_at NOTNULL ORDER BY next_at"
        where = f"id IN ({near} LIMIT ?) ORDER BY next_time(id, next_at) LIMIT ?"
        return self._all(where, *chats, limit + len(self._deferred), limit)

    def armed_after(self, now: float) -> list[int]:
        return self._ids("next_at IS NOT NULL AND armed_at > ?", now)

    def listening(self, event: str, chat: int | None = None) -> list[Trigger]:
        return self._in(chat, "event <> '' AND event = ?", event)

    def armed_count(self) -> int:
        return self._count("next_at IS NOT NULL") + self._count("event <> '' AND enabled")

    def disarm(self, number: int) -> tuple[int, str]:
        """Switch off a trigger whose row cannot be read. Returns its chat and its job's name."""
        sql = "UPDATE triggers SET next_at = NULL WHERE id = ? RETURNING chat, job"
        ((chat, job),) = self.db.execute(sql, (number,)).fetchall()
        return chat, self.db.value("SELECT name FROM jobs WHERE id = ?", job)
