"""Keeps the bytes of files, each once, and copies as few as it can.

Git's object files and very large files are kept by hard links. A file whose bytes are in one of
those objects is not copied, so a clean repository costs almost no space.
"""

import os
import re
import shutil
import sqlite3
import stat
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO
lazy import filecmp

from bot.disk import PIECE_BYTES
from bot.pacing import paced
from bot.workspace import nofollow
from bot.workspace.checkpoint.git import Git, blob_id, is_sound_object
from bot.workspace.checkpoint.records import UNSAVED
from bot.workspace.checkpoint.walk import Stat
from bot.workspace.layout import Layout

MAX_COPIED_BYTES = 100_000_000  # a larger file is linked, if it is on the same disk
BATCH_BYTES, BATCH_FILES = 16_000_000, 2000  # held in memory at once
MAX_ROW_BYTES = 1_000_000  # larger contents get a file of their own
MIN_BYTES_TO_LOOK_UP = 20_000  # asking git about less costs more than copying it
_GIT_OBJECT = re.compile(r"(?:^|/)\.git/(?:.*/)?objects/([0-9a-f]{2}/[0-9a-f/]+|pack/pack-[^/]+)\Z")
_OBJECT, _LARGE = "object:", "large:"  # these begin the ids of linked files; others are git's ids

SCHEMA = """
-- `data` is NULL if the bytes are in a file, or if `in_git` says that a linked object has them.
CREATE TABLE IF NOT EXISTS contents (id TEXT UNIQUE, size INT, in_git INT, mtime INT, data BLOB);
"""


def is_git_object(path: str) -> bool:
    return bool(_GIT_OBJECT.search(path))


def unsaved_id(facts: Stat) -> str:
    return f"{UNSAVED}{facts.size}-{facts.mtime_ns}"


class Contents:
    def __init__(self, db: sqlite3.Connection, folder: Path, layout: Layout, legacy: Path) -> None:
        self._db, self._folder, self._locate = db, folder, layout.locate
        self.unsynced = False  # contents were added, and a power cut could still lose them
        self._uncommitted = 0  # bytes, at most
        self.git = Git(folder / "git", layout.root)
        self._dropped = folder / "git" / "dropped"
        self._other_objects = [self._dropped, legacy / "objects"]

    def link(self, path: str, facts: Stat, *, may_add: bool) -> str:
        """Keep a git object or a large file by a hard link. Returns its id, or "" if not linked."""
        if not (stat.S_ISREG(facts.mode) and (content := self._linked_id(path, facts))):
            return ""
        target = self._file(content)
        if not (may_add or content.startswith(_LARGE) or self.size(content)):
            return ""
        try:
            if not target.exists():
                target.parent.mkdir(parents=True, exist_ok=True)
                with nofollow.parent_of(source := self._locate(path)) as folder:
                    os.link(source.name, target, src_dir_fd=folder, follow_symlinks=False)
        except OSError:
            return ""
        if not stat.S_ISREG((kept := target.lstat()).st_mode):  # it was swapped for a symlink
            target.unlink()
            return ""
        if not self.size(content):
            self._add(content, facts.size, mtime=facts.mtime_ns)
        elif kept.st_ino != facts.inode:  # another file of the same name
            return content if filecmp.cmp(target, self._locate(path), shallow=False) else ""
        elif not self.is_intact(content):
            return ""
        return content

    def copy(
        self, files: Iterable[tuple[str, Stat]], *, use_git: bool
    ) -> Iterator[tuple[str, str]]:
        """Keep the bytes of files. Yields each readable file's path with its content's id."""
        batch: dict[str, bytes] = {}
        size = 0
        for path, facts in paced(files):
            try:
                content = self._linked_id(path, facts) if stat.S_ISREG(facts.mode) else ""
                if content.startswith(_OBJECT) and self.size(content):  # the name is taken
                    content = self._linked_id("", facts)
                if content:
                    self._copy_file(path, content)
                    yield path, content
                    continue
                data = self._read_workspace(path, facts)
            except FileNotFoundError, PermissionError, NotADirectoryError:
                continue
            batch[content := blob_id(data)], size = data, size + len(data)
            yield path, content
            if size > BATCH_BYTES or len(batch) > BATCH_FILES:
                self._store(batch, use_git)
                batch, size = {}, 0
        self._store(batch, use_git)

    def read(self, ids: Sequence[str]) -> dict[str, bytes]:
        """The bytes of those that are kept. Linked files are left out: see `open_linked`."""
        found = {}
        for content in (each for each in paced(ids) if each and ":" not in each):
            sql = "SELECT data FROM contents WHERE id = ? AND NOT in_git"
            if row := self._db.execute(sql, (content,)).fetchone():
                with suppress(FileNotFoundError):
                    found[content] = self._file(content).read_bytes() if row[0] is None else row[0]
        missing = [each for each in ids if len(each) == 40 and each not in found]
        return found | (self.git.blobs(missing, self._other_objects) if missing else {})

    def open_linked(self, content: str) -> BinaryIO | None:
        is_linked = content.startswith((_OBJECT, _LARGE))
        return self._file(content).open("rb") if is_linked and self.is_intact(content) else None

    def is_intact(self, content: str) -> bool:
        """False for a linked file that has been overwritten in place."""
        if not content.startswith((_OBJECT, _LARGE)):
            return True
        row = self._db.execute(
            "SELECT size, mtime FROM contents WHERE id = ?", (content,)
        ).fetchone()
        with suppress(OSError):
            now = (file := self._file(content)).stat()
            # git itself renews the time of an object that it needs again.
            is_same = row and (
                now.st_mtime_ns == row[1] or (content.startswith(_OBJECT) and is_sound_object(file))
            )
            return bool(is_same and now.st_size == row[0])
        return False

    def size(self, content: str) -> int:
        row = self._db.execute("SELECT size FROM contents WHERE id = ?", (content,)).fetchone()
        return int(row[0]) if row else 0

    def keep_only(self, used: set[str]) -> None:
        rows = self._db.execute("SELECT id FROM contents").fetchall()
        unused = [content for (content,) in rows if content not in used]
        for content in unused:
            self._db.execute("DELETE FROM contents WHERE id = ?", (content,))
            with suppress(FileNotFoundError):
                if content.startswith(_OBJECT):
                    os.renames(self._file(content), self._dropped / content.removeprefix(_OBJECT))
                    (self.git.folder / "objects").mkdir(exist_ok=True)
                else:
                    self._file(content).unlink()
        if self._dropped.exists():
            self._rescue_from_dropped()

    def _rescue_from_dropped(self) -> None:
        """Copy the contents that only a dropped git object held, then delete those objects."""
        borrowed = [each for (each,) in self._db.execute("SELECT id FROM contents WHERE in_git")]
        for content in set(borrowed) - self.git.present(borrowed):
            found = self.git.blobs([content], [self._dropped])
            self._db.execute("DELETE FROM contents WHERE id = ?", (content,))
            self._store(found, use_git=False)
        self._db.commit()
        shutil.rmtree(self._dropped)

    def _linked_id(self, path: str, facts: Stat) -> str:
        if found := _GIT_OBJECT.search(path):
            return _OBJECT + found[1]
        is_large = facts.size > MAX_COPIED_BYTES
        return f"{_LARGE}{facts.inode}-{facts.size}-{facts.mtime_ns}" if is_large else ""

    def _file(self, content: str) -> Path:
        if content.startswith(_OBJECT):
            return self.git.folder / "objects" / content.removeprefix(_OBJECT)
        return self._folder / "files" / content

    def _read_workspace(self, path: str, facts: Stat) -> bytes:
        if stat.S_ISLNK(facts.mode):
            with nofollow.parent_of(link := self._locate(path)) as folder:
                return os.fsencode(os.readlink(link.name, dir_fd=folder))
        with nofollow.reader(self._locate(path)) as file:
            return file.read()

    def _copy_file(self, path: str, content: str) -> None:
        """For a file that could not be linked."""
        if not self.size(content):
            (target := self._file(content)).parent.mkdir(parents=True, exist_ok=True)
            with nofollow.reader(self._locate(path)) as source, target.open("wb") as copy:
                shutil.copyfileobj(source, copy)
                times = os.fstat(source.fileno())
            os.utime(target, ns=(times.st_atime_ns, times.st_mtime_ns))
            self._add(content, target.stat().st_size, mtime=target.stat().st_mtime_ns)

    def _store(self, batch: dict[str, bytes], use_git: bool) -> None:
        new = {content: data for content, data in batch.items() if not self.size(content)}
        is_worth_asking = use_git and sum(map(len, new.values())) >= MIN_BYTES_TO_LOOK_UP
        in_git = self.git.present([*new]) if is_worth_asking and self.git.folder.exists() else ()
        for content, data in paced(new.items()):
            if content in in_git:
                self._add(content, len(data), in_git=True)
            elif len(data) <= MAX_ROW_BYTES:
                self._add(content, len(data), data)
                self._commit_piece(len(data))
            else:
                self._file(content).parent.mkdir(exist_ok=True)
                self._file(content).write_bytes(data)
                self._add(content, len(data))

    def _commit_piece(self, added: int) -> None:
        """SQLite syncs all of a transaction at once, so a large one would hold up the replies.
        Contents that no file refers to yet do no harm after a crash."""
        self._uncommitted += added
        if self._uncommitted >= PIECE_BYTES:
            self._db.commit()
            self._db.execute("PRAGMA wal_checkpoint")
            self._uncommitted = 0

    def _add(
        self,
        content: str,
        size: int,
        data: bytes | None = None,
        in_git: bool = False,
        mtime: int = 0,
    ) -> None:
        sql = "INSERT OR IGNORE INTO contents VALUES (?, ?, ?, ?, ?)"
        self.unsynced |= bool(self._db.execute(sql, (content, size, in_git, mtime, data)).rowcount)
