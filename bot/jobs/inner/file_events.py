"""Watches the workspaces of loops that have a `file_change` trigger."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

lazy from watchfiles import DefaultFilter, watch

from bot.authority import Origin
from bot.chat_settings import workspace_of
from bot.config import Config
from bot.delivery.notify import tell_owners
from bot.engine.engine import Engine
from bot.engine.events import Event, fire, matches
from bot.jobs.inner.changed_files import Listener, by_origin
from bot.pacing import paced
from bot.store import Job, Store, Trigger

log = logging.getLogger(__name__)

FILES_LISTED = 200
PIECE_MS = 50  # a batch ends at a pause of this length
BATCH_SECONDS = 1.5  # or at this age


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
    store, loop, thread = engine.store, asyncio.get_running_loop(), ThreadPoolExecutor(1, "files")
    try:
        for folder in folders:
            await asyncio.to_thread(folder.mkdir, 0o700, parents=True, exist_ok=True)
        batches = _changed_paths(folders, stop)
        while paths := await loop.run_in_executor(thread, next, batches, None):
            with store.transaction():
                watching = [*_watching(store, config)]
            for trigger, job, folder in watching:
                listener = Listener(str(folder), job.thread, partial(matches, trigger))
                spans, home = [*engine.dispatcher.runner.actions.write_spans], str(config.home.data)
                found = await asyncio.to_thread(by_origin, listener, paths, home, spans)
                await store.commit(partial(_fire, store, trigger.id, found))
    except Exception as error:
        log.exception("Watching files broke")
        problem = f"Changes to files no longer wake loops, until a restart: {error}"
        with store.transaction():
            tell_owners(store, config, problem)
    finally:
        thread.shutdown(wait=False)


def _changed_paths(folders: set[Path], stop: asyncio.Event) -> Iterator[set[str]]:
    """This blocks. The library's async form would go through each batch on the event loop.

    A batch is taken in small pieces, since the library holds up the event loop while it hands
    one over. Its filter leaves out `.git`, caches and editors' swap files.
    """
    pieces = watch(
        *map(Path.resolve, folders),
        watch_filter=None,
        debounce=PIECE_MS,
        step=PIECE_MS,
        rust_timeout=PIECE_MS,
        yield_on_timeout=True,
        ignore_permission_denied=True,
        stop_event=stop,
    )
    paths, began, is_wanted = set[str](), 0.0, DefaultFilter()
    for piece in pieces:
        began = began if paths else time.monotonic()
        paths.update(path for change, path in paced(piece) if is_wanted(change, path))
        if paths and (not piece or time.monotonic() - began > BATCH_SECONDS):
            yield paths
            paths = set()


def _fire(store: Store, number: int, found: dict[Origin, list[str]]) -> None:
    trigger = store.triggers.find(number)
    if not (trigger and trigger.enabled and (job := store.jobs.get(trigger.job)).state == "active"):
        return
    for origin, names in found.items():
        listed = store.clean("\n".join(names[:FILES_LISTED]))
        more = f"\nand {len(names) - FILES_LISTED} more" if len(names) > FILES_LISTED else ""
        fire(store, trigger, job, Event("file_change", "", listed + more, origin))
