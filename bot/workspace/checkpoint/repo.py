"""A git repository of keepat's own whose index follows a workspace.

It reads no config, hook, filter or ignore file of the user's: the agent can write some of those.
"""

import asyncio
import fcntl
import hashlib
import os
import re
import stat
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from bot.config import Home
from bot.workspace.errors import WorkspaceError
from bot.workspace.nofollow import realpath
from bot.workspace.sandbox.path_rules import own_folder, own_program

MAX_FILE_BYTES = 10_000_000  # a larger file is noticed, but not saved
MAX_NEW_BYTES = 2_000_000_000
MAX_NEW_FILES = 500_000
GIT_SECONDS = 600

# What tools make again by themselves.
DERIVED = (
    *("node_modules/", ".venv/", "venv/", ".tox/", ".nox/", "__pycache__/", ".pytest_cache/"),
    *(".mypy_cache/", ".ruff_cache/", ".hypothesis/", ".cache/", ".gradle/", ".next/"),
    *("**/target/debug/", "**/target/release/", ".DS_Store"),
)
UNSAVED = b"160000"  # the mode of a submodule, whose content git does not expect to have

_ATTRIBUTES = "* -text -eol -filter -ident -working-tree-encoding !diff\n"
_CONFIG = """[core]
repositoryformatversion = 0
quotePath = false
protectNTFS = false
compression = 1
fsync = objects,reference,index
fsyncMethod = batch
[gc]
autoDetach = false
pruneExpire = now
"""


class CheckpointRepo:
    def __init__(self, home: Home, workspace: Path) -> None:
        self.workspace = realpath(workspace)
        self._folder = realpath(own_folder(home, "snapshots", workspace))
        self._private = {realpath(home.config), realpath(home.data)}
        self._program = own_program("git", self.workspace)
        self._lock = -1

    @asynccontextmanager
    async def held(self) -> AsyncIterator[None]:
        """Each git process inherits the lock, so whoever gets it knows that none is left running,
        even after kill -9, and that git's own lock files are stale."""
        try:
            self._folder.mkdir(0o700, parents=True, exist_ok=True)
            self.workspace.mkdir(parents=True, exist_ok=True)
            with (self._folder / "turn").open("w") as lock:
                while not _try_lock(lock.fileno()):  # noqa: ASYNC110 - a file lock gives no signal
                    await asyncio.sleep(0.02)
                self._lock = lock.fileno()
                self._prepare()
                yield
        except OSError as error:
            raise WorkspaceError(f"The snapshot failed: {error}.") from None

    def _prepare(self) -> None:
        if self.workspace in self._private:
            raise WorkspaceError("The workspace is keepat's own home, which is never snapshotted.")
        folder = self._folder
        for stale in (*folder.glob("*.lock"), *folder.glob("refs/*/*.lock")):
            stale.unlink()
        if not (folder / "ready").exists():
            for name in ("objects", "refs", "info"):
                (folder / name).mkdir(exist_ok=True)
            (folder / "info/attributes").write_text(_ATTRIBUTES)
            (folder / "config").write_text(_CONFIG)
            (folder / "HEAD").write_text("ref: refs/heads/unused\n")
            (folder / "ready").touch()

    async def git(self, *arguments: str, feed: bytes = b"", limit: int | None = None) -> bytes:
        """What git prints, or with `most` no more than its first so many bytes."""
        if not self._program:
            raise WorkspaceError("git is not installed, and snapshots need it.")
        environment = {
            "PATH": os.defpath,
            "GIT_DIR": str(self._folder),
            "GIT_WORK_TREE": str(self.workspace),
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_ATTR_NOSYSTEM": "1",
        }
        git = await asyncio.create_subprocess_exec(
            self._program,
            *arguments,
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
            cwd=self.workspace,
            env=environment,
            pass_fds=[self._lock],
        )
        try:
            async with asyncio.timeout(GIT_SECONDS):
                head = b""
                if limit is not None and git.stdout:
                    try:
                        return await git.stdout.readexactly(limit)
                    except asyncio.IncompleteReadError as short:
                        head = short.partial
                output, errors = await git.communicate(feed)
        except TimeoutError:
            raise WorkspaceError(f"The snapshot failed: git took over {GIT_SECONDS} s.") from None
        finally:
            if git.returncode is None:
                with suppress(ProcessLookupError):
                    git.kill()
                await git.communicate()
        if git.returncode:
            raise WorkspaceError(
                f"The snapshot failed: {errors.decode(errors='replace').strip()[-300:]}"
            )
        return head + output

    async def present(self) -> str:
        """Bring the index up to date, and give the id of its tree."""
        fresh = await self._untracked()
        listed = await self.git("diff-files", "-z", "--name-status", "--ignore-submodules=dirty")
        fields = listed.split(b"\0")
        known = list(zip(fields[::2], fields[1::2], strict=False))
        gone = [path for status, path in known if status == b"D"]
        touched = [path for status, path in known if status != b"D"] + fresh
        saved, entries = await asyncio.to_thread(self._sort, touched)
        await self._enter([*map(_removal, gone), *entries])
        if saved:
            # Into one pack: as loose objects, small files would take a disk block each.
            packing = ("-c", "core.bigFileThreshold=1") if len(saved) > 500 else ()
            adding = ("update-index", "--add", "--remove", "--replace", "-z", "--stdin")
            await self.git(*packing, *adding, feed=b"\0".join(saved) + b"\0")
        return (await self.git("write-tree")).decode().strip()

    async def _untracked(self) -> list[bytes]:
        """git stops at a nested repository unless the index has an entry in it. So each is given
        one, for a file that does not exist, which the comparison that follows removes again."""
        own = [p.relative_to(self.workspace) for p in self._private if self.workspace in p.parents]
        patterns = [*DERIVED, *("/" + re.sub(r"[\\*?\[ ]", r"\\\g<0>", str(p)) for p in own)]
        opened: set[bytes] = set()
        while True:
            listed = await self.git("ls-files", "-zo", *(f"--exclude={p}" for p in patterns))
            paths = listed.split(b"\0")[:-1]
            if not (nested := {path for path in paths if path.endswith(b"/")} - opened):
                return paths
            opened |= nested
            await self._enter(_unsaved(path + b".keepat-nested", "") for path in nested)

    def _sort(self, paths: list[bytes]) -> tuple[list[bytes], list[bytes]]:
        """The files to save, and index entries for the rest."""
        saved, entries, total = [], [], 0
        root = bytes(self.workspace) + b"/"
        for path in paths:
            try:
                facts = os.lstat(root + path)
            except OSError:
                entries.append(_removal(path))
                continue
            if stat.S_ISLNK(facts.st_mode):
                saved.append(path)
            elif not stat.S_ISREG(facts.st_mode):
                entries.append(_removal(path))
            elif facts.st_size > MAX_FILE_BYTES or not os.access(root + path, os.R_OK):
                entries.append(_unsaved(path, f"{facts.st_size} {facts.st_mtime_ns}"))
            else:
                saved.append(path)
                total += facts.st_size
        if total > MAX_NEW_BYTES or len(saved) > MAX_NEW_FILES:
            limits = f"{MAX_NEW_BYTES // 10**9} GB or {MAX_NEW_FILES:,} files"
            raise WorkspaceError(f"The workspace is too large for a snapshot: over {limits}.")
        return saved, entries

    async def _enter(self, entries: Iterable[bytes]) -> None:
        if feed := b"".join(entries):
            await self.git("update-index", "--replace", "-z", "--index-info", feed=feed)


def _removal(path: bytes) -> bytes:
    return b"0 %s\t%s\0" % (b"0" * 40, path)


def _unsaved(path: bytes, version: str) -> bytes:
    return b"%s %s\t%s\0" % (UNSAVED, hashlib.sha1(version.encode()).hexdigest().encode(), path)


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
