"""Watches the workspaces of loops that have a `file_change` trigger."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Iterable
from pathlib import Path

from bot.authority import Origin
from bot.chat_settings import workspace_of
from bot.delivery.enqueue import tell_owners
from bot.engine.desk import Desk
from bot.engine.engine import Engine
from bot.engine.events import Event, fire, matches
from bot.engine.runner import WriteSpan
from bot.jobs.prompted.side_effects import FILE_CLOCK_LAG
from bot.store.jobs import Job, Trigger

log = logging.getLogger(__name__)

FILES_LISTED = 200
NOTICE_LAG = 2.0  # seconds after which a deletion is reported, at most


async def watch_files(engine: Engine) -> None:
    """Keep a watcher on the right folders, until cancelled."""
    desk, watched = engine.desk, set[Path]()
    async with contextlib.AsyncExitStack() as watcher:
        while True:
            if desk.files_to_watch_changed:
                desk.files_to_watch_changed = False
                with desk.store.transaction():
                    folders = {folder for _, _, folder in _watching(desk)}
                if folders != watched:
                    await watcher.aclose()
                    if watched := folders:
                        stop = asyncio.Event()  # cancelling would wait out its thread's timeout
                        task = asyncio.create_task(_watch(engine, folders, stop))
                        watcher.push_async_callback(asyncio.wait, [task])
                        watcher.callback(stop.set)
                    continue
            await engine.changed()


def _watching(desk: Desk) -> list[tuple[Trigger, Job, Path]]:
    found = []
    for trigger in desk.store.triggers.listening("file_change"):
        job = desk.store.jobs.get(trigger.job)
        if trigger.enabled:
            folder = workspace_of(desk, desk.store.chats.get(job.chat), job.rules)
            found.append((trigger, job, folder.resolve()))
    return found


async def _watch(engine: Engine, folders: set[Path], stop: asyncio.Event) -> None:
    from watchfiles import awatch

    desk = engine.desk
    try:
        for folder in folders:
            await asyncio.to_thread(folder.mkdir, parents=True, exist_ok=True)
        async for changes in awatch(*folders, ignore_permission_denied=True, stop_event=stop):
            paths = sorted({Path(path) for _, path in changes})
            with desk.store.transaction():
                for trigger, job, folder in _watching(desk):
                    if job.state == "active":
                        _announce(desk, trigger, job, folder, paths, engine.dispatcher.runner.acts)
    except Exception as error:
        log.exception("Watching files broke")
        with desk.store.transaction():
            tell_owners(desk, f"Changes to files no longer wake loops, until a restart: {error}")


def _announce(
    desk: Desk,
    trigger: Trigger,
    job: Job,
    folder: Path,
    paths: list[Path],
    acts: Iterable[WriteSpan],
) -> None:
    """A change made during a run's step is that run's doing, and belongs to its chain."""
    home = desk.home.data.resolve()
    by_origin: dict[Origin, list[str]] = {}
    for path in paths:
        is_keepats = path.is_relative_to(home) and not folder.is_relative_to(home)
        if not path.is_relative_to(folder) or is_keepats or path.is_dir():
            continue
        name = str(path.relative_to(folder))
        if matches(trigger, name):
            authors = _authors(path, acts)
            if all(act.thread != job.thread for act in authors):
                origin = authors[-1].origin if authors else Origin()
                by_origin.setdefault(origin, []).append(
                    name if path.exists() else f"{name} (deleted)"
                )
    for origin, names in by_origin.items():
        listed = desk.clean("\n".join(names[:FILES_LISTED]))
        more = f"\nand {len(names) - FILES_LISTED} more" if len(names) > FILES_LISTED else ""
        fire(desk, trigger, job, Event("file_change", "", listed + more, origin))


def _authors(path: Path, acts: Iterable[WriteSpan]) -> list[WriteSpan]:
    now = time.time()
    try:
        at = path.lstat().st_ctime
        first, last = at, at + FILE_CLOCK_LAG
    except OSError:
        first, last = now - NOTICE_LAG, now
    during = (act for act in acts if act.began <= last and first <= (act.ended or now))
    return [act for act in during if path.is_relative_to(act.workspace.resolve())]
