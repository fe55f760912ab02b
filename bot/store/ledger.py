"""The tables of spending and of the audit log."""

from typing import Literal

from msgspec import Struct

from bot.authority import Origin
from bot.models.messages import Usage
from bot.store.database import Database
from bot.store.long_reads import LongRead
from bot.store.table import Row, Table

Grouping = Literal["day", "job", "spender", "person"]


class Spent(Struct, frozen=True):
    calls: int = 0
    tokens: int = 0
    usd: float = 0


class AuditEntry(Row, kw_only=True):
    chat: int
    at: float
    who: str
    name: str
    did: str
    archive: int | None = None  # the thread of a deleted loop


class Audit(Table[AuditEntry]):
    def newest(self, chat: int | None, limit: int, skip: int) -> list[AuditEntry]:
        return self._in(chat, "TRUE ORDER BY id DESC LIMIT ? OFFSET ?", limit, skip)


class Spend:
    """Sums of cost by day and by job. Days are local dates, such as 2027-01-02."""

    def __init__(self, db: Database) -> None:
        self.db = db

    def add(
        self, day: str, chat: int, job: int | None, name: str, usage: Usage, *, capped: bool
    ) -> None:
        sums = "calls = calls + 1, tokens = tokens + ?2, usd = usd + ?3"
        self.db.execute(
            f"INSERT INTO spend VALUES (?1, ?4, ?5, ?6, 1, ?2, ?3)"
            f" ON CONFLICT DO UPDATE SET {sums}",
            (day, usage.tokens, usage.usd, job or -chat, chat, name),
        )
        self.db.execute(
            f"INSERT INTO days VALUES (?1, 1, ?2, ?3, ?2 * ?4, ?3 * ?4) ON CONFLICT DO UPDATE SET"
            f" {sums}, capped_tokens = capped_tokens + ?2 * ?4, capped_usd = capped_usd + ?3 * ?4",
            (day, usage.tokens, usage.usd, capped),
        )

    def add_for_person(self, day: str, chat: int, person: Origin, usage: Usage) -> None:
        self.db.execute(
            "INSERT INTO spend_by_person VALUES (?1, ?2, ?3, ?4, 1, ?5, ?6) ON CONFLICT DO UPDATE"
            " SET name = ?4, calls = calls + 1, tokens = tokens + ?5, usd = usd + ?6",
            (day, chat, person.who, person.name, usage.tokens, usage.usd),
        )

    def total(self, period: str, chat: int | None = None) -> Spent:
        """`period` is a day, or a month such as 2027-01."""
        table = "days WHERE" if chat is None else "spend WHERE chat = ?2 AND"
        sql = f"""SELECT total(calls), total(tokens), total(usd) FROM {table}
            day BETWEEN ?1 AND ?1 || 'z'"""
        parameters = (period,) if chat is None else (period, chat)
        calls, tokens, usd = self.db.execute(sql, parameters).fetchone()
        return Spent(int(calls), int(tokens), usd)

    def against_daily_caps(self, day: str) -> Spent:
        sql = "SELECT calls, capped_tokens, capped_usd FROM days WHERE day = ?"
        return Spent(*self.db.execute(sql, (day,)).fetchone() or ())

    @staticmethod
    def breakdown(
        read: LongRead, by: Grouping, first: str, last: str, chat: int | None
    ) -> list[tuple[str, Spent]]:
        """The sums for the days from `first` to `last`, each with its name, the biggest first."""
        table, name, group = {
            "day": ("days" if chat is None else "spend", "day", "day"),
            "job": ("spend", "name", "iif(spender < 0, 0, spender)"),  # all conversations are one
            "spender": ("spend", "name", "spender"),  # a job, or one chat's conversation
            "person": ("spend_by_person", "name", "who"),
        }[by]
        sql = f"""SELECT {name}, sum(calls), sum(tokens), total(usd) FROM {table}
            WHERE day BETWEEN ? AND ? {"" if chat is None else "AND chat = ?"}
            GROUP BY {group} ORDER BY 4 DESC, 3 DESC"""
        rows = read(sql, (first, last) if chat is None else (first, last, chat))
        return [(name, Spent(*spent)) for name, *spent in rows]
