"""A thread's long loop gives way to the event loop, and still ends if that never rests."""

import pytest

from bot import pacing


class Time:
    now = slept = 0.0

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        self.now, self.slept = self.now + seconds + 1e-6, self.slept + seconds
        self.while_asleep()


@pytest.fixture
def time(monkeypatch):
    monkeypatch.setattr(pacing, "time", fake := Time())
    monkeypatch.setattr(pacing, "_busy_until", 0.0)
    fake.while_asleep = lambda: None
    return fake


def work(time, items, each=lambda _: None):
    """Each item takes a millisecond."""
    done = []
    for item in pacing.paced(range(items)):
        time.now += 0.001
        done.append(item)
        each(item)
    assert done == [*range(items)]


def test_it_pauses_only_while_the_event_loop_is_at_work(time):
    work(time, 100)
    assert time.slept == 0
    work(time, 100, lambda item: item == 50 and pacing.note_work())
    assert time.slept == pytest.approx(pacing.LULL_SECONDS)


def test_a_short_loop_never_pauses(time):
    work(time, 5, lambda _: pacing.note_work())
    assert time.slept == 0


def test_it_gets_a_quarter_of_the_time_if_the_event_loop_never_rests(time):
    time.while_asleep = pacing.note_work
    work(time, 1000, lambda _: pacing.note_work())
    assert 2 < time.slept <= 3
