"""Runs the dispatcher and the sender after each commit to the store."""

import asyncio
import contextlib

from bot.delivery.sender import Sender
from bot.engine.dispatch import Dispatcher
from bot.engine.recovery import recover
from bot.store import Store
from bot.store.database import StoreFailure


class Engine:
    def __init__(self, store: Store, dispatcher: Dispatcher, sender: Sender) -> None:
        self.store, self.dispatcher, self.sender = store, dispatcher, sender
        self._loop = asyncio.get_running_loop()
        self.failure: asyncio.Future[str] = self._loop.create_future()
        self._changed = asyncio.Event()
        self._next_pass: asyncio.Handle | None = None
        self._closed = False

    def start(self) -> None:
        store = self.store
        store.on_commit, store.on_failure = self._schedule_pass, self._fail
        with store.transaction():
            recover(store, self.dispatcher.runner)
            for chat in store.outbox.chats_with_unsent():
                self.sender.send_to(chat)
        self._schedule_pass()

    async def changed(self) -> None:
        await self._changed.wait()

    @property
    def is_idle(self) -> bool:
        """Whether nothing more will happen until a timer fires or a person acts."""
        is_running = self.dispatcher.is_busy or self.dispatcher.runner.is_ending_workers
        return not (self._next_pass or is_running or self.sender.busy)

    def _schedule_pass(self) -> None:
        if not (self._next_pass or self._closed):
            self._next_pass = self._loop.call_soon(self._run_pass)

    def _run_pass(self) -> None:
        self._next_pass = None
        with contextlib.suppress(StoreFailure):
            self.sender.send_changed()
            self.dispatcher.start_due()
        self._changed.set()
        self._changed = asyncio.Event()

    def _fail(self, problem: str) -> None:
        self._closed = True
        if not self.failure.done():
            self.failure.set_result(problem)

    async def aclose(self) -> None:
        self._closed = True
        if self._next_pass:
            self._next_pass.cancel()
        await self.dispatcher.aclose()
        await self.dispatcher.runner.progress.aclose()
        await self.sender.aclose()
