"""Has a thread's long loop stand still while the event loop is at work.

The two would share the interpreter's lock, and each reply would take several times as long.
"""

import time
from collections.abc import Iterable, Iterator

LULL_SECONDS = 0.004  # the steps of a reply follow each other more closely than this
MAX_PAUSE_SECONDS = 0.03
LEAST_WORK_SECONDS = 0.01  # between two pauses, so that the work ends even if the bot never rests

_busy_until = 0.0


def note_work() -> None:
    """The event loop calls this whenever it does something that a person may be waiting for."""
    global _busy_until  # noqa: PLW0603
    _busy_until = time.monotonic() + LULL_SECONDS


def paced[T](items: Iterable[T]) -> Iterator[T]:
    """Never use this on the event loop. A short loop never pauses."""
    next_pause = time.monotonic() + LEAST_WORK_SECONDS
    for item in items:
        if next_pause < (now := time.monotonic()) < _busy_until:
            while (left := min(_busy_until, now + MAX_PAUSE_SECONDS) - time.monotonic()) > 0:
                time.sleep(left)
            if time.monotonic() < _busy_until:
                next_pause = time.monotonic() + LEAST_WORK_SECONDS
        yield item
