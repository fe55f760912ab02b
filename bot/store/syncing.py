"""Syncs the store's write-ahead log to the disk from threads, so the event loop never waits on it.

A commit writes to the log, which is enough to survive `kill -9`. To survive a power cut it has to
be synced too. Whatever acts on the outside world therefore awaits `synced` first.
"""

import asyncio
import contextlib
import os
import sqlite3
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

LAZY_SECONDS = 1  # after this, a commit is synced even if nothing waits for it
MAX_SYNCS = 3  # at once. One that is under way does not cover a later commit.

LOG_BYTES = 4 * 2**20  # a longer log is copied into the store's main file


class Syncer:
    def __init__(
        self, path: Path, version: Callable[[], int], fail: Callable[[str], BaseException]
    ) -> None:
        """`version` grows with each write. `fail` reports an error, and returns what to raise."""
        self._path, self._log = path, f"{path.resolve()}-wal"
        self._version, self._fail = version, fail
        self._synced = -1  # what the last process wrote may not be synced yet
        self._under_way: dict[asyncio.Future[None], int] = {}  # each with the version it covers
        self._threads = ThreadPoolExecutor(MAX_SYNCS + 1, "sync")
        self._timer: asyncio.TimerHandle | None = None
        self._checkpoint: asyncio.Future[None] | None = None
        self._has_synced_lately = False

    async def synced(self) -> None:
        """Wait until all that has been committed so far is on the disk."""
        wanted = self._version()
        while self._synced < wanted:
            is_covered = any(version >= wanted for version in self._under_way.values())
            if not is_covered and len(self._under_way) < MAX_SYNCS:
                self._start()
            done, _ = await asyncio.wait([*self._under_way], return_when=asyncio.FIRST_COMPLETED)
            if error := next(filter(None, (each.exception() for each in done)), None):
                raise self._fail(str(error))

    def sync_soon(self) -> None:
        """Call this after a commit."""
        with contextlib.suppress(RuntimeError):  # with no event loop, closing the store syncs it
            loop = asyncio.get_running_loop()
            self._timer = self._timer or loop.call_later(LAZY_SECONDS, self._on_timer)

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._threads.shutdown()

    def _start(self) -> None:
        sync = asyncio.get_running_loop().run_in_executor(self._threads, _sync_file, self._log)
        self._under_way[sync], self._has_synced_lately = self._version(), True
        sync.add_done_callback(self._on_synced)

    def _on_synced(self, sync: asyncio.Future[None]) -> None:
        version = self._under_way.pop(sync)
        if error := sync.exception():
            self._fail(str(error))
        else:
            self._synced = max(self._synced, version)

    def _on_timer(self) -> None:
        is_busy, self._timer = self._has_synced_lately, None
        if self._synced < self._version():
            self.sync_soon() if is_busy else self._start()
        self._has_synced_lately = False
        self.shorten_log()

    def shorten_log(self) -> asyncio.Future[None]:
        if not self._checkpoint or self._checkpoint.done():
            loop = asyncio.get_running_loop()
            self._checkpoint = loop.run_in_executor(self._threads, self._copy_log)
        return self._checkpoint

    def _copy_log(self) -> None:
        """If this fails or falls behind, SQLite's own checkpoint takes over at a longer log."""
        with contextlib.suppress(OSError, sqlite3.Error):
            if Path(self._log).stat().st_size > LOG_BYTES:
                with contextlib.closing(sqlite3.connect(self._path, timeout=0)) as connection:
                    connection.execute("PRAGMA wal_checkpoint(PASSIVE)")


def _sync_file(path: str) -> None:
    """SQLite holds no lock on the log, so closing another descriptor of it releases none."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        getattr(os, "fdatasync", os.fsync)(descriptor)
    finally:
        os.close(descriptor)
