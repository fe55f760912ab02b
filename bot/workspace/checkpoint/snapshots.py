"""Named snapshots of a workspace: what changed since one, and the way back to it."""

import asyncio
import hashlib
import io
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Literal

from msgspec import Struct

from bot.config import Home
from bot.workspace import nofollow
from bot.workspace.checkpoint.repo import UNSAVED, CheckpointRepo
from bot.workspace.errors import WorkspaceError

_ABSENT, _SYMLINK, _EXECUTABLE = b"000000", b"120000", b"100755"
_BATCH = 16  # files held in memory at once while restoring


class Change(Struct, frozen=True):
    path: str
    kind: Literal["added", "changed", "deleted"]


class _Difference(Struct, frozen=True):
    path: bytes
    mode_then: bytes
    mode_now: bytes
    content_then: bytes  # an object's id

    @property
    def change(self) -> Change:
        path = self.path.decode(errors="replace")
        if self.mode_then == _ABSENT:
            return Change(path, "added")
        return Change(path, "deleted" if self.mode_now == _ABSENT else "changed")


class Snapshots:
    def __init__(self, home: Home, workspace: Path) -> None:
        self._repo = CheckpointRepo(home, workspace)
        self._git = self._repo.git

    async def take(self, name: str) -> None:
        """Does nothing if the name is taken, so that it can be repeated after a crash."""
        async with self._repo.held():
            if not await self._find(name):
                await self._git("update-ref", _ref(name), await self._repo.present())

    async def changes(self, name: str) -> list[Change]:
        return (await self.survey(name, 0))[0]

    async def diff(self, name: str, limit: int) -> str:
        return (await self.survey(name, limit))[1]

    async def survey(self, name: str, limit: int) -> tuple[list[Change], str]:
        """The changes since the snapshot, and their unified diff cut at `most` characters, from
        one walk through the workspace."""
        async with self._repo.held():
            trees = await self._tree(name), await self._repo.present()
            changes = [difference.change for difference in await self._compare(*trees)]
            if not (changes and limit):
                return changes, ""
            patch = await self._git("diff-tree", "-p", *trees, limit=4 * limit + 4)
        text = patch.decode(errors="replace")
        text = re.sub(r"(?m)^([-+])Subproject commit \w+$", r"\1(a file that is not saved)", text)
        return changes, text if len(text) <= limit else text[: max(limit - 2, 0)] + "\n…"

    async def restore(self, name: str, keep_as: str) -> list[Change]:
        """Give the changes that were undone. A file whose content is not saved is left alone."""
        async with self._repo.held():
            then, now = await self._tree(name), await self._repo.present()
            await self._git("update-ref", _ref(keep_as), now)
            found = await self._compare(then, now)
            found = [each for each in found if UNSAVED not in (each.mode_then, each.mode_now)]
            undone = [each for each in found if each.mode_then == _ABSENT]
            await asyncio.to_thread(self._remove, undone)
            wanted = [each for each in found if each.mode_then != _ABSENT]
            for start in range(0, len(wanted), _BATCH):
                batch = wanted[start : start + _BATCH]
                ids = b"".join(each.content_then + b"\n" for each in batch)
                contents = await self._git("cat-file", "--batch=%(objectsize)", feed=ids)
                undone += await asyncio.to_thread(self._put_back, batch, io.BytesIO(contents))
        return [each.change for each in sorted(undone, key=lambda each: each.path)]

    async def drop(self, name: str) -> None:
        async with self._repo.held():
            await self._git("update-ref", "-d", _ref(name))
            await self._git("gc", "--auto", "--quiet")
            await self._git("prune")

    async def _find(self, name: str) -> str:
        found = await self._git("for-each-ref", "--format=%(objectname)", _ref(name))
        return found.decode().strip()

    async def _tree(self, name: str) -> str:
        if not (tree := await self._find(name)):
            raise WorkspaceError("There is no snapshot to compare the workspace with.")
        return tree

    async def _compare(self, then: str, now: str) -> list[_Difference]:
        fields = (await self._git("diff-tree", "-r", "-z", then, now)).split(b"\0")
        rows = zip((field[1:].split() for field in fields[::2]), fields[1::2], strict=False)
        return [_Difference(path, *facts[:3]) for facts, path in rows]

    def _remove(self, added: list[_Difference]) -> None:
        workspace = self._repo.workspace
        for each in added:
            path = workspace / os.fsdecode(each.path)
            with suppress(FileNotFoundError), nofollow.parent_of(path) as folder:
                os.unlink(path.name, dir_fd=folder)
            with suppress(OSError):  # the first folder that is not empty ends it
                while (path := path.parent) != workspace:
                    with nofollow.parent_of(path) as folder:
                        os.rmdir(path.name, dir_fd=folder)

    def _put_back(self, batch: list[_Difference], contents: io.BytesIO) -> list[_Difference]:
        done = []
        for each in batch:
            content = contents.read(int(contents.readline()) + 1)[:-1]
            path = self._repo.workspace / os.fsdecode(each.path)
            # What still stands in the way was never saved, so it stays.
            with suppress(IsADirectoryError, NotADirectoryError):
                with nofollow.parent_of(path, make=True) as folder:
                    with suppress(OSError):
                        os.rmdir(path.name, dir_fd=folder)
                    if each.mode_then == _SYMLINK:
                        with suppress(FileNotFoundError):
                            os.unlink(path.name, dir_fd=folder)
                        os.symlink(content, path.name, dir_fd=folder)
                    else:
                        nofollow.replace(path, content, each.mode_then == _EXECUTABLE)
                done.append(each)
        return done


def _ref(name: str) -> str:
    return f"refs/snapshots/{hashlib.sha256(name.encode()).hexdigest()[:32]}"
