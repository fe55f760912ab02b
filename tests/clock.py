"""A clock that moves only when a test moves it."""

import asyncio
import contextlib
from collections.abc import Callable
from dataclasses import dataclass

from scheduler import Clock
from scheduler.clock import SET_BACK_SECONDS


@dataclass(eq=False)
class _Timer:
    when: float
    callback: Callable[[], object]
    pending: dict[_Timer, None]

    def cancel(self) -> None:
        self.pending.pop(self, None)

    def fire(self, now: float) -> None:
        if self in self.pending and self.when <= now:
            self.cancel()
            self.callback()


class ManualClock(Clock):
    def __init__(self, start: float) -> None:
        self._now = start
        self._pending: dict[_Timer, None] = {}  # a set that keeps its order

    def now(self) -> float:
        return self._now

    def call_at(self, when: float, callback: Callable[[], object]) -> _Timer:
        """A timer that is already due fires on the loop's next pass, as a real one does."""
        timer = _Timer(when, callback, self._pending)
        self._pending[timer] = None
        if when <= self._now:
            with contextlib.suppress(RuntimeError):  # with no loop, `advance` fires it
                asyncio.get_running_loop().call_soon(lambda: timer.fire(self._now))
        return timer

    def advance(self, seconds: float) -> None:
        """Jump forwards or back, then fire the timers that are due, the earliest first."""
        self._now += seconds
        for timer in sorted(self._pending, key=lambda timer: timer.when):
            timer.fire(timer.when if seconds < -SET_BACK_SECONDS else self._now)

    def next_timer(self) -> float | None:
        return min((timer.when for timer in self._pending), default=None)
