"""Lists a workspace's files with the facts that tell whether each has changed."""

import os
import re
import stat
from bisect import bisect
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from itertools import accumulate
from typing import NamedTuple

from bot.workspace.checkpoint.inotify import ChangedFolders
from bot.workspace.errors import WorkspaceError

MAX_FILES = 200_000
DRAFT = ".keepat-restoring"  # the name of a file while an undo writes it
CACHES = {".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis"}  # these hold no code
# Folders that tools fill again by themselves. Only their existence is recorded.
_DERIVED_NAMES = {"node_modules", ".venv", "venv", ".tox", ".nox", "__pycache__", *CACHES}
_DERIVED_NAMES |= {".cache", ".gradle", ".next"}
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


def raw_stat(found: os.stat_result) -> RawStat | None:
    """None for a socket, pipe or device. A folder's times are left out."""
    mode = found.st_mode
    if stat.S_ISDIR(mode):
        return mode, 0, 0, 0, 0
    if stat.S_IFMT(mode) not in _KEPT_TYPES:
        return None
    return mode, found.st_size, found.st_mtime_ns, found.st_ctime_ns, found.st_ino


def is_derived(path: str) -> bool:
    is_named = path.rpartition("/")[2] in _DERIVED_NAMES or _DERIVED_PATHS.search(path)
    return bool(is_named) and ".git/" not in path  # a branch may be called venv


def is_in_derived(path: str) -> bool:
    return any(map(is_derived, accumulate(path.split("/")[:-1], "{}/{}".format)))


def walk(
    root: str, hidden: Collection[str], changed: ChangedFolders
) -> Iterator[tuple[str, dict[str, RawStat]]]:
    """Each readable folder that may have changed, as "" or "a/b/", with its entries by name.

    `root` ends in a slash.
    """
    folders, count = [""] if (some := changed.take()) is None else [*some], 0
    while folders:
        folder, entries = folders.pop(), {}
        changed.watch(folder)
        try:
            with os.scandir(root + folder) as found:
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
            elif not (is_derived(folder + name) or f"{folder}{name}/" in changed.watched):
                folders.append(f"{folder}{name}/")
        yield folder, entries


def changed_during(path: str, spans: Sequence[tuple[float, float]]) -> bool:
    """Whether a folder, or anything in it, last changed within one of these sorted spans."""
    starts, ends = [start for start, _ in spans], list(accumulate((end for _, end in spans), max))

    def is_within(found: os.stat_result) -> bool:
        earlier = bisect(starts, found.st_ctime)
        return earlier > 0 and found.st_ctime <= ends[earlier - 1]

    folders = [path] if spans else []
    while folders:
        with suppress(OSError), os.scandir(folder := folders.pop()) as entries:
            if is_within(os.lstat(folder)):
                return True
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    folders.append(entry.path)
                elif is_within(entry.stat(follow_symlinks=False)):
                    return True
    return False
