"""One process of a worker with one ACP session, read as a series of events."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Any

import msgspec

from bot.markup import shorten
from bot.models.messages import ModelError, ToolSpec, ignore
from bot.workers import events, launch
from bot.workers.calls import WorkerCall
from bot.workers.choice import Worker
from bot.workers.failures import SessionDamaged, failure_of
from bot.workers.rpc import (
    INVALID_PARAMS,
    METHOD_NOT_FOUND,
    Connection,
    Json,
    ProtocolError,
    RpcError,
)
from bot.workers.tool_server import ToolServer
from bot.workers.usage import Cost, Meter, Tokens, Totals
from bot.workspace.program import Program
from bot.workspace.workspace import Workspace

PROTOCOL_VERSION = 1
START_SECONDS = 45  # for each request before the first prompt
SILENT_SECONDS = 600  # with no message and no tool at work, it counts as hung
CALL_SECONDS = 45  # agents give up on an MCP call after a minute, so a later result is a prompt
CANCEL_SECONDS, LAST_WORDS_SECONDS = 10, 20
MAX_TEXT_CHARACTERS = 1_000_000
_INTERRUPTED = "Stop here. keepat's next message says how this went.", False


class Session:
    _program: Program
    _rpc: Connection
    _reading: asyncio.Task[None]

    def __init__(self, worker: Worker, tools: Sequence[ToolSpec]) -> None:
        self.worker, self.id, self.was_loaded = worker, "", False
        self.meter, self.has_answered = Meter(), False
        self.on_text: Callable[[str], None] = ignore
        self._tools = ToolServer(tools, self._on_tool_call)
        self._events: asyncio.Queue[events.Event | ModelError] = asyncio.Queue()
        self._waiting: list[events.ToolCalled | events.PermissionAsked] = []
        self._calls: dict[str, WorkerCall] = {}
        self._prompt: asyncio.Future[Any] | None = None
        self._is_listening = False  # false before a prompt, and once it has been interrupted
        self._text = ""  # what it has said since its last call began
        self._preamble = ""  # what it said before that, and no event has carried yet

    @property
    def program(self) -> Program:
        return self._program

    @property
    def is_working(self) -> bool:
        """Whether one of its own tools may be running."""
        asked = {
            e.call.tool_call_id for e in self._waiting if isinstance(e, events.PermissionAsked)
        }
        return any(
            not (call.is_over or call.tool_call_id in asked or self._is_ours(call))
            for call in self._calls.values()
        )

    def is_running(self, call_id: str) -> bool:
        return self._is_listening and call_id in self._calls and not self._calls[call_id].is_over

    async def open(
        self,
        workspace: Workspace,
        rights: launch.Rights,
        resume: str = "",
        totals: Totals | None = None,
    ) -> None:
        """Start the process, and load the session `resume` if it can. Raises `ModelError`."""
        try:
            server = await self._tools.open()
            self._program = await launch.start(self.worker, workspace, rights, self._tools)
            reader, writer = self._program.streams
            self._rpc = Connection(reader, writer, self._on_request, self._on_notification)
            self._reading = asyncio.create_task(self._read())
            place = {"cwd": str(self._program.folder), "mcpServers": [server]}
            offered, preset = await self._begin(place, resume, totals), self.worker.preset
            is_bare_reader = not (rights.is_confined or rights.write)
            await self._set_mode(offered, (is_bare_reader and preset.read_only_mode) or preset.mode)
            await self._program.mark_started()
        except BaseException as error:
            await self.aclose()
            if isinstance(error, RpcError):
                raise failure_of(self.worker, error) from None
            raise

    async def _begin(self, place: Json, resume: str, totals: Totals | None) -> object:
        """Returns what the worker says of the session."""
        client = {"name": "keepat", "version": "1"}
        match await self._ask(
            "initialize", protocolVersion=PROTOCOL_VERSION, clientCapabilities={}, clientInfo=client
        ):
            case {"protocolVersion": 1, "agentCapabilities": {"loadSession": True}} if resume:
                self.meter.totals = totals or Totals()
                try:
                    reply = await self._ask("session/load", sessionId=resume, **place)
                    self.id, self.was_loaded = resume, True
                except RpcError:
                    pass  # The same process can start a new session.
                except ModelError as error:
                    raise SessionDamaged(str(error)) from None
            case {"protocolVersion": 1}:
                pass
            case other:
                raise self._nonsense(f"its greeting was {shorten(str(other), 120)}")
        if not self.was_loaded:
            self.meter.totals = Totals()
            match reply := await self._ask("session/new", **place):
                case {"sessionId": str(number)}:
                    self.id = number
                case _:
                    raise self._nonsense("it gave its session no id")
        return reply

    async def _set_mode(self, offered: object, mode: str) -> None:
        match offered:
            case {"modes": {"availableModes": [*modes]}} if mode:
                if any(isinstance(each, dict) and each.get("id") == mode for each in modes):
                    await self._ask("session/set_mode", sessionId=self.id, modeId=mode)

    async def _ask(self, method: str, **params: object) -> Any:
        reply = self._rpc.request(method, **params)
        await asyncio.wait(
            [reply, self._reading], timeout=START_SECONDS, return_when=asyncio.FIRST_COMPLETED
        )
        if reply.done():
            return reply.result()
        raise self._failure(START_SECONDS)

    async def prompt(self, text: str) -> None:
        """Interrupt what it is doing, and give it a new message."""
        self.interrupt()
        if not await self._wait_for_prompt(CANCEL_SECONDS):
            raise self._failure(CANCEL_SECONDS)
        left = [self._events.get_nowait() for _ in range(self._events.qsize())]
        for event in left:
            if isinstance(event, events.CallEnded) or self._reading.done():
                self._events.put_nowait(event)
        self._text, self._preamble, self._is_listening = "", "", True
        self._calls.clear()
        blocks = [{"type": "text", "text": text}]
        self._prompt = self._rpc.request("session/prompt", sessionId=self.id, prompt=blocks)
        self._prompt.add_done_callback(self._on_answer)

    def interrupt(self) -> None:
        self._cancel()
        self._stop_listening()

    def _cancel(self) -> None:
        if self._prompt and not self._prompt.done():
            self._rpc.notify("session/cancel", sessionId=self.id)

    def _stop_listening(self) -> None:
        self._is_listening = False
        for event in filter(events.is_awaited, self._waiting):
            if isinstance(event, events.ToolCalled):
                event.result.set_result(_INTERRUPTED)
            else:
                event.is_allowed.set_result(None)

    async def _wait_for_prompt(self, seconds: float) -> bool:
        if not self._prompt:
            return True
        await asyncio.wait(
            [self._prompt, self._reading], timeout=seconds, return_when=asyncio.FIRST_COMPLETED
        )
        return self._prompt.done()

    async def next_event(self) -> events.Event:
        """Raises `ModelError`."""
        loop = asyncio.get_running_loop()
        self._rpc.heard_at = loop.time()
        while True:
            try:
                async with asyncio.timeout_at(self._rpc.heard_at + SILENT_SECONDS):
                    event = await self._events.get()
            except TimeoutError:
                if self.is_working:
                    self._rpc.heard_at = loop.time()
                elif loop.time() + 0.01 >= self._rpc.heard_at + SILENT_SECONDS:
                    raise self._failure(SILENT_SECONDS) from None
            else:
                if isinstance(event, ModelError):
                    raise event
                return event

    async def finish(self) -> None:
        """Let it end its prompt, since that is when agents report what they have spent."""
        self._stop_listening()
        if not await self._wait_for_prompt(LAST_WORDS_SECONDS):
            self._cancel()
            await self._wait_for_prompt(1)

    async def aclose(self) -> None:
        self.interrupt()
        try:
            if hasattr(self, "_reading"):
                self._reading.cancel()
                await self._program.aclose()
        finally:
            self._tools.close()

    # What the worker sends

    async def _read(self) -> None:
        try:
            await self._rpc.serve()
            ending = await self._program.ending()
        except ProtocolError as error:
            self._ending = self._nonsense(str(error))
        else:
            said = self._program.errors or self._rpc.stray
            hint = launch.hint_for(self.worker, self._program, said)
            self._ending = ModelError(
                f"The worker {self.worker.name} {ending}.{said and f' It said: {said}'}{hint}"
            )
        self._events.put_nowait(self._ending)

    def _failure(self, seconds: float) -> ModelError:
        if self._reading.done():
            return self._ending
        if self._rpc.stray:
            return self._nonsense(f"it printed “{self._rpc.stray}”")
        return ModelError(
            f"The worker {self.worker.name} gave no answer for {seconds:g} s, so it was ended."
        )

    def _nonsense(self, what: str) -> ModelError:
        return ModelError(
            f"The worker {self.worker.name} does not speak the Agent Client Protocol, version "
            f"{PROTOCOL_VERSION}: {what}. Check its command in config.yaml."
        )

    def _on_answer(self, prompt: asyncio.Future[Any]) -> None:
        error = prompt.exception()
        reply = prompt.result() if not error and isinstance(prompt.result(), dict) else {}
        self.has_answered |= not error
        with suppress(msgspec.ValidationError):
            self.meter.on_prompt(msgspec.convert(reply.get("usage"), Tokens | None))
        if not (self._is_listening and prompt is self._prompt):
            return
        self._stop_listening()
        if isinstance(error, RpcError):
            self._events.put_nowait(failure_of(self.worker, error))
        elif isinstance(reason := reply.get("stopReason"), str):
            self._events.put_nowait(events.Answered(reason, text=self._text))
        else:
            self._events.put_nowait(self._nonsense("its answer has no stopReason"))

    def _on_notification(self, method: str, params: Json) -> None:
        if method != "session/update" or not isinstance(update := params.get("update"), dict):
            return
        with suppress(msgspec.ValidationError):  # an update that makes no sense is left out
            match update:
                case {"sessionUpdate": "usage_update"}:
                    cost = msgspec.convert(update.get("cost"), Cost | None)
                    tokens = msgspec.convert(update.get("cumulativeUsage"), Tokens | None)
                    self.meter.on_totals(cost, tokens)
                case {"sessionUpdate": "agent_message_chunk", "content": {"text": str(text)}}:
                    if self._is_listening and len(self._text) < MAX_TEXT_CHARACTERS:
                        self._text += text
                        self.on_text(self._text)
                case {"sessionUpdate": "tool_call" | "tool_call_update"} if self._prompt:
                    self._on_call_update(update)

    def _on_call_update(self, update: Json) -> None:
        if update["sessionUpdate"] == "tool_call" and self._known(update).is_over:
            self._calls.pop(str(update.get("toolCallId")))  # some agents use an id again
        before = self._known(update)
        call = self._note(update)
        if self._is_ours(call) or before.is_over:
            return
        if call.is_over:
            self._events.put_nowait(events.CallEnded(call, text=self._preamble))
            self._preamble = ""
        elif call.summary != before.summary:
            self._events.put_nowait(events.CallBegan(call))

    def _note(self, update: Json) -> WorkerCall:
        call = self._known(update).updated(update)
        if call.tool_call_id not in self._calls:
            self._preamble, self._text = f"{self._preamble}\n{self._text}".strip(), ""
        self._calls[call.tool_call_id] = call
        return call

    def _known(self, update: Json) -> WorkerCall:
        number = str(update.get("toolCallId"))
        return self._calls.get(number) or WorkerCall(number)

    def _is_ours(self, call: WorkerCall) -> bool:
        return call.is_of_keepat([tool.name for tool in self._tools.tools])

    def _on_request(self, method: str, params: Json) -> Awaitable[Json]:
        if method != "session/request_permission":
            raise RpcError(METHOD_NOT_FOUND, "Method not found")
        try:
            options = {each["kind"]: each["optionId"] for each in reversed(params["options"])}
            call = self._note(params["toolCall"])
        except msgspec.ValidationError, AttributeError, KeyError, TypeError:
            raise RpcError(INVALID_PARAMS, "Invalid params") from None
        event = events.PermissionAsked(call, asyncio.get_running_loop().create_future())
        self._waiting.append(event)
        if not self._is_listening:
            self._cancel()
            event.is_allowed.set_result(None)
        elif self._is_ours(call):  # keepat's tools pass the gate themselves
            event.is_allowed.set_result(True)
        else:
            self._events.put_nowait(event)
        return self._choose(event, options)

    async def _choose(self, event: events.PermissionAsked, options: Json) -> Json:
        try:
            is_allowed = await event.is_allowed
        finally:
            self._waiting.remove(event)
        # `allow_always` is never chosen, since the worker would then stop asking.
        kinds = {True: ["allow_once"], False: ["reject_once", "reject_always"], None: []}
        chosen = next((options[kind] for kind in kinds[is_allowed] if kind in options), None)
        selected = {"outcome": "selected", "optionId": chosen}
        return {"outcome": {"outcome": "cancelled"} if chosen is None else selected}

    async def _on_tool_call(self, name: str, arguments: str) -> tuple[str, bool]:
        if not self._is_listening:
            self._cancel()
            return _INTERRUPTED
        event = events.ToolCalled(name, arguments, asyncio.get_running_loop().create_future())
        event.text, self._preamble, self._text = f"{self._preamble}\n{self._text}".strip(), "", ""
        self._waiting.append(event)
        self._events.put_nowait(event)
        try:
            if not (await asyncio.wait([event.result], timeout=CALL_SECONDS))[0]:
                self.interrupt()
            return event.result.result()
        finally:
            event.result.cancel()
            self._waiting.remove(event)
