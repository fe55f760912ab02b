"""Watches the workspaces of loops that have a `file_change` trigger."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from bot.authority import Origin
from bot.chat_settings import workspace_of
from bot.config import Config
from bot.delivery.notify import tell_owners
from bot.engine.changes import WriteSpan
from bot.engine.engine import Engine
from bot.engine.events import Event, fire, matches
from bot.store import Job, Store, Trigger

log = logging.getLogger(__name__)

FILES_LISTED = 200
FILE_CLOCK_LAG = 0.012  # the kernel stamps files from a clock that ticks coarsely
NOTICE_LAG = 2.0  # seconds after which a deletion is reported, at most


async def watch_files(engine: Engine, config: Config) -> None:
    """Watch the loops' folders until cancelled. The set of folders is checked after each commit."""
    store, watched = engine.store, set[Path]()
    async with contextlib.AsyncExitStack() as watcher:
        while True:
            with store.transaction():
                folders = {folder for _, _, folder in _watching(store, config)}
            if folders == watched:
                await engine.changed()
                continue
            await watcher.aclose()
            if watched := folders:
                stop = asyncio.Event()  # a cancel would wait for the thread's timeout
                task = asyncio.create_task(_watch(engine, config, folders, stop))
                watcher.push_async_callback(asyncio.wait, [task])
                watcher.callback(stop.set)


def _watching(store: Store, config: Config) -> Iterator[tuple[Trigger, Job, Path]]:
    for trigger in store.triggers.listening("file_change"):
        if trigger.enabled:
            job = store.jobs.get(trigger.job)
            yield trigger, job, workspace_of(config, store.chats.get(job.chat), job.settings)


async def _watch(engine: Engine, config: Config, folders: set[Path], stop: asyncio.Event) -> None:
    from watchfiles import awatch

    store = engine.store
    try:
        for folder in folders:
            await asyncio.to_thread(folder.mkdir, 0o700, parents=True, exist_ok=True)
        resolved = map(Path.resolve, folders)
        async for changes in awatch(*resolved, ignore_permission_denied=True, stop_event=stop):
            paths = sorted({Path(path) for _, path in changes})
            with store.transaction():
                for trigger, job, folder in _watching(store, config):
                    if job.state == "active":
                        _fire_for(engine, config, trigger, job, folder.resolve(), paths)
    except Exception as error:
        log.exception("Watching files broke")
        problem = f"Changes to files no longer wake loops, until a restart: {error}"
        with store.transaction():
            tell_owners(store, config, problem)


def _fire_for(
    engine: Engine, config: Config, trigger: Trigger, job: Job, folder: Path, paths: list[Path]
) -> None:
    """Fire a trigger for its paths. A change made during a run's step has that run's origin."""
    store, home = engine.store, config.home.data.resolve()
    by_origin: dict[Origin, list[str]] = {}
    for path in paths:
        is_internal = path.is_relative_to(home) and not folder.is_relative_to(home)
        if not path.is_relative_to(folder) or is_internal or path.is_dir():
            continue
        name = str(path.relative_to(folder))
        if matches(trigger, name):
            writers = _possible_writers(path, engine.dispatcher.runner.actions.write_spans)
            if all(span.thread != job.thread for span in writers):
                origin = writers[-1].origin if writers else Origin()
                line = name if path.exists() else f"{name} (deleted)"
                by_origin.setdefault(origin, []).append(line)
    for origin, names in by_origin.items():
        listed = store.clean("\n".join(names[:FILES_LISTED]))
        more = f"\nand {len(names) - FILES_LISTED} more" if len(names) > FILES_LISTED else ""
        fire(store, trigger, job, Event("file_change", "", listed + more, origin))


def _possible_writers(path: Path, spans: Iterable[WriteSpan]) -> list[WriteSpan]:
    now = time.time()
    try:
        at = path.lstat().st_ctime
        first, last = at, at + FILE_CLOCK_LAG
    except OSError:
        first, last = now - NOTICE_LAG, now
    during = (span for span in spans if span.began <= last and first <= (span.ended or now))
    return [span for span in during if path.is_relative_to(span.workspace.resolve())]
