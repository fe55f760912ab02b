"""Tells which folders have changed since the last scan, so that the next one reads only those.

Linux queues each event before the write that caused it returns, so none is late. Where inotify may
miss a change, as on a network drive, or on any other system, every scan reads everything.
"""

import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

lazy from inotify_simple import INotify, flags

from bot.workspace.layout import Layout

_LOCAL = {"btrfs", "ext2", "ext3", "ext4", "f2fs", "overlay", "tmpfs", "xfs", "zfs"}


class ChangedFolders:
    """Folders are named as in `walk`."""

    def __init__(self, layout: Layout) -> None:
        self._root, self._locate, self._inotify = (
            layout.root,
            layout.locate,
            _open_inotify(layout.root),
        )
        self._by_watch: dict[int, str] = {}
        self._root_stat: os.stat_result
        self.watched: set[str] = set()

    def take(self) -> set[str] | None:
        """The folders whose entries may have changed, or None if that is not known."""
        changed = set()
        for event in self._inotify.read(timeout=0) if self._inotify else ():
            is_rearranged = event.mask & flags.ISDIR and not event.mask & flags.CREATE
            if is_rearranged or event.mask & (flags.Q_OVERFLOW | flags.IGNORED | flags.MOVE_SELF):
                self.forget()
            elif event.wd in self._by_watch:
                changed.add(self._by_watch[event.wd])
        if not (self.watched and self._is_same_root()):
            self.forget()
        return changed if self.watched else None

    def watch(self, folder: str) -> None:
        """Call this before the folder is read."""
        if not self._inotify or folder in self.watched:
            return
        events = flags.MODIFY | flags.ATTRIB | flags.CLOSE_WRITE | flags.CREATE | flags.DELETE
        events |= flags.MOVED_FROM | flags.MOVED_TO | flags.MOVE_SELF | flags.ONLYDIR
        try:
            found = os.lstat(path := self._locate(folder))
            self._root_stat = found if not folder else self._root_stat
            if found.st_dev == self._root_stat.st_dev:
                self._by_watch[self._inotify.add_watch(path, events)] = folder
                self.watched.add(folder)
                return
        except FileNotFoundError, NotADirectoryError, PermissionError:
            return
        except OSError:
            pass
        self.close()  # another disk is mounted here, or the system allows no more watches

    def forget(self) -> None:
        self._by_watch.clear()
        self.watched.clear()

    def close(self) -> None:
        self.forget()
        if inotify := self._inotify:
            self._inotify = None
            inotify.close()

    def _is_same_root(self) -> bool:
        """Moving a folder above the workspace gives no event."""
        with suppress(OSError):
            return os.path.samestat(os.lstat(self._root), self._root_stat)
        return False


def _open_inotify(root: Path) -> Any:
    if sys.platform != "linux":
        return None
    with suppress(OSError):
        rows = (
            line.split()
            for line in os.fsdecode(Path("/proc/self/mounts").read_bytes()).splitlines()
        )
        types = {Path(place.replace("\\040", " ")): kind for _, place, kind, *_ in rows}
        if next((types[each] for each in (root, *root.parents) if each in types), "") in _LOCAL:
            return INotify()
    return None
