"""Starts the runs that are due and free to start, after each commit and when its timer fires."""

import asyncio
import logging
from collections.abc import Callable
from functools import partial
from typing import Protocol

from bot.config import Config
from bot.delivery.enqueue import invalidate, warn
from bot.engine import budget, job_state, queue
from bot.engine.context import RunContext
from bot.engine.lane import Lane
from bot.engine.runner import PendingStep, Runner
from bot.store import CardKind, Priority, Store, Trigger
from scheduler import TimerHandle
from scheduler.clock import SET_BACK_SECONDS

log = logging.getLogger(__name__)

STARTS_AT_ONCE = 8  # background runs in one pass; its commit starts the next pass
BATCH_SIZE = 50  # rows of each sort in one pass, so that a person's turn never waits for long


class Schedules(Protocol):
    """Acts on schedules that are due. It may have work of its own in flight, which is not a run."""

    @property
    def is_busy(self) -> bool: ...

    def tick(self, trigger: Trigger) -> None: ...

    def start_due(self) -> float | None:
        """Returns when to call it again, at the latest."""

    def write_deferred(self) -> None: ...

    async def aclose(self) -> None: ...


class Dispatcher:
    def __init__(
        self, store: Store, config: Config, runner: Runner, schedules: Schedules | None
    ) -> None:
        """Without `schedules`, only people's own runs are started."""
        self._store, self._config, self.runner, self._schedules = store, config, runner, schedules
        self.tasks: dict[int, asyncio.Task[None]] = {}
        self._lane = Lane(lambda: config.limits.parallel_runs)
        self._in_lane: dict[int, int] = {}  # the background runs that have a task, and their chats
        self._alarm: tuple[float, TimerHandle] | None = None
        self._last_pass: float | None = None  # the time of the last pass

    @property
    def is_busy(self) -> bool:
        return bool(self.tasks or (self._schedules and self._schedules.is_busy))

    def start_due(self) -> None:
        store, schedules = self._store, self._schedules
        with store.transaction():
            self._cancel_stopped()
            self.runner.tidy()
            started = self._start(Priority.PERSON, BATCH_SIZE)
            for run in store.runs.due(store.now, BATCH_SIZE):
                self.runner.proceed(run, _release)
            if schedules:
                self._handle_clock_change(schedules)
                for trigger in store.triggers.due(store.now, BATCH_SIZE):
                    self._with_trigger(trigger, partial(self._tick, schedules))
            if schedules and not store.paused:
                started += self._start(Priority.INSTANT, BATCH_SIZE) + self._start_background()
            times = [store.runs.earliest()]
            if schedules:
                times += [schedules.start_due(), store.triggers.earliest(store.now)]
        for step in started:
            self.tasks[step.run] = task = asyncio.create_task(self.runner.drive(step))
            task.add_done_callback(partial(self._forget, step.run))
        self._set_alarm(min((at for at in times if at is not None), default=None))

    def _forget(self, run: int, task: asyncio.Task[None]) -> None:
        if self.tasks.get(run) is task:
            del self.tasks[run]
            if run in self._in_lane:
                self._lane.release(self._in_lane.pop(run))
            self.runner.progress.end(run)
            self._store.on_commit()

    def _start(self, priority: Priority, limit: int) -> list[PendingStep]:
        """Two runs of one thread may be listed together, so `_claim` checks each again."""
        runs = self._store.runs.startable(priority, limit)
        return [step for run in runs if (step := self.runner.proceed(run, _claim))]

    def _start_background(self) -> list[PendingStep]:
        store, lane, started = self._store, self._lane, []
        room = min(lane.free, STARTS_AT_ONCE)
        for run in (
            store.runs.startable(Priority.BACKGROUND, room, lane.full_chats) if room > 0 else ()
        ):
            row = store.runs.readable(run)
            if (not row or lane.has_room(row.chat)) and (step := self.runner.proceed(run, _claim)):
                lane.take(step.chat)
                self._in_lane[run] = step.chat
                started.append(step)
        return started

    def _cancel_stopped(self) -> None:
        while self._store.runs.stopped:
            number = self._store.runs.stopped.pop()
            run = self._store.runs.find(number)
            if number in self.tasks and not (run and run.state == "running"):
                self.tasks[number].cancel()

    def _tick(self, schedules: Schedules, trigger: Trigger) -> None:
        """An earlier tick of this pass may have ended its job, as a loop's end does a timer's."""
        if trigger.next_at is not None and trigger.next_at <= self._store.now:
            schedules.tick(trigger)

    def _with_trigger(self, number: int, act: Callable[[Trigger], None]) -> None:
        store = self._store
        try:
            with store.transaction():
                if trigger := store.triggers.find(number):
                    act(trigger)
        except Exception as error:
            log.exception("Trigger %d broke", number)
            chat, name = store.triggers.disarm(number)
            warn(store, chat, f"The schedule of {name} broke ({error!r}), and is switched off.")

    def _handle_clock_change(self, schedules: Schedules) -> None:
        """If the clock was set back, rearm the triggers and make all delayed runs due."""
        store, now = self._store, self._store.now
        if self._last_pass is None or now < self._last_pass - SET_BACK_SECONDS:
            schedules.write_deferred()
            future = store.triggers.armed_after(now + SET_BACK_SECONDS)
            for number in future:
                self._with_trigger(number, partial(job_state.arm, store))
            if self._last_pass or future or store.runs.any_due_made_after(now + SET_BACK_SECONDS):
                store.runs.make_all_due(now)
        self._last_pass = now

    def _set_alarm(self, at: float | None) -> None:
        if self._alarm and self._alarm[0] == at:
            return
        if self._alarm:
            self._alarm[1].cancel()
        self._alarm = None if at is None else (at, self._store.clock.call_at(at, self._on_alarm))

    def _on_alarm(self) -> None:
        if self._alarm and self._store.now < self._alarm[0]:  # the clock was set back
            self._last_pass = max(self._alarm[0], self._store.now + 2 * SET_BACK_SECONDS)
        self._alarm = None
        self._store.on_commit()

    async def aclose(self) -> None:
        """Cancel the tasks. Their runs stay `running`, and the next start recovers them."""
        self._set_alarm(None)
        tasks = list(self.tasks.values())
        for task in tasks:
            task.cancel()
        if self._schedules:
            await self._schedules.aclose()
        await asyncio.gather(*tasks, return_exceptions=True)
        await self.runner.aclose()


def _claim(ctx: RunContext) -> None:
    if ctx.store.runs.is_startable(ctx.run.id):
        ctx.run.state, ctx.run.workspace = "running", str(ctx.workspace.path)
        if ctx.person_waits:
            invalidate(ctx.store, CardKind.QUEUED, ctx.run.id)


def _release(ctx: RunContext) -> None:
    if not (ctx.run.waits_for == "cap" and budget.still_held(ctx)):
        queue.make_ready(ctx.store, ctx.run)
