"""Keeps the background processes in step with their rows in the store."""

import asyncio
import contextlib
from collections.abc import Coroutine

from bot.delivery.enqueue import invalidate, invalidate_boards
from bot.engine import queue
from bot.engine.changes import StepWriter
from bot.engine.context import RunContext, Runtime
from bot.markup import shorten
from bot.store import CardKind, Process, Store
from bot.store.database import StoreFailure
from bot.workspace.background import BackgroundProcess, ProcessGroup

_RESTARTED = "was ended when keepat restarted. Start it again if you need it."


class Background:
    def __init__(self, runtime: Runtime) -> None:
        self._store, self._groups = runtime.store, runtime.workspaces.groups
        self._running: dict[int, BackgroundProcess] = {}  # by row
        self._tasks: set[asyncio.Task[None]] = set()
        self._is_closing = False

    def group_of(self, ctx: RunContext) -> ProcessGroup:
        return self._groups.get((ctx.run.thread, ctx.run.job)) or ProcessGroup()

    def adopt(self, number: int, group: ProcessGroup, writer: StepWriter) -> None:
        """Take charge of what a run's step has left running."""
        new = [each for each in group.running if each not in self._running.values()]
        if not (new or (group.network and group not in self._groups.values())):
            return
        store = self._store
        with store.transaction():
            run = store.runs.get(number)
            self._groups[run.thread, run.job] = group
            for process in new:
                row = Process(
                    chat=run.chat,
                    thread=run.thread,
                    job=run.job,
                    run=run.id,
                    number=process.number,
                    command=store.clean(process.command),
                )
                self._running[store.processes.add(row).id] = process
                self._start(self._attend(row, process, writer.go_on_in_background()))
                _invalidate_cards(store, row)
            if run.state != "running":
                store.processes.end(run=run.id)

    def tidy(self) -> None:
        """End the processes whose rows are gone, and free the networks that nothing uses."""
        for row, process in self._running.items():
            if not self._store.processes.find(row) and not process.task.cancelling():
                process.task.cancel()
        for (thread, job), group in [*self._groups.items()]:
            if not (group.running or self._store.runs.begun_in(thread)):
                self._start(self._groups.pop((thread, job)).aclose())

    async def aclose(self) -> None:
        self._is_closing = True
        for group in self._groups.values():
            self._start(group.aclose())
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _start(self, work: Coroutine[None, None, None]) -> None:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)

    async def _attend(self, row: Process, process: BackgroundProcess, writer: StepWriter) -> None:
        await asyncio.wait([process.task])
        report, store = await writer.end(), self._store
        with contextlib.suppress(StoreFailure), store.transaction():
            del self._running[row.id]
            writer.record(report)
            _record_end(store, row, _RESTARTED if self._is_closing else process.state)


def tell_of_restart(store: Store) -> None:
    for row in store.processes.in_chat(None):
        _record_end(store, row, _RESTARTED)


def _record_end(store: Store, row: Process, state: str) -> None:
    store.processes.remove(row)
    store.threads.tell(
        row.thread, f"Background process {row.number} ({shorten(row.command, 100)}) {state}"
    )
    _invalidate_cards(store, row)
    for run in store.runs.begun_in(row.thread):
        if run.waits_for == "change":
            queue.make_ready(store, run)


def _invalidate_cards(store: Store, row: Process) -> None:
    invalidate(store, CardKind.JOB, row.job)
    invalidate_boards(store, row.chat)
