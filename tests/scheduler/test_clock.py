"""Timers by the wall clock, and by the clock that tests move."""

import asyncio

from scheduler import SystemClock
from tests.clock import ManualClock


class SleepyClock(SystemClock):
    slept = 0

    def now(self):
        return super().now() + self.slept


async def test_a_timer_notices_that_the_machine_slept_through_its_time(monkeypatch):
    monkeypatch.setattr(SystemClock, "recheck_seconds", 0.005)
    wall, fired, cancelled = SleepyClock(), asyncio.Event(), asyncio.Event()
    timer = wall.call_at(wall.now() + 3000, cancelled.set)
    wall.call_at(wall.now() + 3600, fired.set)
    await wall.sleep(0.02)
    assert not fired.is_set()
    timer.cancel()
    wall.slept = 3 * 3600
    await asyncio.wait_for(fired.wait(), 5)
    assert not cancelled.is_set()


def test_a_manual_clock_fires_what_is_due_in_order():
    manual, fired = ManualClock(100), []
    timers = {
        when: manual.call_at(when, lambda w=when: fired.append(w)) for when in (130, 110, 120, 200)
    }
    timers[120].cancel()
    manual.advance(-50)
    assert (fired, manual.next_timer()) == ([], 110)
    manual.advance(80)
    assert (fired, manual.next_timer()) == ([110, 130], 200)
