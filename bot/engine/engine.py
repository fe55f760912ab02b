"""Joins the dispatcher and the courier to the store: each commit sets both going."""

import asyncio
import contextlib
from collections.abc import Callable, Sequence

from bot.chat import Platform
from bot.delivery.progress import ProgressDisplay
from bot.delivery.sender import Sender
from bot.engine.desk import Desk
from bot.engine.dispatch import Dispatcher
from bot.engine.recovery import recover
from bot.store.database import StoreFailure
from bot.store.jobs import Trigger

PATIENCE = 3  # seconds that a send under way is given when the bot stops


class Engine:
    def __init__(
        self,
        desk: Desk,
        platforms: Sequence[Platform],
        tick: Callable[[Desk, Trigger], None],
    ) -> None:
        self.desk = desk
        by_name = {platform.name: platform for platform in platforms}
        self._progress = ProgressDisplay(desk, by_name)
        self.dispatcher = Dispatcher(desk, self._progress, tick)
        self.sender = Sender(desk, by_name)
        self._loop = asyncio.get_running_loop()
        self.failure: asyncio.Future[str] = self._loop.create_future()
        self._changed = asyncio.Event()
        self._pass: asyncio.Handle | None = None
        self._closed = False

    def start(self) -> None:
        store = self.desk.store
        store.on_commit, store.on_failure = self._signal, self._fail
        with store.transaction():
            recover(self.desk, self.dispatcher.runner)
            for chat in store.outbox.chats_with_unsent():
                self.sender.kick(chat)
        self._signal()

    async def changed(self) -> None:
        await self._changed.wait()

    @property
    def is_idle(self) -> bool:
        """Nothing more will happen until the clock or a person moves."""
        return not (self._pass or self.dispatcher.tasks or self.sender.busy)

    def _signal(self) -> None:
        if not (self._pass or self._closed):
            self._pass = self._loop.call_soon(self._pump)

    def _pump(self) -> None:
        self._pass = None
        with contextlib.suppress(StoreFailure):
            self.sender.pump()
            self.dispatcher.pump()
        self._changed.set()
        self._changed = asyncio.Event()

    def _fail(self, problem: str) -> None:
        self._closed = True
        if not self.failure.done():
            self.failure.set_result(problem)

    async def aclose(self) -> None:
        self._closed = True
        if self._pass:
            self._pass.cancel()
        await self.dispatcher.aclose()
        await self._progress.aclose()
        await self.sender.aclose(PATIENCE)
