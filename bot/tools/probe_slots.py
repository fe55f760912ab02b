"""Limits the looks that are in flight, so that no host or chat can hold up the others' probes."""

import asyncio
from weakref import WeakValueDictionary

IN_ALL, IN_A_CHAT, AT_A_HOST = 64, 24, 4
BY_HAND_AT_A_HOST = 2  # besides those, so that a first look does not queue behind the schedule's


class _Slot:
    """Holds all of its semaphores, which it takes in order."""

    def __init__(self, *semaphores: asyncio.Semaphore) -> None:
        self._semaphores, self._held = semaphores, 0

    async def __aenter__(self) -> None:
        try:
            for semaphore in self._semaphores:
                await semaphore.acquire()
                self._held += 1
        except BaseException:
            await self.__aexit__()
            raise

    async def __aexit__(self, *_: object) -> None:
        for semaphore in self._semaphores[: self._held]:
            semaphore.release()


class ProbeSlots:
    def __init__(self) -> None:
        self._semaphores: WeakValueDictionary[object, asyncio.Semaphore] = WeakValueDictionary()
        self._all = asyncio.Semaphore(IN_ALL)
        self._held_until: dict[str, float] = {}

    def take(self, host: str, chat: int, *, by_hand: bool) -> _Slot:
        """The narrowest limit comes first, so a look that waits for its host holds no other."""
        if by_hand:
            return _Slot(self._limit(("by hand", host), BY_HAND_AT_A_HOST))
        return _Slot(self._limit(host, AT_A_HOST), self._limit(chat, IN_A_CHAT), self._all)

    def hold(self, host: str, until: float) -> None:
        self._held_until[host] = until

    def held_until(self, host: str) -> float:
        return self._held_until.get(host, 0)

    def _limit(self, key: object, size: int) -> asyncio.Semaphore:
        return self._semaphores.get(key) or self._semaphores.setdefault(
            key, asyncio.Semaphore(size)
        )
