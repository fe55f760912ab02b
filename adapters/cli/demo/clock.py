"""The demo's clock, which runs in real time and can also skip ahead."""

from collections.abc import Callable

from scheduler import Clock, SystemClock, TimerHandle


class SkippingClock(Clock):
    def __init__(self) -> None:
        self.real = SystemClock()
        self.skipped_seconds = 0.0
        self.timers: set[_SkippingTimer] = set()

    def now(self) -> float:
        return self.real.now() + self.skipped_seconds

    def call_at(self, when: float, callback: Callable[[], object]) -> TimerHandle:
        return _SkippingTimer(self, when, callback)

    def skip(self, seconds: float) -> None:
        self.skipped_seconds += seconds
        for timer in list(self.timers):
            timer.cancel()
            timer.arm()


class _SkippingTimer:
    def __init__(self, clock: SkippingClock, when: float, callback: Callable[[], object]) -> None:
        self._clock, self._when, self._callback = clock, when, callback
        self.arm()

    def arm(self) -> None:
        self._timer = self._clock.real.call_at(self._when - self._clock.skipped_seconds, self._fire)
        self._clock.timers.add(self)

    def cancel(self) -> None:
        self._timer.cancel()
        self._clock.timers.discard(self)

    def _fire(self) -> None:
        self.cancel()
        self._callback()
