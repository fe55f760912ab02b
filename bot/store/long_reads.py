"""Runs a query that may take long, such as a search or a report, off the event loop."""

import contextlib
import sqlite3
from collections.abc import Callable
from pathlib import Path
from typing import Any

lazy import aiosqlite

from bot.async_calls import AsyncCalls
from bot.errors import Refusal
from bot.store.database import BUSY_SECONDS, Database, contains, read_only_uri

LongRead = Callable[[str, tuple[Any, ...]], list[tuple[Any, ...]]]


def long_read(db: Database, calls: AsyncCalls) -> LongRead:
    """For code in a transaction. It does not see what that transaction has written."""
    return lambda sql, parameters: calls.result(_rows, db.path, sql, parameters)


async def _rows(path: Path, sql: str, parameters: tuple[Any, ...]) -> list[tuple[Any, ...]]:
    try:
        async with aiosqlite.connect(read_only_uri(path), uri=True, timeout=BUSY_SECONDS) as reader:
            await reader.create_function("contains", 2, contains)
            try:
                return [tuple(row) for row in await reader.execute_fetchall(sql, parameters)]
            finally:
                with contextlib.suppress(sqlite3.Error):
                    await reader.interrupt()  # if the caller was cancelled
    except sqlite3.Error as error:
        raise Refusal(f"The store could not be read: {error}.") from None
