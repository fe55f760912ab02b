"""Waits for a file to be saved. On Linux that takes no thread and no timer."""

import asyncio
import contextlib
import sys
from collections.abc import AsyncGenerator
from pathlib import Path

lazy from inotify_simple import INotify, flags

SETTLE_SECONDS = 0.3  # an editor may save in several steps
POLL_SECONDS = 2
HAS_INOTIFY = sys.platform == "linux"


async def saves(path: Path) -> AsyncGenerator[None]:
    """Yield once at the start, and then whenever the file may have changed."""
    if HAS_INOTIFY:
        with contextlib.suppress(OSError):  # the system may allow no more watches
            while True:
                with _Notifications(path) as notifications:
                    yield
                    await notifications.changed.wait()
                await asyncio.sleep(SETTLE_SECONDS)
    while True:
        seen = _version(path)
        yield
        while _version(path) == seen:  # noqa: ASYNC110
            await asyncio.sleep(POLL_SECONDS)
        await asyncio.sleep(SETTLE_SECONDS)


def _version(path: Path) -> tuple[int, int, int] | None:
    with contextlib.suppress(OSError):
        found = path.stat()
        return found.st_ino, found.st_size, found.st_ctime_ns
    return None


class _Notifications:
    """Watches the file, which may be a link or a mount, and the folder in which it is replaced."""

    def __init__(self, path: Path) -> None:
        self._path, self._inotify, self.changed = path, INotify(), asyncio.Event()
        # An event on the file itself has no name.
        self._names = {"", *path.parts, *path.resolve().parts}

    def __enter__(self) -> _Notifications:
        # Not MODIFY on the folder, where the store may be written many times a second.
        for path in (self._path, self._path.resolve()):
            folder = next(each for each in path.parents if each.is_dir())
            self._inotify.add_watch(folder, flags.CREATE | flags.MOVED_TO | flags.MOVE_SELF)
        with contextlib.suppress(FileNotFoundError):
            events = flags.MODIFY | flags.ATTRIB | flags.MOVE_SELF | flags.DELETE_SELF
            self._inotify.add_watch(self._path, events)
        asyncio.get_running_loop().add_reader(self._inotify.fileno(), self._read)
        return self

    def __exit__(self, *_: object) -> None:
        asyncio.get_running_loop().remove_reader(self._inotify.fileno())
        self._inotify.close()

    def _read(self) -> None:
        if any(event.name in self._names for event in self._inotify.read(timeout=0)):
            self.changed.set()
