"""Starts what is due and free to start. It acts after each commit and at each alarm."""

import asyncio
import logging
from collections.abc import Callable
from functools import partial

from bot.delivery.enqueue import invalidate, warn
from bot.delivery.progress import ProgressDisplay
from bot.engine.budget import still_held
from bot.engine.context import RunContext
from bot.engine.desk import Desk
from bot.engine.job_state import arm
from bot.engine.queue import make_ready
from bot.engine.runner import PendingStep, Runner
from bot.store.jobs import Trigger
from bot.store.runs import Priority
from scheduler import Timer
from scheduler.clock import SET_BACK_SECONDS

log = logging.getLogger(__name__)

STRIDE = 50  # rows of each sort in one pass, so that a person's turn never waits for long


class Dispatcher:
    def __init__(
        self,
        desk: Desk,
        progress: ProgressDisplay,
        tick: Callable[[Desk, Trigger], None],
    ) -> None:
        self._desk = desk
        self._progress = progress
        self._tick = tick
        self.runner = Runner(desk, progress)
        self.tasks: dict[int, asyncio.Task[None]] = {}
        self._slots: set[int] = set()  # the background runs among them
        self._alarm: tuple[float, Timer] | None = None
        self._latest: float | None = None  # the time of the last pass

    def pump(self) -> None:
        desk, store = self._desk, self._desk.store
        with store.transaction():
            self._cancel_stopped()
            started = self._start(Priority.PERSON, STRIDE)
            self._release_due()
            if desk.background:
                self._follow_clock()
                for trigger in store.triggers.due(desk.now, STRIDE):
                    self._with_trigger(trigger, self._tick)
            if desk.background and not desk.paused:
                free = desk.config.limits.parallel_runs - len(self._slots)
                started += self._start(Priority.INSTANT, STRIDE)
                in_slots = self._start(Priority.BACKGROUND, free) if free > 0 else []
                self._slots.update(slow.run for slow in in_slots)
                started += in_slots
            times = (store.runs.earliest(), store.triggers.earliest() if desk.background else None)
        for slow in started:
            self.tasks[slow.run] = asyncio.create_task(self._drive(slow))
        self._set_alarm(min((at for at in times if at is not None), default=None))

    async def _drive(self, slow: PendingStep) -> None:
        try:
            await self.runner.drive(slow)
        finally:
            self._forget(slow.run, asyncio.current_task())

    def _forget(self, run: int, task: asyncio.Task[None] | None) -> None:
        if self.tasks.get(run) is task:
            del self.tasks[run]
            self._slots.discard(run)
            self._progress.end(run)
            self._desk.store.on_commit()

    def _start(self, priority: Priority, limit: int) -> list[PendingStep]:
        """Two runs of one thread may be listed together, so each is checked at its turn."""
        runs = self._desk.store.runs
        started = (self.runner.proceed(run, _claim) for run in runs.startable(priority, limit))
        return [slow for slow in started if slow]

    def _cancel_stopped(self) -> None:
        while self._desk.halted:
            number = self._desk.halted.pop()
            run = self._desk.store.runs.find(number)
            if number in self.tasks and not (run and run.state == "running"):
                self.tasks[number].cancel()
                # One that is cancelled before it begins never reaches its `finally`.
                self.tasks[number].add_done_callback(partial(self._forget, number))

    def _release_due(self) -> None:
        for run in self._desk.store.runs.due(self._desk.now, STRIDE):
            self.runner.proceed(run, _release)

    def _with_trigger(self, number: int, act: Callable[[Desk, Trigger], None]) -> None:
        desk = self._desk
        try:
            with desk.store.transaction():
                act(desk, desk.store.triggers.get(number))
        except Exception as error:
            log.exception("Trigger %d broke", number)
            chat, name = desk.store.triggers.disarm(number)
            warn(desk, chat, f"The schedule of {name} broke ({error!r}), and is switched off.")

    def _follow_clock(self) -> None:
        """After the clock was set back, nothing may be left waiting for a far-off time."""
        store, now = self._desk.store, self._desk.now
        if self._latest is None or now < self._latest - SET_BACK_SECONDS:
            future = store.triggers.armed_after(now + SET_BACK_SECONDS)
            for number in future:
                self._with_trigger(number, arm)
            if self._latest or future or store.runs.any_due_made_after(now + SET_BACK_SECONDS):
                store.runs.make_all_due(now)
        self._latest = now

    def _set_alarm(self, at: float | None) -> None:
        if self._alarm and self._alarm[0] == at:
            return
        if self._alarm:
            self._alarm[1].cancel()
        self._alarm = None if at is None else (at, self._desk.clock.call_at(at, self._ring))

    def _ring(self) -> None:
        if self._alarm and self._desk.now < self._alarm[0]:  # the clock was set back
            self._latest = max(self._alarm[0], self._desk.now + 2 * SET_BACK_SECONDS)
        self._alarm = None
        self._desk.store.on_commit()

    async def aclose(self) -> None:
        """Runs at work stay `running` in the store, and the next start recovers them."""
        self._set_alarm(None)
        tasks = list(self.tasks.values())
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


def _claim(ctx: RunContext) -> None:
    if ctx.desk.store.runs.is_startable(ctx.run.id):
        ctx.run.state = "running"
        if ctx.is_awaited:
            invalidate(ctx.desk, f"queued:{ctx.run.id}")


def _release(ctx: RunContext) -> None:
    if not (ctx.run.waits_for == "cap" and still_held(ctx)):
        make_ready(ctx.desk, ctx.run)
