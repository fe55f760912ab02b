"""Runs asyncio tasks in groups that are cancelled together."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any

Waiter = Coroutine[Any, Any, object]


async def first_completed(*coroutines: Waiter) -> object:
    """Return the result of whichever coroutine ends first, and cancel the rest."""
    tasks = [asyncio.create_task(coroutine) for coroutine in coroutines]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        return done.pop().result()
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)


class BackgroundTasks:
    """Tasks that are cancelled together. A failure goes to `on_error` and stops no other task."""

    def __init__(self, on_error: Callable[[BaseException], None]) -> None:
        self._on_error = on_error
        self.running: set[asyncio.Task[None]] = set()

    def start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self.running.add(task)
        task.add_done_callback(self._on_done)
        return task

    def cancel(self) -> None:
        for task in self.running:
            task.cancel()

    async def aclose(self) -> None:
        while self.running:  # a task may start another as it ends
            self.cancel()
            await asyncio.wait(self.running)

    def _on_done(self, task: asyncio.Task[None]) -> None:
        self.running.discard(task)
        if not task.cancelled() and (error := task.exception()):
            self._on_error(error)
