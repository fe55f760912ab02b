"""Bounds how much background work of one sort goes on at once, and keeps room for other chats."""

import asyncio
import contextlib
from collections import Counter
from collections.abc import AsyncIterator, Callable

RESERVED_SHARE = 8  # one place in this many is never given to the chat that holds all the rest


class Lane:
    def __init__(self, size: Callable[[], int]) -> None:
        self._size = size
        self._held: Counter[int] = Counter()  # by chat
        self._waiting: dict[asyncio.Future[None], int] = {}

    @property
    def free(self) -> int:
        return self._size() - self._held.total()

    @property
    def full_chats(self) -> list[int]:
        return [chat for chat in self._held if not self.has_room(chat)]

    def has_room(self, chat: int) -> bool:
        size = self._size()
        return self.free > 0 and self._held[chat] < size - size // RESERVED_SHARE

    def take(self, chat: int) -> None:
        self._held[chat] += 1

    def release(self, chat: int) -> None:
        self._held -= Counter([chat])
        for turn, waiter in self._waiting.items():
            if not turn.done() and self.has_room(waiter):
                self.take(waiter)
                turn.set_result(None)

    @contextlib.asynccontextmanager
    async def place(self, chat: int) -> AsyncIterator[None]:
        turn: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        if self.has_room(chat):
            self.take(chat)
            turn.set_result(None)
        try:
            self._waiting[turn] = chat
            await turn
            yield
        finally:
            del self._waiting[turn]
            if not turn.cancelled():
                self.release(chat)
