"""`Checkpoints`: the async way to one workspace's record of changes."""

import asyncio
import os
import shutil
import sqlite3
import time
from collections.abc import Callable, Coroutine, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from bot.authority import Trust
from bot.config import Home
from bot.workspace.checkpoint.log import Log
from bot.workspace.checkpoint.patch import readable
from bot.workspace.checkpoint.plan import Plan
from bot.workspace.checkpoint.records import DERIVED, Author, Change, Selection, net
from bot.workspace.checkpoint.scan import TICK_NS
from bot.workspace.checkpoint.steps import TOUCH_SECONDS, OpenSteps, Step
from bot.workspace.checkpoint.tracker import Tracker
from bot.workspace.checkpoint.walk import TooManyFiles
from bot.workspace.errors import WorkspaceError
from bot.workspace.layout import Layout
from bot.workspace.nofollow import realpath
from bot.workspace.sandbox.path_rules import own_folder

IDLE_SECONDS = 600  # after which the log is closed, so that many workspaces cost no descriptors
ROOT_FILE = "workspace"  # holds the workspace's path
_THREADS = ThreadPoolExecutor(16, "checkpoint")  # the default pool also resolves names


class Saved(Struct, frozen=True):
    mark: int = 0  # the changes that follow have higher marks
    problem: str = ""  # why a change could not be taken back


class Report(Struct, frozen=True):
    """What a run has changed so far."""

    changed: bool = False
    deleted: tuple[str, ...] = ()
    disarmed: tuple[str, ...] = ()  # git's config files and hooks that its last step wrote in vain


class Checkpoints:
    def __init__(self, home: Home, workspace: Path) -> None:
        self._home, self._workspace = home, workspace
        self._lock = asyncio.Lock()
        self._tracker: Tracker | None = None
        self._steps: OpenSteps | None = None
        self._tasks: set[asyncio.Task[Any]] = set()
        self._idle_timer: asyncio.TimerHandle | None = None
        self._touching: dict[Step, asyncio.Task[None]] = {}
        self._distinct_at = 0.0  # a step that began sooner would seem to overlap a trusted command
        self.repositories: list[str] = []  # the user's own, as of the last scan

    @property
    def folder(self) -> Path:
        return own_folder(self._home, "checkpoints", self._workspace)

    async def save(self, paths: Sequence[str] | None = None) -> Saved:
        """Bring the record of the workspace, or only of these files, up to date."""

        def save(tracker: Tracker) -> Saved:
            if (too_soon := self._distinct_at - time.monotonic()) > 0:
                time.sleep(too_soon)
            try:
                tracker.scan(paths)
            except TooManyFiles as error:
                return Saved(tracker.log.mark(), str(error))
            self.repositories = tracker.repositories()

            return Saved(tracker.log.mark(), tracker.problem(paths))

        try:
            return await self._call(save)
        except WorkspaceError as error:
            return Saved(problem=str(error))

    def begin(
        self,
        author: Author,
        paths: Sequence[str] | None = None,
        command: str = "",
        *,
        is_background: bool = False,
    ) -> Step:
        """From now until `end`, changes are the author's. Call `save` first."""
        guarded = (".git", *self.repositories) if author.trust < Trust.FULL else ()
        read_only = [f"{git}/{name}" for git in guarded for name in ("hooks", "config")]
        step = Step(
            author,
            None if paths is None else tuple(paths),
            tuple(read_only),
            command.replace(f"{self._workspace}/", ""),
            is_background,
        )
        if self._steps:
            with suppress(OSError):
                self._steps.open(step)
                self._touching[step] = asyncio.create_task(_keep_touching(self._steps, step))
        return step

    async def end(self, step: Step) -> Report:
        def end(tracker: Tracker) -> Report:
            try:
                disarmed = tracker.scan(step.paths)
            finally:
                tracker.end_step(step)
            return _report(tracker.log, step.author.run, disarmed)

        if step.paths is None and step.author.trust is Trust.FULL:
            self._distinct_at = time.monotonic() + TICK_NS / 1e9
        try:
            return await self._call(end)
        except WorkspaceError:
            return Report(changed=True)
        finally:
            if task := self._touching.pop(step, None):
                task.cancel()

    async def report(self, run: int) -> Report:
        """For a run whose step was cut off by a crash."""
        await self.save()
        return await self._call(lambda tracker: _report(tracker.log, run, ()))

    async def query[T](self, ask: Callable[[Tracker], T], *, fresh: bool = True) -> T:
        """Answer from the log, in its thread. Without `fresh`, as of the last scan."""

        def query(tracker: Tracker) -> T:
            if fresh:
                tracker.scan()
            return ask(tracker)

        return await self._call(query)

    async def plan_undo(self, selection: Selection) -> Plan:
        return await self._call(lambda tracker: tracker.plan(selection))

    async def undo(self, selection: Selection, author: Author) -> tuple[Plan, int]:
        """Returns what was done, and the mark before it. Repeat it to finish one cut off."""
        whole = replace(selection, with_unsure=True)
        selected = [task for step, task in self._touching.items() if whole.has(step.author)]
        if selected:  # its commands have been stopped, but their last changes are not recorded yet
            await asyncio.wait(selected)

        def undo(tracker: Tracker) -> tuple[Plan, int]:
            made = tracker.plan(selection, author.run)
            mark = tracker.log.mark_before(author.run)
            tracker.undo(made, author)
            return made, mark

        return await self._call(undo)

    async def unseen(self, trust: Trust, paths: Sequence[str] | None = None) -> list[Change]:
        """The files that writers below that trust have written, and no approver has seen."""

        def unseen(tracker: Tracker) -> list[Change]:
            if not tracker.has_writers_below(trust):
                return []
            with suppress(TooManyFiles):
                tracker.scan(paths)
            return tracker.unseen(trust)

        return await self._call(unseen) if self._has_record else []

    async def unseen_folders(self, trust: Trust) -> list[str]:
        return (
            await self._call(lambda tracker: tracker.unseen_folders(trust))
            if self._has_record
            else []
        )

    async def accept(self, contents: Sequence[tuple[str, str]], *, folders: bool = False) -> None:
        await self._call(lambda tracker: tracker.accept(contents, folders=folders))

    async def diff(self, changes: list[Change], limit: int) -> str:
        return await self._call(lambda tracker: readable(tracker.log.contents, changes, limit))

    async def read(self, content: str) -> bytes:
        return await self._call(
            lambda tracker: tracker.log.contents.read([content]).get(content, b"")
        )

    async def prune(self, now: float) -> None:
        def prune(tracker: Tracker) -> bool:
            is_unused = tracker.log.forget_if_unused(now)
            tracker.changed.forget()
            tracker.log.prune(now)
            return is_unused and not tracker.log.root.exists()

        if await self._call(prune):
            await self.delete()

    async def delete(self) -> None:
        await self.aclose()
        await asyncio.to_thread(shutil.rmtree, self.folder, ignore_errors=True)

    async def aclose(self) -> None:
        if self._idle_timer:
            self._idle_timer.cancel()
        async with self._lock:
            if tracker := self._tracker:
                self._tracker = None
                await asyncio.to_thread(tracker.close)

    @property
    def _has_record(self) -> bool:
        return bool(self._tracker) or self.folder.exists()

    async def _call[T](self, work: Callable[[Tracker], T]) -> T:
        """Do the work in a thread, one piece at a time. It is finished even if the caller stops."""

        async def locked() -> T:
            async with self._lock:
                try:
                    loop = asyncio.get_running_loop()
                    return await loop.run_in_executor(_THREADS, self._transact, work)
                finally:
                    if self._idle_timer:
                        self._idle_timer.cancel()
                    later = asyncio.get_running_loop().call_later
                    self._idle_timer = later(IDLE_SECONDS, lambda: self._spawn(self.aclose()))

        return await asyncio.shield(self._spawn(locked()))

    def _spawn[T](self, coroutine: Coroutine[None, None, T]) -> asyncio.Task[T]:
        self._tasks.add(task := asyncio.create_task(coroutine))
        task.add_done_callback(self._forget)
        return task

    def _forget(self, task: asyncio.Task[Any]) -> None:
        self._tasks.discard(task)
        if not task.cancelled():
            task.exception()  # its caller may have stopped, and asyncio would log the error

    def _transact[T](self, work: Callable[[Tracker], T]) -> T:
        try:
            tracker = self._tracker = self._tracker or self._open()
            try:
                result = work(tracker)
                tracker.log.commit()
            except BaseException:
                tracker.changed.forget()
                tracker.log.db.rollback()
                raise
        except (OSError, sqlite3.Error) as error:
            why = error.strerror if isinstance(error, OSError) else error
            raise WorkspaceError(f"The checkpoint in {self.folder} failed: {why}.") from None
        return result

    def _open(self) -> Tracker:
        root, folder = realpath(self._workspace), self.folder
        own = {realpath(self._home.config), realpath(self._home.data)}
        if root in own:
            raise WorkspaceError("The workspace is keepat's own home, which is never checkpointed.")
        hidden = [str(path.relative_to(root)) for path in own if root in path.parents]
        snapshots = own_folder(self._home, "snapshots", root)
        log = Log(folder, Layout(root), snapshots)
        (folder / ROOT_FILE).write_bytes(os.fsencode(root))
        self._steps = self._steps or OpenSteps(folder / "open")
        return Tracker(log, self._steps, hidden, snapshots)


def recorded_workspaces(home: Home) -> list[str]:
    return [os.fsdecode(file.read_bytes()) for file in home.data.glob(f"checkpoints/*/{ROOT_FILE}")]


async def _keep_touching(steps: OpenSteps, step: Step) -> None:
    while step in steps.steps:
        await asyncio.sleep(TOUCH_SECONDS)
        steps.touch(step)


def _report(log: Log, run: int, disarmed: Sequence[str]) -> Report:
    changes = net(log.of_run(run))
    moved = {c.after.content for c in changes if c.after and not c.before}
    gone = (c for c in changes if c.before and not (c.after or c.unsure))
    deleted = {
        f"{change.git_folder}/" if change.git_folder else change.name: None
        for change in gone
        if change.before
        and (change.before.content not in moved or not log.contents.size(change.before.content))
        and (change.is_file or change.path.endswith(".git/HEAD") or _is_installed(change))
    }
    return Report(bool(changes), tuple(deleted), tuple(disarmed))


def _is_installed(change: Change) -> bool:
    is_derived = change.before and change.before.content == DERIVED
    return bool(is_derived) and change.path.endswith(("node_modules", "env"))
