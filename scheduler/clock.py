"""The clock that every wait goes through."""

import asyncio
import time
from collections.abc import Callable
from typing import Protocol

SET_BACK_SECONDS = 60  # a smaller step back is an adjustment, and is ignored


class TimerHandle(Protocol):
    def cancel(self) -> None: ...


class Clock(Protocol):
    def now(self) -> float:
        """Seconds since the epoch."""

    def call_at(self, when: float, callback: Callable[[], object]) -> TimerHandle:
        """Call back once `now()` has reached `when`, but never before this returns.

        It also calls back when the clock is set back, which would otherwise stretch the wait.
        """

    async def sleep(self, seconds: float) -> None:
        woken = asyncio.Event()
        timer = self.call_at(self.now() + seconds, woken.set)
        try:
            await woken.wait()
        finally:
            timer.cancel()


class SystemClock(Clock):
    # asyncio's timers stop while the machine sleeps, and do not notice when its clock is set.
    recheck_seconds: float = 20

    def now(self) -> float:
        return time.time()

    def call_at(self, when: float, callback: Callable[[], object]) -> TimerHandle:
        return _SystemTimer(self, when, callback)


class _SystemTimer:
    def __init__(self, clock: SystemClock, when: float, callback: Callable[[], object]) -> None:
        self._clock, self._when, self._callback = clock, when, callback
        self._arm()

    def _arm(self) -> None:
        self._armed_at = self._clock.now()
        wait = min(self._when - self._armed_at, self._clock.recheck_seconds)
        self._handle = asyncio.get_running_loop().call_later(wait, self._check)

    def _check(self) -> None:
        if not self._armed_at - SET_BACK_SECONDS <= self._clock.now() < self._when:
            self._callback()
        else:
            self._arm()

    def cancel(self) -> None:
        self._handle.cancel()
