"""Deletes old rows that are no longer needed, so that the store stays a bounded size."""

from collections.abc import Iterator

from bot.store.database import Database

DAY = 86400
KEPT_DAYS = 30  # steps that have left the context, ended jobs, runs, keys and old posts
AUDIT_DAYS = 365  # the audit log, the histories archived in it, and spend by job
BATCH_SIZE = 200  # rows examined in one transaction

_RUN_IS_OVER = "NOT EXISTS (SELECT 1 FROM runs WHERE runs.id = run AND ended IS NULL)"
_SUMMARIZED = "id <= (SELECT since FROM threads WHERE threads.id = thread)"
_OUT_OF_CONTEXT = f"(NOT shown OR run IS NULL OR {_SUMMARIZED})"
_UNREACHABLE = "(SELECT unreachable <> '' FROM chats WHERE chats.id = chat)"
# Each table, with its column of age, how many days are kept, and which old rows are deleted.
_RULES = (
    ("entries", "at", KEPT_DAYS, f"NOT kept AND {_RUN_IS_OVER} AND {_OUT_OF_CONTEXT}"),
    ("runs", "created", KEPT_DAYS, "ended IS NOT NULL"),
    ("questions", "created", KEPT_DAYS, f"state <> 'open' AND {_RUN_IS_OVER}"),
    ("changesets", "at", KEPT_DAYS, "TRUE"),
    ("pages", "created", KEPT_DAYS, "TRUE"),
    ("received", "at", KEPT_DAYS, "TRUE"),
    ("outbox", "created", KEPT_DAYS, f"card = '' AND (state <> 'pending' OR {_UNREACHABLE})"),
    ("audit", "at", AUDIT_DAYS, "TRUE"),
)


def prune(db: Database, now: float) -> Iterator[None]:
    """Delete old rows in short transactions, and yield after each."""
    for table, age, days, expendable in _RULES:
        before, start = now - days * DAY, 0
        while True:
            with db.transaction():
                sql = f"SELECT id, {age} FROM {table} WHERE id >= ? ORDER BY id LIMIT 1"
                first = db.execute(sql, (start,)).fetchone()
                if not first or before <= first[1] <= now:
                    break
                start = first[0] + BATCH_SIZE
                db.execute(
                    f"DELETE FROM {table} WHERE id >= ? AND id < ? AND {age} < ? AND {expendable}",
                    (first[0], start, before),
                )
            yield
    for thread, cleared in db.execute("SELECT id, cleared FROM threads WHERE cleared").fetchall():
        some = "SELECT id FROM entries WHERE thread = ? AND id <= ? LIMIT ?"
        deleted = BATCH_SIZE
        while deleted == BATCH_SIZE:
            with db.transaction():
                sql = f"DELETE FROM entries WHERE id IN ({some})"
                deleted = db.execute(sql, (thread, cleared, BATCH_SIZE)).rowcount
            yield
    with db.transaction():
        db.execute("DELETE FROM inbox WHERE at < ?", (now - KEPT_DAYS * DAY,))
        for table in ("spend", "spend_by_person"):
            sql = f"DELETE FROM {table} WHERE day < date(?, 'unixepoch')"
            db.execute(sql, (now - AUDIT_DAYS * DAY,))
        db.execute(
            "DELETE FROM threads WHERE job IS NOT NULL"
            " AND NOT EXISTS (SELECT 1 FROM jobs WHERE thread = threads.id)"
            " AND NOT EXISTS (SELECT 1 FROM audit WHERE archive = threads.id)"
        )
