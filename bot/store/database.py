"""Opens the SQLite file, brings its format up to date, and runs transactions on it."""

import asyncio
import contextlib
import logging
import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from bot.disk import piecewise_sync
from bot.errors import Refusal
from bot.pacing import note_work
from bot.store.syncing import LOG_BYTES, Syncer

log = logging.getLogger(__name__)

MIGRATIONS = sorted(Path(__file__).with_name("migrations").glob("*.sql"))
FORMAT = len(MIGRATIONS)
BACKED_UP_AT = "backed-up-at"  # the key of a setting that only a backup has
BUSY_SECONDS = 120  # for which another program may hold the store's write lock
MAX_LOG_PAGES = 16_384  # at this length the event loop itself shortens the log
_ROW_ERRORS = (sqlite3.IntegrityError, sqlite3.ProgrammingError, sqlite3.DataError)


class StoreFailure(BaseException):
    """The file cannot be read or written, so nothing can go on safely.

    It is not an `Exception`, so that handlers that isolate one bad row let it pass.
    """


class _Undo(Exception):
    pass


class Database:
    """One connection, used only from the event loop.

    A transaction never awaits, so none can interleave with another or be cancelled half-way.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.loaded: dict[tuple[str, int], Any] = {}  # within a transaction, a row is one object
        self.stored: dict[tuple[str, int], Sequence[Any]] = {}  # each loaded row's stored columns
        self.on_commit: Callable[[], None] = lambda: None
        self.on_failure: Callable[[str], None] = lambda _: None
        self._connection = _open(path)
        self._syncer = Syncer(path, lambda: self.version, self._failure)
        self._depth = 0
        self._batch: list[tuple[Callable[[], Any], asyncio.Future[Any]]] = []

    def execute(self, sql: str, parameters: Sequence[Any] = ()) -> sqlite3.Cursor:
        return self._connection.execute(sql, parameters)

    def define(self, name: str, arguments: int, function: Callable[..., Any]) -> None:
        """Make a Python function callable from SQL."""
        self._connection.create_function(name, arguments, function)

    @property
    def version(self) -> int:
        """A number that changes whenever anything is written."""
        return self._connection.total_changes

    def value(self, sql: str, *parameters: Any) -> Any:
        row = self._connection.execute(sql, parameters).fetchone()
        return row[0] if row else None

    def column(self, sql: str, *parameters: Any) -> list[Any]:
        return [value for (value,) in self._connection.execute(sql, parameters)]

    @contextlib.contextmanager
    def transaction(self) -> Iterator[None]:
        """Run a transaction. A nested one is a savepoint, so an error undoes only its changes."""
        connection, outermost = self._connection, not self._depth
        changes = connection.total_changes
        self._depth += 1
        try:
            self._begin() if outermost else connection.execute("SAVEPOINT part")
            try:
                yield
            except BaseException:
                self._forget_rows()
                if connection.in_transaction and outermost:
                    connection.execute("ROLLBACK")
                elif connection.in_transaction:
                    connection.execute("ROLLBACK TO part")
                    connection.execute("RELEASE part")
                raise
            connection.execute("COMMIT" if outermost else "RELEASE part")
        except _ROW_ERRORS:
            raise
        except sqlite3.Error as error:
            connection.rollback()
            raise self._failure(str(error)) from error
        finally:
            self._depth -= 1
            if outermost:
                self._forget_rows()
        if outermost and connection.total_changes != changes:
            self._syncer.sync_soon()
            self.on_commit()

    def _begin(self) -> None:
        """The write lock is taken first, since SQLite does not wait for it in the middle."""
        note_work()
        began = time.monotonic()
        self._connection.execute("BEGIN IMMEDIATE")
        if (waited := time.monotonic() - began) > 1:
            log.warning("Another program held the store for %.0f s", waited)

    def _failure(self, error: str) -> StoreFailure:
        self.on_failure(problem := _unusable(self.path, error))
        return StoreFailure(problem)

    async def synced(self) -> None:
        """Wait until every commit so far would survive a power cut. Await this before acting on
        one: before sending a message, confirming a receipt, or running a command."""
        await self._syncer.synced()

    async def shorten_log(self) -> None:
        """Bulk work awaits this between transactions, since only a log at rest starts afresh."""
        await asyncio.shield(self._syncer.shorten_log())

    async def commit[T](self, work: Callable[[], T]) -> T:
        """Do `work` in a transaction, which it shares with all that arrives in this pass of the
        event loop. The work is done even if the caller is cancelled meanwhile."""
        loop = asyncio.get_running_loop()
        if not self._batch:
            loop.call_soon(self._commit_batch)
        done: asyncio.Future[T] = loop.create_future()
        self._batch.append((work, done))
        return await done

    def _commit_batch(self) -> None:
        batch, self._batch = self._batch, []
        try:
            with self.transaction():
                outcomes = [self._attempt(work) for work, _ in batch]
        except (Exception, StoreFailure) as error:
            outcomes = [error] * len(batch)
        for (_, done), outcome in zip(batch, outcomes, strict=True):
            if not done.cancelled():
                failed = isinstance(outcome, BaseException)
                (done.set_exception if failed else done.set_result)(outcome)

    def _attempt(self, work: Callable[[], Any]) -> Any:
        try:
            with self.transaction():
                return work()
        except Exception as error:
            return error

    def _forget_rows(self) -> None:
        self.loaded.clear()
        self.stored.clear()

    @contextlib.contextmanager
    def rehearsal(self) -> Iterator[None]:
        """Run a transaction that is always undone, on its own copies of the records."""
        saved = self.loaded, self.stored
        self.loaded, self.stored = {}, {}
        try:
            with contextlib.suppress(_Undo), self.transaction():
                yield
                raise _Undo
        finally:
            self.loaded, self.stored = saved

    def close(self) -> None:
        self._syncer.close()
        self._connection.close()


def _open(path: Path) -> sqlite3.Connection:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not path.exists():
        path.touch(mode=0o600)
    connection = sqlite3.connect(
        path, timeout=BUSY_SECONDS, isolation_level=None, cached_statements=256
    )
    connection.text_factory = partial(str, errors="replace")
    connection.create_function("contains", 2, contains)
    # Otherwise SQLite compiles a query again whenever a value such as its LIMIT is bound.
    connection.setconfig(sqlite3.SQLITE_DBCONFIG_ENABLE_QPSG)
    try:
        if (found := connection.execute("PRAGMA user_version").fetchone()[0]) > FORMAT:
            raise Refusal(_too_new(path, found))
        connection.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON;"
            f"PRAGMA wal_autocheckpoint = {MAX_LOG_PAGES}; PRAGMA journal_size_limit = {LOG_BYTES};"
            "PRAGMA temp_store = MEMORY;"  # or a savepoint's undo log goes through a file
        )
        for number, migration in enumerate(MIGRATIONS[found:], found + 1):
            script = migration.read_text()
            connection.executescript(f"BEGIN; {script}; PRAGMA user_version = {number}; COMMIT;")
    except sqlite3.Error as error:
        connection.close()
        raise Refusal(_unusable(path, str(error))) from None
    except Refusal:
        connection.close()
        raise
    return connection


def _too_new(path: Path, found: int) -> str:
    return (
        f"The store {path} has format {found}, and this keepat reads up to {FORMAT}. "
        "It was left as it is. Upgrade keepat."
    )


def _unusable(path: Path, error: str) -> str:
    advice = "If the disk is full, free some space; otherwise put a backup in its place."
    if "is locked" in error:
        advice = "Another program is writing to it. End that program, and start keepat again."
    return f"The store {path} cannot be used: {error}. It was left as it is. {advice}"


def contains(text: str, part: str) -> bool:
    """SQLite's own LIKE ignores case in ASCII only."""
    return part in text.casefold()


def read_only_uri(path: Path) -> str:
    return f"{path.resolve().as_uri()}?mode=ro"


def _reader(path: Path) -> contextlib.closing[sqlite3.Connection]:
    return contextlib.closing(sqlite3.connect(read_only_uri(path), uri=True))


def inspect(path: Path) -> str:
    """Return what is wrong with a store, or "". The store may be in use."""
    if not path.exists():
        return ""
    try:
        with _reader(path) as connection:
            if (found := connection.execute("PRAGMA user_version").fetchone()[0]) > FORMAT:
                return _too_new(path, found)
            verdict = connection.execute("PRAGMA quick_check(1)").fetchone()[0]
    except sqlite3.Error as error:
        verdict = str(error)
    return "" if verdict == "ok" else _unusable(path, verdict)


def backup(source: Path, target: Path) -> None:
    """Copy a store that may be in use, as it is at one instant, to a new file."""
    if not source.exists():
        raise Refusal(f"There is no store at {source} yet.")
    try:
        target.touch(mode=0o600, exist_ok=False)
    except OSError as error:
        raise Refusal(f"Cannot create {target}: {error.strerror}.") from None
    try:
        with _reader(source) as connection, target.open("rb") as file:
            connection.set_progress_handler(piecewise_sync(file.fileno()), 1000)
            connection.execute("VACUUM INTO ?", (str(target),))
        with contextlib.closing(sqlite3.connect(target)) as copy, copy:
            copy.execute("REPLACE INTO settings VALUES (?, ?)", (BACKED_UP_AT, str(time.time())))
    except sqlite3.Error as error:
        target.unlink()
        raise Refusal(f"The backup failed: {error}.") from None
