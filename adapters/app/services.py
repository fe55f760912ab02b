"""Runs the bot's long-lived tasks by name, and restarts any that raises."""

import asyncio
import contextlib
import logging
from collections.abc import Callable, Coroutine
from typing import Any

from bot.store.database import StoreFailure
from scheduler import Clock

log = logging.getLogger(__name__)

RESTART_SECONDS = 30
Service = Callable[[], Coroutine[Any, Any, None]]


class Services:
    def __init__(self, clock: Clock, report: Callable[[str, str], None]) -> None:
        """`report` is given a service's name and its problem."""
        self._clock, self._report = clock, report
        self._tasks: dict[str, asyncio.Task[None]] = {}

    def start(self, name: str, service: Service) -> None:
        """Does nothing if a service of that name has been started, and not stopped."""
        if name not in self._tasks:
            self._tasks[name] = asyncio.create_task(self._supervise(name, service))

    async def stop(self, *names: str) -> None:
        tasks = [self._tasks.pop(name) for name in names if name in self._tasks]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def aclose(self) -> None:
        await self.stop(*self._tasks)

    async def _supervise(self, name: str, service: Service) -> None:
        with contextlib.suppress(StoreFailure):
            while True:
                try:
                    return await service()
                except Exception as error:
                    log.exception("%s broke", name)
                    problem = f"{name.capitalize()} hit an error, and is restarting: {error!r}"
                    self._report(name, problem)
                await self._clock.sleep(RESTART_SECONDS)
