"""Keeps background posts within a platform's rate limit."""

import asyncio
from collections import deque

from scheduler import Clock

PER_SECOND = 30  # what Telegram accepts from one bot; Discord accepts more
SECOND = 1.02  # with a margin, since the platform's clock may differ
PACED_SECONDS = 60
MAX_IN_FLIGHT = 12  # background sends at once, on one platform


class Throttle:
    """Delays no post until the platform says to slow down, and then keeps to its rate limit."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._recent: deque[float] = deque(maxlen=PER_SECOND)
        self._paced_until = 0.0
        self._lock = asyncio.Lock()
        self.slots = asyncio.Semaphore(MAX_IN_FLIGHT)

    def slow_down(self) -> None:
        self._paced_until = self._clock.now() + PACED_SECONDS

    def count_send(self) -> None:
        self._recent.append(self._clock.now())

    async def wait_turn(self) -> None:
        async with self._lock:
            now = self._clock.now()
            is_paced = now < self._paced_until and len(self._recent) == PER_SECOND
            if is_paced and 0 < (wait := self._recent[0] + SECOND - now) < 2 * SECOND:
                self.slow_down()
                await self._clock.sleep(wait)
            self.count_send()
