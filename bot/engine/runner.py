"""Does a run's slow steps, outside any transaction, and records each before the next."""

import asyncio
import contextlib
import logging
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bot.agent.context import tokens_of
from bot.agent.steps import Action, ModelRequest
from bot.authority import Origin
from bot.delivery.enqueue import warn
from bot.delivery.progress import ProgressDisplay
from bot.engine import budget
from bot.engine.advance import advance, ask_approval, record_outcome, tool_context
from bot.engine.context import RunContext
from bot.engine.desk import Desk
from bot.engine.model_reply import record_fault, record_reply
from bot.engine.run_state import fail
from bot.errors import Refusal
from bot.models.messages import ModelError, Usage
from bot.store.database import StoreFailure
from bot.tools.context import ToolContext
from bot.tools.gate import NeedsApproval
from bot.tools.tool import Outcome, ToolError

log = logging.getLogger(__name__)

Record = Callable[[RunContext], None]


@dataclass(frozen=True)
class PendingStep:
    """A step that is under way."""

    run: int
    step: Action | ModelRequest
    tool_ctx: ToolContext | None
    seconds: float  # that the run has left


@dataclass
class WriteSpan:
    """A span, by the machine's own clock, in which a run may have changed files."""

    workspace: Path
    thread: int
    origin: Origin
    began: float
    ended: float | None = None


class Runner:
    def __init__(self, desk: Desk, progress: ProgressDisplay) -> None:
        self._desk = desk
        self._progress = progress
        self._open_acts: dict[int, WriteSpan] = {}
        self.acts: deque[WriteSpan] = deque(maxlen=256)

    def proceed(self, run: int, record: Record) -> PendingStep | None:
        """Record something about a run and take its quick steps. Call this in a transaction.

        Whatever goes wrong here fails that run and no other.
        """
        store = self._desk.store
        try:
            with store.transaction():
                if not (row := store.runs.find(run)) or row.ended is not None:
                    return None
                ctx = RunContext(self._desk, row)
                record(ctx)
                return self._prepare(ctx, advance(ctx))
        except Exception as error:
            log.exception("Run %d broke", run)
            self._give_up(run, f"keepat hit an error of its own ({error!r}); the log has details.")
            return None

    def _prepare(self, ctx: RunContext, step: Action | ModelRequest | None) -> PendingStep | None:
        if step is None:
            return None
        run, tool_ctx = ctx.run, None
        if isinstance(step, Action):
            tool_ctx = tool_context(ctx, step.key, partial(self._mark_started, run.id, step.key))
        if run.wake.by == "person":
            self._progress.begin(ctx, step.tool if isinstance(step, Action) else "")
        return PendingStep(
            run.id, step, tool_ctx, self._desk.config.limits.run_minutes * 60 - run.seconds
        )

    def _give_up(self, run: int, why: str) -> None:
        desk = self._desk
        try:
            with desk.store.transaction():
                fail(RunContext(desk, desk.store.runs.get(run)), why, permanent=True)
        except Exception:
            log.exception("Run %d could not even be ended", run)
            warn(desk, desk.store.runs.abandon(run, why, desk.now), f"A run failed: {why}")

    async def drive(self, slow: PendingStep | None) -> None:
        """Carry a run on until it ends or is set aside."""
        while slow:
            began = time.monotonic()
            try:
                async with asyncio.timeout(max(slow.seconds, 1)):
                    record = await self._perform(slow)
            except TimeoutError:
                why = "The run was stopped at its time limit (limits.run_minutes)."
                record = partial(fail, why=why, permanent=True)
            finally:
                if act := self._open_acts.pop(slow.run, None):
                    act.ended = time.time()
            timed = partial(_timed, record, time.monotonic() - began)
            slow = await self._desk.store.commit(partial(self.proceed, slow.run, timed))

    async def _perform(self, slow: PendingStep) -> Record:
        try:
            if isinstance(slow.step, ModelRequest):
                return await self._consult(slow.run, slow.step)
            assert slow.tool_ctx
            return await _work(slow.step, slow.tool_ctx)
        except Exception as error:
            log.exception("A step of run %d broke", slow.run)
            return partial(fail, why=f"keepat hit an error of its own ({error!r}).")

    async def _consult(self, run: int, step: ModelRequest) -> Record:
        on_text = (lambda _: None) if step.key else partial(self._progress.write, run)
        try:
            reply = await self._desk.models.complete(step.model, step.request, on_text)
        except ModelError as error:
            return partial(record_fault, step=step, error=error)
        except asyncio.CancelledError:
            self._charge_cut_off(run, step)
            raise

        def record(ctx: RunContext) -> None:
            budget.charge(ctx, reply.usage)
            record_reply(ctx, step, reply)

        return record

    def _charge_cut_off(self, number: int, step: ModelRequest) -> None:
        """A provider bills a call that is hung up on, so its prompt is counted, as an estimate."""
        desk, tokens = self._desk, tokens_of(step.request)
        usage = Usage(input=tokens, usd=desk.models.price(step.model, Usage(input=tokens)) or 0)
        with contextlib.suppress(StoreFailure), desk.store.transaction():
            if run := desk.store.runs.readable(number):
                budget.charge(RunContext(desk, run), usage)

    def _mark_started(self, number: int, step: str) -> None:
        store = self._desk.store
        with store.transaction():
            run = store.runs.get(number)
            if run.state != "running":
                raise asyncio.CancelledError
            run.started_step, run.changed_at = step, run.changed_at or time.time()
            store.runs.save(run)
            ctx = RunContext(self._desk, run)
            act = WriteSpan(ctx.workspace, run.thread, ctx.onward, time.time())
        if self._open_acts.setdefault(number, act) is act:
            self.acts.append(act)


def _timed(record: Record, seconds: float, ctx: RunContext) -> None:
    """Time lost to an outage is not the run's."""
    outages = ctx.run.outages
    record(ctx)
    if ctx.run.outages <= outages and ctx.run.ended is None:
        ctx.run.seconds += seconds
        if ctx.run.state != "running":
            ctx.desk.store.runs.save(ctx.run)


async def _work(work: Action, tool_ctx: ToolContext) -> Record:
    try:
        tool_ctx.workspace.mkdir(parents=True, exist_ok=True)
        outcome = await work.do(tool_ctx)
    except NeedsApproval as asked:
        return partial(ask_approval, work=work, need=asked.need)
    except (ToolError, Refusal, ModelError, OSError) as error:
        outcome = Outcome(remark=str(error), ok=False)
    return partial(record_outcome, key=work.key, tool=work.tool, outcome=outcome)
