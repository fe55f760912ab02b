"""Awaits a run's slow steps, outside any transaction, and records each result before the next."""

import asyncio
import contextlib
import logging
import time
from collections import deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from bot.agent.context import tokens_of
from bot.agent.steps import Action, ModelRequest
from bot.async_calls import AsyncCalls
from bot.authority import Origin
from bot.delivery.enqueue import warn
from bot.delivery.progress import ProgressDisplay
from bot.engine import approval_card, budget, model_reply, model_request, run_state
from bot.engine.advance import SlowStep, advance, ask_approval, record_outcome
from bot.engine.context import RunContext, Runtime
from bot.errors import Refusal
from bot.models.messages import ModelError, Usage
from bot.store.database import StoreFailure
from bot.tools.context import ToolContext, ToolServices
from bot.tools.gate import Gate, NeedsApproval
from bot.tools.tool import Outcome

log = logging.getLogger(__name__)

Record = Callable[[RunContext], None]  # writes a result, inside a transaction


@dataclass(frozen=True)
class PendingStep:
    run: int
    perform: Callable[[], Awaitable[Record | None]]  # returns None if there is nothing to record
    seconds: float  # the time that the run has left
    calls: AsyncCalls


@dataclass
class WriteSpan:
    """A time, by the machine's own clock, during which a run may have changed files."""

    workspace: Path
    thread: int
    origin: Origin
    began: float
    ended: float | None = None


class Runner:
    def __init__(self, runtime: Runtime, services: ToolServices, progress: ProgressDisplay) -> None:
        self._runtime, self._store = runtime, runtime.store
        self._services, self.progress = services, progress
        self._open_spans: dict[int, WriteSpan] = {}
        self.write_spans: deque[WriteSpan] = deque(maxlen=256)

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
        if isinstance(step, Action):
            started = partial(self._mark_started, run.id, step.key)
            gate = Gate(ctx.authority, ctx.grants, approval_card.approved(ctx, step.key), started)
            tool_ctx = ToolContext(self._services, ctx.workspace, gate)
            limit = model_request.output_limit(ctx) if step.tool else 0
            perform = partial(self._act, step, tool_ctx, limit)
        elif isinstance(step, ModelRequest):
            perform = partial(self._ask_model, run.id, step)
        else:
            perform = step.make_call
        if run.wake.by == "person":
            self.progress.begin(ctx.chat, run.id, step.tool if isinstance(step, Action) else "")
        seconds = ctx.config.limits.run_minutes * 60 - run.seconds
        return PendingStep(run.id, perform, seconds, ctx.calls)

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
            began = time.monotonic()
            try:
                async with asyncio.timeout(max(step.seconds, 1)):
                    record = await step.perform()
            except TimeoutError:
                why = "The run was stopped at its time limit (limits.run_minutes)."
                record = partial(run_state.fail, why=why, permanent=True)
            except Exception as error:
                log.exception("A step of run %d broke", step.run)
                record = partial(run_state.fail, why=f"keepat hit an error of its own ({error!r}).")
            finally:
                if span := self._open_spans.pop(step.run, None):
                    span.ended = time.time()
            # The workspace may have changed during a recorded step, so earlier reads are dropped.
            calls = None if record else step.calls
            record = record and partial(_timed, record, time.monotonic() - began)
            step = await self._store.commit(partial(self.proceed, step.run, record, calls))

    async def _act(self, action: Action, tool_ctx: ToolContext, limit: int) -> Record:
        """With a `limit`, the output is for the model and is clipped to that length."""
        try:
            await tool_ctx.workspace.create()
            outcome = await action.do(tool_ctx)
        except NeedsApproval as asked:
            return partial(ask_approval, action=action, need=asked.need)
        except (Refusal, ModelError, OSError) as error:
            outcome = Outcome(remark=str(error), ok=False)
        if limit and len(text := self._store.clean(outcome.output)) > limit:
            outcome = replace(outcome, output=await tool_ctx.workspace.clip_output(text, limit))
        return partial(record_outcome, key=action.key, tool=action.tool, outcome=outcome)

    async def _ask_model(self, run: int, step: ModelRequest) -> Record:
        on_text = (lambda _: None) if step.key else partial(self.progress.write, run)
        try:
            reply = await self._runtime.models.complete(step.model, step.request, on_text)
        except ModelError as error:
            return partial(model_reply.record_error, step=step, error=error)
        except asyncio.CancelledError:
            self._charge_cut_off(run, step)
            raise
        return partial(model_reply.record_reply, step=step, reply=reply)

    def _charge_cut_off(self, number: int, step: ModelRequest) -> None:
        """A provider bills a cancelled call, so an estimate of its prompt is charged."""
        tokens = tokens_of(step.request)
        usd = self._runtime.models.price(step.model, Usage(input=tokens)) or 0
        with contextlib.suppress(StoreFailure), self._store.transaction():
            if run := self._store.runs.readable(number):
                budget.charge(RunContext(self._runtime, run), Usage(input=tokens, usd=usd))

    def _mark_started(self, number: int, step: str) -> None:
        with self._store.transaction():
            run = self._store.runs.get(number)
            if run.state != "running":
                raise asyncio.CancelledError
            run.started_step, run.changed_at = step, run.changed_at or time.time()
            self._store.runs.save(run)
            origin = RunContext(self._runtime, run).caused_origin
        if number not in self._open_spans:
            span = WriteSpan(Path(run.workspace), run.thread, origin, time.time())
            self._open_spans[number] = span
            self.write_spans.append(span)


def _timed(record: Record, seconds: float, ctx: RunContext) -> None:
    """Add a step's time to the run's, unless it was lost to an outage of the model."""
    outages = ctx.run.outages
    record(ctx)
    if ctx.run.outages <= outages and ctx.run.ended is None:
        ctx.run.seconds += seconds
        if ctx.run.state != "running":
            ctx.store.runs.save(ctx.run)
