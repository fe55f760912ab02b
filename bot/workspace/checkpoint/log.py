"""One workspace's database: the last known state of each file, and the log of changes."""

import os
import sqlite3
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from msgspec import msgpack

from bot.authority import Trust
from bot.pacing import paced
from bot.workspace.checkpoint import contents
from bot.workspace.checkpoint.records import Author, Change, Selection, Version
from bot.workspace.checkpoint.walk import RawStat
from bot.workspace.layout import Layout

KEPT_SECONDS = 30 * 86400
MAX_HISTORY_BYTES = 2_000_000_000  # of contents that no present file has
_SCHEMA = """
PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
PRAGMA journal_size_limit = 1000000;
BEGIN;
-- Paths are BLOBs, because a file's name need not be UTF-8. A folder ends in a slash.
CREATE TABLE IF NOT EXISTS files (
    folder BLOB, name BLOB, stat BLOB, version BLOB, trust INTEGER, content TEXT,
    PRIMARY KEY (folder, name)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS files_unseen ON files (trust) WHERE trust < 2;
CREATE INDEX IF NOT EXISTS files_special ON files (content) WHERE content > 'derive' AND
    (content = 'derived' OR content >= 'unsaved');
CREATE INDEX IF NOT EXISTS files_git ON files (name) WHERE name = x'48454144';
-- A digest of each folder's entries, so that the rows of an unchanged folder are not read.
CREATE TABLE IF NOT EXISTS folders (folder BLOB PRIMARY KEY, digest BLOB) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS changes (
    id INTEGER PRIMARY KEY AUTOINCREMENT, at REAL, run INTEGER, job INTEGER,
    path BLOB, before BLOB, after BLOB, unsure INTEGER
);
CREATE INDEX IF NOT EXISTS changes_by_run ON changes (run);
-- When each step ran, which is all that tells who wrote in a derived folder.
CREATE TABLE IF NOT EXISTS steps (run INTEGER, job INTEGER, trust INTEGER, began REAL, ended REAL);
CREATE TABLE IF NOT EXISTS numbers (name TEXT PRIMARY KEY, value REAL) WITHOUT ROWID;
"""
_read_version = msgpack.Decoder(Version | None).decode
_read_present = msgpack.Decoder(Version).decode
_read_stat = msgpack.Decoder(RawStat | None).decode


class Known(NamedTuple):
    stat: RawStat | None  # None if the file has to be read again at the next scan
    version: Version


def split(path: str) -> tuple[bytes, bytes]:
    folder, slash, name = os.fsencode(path).rpartition(b"/")
    return folder + slash, name


class Log:
    """Its methods block, and one thread at a time may use it."""

    def __init__(self, folder: Path, layout: Layout, legacy: Path) -> None:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        self.layout, self.root, self.folder = layout, layout.root, folder
        self.db = sqlite3.connect(folder / "log.db", check_same_thread=False)
        self.db.executescript(f"{_SCHEMA}{contents.SCHEMA}COMMIT;")
        self.contents = contents.Contents(self.db, folder, layout, legacy)

    def commit(self) -> None:
        """Only a commit that saved contents waits for the disk. The others survive a kill too."""
        self.db.commit()
        if self.contents.unsynced:
            self.db.execute("PRAGMA wal_checkpoint")
            self.contents.unsynced = False

    def number(self, name: str) -> float:
        row = self.db.execute("SELECT value FROM numbers WHERE name = ?", (name,)).fetchone()
        return float(row[0]) if row else 0

    def set_number(self, name: str, value: float) -> None:
        if value != self.number(name):
            self.db.execute("REPLACE INTO numbers VALUES (?, ?)", (name, value))

    def folder_digest(self, folder: bytes) -> bytes:
        row = self.db.execute("SELECT digest FROM folders WHERE folder = ?", (folder,)).fetchone()
        return bytes(row[0]) if row else b""

    def set_folder_digest(self, folder: bytes, digest: bytes) -> None:
        self.db.execute("REPLACE INTO folders VALUES (?, ?)", (folder, digest))

    def get(self, path: str) -> Known | None:
        return next(
            (known for _, known in self._files("folder = ? AND name = ?", *split(path))), None
        )

    def version(self, path: str) -> Version | None:
        return known.version if (known := self.get(path)) else None

    def in_folder(self, folder: str) -> dict[str, Known]:
        return dict(self._files("folder = ?", os.fsencode(folder)))

    def below(self, path: str) -> dict[str, Known]:
        """Everything in a folder and its subfolders; the whole workspace for ""."""
        start = os.fsencode(path and f"{path}/")
        return dict(self._files("folder >= ? AND folder < ?", start, start + b"\xff\xff"))

    def less_trusted(self, trust: Trust) -> dict[str, Known]:
        return dict(self._files("trust < 2 AND trust < ?", trust))

    def not_copied(self) -> dict[str, Known]:
        """The derived folders and the unsaved files."""
        return dict(
            self._files("content > 'derive' AND (content = 'derived' OR content >= 'unsaved')")
        )

    def folders_with_head(self) -> list[str]:
        return [path[:-5] for path, _ in self._files("name = x'48454144' AND folder <> x''")]

    def put(self, path: str, known: Known | None) -> None:
        folder, name = split(path)
        self.db.execute(
            "DELETE FROM folders WHERE folder IN (?, ?)", (folder, folder + name + b"/")
        )
        if not known:
            self.db.execute("DELETE FROM files WHERE folder = ? AND name = ?", (folder, name))
            return
        stat, version = map(msgpack.encode, known)
        row = (folder, name, stat, version, known.version.trust, known.version.content)
        self.db.execute("REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?)", row)

    def add(self, change: Change) -> None:
        versions = msgpack.encode(change.before), msgpack.encode(change.after)
        row = (
            time.time(),
            change.run,
            change.job,
            os.fsencode(change.path),
            *versions,
            change.unsure,
        )
        self.db.execute("INSERT INTO changes VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", row)

    def mark(self) -> int:
        """The id of the latest change."""
        row = self.db.execute("SELECT seq FROM sqlite_sequence WHERE name = 'changes'").fetchone()
        return int(row[0]) if row else 0

    def mark_before(self, run: int) -> int:
        (first,) = self.db.execute("SELECT min(id) FROM changes WHERE run = ?", (run,)).fetchone()
        return int(first - 1) if first else self.mark()

    def since(self, mark: int) -> list[Change]:
        return self._changes("id > ?", mark)

    def of_run(self, run: int) -> list[Change]:
        return self._changes("run = ?", run)

    def add_step(self, author: Author, began: float, ended: float) -> None:
        row = (author.run, author.job, author.trust, began, ended)
        self.db.execute("INSERT INTO steps VALUES (?, ?, ?, ?, ?)", row)

    def spans_of(self, selection: Selection) -> list[tuple[float, float]]:
        column, value = ("job", selection.job) if selection.job else ("run", selection.run)
        sql = f"SELECT began, ended FROM steps WHERE {column} = ? ORDER BY began"
        return self.db.execute(sql, (value,)).fetchall()

    def spans_below(self, trust: Trust, after: float) -> list[tuple[float, float]]:
        sql = "SELECT began, ended FROM steps WHERE trust < ? AND ended > ? ORDER BY began"
        return self.db.execute(sql, (trust, after)).fetchall()

    def prune(self, now: float) -> None:
        """Forget the oldest changes, by age and then by size. The latest run's changes stay."""
        self.db.execute("DELETE FROM steps WHERE ended < ?", (now - KEPT_SECONDS,))
        used = {content for _, known in self._files("TRUE") for content in _ids(known.version)}
        rows = self.db.execute("SELECT id, at, run, before, after FROM changes ORDER BY id DESC")
        size, latest_run, cut = 0, 0, 0
        for number, at, run, *versions in rows:
            new = {content for each in versions for content in _ids(_read_version(each))} - used
            size, latest_run = size + sum(map(self.contents.size, new)), latest_run or run
            if at < now - KEPT_SECONDS or (size > MAX_HISTORY_BYTES and not 0 < run == latest_run):
                cut = number
                break
            used |= new
        rows.close()
        self.db.execute("DELETE FROM changes WHERE id <= ?", (cut,))
        self.set_number("pruned to", max(cut, self.number("pruned to")))
        self.set_number("bytes since pruning", 0)
        self.contents.keep_only(used)

    def forget_if_unused(self, now: float) -> bool:
        """Drop the saved files of a workspace in which nothing has run lately. Trust is kept."""
        if self.db.execute(
            "SELECT 1 FROM steps WHERE ended >= ?", (now - KEPT_SECONDS,)
        ).fetchone():
            return False
        self.db.execute("DELETE FROM files WHERE trust = 2 AND content NOT IN ('', 'derived')")
        self.db.execute("DELETE FROM folders")
        self.set_number("has baseline", False)
        self.set_number("pruned to", self.mark() + 1)
        self.db.execute("UPDATE sqlite_sequence SET seq = seq + 1")
        return True

    def _files(self, where: str, *parameters: object) -> Iterator[tuple[str, Known]]:
        sql = f"SELECT folder, name, stat, version FROM files WHERE {where}"
        for folder, name, stat, version in paced(self.db.execute(sql, parameters).fetchall()):
            yield os.fsdecode(folder + name), Known(_read_stat(stat), _read_present(version))

    def _changes(self, where: str, *parameters: object) -> list[Change]:
        sql = f"SELECT path, before, after, run, job, unsure FROM changes WHERE {where} ORDER BY id"
        return [
            Change(
                os.fsdecode(path),
                _read_version(before),
                _read_version(after),
                run,
                job,
                bool(unsure),
            )
            for path, before, after, run, job, unsure in paced(self.db.execute(sql, parameters))
        ]


def _ids(version: Version | None) -> tuple[str, ...]:
    return (version.content, version.seen) if version else ()
