"""Offers keepat's tools to a worker, as an MCP server on a private socket."""

import asyncio
import shutil
import sys
import tempfile
from collections.abc import Awaitable, Callable, Sequence
from contextlib import closing, suppress
from pathlib import Path

import msgspec

from bot.models.messages import ToolSpec
from bot.workers.rpc import (
    MAX_LINE_BYTES,
    METHOD_NOT_FOUND,
    Connection,
    Json,
    ProtocolError,
    RpcError,
)
from bot.workspace.nofollow import realpath

NAME = "keepat"
VERSIONS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")  # they agree on plain tools
OnCall = Callable[[str, str], Awaitable[tuple[str, bool]]]  # name, arguments -> text, success


class ToolServer:
    def __init__(self, tools: Sequence[ToolSpec], on_call: OnCall) -> None:
        self.tools, self._on_call = tools, on_call
        self.folder = realpath(tempfile.mkdtemp(prefix="keepat-"))
        self.python = realpath(sys.executable)
        self._server: asyncio.Server | None = None
        self._clients: set[asyncio.StreamWriter] = set()

    async def open(self) -> Json:
        """Returns the server as ACP describes it."""
        bridge = shutil.copy(Path(__file__).with_name("bridge.py"), self.folder)
        path = str(self.folder / "tools")
        self._server = await asyncio.start_unix_server(self._serve, path, limit=MAX_LINE_BYTES)
        args = ["-I", "-S", bridge, path]
        return {"name": NAME, "command": str(self.python), "args": args, "env": []}

    def close(self) -> None:
        for each in filter(None, (self._server, *self._clients)):
            each.close()
        shutil.rmtree(self.folder, ignore_errors=True)

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._clients.add(writer)
        with closing(writer), suppress(ProtocolError):
            await Connection(reader, writer, self._on_request).serve()
        self._clients.discard(writer)

    def _on_request(self, method: str, params: Json) -> Awaitable[Json]:
        result: Json
        match method:
            case "tools/call":
                return self._call(str(params.get("name")), params.get("arguments") or {})
            case "initialize":
                wanted = params.get("protocolVersion")
                result = {
                    "protocolVersion": wanted if wanted in VERSIONS else VERSIONS[-1],
                    "capabilities": {"tools": {}},
                    "serverInfo": {"name": NAME, "version": "1"},
                }
            case "tools/list":
                result = {"tools": [*map(_listed, self.tools)]}
            case "ping":
                result = {}
            case _:
                raise RpcError(METHOD_NOT_FOUND, "Method not found")
        return asyncio.sleep(0, result)

    async def _call(self, name: str, arguments: object) -> Json:
        text, ok = await self._on_call(name, msgspec.json.encode(arguments).decode())
        return {"content": [{"type": "text", "text": text}], "isError": not ok}


def _listed(tool: ToolSpec) -> Json:
    return {"name": tool.name, "description": tool.description, "inputSchema": tool.parameters}
