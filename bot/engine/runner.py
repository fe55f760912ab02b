"""Awaits a run's slow steps, outside any transaction, and records each result before the next."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial

from bot.agent.steps import Action, ModelRequest
from bot.async_calls import AsyncCalls
from bot.delivery.enqueue import warn
from bot.delivery.progress import ProgressDisplay
from bot.engine import (
    budget,
    model_reply,
    run_state,
)
from bot.engine.actions import Actions, Record
from bot.engine.advance import EndWorker, SlowStep, advance
from bot.engine.context import RunContext, Runtime
from bot.engine.lane import Lane
from bot.models.messages import ModelError, Usage, ignore
from bot.store.database import StoreFailure
from bot.tools.context import ToolServices
from bot.workers.choice import WorkerModel
lazy from bot.engine.worker_runner import WorkerRunner

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class PendingStep:
    run: int
    chat: int
    perform: Callable[[], Awaitable[Record | None]]  # returns None if there is nothing to record
    seconds: float  # the time that the run has left
    calls: AsyncCalls
    lane: Lane | None  # in which it needs a place first


class Runner:
    def __init__(self, runtime: Runtime, services: ToolServices, progress: ProgressDisplay) -> None:
        self._runtime, self._store = runtime, runtime.store
        self.actions, self.progress = Actions(runtime, services), progress
        self._workers: WorkerRunner | None = None
        self._model_lane = Lane(lambda: runtime.config.limits.parallel_calls)

    @property
    def is_ending_workers(self) -> bool:
        return bool(self._workers and self._workers.ending)

    def tidy(self) -> None:
        """End the processes that no run or job needs any more."""
        self.actions.background.tidy()
        if self._workers:
            self._workers.tidy()

    async def aclose(self) -> None:
        if self._workers:
            await self._workers.aclose()
        await self.actions.background.aclose()

    def _worker_runner(self) -> WorkerRunner:
        self._workers = self._workers or WorkerRunner(self._runtime, self.actions)
        return self._workers

    def proceed(
        self, run: int, record: Record | None, calls: AsyncCalls | None = None
    ) -> PendingStep | None:
        """Record something about a run, then take its quick steps. Call this in a transaction.

        An error here fails that run and no other.
        """
        try:
            with self._store.transaction():
                if not (row := self._store.runs.find(run)) or row.ended is not None:
                    return None
                ctx = RunContext(self._runtime, row, calls)
                if record:
                    record(ctx)
                return self._prepare(ctx, step) if (step := advance(ctx)) else None
        except Exception as error:
            log.exception("Run %d broke", run)
            self._give_up(run, f"keepat hit an error of its own ({error!r}); the log has details.")
            return None

    def _prepare(self, ctx: RunContext, step: SlowStep) -> PendingStep:
        run = ctx.run
        perform: Callable[[], Awaitable[Record | None]]
        lane = None
        if isinstance(step, Action):
            perform = self.actions.prepare(ctx, step)
        elif isinstance(step, EndWorker):
            perform = partial(self._worker_runner().end, run.id, lets_finish=True)
        elif isinstance(step, ModelRequest) and isinstance(step.model, WorkerModel):
            perform = self._worker_runner().prepare(ctx, step, partial(self.progress.write, run.id))
        elif isinstance(step, ModelRequest):
            perform = partial(self._ask_model, run.id, step)
            lane = None if ctx.person_waits else self._model_lane
        else:
            perform = step.make_call
        if run.wake.by == "person":
            self.progress.begin(ctx.chat, run.id, step.tool if isinstance(step, Action) else "")
        seconds = ctx.config.limits.run_minutes * 60 - run.seconds
        return PendingStep(run.id, run.chat, perform, seconds, ctx.calls, lane)

    def _give_up(self, run: int, why: str) -> None:
        store = self._store
        try:
            with store.transaction():
                run_state.fail(RunContext(self._runtime, store.runs.get(run)), why, permanent=True)
        except Exception:
            log.exception("Run %d could not even be ended", run)
            warn(store, store.runs.abandon(run, why, store.now), f"A run failed: {why}")

    async def drive(self, step: PendingStep | None) -> None:
        """Take step after step until the run ends or waits."""
        while step:
            try:
                async with step.lane.place(step.chat) if step.lane else contextlib.nullcontext():
                    began = time.monotonic()
                    async with asyncio.timeout(max(step.seconds, 1)):
                        record = await step.perform()
            except TimeoutError:
                why = "The run was stopped at its time limit (limits.run_minutes)."
                record = partial(run_state.fail, why=why, permanent=True)
            except Exception as error:
                log.exception("A step of run %d broke", step.run)
                record = partial(run_state.fail, why=f"keepat hit an error of its own ({error!r}).")
            # The workspace may have changed during a recorded step, so earlier reads are dropped.
            calls = None if record else step.calls
            record = record and partial(_timed, record, time.monotonic() - began)
            step = await self._store.commit(partial(self.proceed, step.run, record, calls))

    async def _ask_model(self, run: int, step: ModelRequest) -> Record:
        on_text = ignore if step.key else partial(self.progress.write, run)
        on_lost = partial(self._charge_lost, run)
        try:
            reply = await self._runtime.models.complete(step.model, step.request, on_text, on_lost)
        except ModelError as error:
            return partial(model_reply.record_error, step=step, error=error)
        return partial(model_reply.record_reply, step=step, reply=reply)

    def _charge_lost(self, number: int, usage: Usage) -> None:
        """A provider also bills a call that is cut off, dropped or cancelled."""
        with contextlib.suppress(StoreFailure), self._store.transaction():
            if run := self._store.runs.readable(number):
                budget.charge(RunContext(self._runtime, run), usage)


def _timed(record: Record, seconds: float, ctx: RunContext) -> None:
    """Add a step's time to the run's, unless it went on an outage or on waiting."""
    outages = ctx.run.outages
    record(ctx)
    if ctx.run.outages <= outages and ctx.run.ended is None and ctx.run.waits_for != "change":
        ctx.run.seconds += seconds
        if ctx.run.state != "running":
            ctx.store.runs.save(ctx.run)
