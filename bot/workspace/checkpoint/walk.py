"""Lists a workspace's files with the facts that tell whether each has changed."""

import os
import re
import stat
from bisect import bisect
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from bot.workspace.checkpoint.inotify import ChangedFolders
from bot.workspace.errors import WorkspaceError
from bot.workspace.layout import SHARED, Layout

MAX_FILES = 200_000
DRAFT = ".keepat-restoring"  # the name of a file while an undo writes it
CACHES = {".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis"}  # these hold no code
# Folders that tools fill again by themselves. Only their existence is recorded.
_DERIVED_NAMES = {
    "node_modules",
    ".venv",
    ".tox",
    ".nox",
    "__pycache__",
    ".gradle",
    ".next",
    *CACHES,
}
_DERIVED_PATHS = re.compile(r"(^|/)target/(debug|release)\Z")
_KEPT_TYPES = (stat.S_IFREG, stat.S_IFLNK, stat.S_IFDIR)


class TooManyFiles(WorkspaceError):
    def __init__(self) -> None:
        super().__init__(f"It holds more than {MAX_FILES:,} files.")


class Stat(NamedTuple):
    mode: int
    size: int
    mtime_ns: int
    ctime_ns: int
    inode: int


# A plain tuple in the order of `Stat`, which is quicker to make for every file.
RawStat = tuple[int, int, int, int, int]
Spans = Sequence[tuple[float, float]]  # of time, sorted


def raw_stat(found: os.stat_result) -> RawStat | None:
    """None for a socket, pipe or device. A folder's times are left out."""
    mode = found.st_mode
    if stat.S_ISDIR(mode):
        return mode, 0, 0, 0, 0
    if stat.S_IFMT(mode) not in _KEPT_TYPES:
        return None
    return mode, found.st_size, found.st_mtime_ns, found.st_ctime_ns, found.st_ino


def is_derived(path: str, root: Path) -> bool:
    name = path.rpartition("/")[2]
    is_venv = name in ("venv", "env") and os.path.lexists(root / path / "pyvenv.cfg")
    is_named = name in _DERIVED_NAMES or is_venv or _DERIVED_PATHS.search(path)
    return bool(is_named) and ".git/" not in path  # a branch may have such a name


def walk(
    layout: Layout, hidden: Collection[str], changed: ChangedFolders
) -> Iterator[tuple[str, dict[str, RawStat]]]:
    """Each readable folder that may have changed, as "" or "a/b/", with its entries by name."""
    tops = [f"{SHARED}/", ""] if layout.shared else [""]
    folders, count = tops if (some := changed.take()) is None else [*some], 0
    while folders:
        folder, entries = folders.pop(), {}
        changed.watch(folder)
        try:
            with os.scandir(layout.locate(folder)) as found:
                for entry in found:
                    with suppress(FileNotFoundError):
                        if facts := raw_stat(entry.stat(follow_symlinks=False)):
                            entries[entry.name] = facts
        except OSError:
            continue
        entries.pop(DRAFT, None)
        if (count := count + len(entries)) > MAX_FILES:
            raise TooManyFiles
        for name in [name for name, facts in entries.items() if stat.S_ISDIR(facts[0])]:
            if folder + name in hidden:
                del entries[name]
            elif not (
                is_derived(folder + name, layout.root) or f"{folder}{name}/" in changed.watched
            ):
                folders.append(f"{folder}{name}/")
        yield folder, entries


def changed_in(path: str, spans: Spans) -> Iterator[tuple[str, float]]:
    """A folder and all in it that last changed within one of the spans, each with that time."""
    starts, ends = [start for start, _ in spans], list(accumulate((end for _, end in spans), max))
    folders = [path] if spans else []
    while folders:
        with suppress(OSError), os.scandir(folder := folders.pop()) as entries:
            times = {folder: os.lstat(folder).st_ctime}
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    folders.append(entry.path)
                else:
                    times[entry.path] = entry.stat(follow_symlinks=False).st_ctime
            for name, at in times.items():
                if (earlier := bisect(starts, at)) and at <= ends[earlier - 1]:
                    yield name, at
