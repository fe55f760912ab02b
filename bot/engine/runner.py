"""Awaits a run's slow steps, outside any transaction, and records each result before the next."""

import asyncio
import contextlib
import dataclasses
import logging
import time
from collections import deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from bot.agent.steps import Action, ModelRequest
from bot.async_calls import AsyncCalls
from bot.authority import Origin
from bot.delivery.enqueue import warn
from bot.delivery.progress import ProgressDisplay
from bot.engine import (
    approval_card,
    budget,
    changes,
    exposure,
    model_reply,
    model_request,
    run_state,
)
from bot.engine.advance import SlowStep, advance, ask_approval, record_outcome
from bot.engine.context import RunContext, Runtime
from bot.errors import Refusal
from bot.models.messages import ModelError, Usage, ignore
from bot.store.database import StoreFailure
from bot.tools.context import ToolContext, ToolServices
from bot.tools.gate import Gate, NeedsApproval, Writes
from bot.tools.tool import Outcome
from bot.workspace.checkpoint.checkpoints import Report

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
            approved = approval_card.approved(ctx, step.key)
            writer, gate = (
                changes.StepWriter(ctx, step.key, approved),
                Gate(ctx.authority, ctx.grants, approved),
            )
            gate = dataclasses.replace(
                gate,
                before_change=partial(
                    self._begin_writing,
                    writer,
                    run.id,
                    ctx.workspace.path,
                    run.thread,
                    ctx.caused_origin,
                ),
                check_url=partial(exposure.check_url, self._runtime, run.id, gate),
            )
            tool_ctx = ToolContext(self._services, ctx.workspace, gate)
            limit = model_request.output_limit(ctx) if step.tool else 0
            perform = partial(self._act, run.id, step, tool_ctx, writer, limit)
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

    async def _begin_writing(
        self,
        writer: changes.StepWriter,
        run: int,
        workspace: Path,
        thread: int,
        origin: Origin,
        writes: Writes | None,
    ) -> None:
        await writer.begin(writes)
        if run not in self._open_spans:
            self._open_spans[run] = WriteSpan(workspace, thread, origin, time.time())
            self.write_spans.append(self._open_spans[run])

    async def _act(
        self,
        run: int,
        action: Action,
        tool_ctx: ToolContext,
        writer: changes.StepWriter,
        limit: int,
    ) -> Record:
        """With a `limit`, the output is for the model and is clipped to that length."""
        workspace = tool_ctx.workspace
        try:
            outcome = await _outcome_of(action, tool_ctx)
            report = await writer.end()
        except NeedsApproval as asked:
            self._record_now(run, await writer.end())
            return partial(ask_approval, action=action, need=asked.need)
        except (Exception, asyncio.CancelledError):
            self._record_now(run, await writer.end())
            raise
        if report and report.disarmed:
            names = ", ".join(report.disarmed[:5])
            note = f"keepat set aside what could make git run programs, as *.unreviewed: {names}."
            outcome = replace(outcome, remark=f"{outcome.remark} {note}".strip())
        if limit and outcome.output:
            text = self._store.clean((await workspace.secrets()).redact(outcome.output))
            outcome = replace(
                outcome,
                output=text if len(text) <= limit else await workspace.clip_output(text, limit),
            )

        def record(ctx: RunContext) -> None:
            if report:
                changes.record(ctx.store, run, report)
            record_outcome(ctx, action.key, action.tool, outcome)
            if outcome.ok:
                action.then(ctx.store, outcome)

        return record

    def _record_now(self, run: int, report: Report | None) -> None:
        if report:
            with contextlib.suppress(StoreFailure), self._store.transaction():
                changes.record(self._store, run, report)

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


async def _outcome_of(action: Action, tool_ctx: ToolContext) -> Outcome:
    try:
        await tool_ctx.workspace.create()
        return await action.do(tool_ctx)
    except (Refusal, ModelError, OSError) as error:
        return Outcome(remark=str(error), ok=False)


def _timed(record: Record, seconds: float, ctx: RunContext) -> None:
    """Add a step's time to the run's, unless it was lost to an outage of the model."""
    outages = ctx.run.outages
    record(ctx)
    if ctx.run.outages <= outages and ctx.run.ended is None:
        ctx.run.seconds += seconds
        if ctx.run.state != "running":
            ctx.store.runs.save(ctx.run)
