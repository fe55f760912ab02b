"""Awaits an `Action`: behind its gate, between two checkpoints, and with its output clipped."""

import asyncio
import contextlib
import dataclasses
from collections import deque
from collections.abc import Awaitable, Callable
from functools import partial

import msgspec
from msgspec.structs import replace

from bot.agent.steps import Action
from bot.chat_settings import zone_of
from bot.engine import approval_card, exposure, model_request, run_state, steering
from bot.engine.advance import ask_approval, record_outcome
from bot.engine.background import Background
from bot.engine.changes import StepWriter, WriteSpan
from bot.engine.context import RunContext, Runtime
from bot.errors import Refusal
from bot.models.messages import ModelError
from bot.store.database import StoreFailure
from bot.tools.context import ToolContext, ToolServices
from bot.tools.gate import Gate, NeedsApproval
from bot.tools.tool import NotYet, Outcome
from bot.workspace.checkpoint.checkpoints import Report
from scheduler import local

Record = Callable[[RunContext], None]  # writes a result, inside a transaction


class Actions:
    def __init__(self, runtime: Runtime, services: ToolServices) -> None:
        self._runtime, self._store, self.services = runtime, runtime.store, services
        self.background = Background(runtime)
        self.write_spans: deque[WriteSpan] = deque(maxlen=256)

    def prepare(self, ctx: RunContext, action: Action) -> Callable[[], Awaitable[Record]]:
        approved = approval_card.approved(ctx, action.key)
        writer = StepWriter(ctx, action.key, approved, self.write_spans)
        gate = Gate(ctx.authority, ctx.grants, approved, writer.begin)
        gate = dataclasses.replace(
            gate, check_url=partial(exposure.check_url, self._runtime, ctx.run.id, gate)
        )
        now = local(ctx.store.now, zone_of(ctx.config, ctx.settings))
        processes = self.background.group_of(ctx)
        tool_ctx = ToolContext(self.services, ctx.workspace, gate, processes, now)
        limit = model_request.output_limit(ctx) if action.tool else 0
        return partial(self._act, ctx.run.id, action, tool_ctx, writer, limit)

    async def _act(
        self, run: int, action: Action, tool_ctx: ToolContext, writer: StepWriter, limit: int
    ) -> Record:
        """With a `limit`, the output is for the model and is clipped to that length."""
        try:
            try:
                outcome = await _outcome_of(action, tool_ctx)
            finally:
                self.background.adopt(run, tool_ctx.processes, writer)
            report = await writer.end()
        except (Exception, asyncio.CancelledError) as error:
            if report := await writer.end():
                with contextlib.suppress(StoreFailure), self._store.transaction():
                    writer.record(report)
            if isinstance(error, NeedsApproval):
                return partial(ask_approval, action=action, need=error.need)
            if isinstance(error, NotYet):
                return partial(_wait, error)
            raise
        outcome = _with_disarmed(outcome, report)
        if limit and outcome.output:
            text = self._store.clean((await tool_ctx.workspace.secrets()).redact(outcome.output))
            text = text if len(text) <= limit else await tool_ctx.workspace.clip_output(text, limit)
            outcome = replace(outcome, output=text)

        def record(ctx: RunContext) -> None:
            writer.record(report)
            record_outcome(ctx, action.key, action.tool, outcome)
            if outcome.ok:
                action.then(ctx.store, outcome)

        return record


async def _outcome_of(action: Action, tool_ctx: ToolContext) -> Outcome:
    try:
        await tool_ctx.workspace.create()
        return await action.do(tool_ctx)
    except (Refusal, ModelError, OSError) as error:
        return Outcome(remark=str(error), ok=False)


def _with_disarmed(outcome: Outcome, report: Report | None) -> Outcome:
    if not (report and report.disarmed):
        return outcome
    names = ", ".join(report.disarmed[:5])
    note = f"keepat set aside what could make git run programs, as *.unreviewed: {names}."
    return replace(outcome, remark=f"{outcome.remark} {note}".strip())


def _wait(not_yet: NotYet, ctx: RunContext) -> None:
    ctx.run.memo = msgspec.json.decode(
        ctx.store.secrets.redact_bytes(msgspec.json.encode(not_yet.memo))
    )
    ctx.show_doing(str(not_yet))
    if run_state.wait(ctx, "change", not_yet.until):
        steering.interrupt_wait(ctx)
