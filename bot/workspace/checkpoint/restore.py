"""Puts files back into earlier states. Repeating it after a crash finishes the work."""

import os
import shutil
import stat
from collections.abc import Callable, Iterator
from contextlib import suppress
from io import BytesIO
from typing import BinaryIO

from bot.pacing import paced
from bot.workspace import nofollow
from bot.workspace.checkpoint.contents import BATCH_BYTES, BATCH_FILES
from bot.workspace.checkpoint.log import Log
from bot.workspace.checkpoint.records import Change, Version, same
from bot.workspace.checkpoint.walk import DRAFT, raw_stat


def restore(log: Log, changes: list[Change]) -> list[Change]:
    """Take each file from `after` to `before`. Returns the changes for which that failed.

    No file is synced to disk, because the log keeps every content that is involved.
    """
    todo = [each for each in paced(changes) if not same(log.version(each.path), each.before)]
    failed: dict[str, Change] = {}

    def attempt(action: Callable[..., None], change: Change, *arguments: object) -> None:
        try:
            with nofollow.parent_of(
                path := log.layout.locate(change.path), bool(change.before)
            ) as folder:
                action(folder, path.name, *arguments)
        except OSError:
            failed[change.path] = change

    for change in todo:  # a folder may have been made unreadable
        if change.after and change.after.is_folder and change.after.mode & 0o700 != 0o700:
            attempt(_set_mode, change, 0o700)
    for change in paced(reversed(todo)):
        if change.after and not (
            change.before and change.before.is_folder == change.after.is_folder
        ):
            attempt(_remove, change, log, change)
    wanted = [change for change in todo if change.before and change.path not in failed]
    for change, source in paced(_with_sources(log, wanted)):
        attempt(_write, change, log, change, source)
    for change in reversed(wanted):
        if change.before and change.before.is_folder:
            attempt(_set_mode, change, change.before.mode)
    return list(failed.values())


def _with_sources(log: Log, changes: list[Change]) -> Iterator[tuple[Change, BinaryIO | None]]:
    """Contents are read in batches, since those in git's objects cost a process to read."""
    batch: list[tuple[Change, str]] = []
    size = 0
    for number, change in enumerate(changes, 1):
        batch.append((change, content := change.before.content if change.before else ""))
        size += log.contents.size(content)
        if size > BATCH_BYTES or len(batch) >= BATCH_FILES or number == len(changes):
            found = log.contents.read([content for _, content in batch])
            for each, content in batch:
                yield (
                    each,
                    BytesIO(found[content])
                    if content in found
                    else log.contents.open_linked(content),
                )
            batch, size = [], 0


def _require_unchanged(folder: int, name: str, log: Log, path: str) -> None:
    """Someone may have written the file since the scan, a moment ago."""
    with suppress(FileNotFoundError):
        found = raw_stat(os.stat(name, dir_fd=folder, follow_symlinks=False))
        known = log.get(path)
        # The time of the last change is left out, because making a hard link changes it too.
        if found and (not known or (known.stat and known.stat[:3] != found[:3])):
            raise FileExistsError


def _remove(folder: int, name: str, log: Log, change: Change) -> None:
    with suppress(FileNotFoundError):
        if change.after and change.after.is_folder:
            os.rmdir(name, dir_fd=folder)
        else:
            _require_unchanged(folder, name, log, change.path)
            os.unlink(name, dir_fd=folder)


def _write(folder: int, name: str, log: Log, change: Change, source: BinaryIO | None) -> None:
    version = change.before or Version(0)
    if version.is_folder:
        with suppress(FileExistsError):
            os.mkdir(name, version.mode & 0o777 | 0o700, dir_fd=folder)
        _set_mode(folder, name, version.mode | 0o700)
        return
    if not source:
        raise FileNotFoundError
    with suppress(FileNotFoundError):
        os.unlink(DRAFT, dir_fd=folder)
    try:
        with source:
            if stat.S_ISLNK(version.mode):
                os.symlink(source.read(), DRAFT, dir_fd=folder)
            else:
                draft = os.open(DRAFT, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=folder)
                with os.fdopen(draft, "wb") as file:
                    shutil.copyfileobj(source, file)
                    os.fchmod(draft, version.mode & 0o777)
        _require_unchanged(folder, name, log, change.path)
        os.replace(DRAFT, name, src_dir_fd=folder, dst_dir_fd=folder)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(DRAFT, dir_fd=folder)


def _set_mode(folder: int, name: str, mode: int) -> None:
    if not stat.S_ISDIR(os.stat(name, dir_fd=folder, follow_symlinks=False).st_mode):
        raise NotADirectoryError
    handle = os.open(name, nofollow.HANDLE | os.O_DIRECTORY, dir_fd=folder)
    try:
        os.chmod(f"/dev/fd/{handle}", stat.S_IMODE(mode))  # noqa: PTH101 - it follows no symlink
    finally:
        os.close(handle)
