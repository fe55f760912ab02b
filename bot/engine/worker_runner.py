"""Awaits a worker's next event and records it, and ends the workers that no run needs."""

import asyncio
import contextlib
import zlib
from collections.abc import Awaitable, Callable
from functools import partial

import msgspec
from msgspec.structs import replace

from bot.agent import context
from bot.agent.journal import Key
from bot.agent.steps import ModelRequest
from bot.authority import Authority
from bot.engine import budget, model_reply, model_request, run_state, worker_steps
from bot.engine.actions import Actions, Record
from bot.engine.advance import record_outcome
from bot.engine.changes import StepWriter
from bot.engine.context import RunContext, Runtime
from bot.errors import Refusal
from bot.markup import clip
from bot.models.messages import Message, ModelError, OnText, Reply, ToolCall
from bot.store import Entry
from bot.store.database import StoreFailure
from bot.tools.gate import NeedsApproval
from bot.tools.tool import Outcome
from bot.workers import briefing, events, permissions, single_request
from bot.workers.choice import find_worker
from bot.workers.failures import SessionDamaged, UsageLimit
from bot.workers.live import LiveWorker, SavedSession
from bot.workers.session import CALL_SECONDS, Session
from bot.workspace.process import as_seen
from bot.workspace.workspace import Workspace
from scheduler import TimerHandle

PERMISSION_SECONDS = 600  # for which a worker is kept while its card is open
FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS = 5, 900  # at a usage limit
Perform = Callable[[], Awaitable[Record | None]]


class WorkerRunner:
    def __init__(self, runtime: Runtime, actions: Actions) -> None:
        self._runtime, self._store, self._actions = runtime, runtime.store, actions
        self._writers: dict[int, StepWriter] = {}  # of the runs whose worker may be writing
        self._timers: dict[int, TimerHandle] = {}  # of the runs that wait with their worker alive
        self.ending: set[asyncio.Task[None]] = set()

    def prepare(self, ctx: RunContext, step: ModelRequest, on_text: OnText) -> Perform:
        act: Perform
        if step.key:
            act = partial(self._ask_once, ctx, step, ctx.authority is Authority.YOLO)
        elif not (live := self._runtime.workers[ctx.run.id]).session:
            act = partial(self._open, ctx.run.id, live, ctx.workspace, self._writer(ctx))
        else:
            live.session.on_text = on_text
            act = self._prepare_event(ctx, step, live, live.session)
        return partial(self._unless_it_fails, ctx.run.id, step, act)

    async def _unless_it_fails(self, run: int, step: ModelRequest, act: Perform) -> Record | None:
        try:
            return await act()
        except NeedsApproval:  # no checkpoint can be made any more, which its next start asks about
            await self.end(run)
            return None
        except (ModelError, Refusal, OSError) as error:
            await self.end(run)
            failure = error if isinstance(error, ModelError) else ModelError(str(error))
            return partial(_record_error, step, failure)

    async def _ask_once(self, ctx: RunContext, step: ModelRequest, is_yolo: bool) -> Record:
        worker, services = find_worker(ctx.config, step.model.name), self._actions.services
        reply = await single_request.complete(
            worker, step.request, services, ctx.workspace, is_yolo
        )
        return partial(model_reply.record_reply, step=step, reply=reply)

    async def _open(
        self, run: int, live: LiveWorker, workspace: Workspace, writer: StepWriter
    ) -> Record:
        await self._begin_writing(run, live, writer)
        session = Session(live.worker, live.tools)
        try:
            await session.open(workspace, live.rights, live.saved.id, live.saved.totals)
        except SessionDamaged:
            session = Session(live.worker, live.tools)
            await session.open(workspace, live.rights)
        if not session.was_loaded:
            live.told, live.saved = 0, SavedSession(session.id, session.meter.totals)
        live.session = session
        return lambda _: None

    def _prepare_event(
        self, ctx: RunContext, step: ModelRequest, live: LiveWorker, session: Session
    ) -> Perform:
        """Answer what the worker waits for, or else prompt it with what it has not seen."""
        entries = ctx.journal.entries if live.has_prompt else worker_steps.recent_entries(ctx)
        news = [entry for entry in entries if entry.id > live.told]
        result = next((e for e in news if e.role == "tool" or Key.PERMIT.matches(e.key)), None)
        text = _prompt(ctx, live, step.request.system, news)
        must_prompt = not live.has_prompt or any(entry.role == "user" for entry in news)
        if result and not result.detail.ok and Key.PERMIT.matches(result.key):
            answers = ctx.store.questions.answered_for(ctx.run.id, result.key)
            live.denial, must_prompt = text, must_prompt or any(each.comment for each in answers)
        live.told, live.has_prompt = ctx.journal.entries[-1].id, True
        run, workspace, writer = ctx.run.id, ctx.workspace, self._writer(ctx)
        limit = model_request.output_limit(ctx)

        async def next_event() -> Record:
            pending, live.pending = live.pending, None
            paths = (
                result.detail.data.get("paths") if result and events.is_awaited(pending) else None
            )
            await self._begin_writing(run, live, writer, is_needed=bool(paths))
            if paths and isinstance(pending, events.PermissionAsked):
                live.opened_for = pending.call.tool_call_id
                await session.program.open_paths(msgspec.convert(paths, permissions.OpenPaths))
            is_answered = (
                result
                and pending
                and events.answer(pending, result.detail.ok, context.shown_text(result) or "Done.")
            )
            if must_prompt or (result and not is_answered):
                await session.prompt(text)
            event = await session.next_event()
            while (
                isinstance(event, events.Answered)
                and event.stop_reason == "cancelled"
                and live.denial
            ):
                denial, live.denial = live.denial, ""
                await session.prompt(denial)
                event = await session.next_event()
            await self._after(run, live, session, event)
            output = as_seen(event.call.output) if isinstance(event, events.CallEnded) else ""
            redact = (await workspace.secrets()).redact
            event.text = redact(event.text)
            return partial(
                _record_event, step, live, session, event, clip(redact(output), 8 * limit)
            )

        return next_event

    async def _after(
        self, run: int, live: LiveWorker, session: Session, event: events.Event
    ) -> None:
        """Close what was opened for a call that is over, and note the changes made so far."""
        if live.opened_for and not session.is_running(live.opened_for):
            live.opened_for = ""
            await session.program.close_paths()
        if isinstance(event, events.ToolCalled | events.PermissionAsked) and not session.is_working:
            await self._end_writing(run)

    def _writer(self, ctx: RunContext) -> StepWriter:
        return StepWriter(ctx, "", [], self._actions.write_spans)

    async def _begin_writing(
        self, run: int, live: LiveWorker, writer: StepWriter, is_needed: bool = False
    ) -> None:
        """A worker may write without asking, so a write step is open whenever it is not blocked."""
        authority = live.terms[1]
        if run not in self._writers and (is_needed or authority.covers(Authority.SAFE)):
            self._writers[run] = writer
            await writer.begin(permissions.writes_of(authority))

    async def _end_writing(self, run: int) -> None:
        if (writer := self._writers.pop(run, None)) and (report := await writer.end()):
            with contextlib.suppress(StoreFailure), self._store.transaction():
                writer.record(report)

    async def end(self, run: int, *, lets_finish: bool = False) -> None:
        """End the run's worker, and record what it has changed and spent."""
        live = self._runtime.workers.get(run)
        if live and live.session and lets_finish:
            if live.pending:
                events.answer(live.pending, True, "Received. End your turn now.")
            await live.session.finish()
        await asyncio.shield(self._end_soon(run))

    def _end_soon(self, run: int) -> asyncio.Task[None]:
        if timer := self._timers.pop(run, None):
            timer.cancel()
        self.ending.add(
            task := asyncio.create_task(self._close(run, self._runtime.workers.pop(run, None)))
        )
        task.add_done_callback(self.ending.discard)
        return task

    async def _close(self, run: int, live: LiveWorker | None) -> None:
        if live and live.session:
            await live.session.aclose()
            with contextlib.suppress(StoreFailure), self._store.transaction():
                if row := self._store.runs.readable(run):
                    _record_spend(RunContext(self._runtime, row), live, live.session)
        await self._end_writing(run)

    def tidy(self) -> None:
        """A worker outlives a wait only for a while, and only if it is blocked meanwhile."""
        for number, live in [*self._runtime.workers.items()]:
            run = self._store.runs.readable(number)
            is_asking = isinstance(live.pending, events.PermissionAsked)
            if (
                run
                and run.state in ("running", "ready")
                and not (run.state == "ready" and self._store.paused)
            ):
                if timer := self._timers.pop(number, None):
                    timer.cancel()
            elif not (run and run.waits_for in ("person", "change") and live.pending):
                self._end_soon(number)
            elif number not in self._timers:
                at = self._store.now + (PERMISSION_SECONDS if is_asking else CALL_SECONDS)
                self._timers[number] = self._store.clock.call_at(at, partial(self._expire, number))

    def _expire(self, run: int) -> None:
        self._end_soon(run)

    async def aclose(self) -> None:
        for run in [*self._runtime.workers]:
            self._end_soon(run)
        await asyncio.gather(*self.ending, return_exceptions=True)


def _prompt(ctx: RunContext, live: LiveWorker, system: str, news: list[Entry]) -> str:
    instructions, is_resumed = "", False
    past = [entry for entry in news if entry.run != ctx.run.id]
    if not live.has_prompt:
        if (digest := zlib.crc32(system.encode())) != live.saved.instructions:
            instructions, live.saved.instructions = system, digest
        if ctx.settings.sees_chat and not live.told:
            past = ctx.chat_background()
        is_resumed = sum(Key.WORKER.matches(entry.key) for entry in ctx.journal.entries) > 1
    own = [entry for entry in news if entry.run == ctx.run.id and briefing.is_told(entry)]
    return briefing.briefing(instructions, past, own, is_resumed)


def _record_event(
    step: ModelRequest,
    live: LiveWorker,
    session: Session,
    event: events.Event,
    output: str,
    ctx: RunContext,
) -> None:
    """`output` is that of a call that has ended."""
    calls: tuple[ToolCall, ...] = ()
    stamp, redact = worker_steps.stamp(ctx, live), ctx.workspace.known_secrets.redact
    ctx.store.set_setting(f"usage-limit:{ctx.chat.id}:{live.worker.name}", "")
    if isinstance(event, events.ToolCalled | events.PermissionAsked):
        live.pending = event
    match event:
        case events.CallBegan(call=call):
            ctx.show_doing(f"{call.tool} {call.summary}")
            return
        case events.PermissionAsked(call=call):
            data = msgspec.json.decode(redact(msgspec.json.encode(call).decode()))
            key = Key.REQUEST.of(len(ctx.journal.entries))
            live.told = ctx.record("aside", redact(call.summary), key, data=data, opaque=stamp).id
            return
        case events.ToolCalled():
            calls = (ToolCall("", event.name, event.arguments),)
        case events.CallEnded(call=call):
            calls = (ToolCall("", call.tool, redact(call.arguments)),)
    is_cut = isinstance(event, events.Answered) and event.stop_reason == "max_tokens"
    message = Message("assistant", event.text, calls, opaque=stamp)
    model_reply.record_reply(
        ctx, step, Reply(message, session.meter.take(), live.worker.name, is_cut)
    )
    if isinstance(event, events.CallEnded):
        [made], call = ctx.journal.unanswered, event.call
        outcome = Outcome(output, ok=call.status == "completed", exposure=call.exposure)
        record_outcome(ctx, made.id, made.name, outcome)
    live.told = ctx.journal.entries[-1].id


def _record_spend(ctx: RunContext, live: LiveWorker, session: Session) -> None:
    if (usage := session.meter.take()).tokens or usage.usd:
        budget.charge(ctx, usage)
    if not (stamped := [entry for entry in ctx.journal.entries if entry.detail.opaque]):
        return
    stamped[-1].detail = replace(stamped[-1].detail, opaque=worker_steps.stamp(ctx, live))
    ctx.store.entries.save(stamped[-1])
    if (job := ctx.optional_job) and session.has_answered:
        job.settings.unknown_spend = tuple(sorted(session.meter.unknown))
        ctx.store.jobs.save(job)


def _record_error(step: ModelRequest, error: ModelError, ctx: RunContext) -> None:
    """A usage limit may last for days, so unlike another outage it is waited for without end."""
    if not isinstance(error, UsageLimit):
        model_reply.record_error(ctx, step, error)
        return
    store, key = ctx.store, f"usage-limit:{ctx.chat.id}:{step.model.name}"
    delay = min(FIRST_RETRY_SECONDS * 2 ** min(ctx.run.outages, 10), LONGEST_RETRY_SECONDS)
    ctx.run.outages += 1
    if run_state.wait(ctx, "model", store.now + delay) and not store.get_setting(key):
        store.set_setting(key, "told")
        ctx.warn(f"{error}\nI will go on when it is lifted, and nothing is lost.")
