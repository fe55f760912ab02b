"""JSON-RPC 2.0 with one message to a line, which both ACP and MCP use on a pipe."""

import asyncio
import itertools
from collections.abc import Awaitable, Callable
from typing import Any

import msgspec
from msgspec import UNSET, Struct, UnsetType

from bot.markup import shorten

MAX_LINE_BYTES = 32 * 2**20
MAX_STRAY_LINES = 20  # in a row. Some programs print a banner or a log line among their messages.
METHOD_NOT_FOUND, INVALID_PARAMS = -32601, -32602
Json = dict[str, Any]


class RpcError(Exception):
    def __init__(self, code: int, message: str, data: object = None) -> None:
        super().__init__(message)
        self.code, self.data = code, data


class ProtocolError(Exception):
    """The other side does not keep to the protocol."""


class _Error(Struct):
    code: int = 0
    message: str = ""
    data: Any = None


class _Message(Struct):
    jsonrpc: str
    id: int | str | UnsetType | None = UNSET
    method: str = ""
    params: Json | None = None
    result: Any = None
    error: _Error | None = None


class Connection:
    def __init__(
        self,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
        on_request: Callable[[str, Json], Awaitable[Json]],
        on_notification: Callable[[str, Json], None] = lambda *_: None,
    ) -> None:
        """Both are called in the order of the messages. What `on_request` returns is awaited."""
        self._reader, self._writer = reader, writer
        self._on_request, self._on_notification = on_request, on_notification
        self._ids = itertools.count(1)
        self._replies: dict[object, asyncio.Future[Any]] = {}
        self._answering: set[asyncio.Task[None]] = set()
        self.stray = ""  # the last line that was no message
        self.heard_at = asyncio.get_running_loop().time()

    def request(self, method: str, **params: object) -> asyncio.Future[Any]:
        number = next(self._ids)
        reply = self._replies[number] = asyncio.get_running_loop().create_future()
        self._send(id=number, method=method, params=params)
        self.heard_at = asyncio.get_running_loop().time()
        return reply

    def notify(self, method: str, **params: object) -> None:
        self._send(method=method, params=params)

    async def serve(self) -> None:
        """Read until the other side closes. Raises `ProtocolError`."""
        strays = 0
        try:
            while line := await self._read_line():
                try:
                    message = msgspec.json.decode(line, type=_Message)
                except ValueError, RecursionError:
                    self.stray = shorten(line[:500].decode(errors="replace"), 120) or self.stray
                    if (strays := strays + 1) >= MAX_STRAY_LINES:
                        raise ProtocolError(f"it printed “{self.stray}”") from None
                else:
                    strays, self.stray = 0, ""
                    self.heard_at = asyncio.get_running_loop().time()
                    self._take(message)
                await asyncio.sleep(0)  # `readline` does not yield while it has lines buffered
        finally:
            for task in self._answering:
                task.cancel()

    async def _read_line(self) -> bytes:
        try:
            return await self._reader.readline()
        except ConnectionError:
            return b""
        except ValueError:
            raise ProtocolError(f"it sent a line of over {MAX_LINE_BYTES // 2**20} MB") from None

    def _take(self, message: _Message) -> None:
        if not message.method:
            if (reply := self._replies.pop(message.id, None)) and not reply.done():
                if error := message.error:
                    reply.set_exception(RpcError(error.code, error.message, error.data))
                else:
                    reply.set_result(message.result)
        elif message.id is UNSET:
            self._on_notification(message.method, message.params or {})
        else:
            try:
                result = self._on_request(message.method, message.params or {})
            except RpcError as error:
                self._send(id=message.id, error={"code": error.code, "message": str(error)})
            else:
                self._answering.add(task := asyncio.create_task(self._answer(message.id, result)))
                task.add_done_callback(self._answering.discard)

    async def _answer(self, number: object, result: Awaitable[Json]) -> None:
        self._send(id=number, result=await result)

    def _send(self, **message: object) -> None:
        if not self._writer.is_closing():
            self._writer.write(msgspec.json.encode({"jsonrpc": "2.0", **message}) + b"\n")
