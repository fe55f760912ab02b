"""Starts an MCP server when a call needs it, restarts it after it dies, and calls its tools."""

import asyncio
import hashlib
import shlex
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import msgspec

from bot.authority import Authority, Grant, Need
from bot.config import Home, McpServer
from bot.models.messages import ToolSpec
from bot.models.wire import safe_identifier
from bot.tools.context import ToolContext
from bot.tools.gate import Gate, NeedsApproval, Writes
from bot.tools.mcp.listing import ListedTool, listing_file, load_listing, save_listing
from bot.tools.mcp.replies import Reply, SignInNeeded, for_model
from bot.tools.tool import Outcome, ToolError, read_arguments
lazy from bot.tools.mcp.connection import Connection

START_SECONDS = 60  # `npx` and `uvx` download a server the first time
CALL_SECONDS = 120
MAX_DESCRIPTION_CHARACTERS = 2000

# Tells the owners of a problem, unless it was the last one under that key. "" means it is over.
Report = Callable[[str, str], None]

# Providers refuse a whole request if one tool's schema has these at its top level.
_UNSENDABLE = ("$schema", "anyOf", "oneOf", "allOf", "not", "enum")


async def connect(settings: McpServer, home: Home) -> Connection:
    if settings.problem:
        raise ToolError(settings.problem)
    # The first use of the name imports the SDK, which would block the event loop.
    connection_type = await asyncio.to_thread(lambda: Connection)
    return connection_type(settings, home, START_SECONDS)


@dataclass(frozen=True)
class McpTool:
    server: Server
    name: str  # the name that the model sees
    listed: ListedTool
    slow = True

    @cached_property
    def spec(self) -> ToolSpec:
        schema = {key: value for key, value in self.listed.schema.items() if key not in _UNSENDABLE}
        schema = {"type": "object", "properties": {}} | schema
        description = self.listed.description.strip()[:MAX_DESCRIPTION_CHARACTERS]
        return ToolSpec(self.name, description, schema)

    @cached_property
    def size(self) -> int:
        return len(msgspec.json.encode(self.spec))

    @property
    def trusted(self) -> bool:
        trust = self.server.settings.trust
        if isinstance(trust, tuple):
            return self.listed.name in trust or self.name in trust
        return trust == "all" or (trust == "read-only" and self.listed.read_only)

    @property
    def read_only(self) -> bool:
        """A server's hint counts only where a person has trusted it."""
        return self.listed.read_only and self.trusted

    def need(self, arguments: dict[str, Any]) -> Need:
        return Need(
            Authority.YOLO,
            f"call the MCP tool {self.name}",
            msgspec.json.format(msgspec.json.encode(arguments)).decode(),
            "json",
            always=Grant("tool", self.name),
            changes=not self.read_only,
        )

    async def run(self, context: ToolContext, arguments: str) -> Outcome:
        reply = await self.call(context.gate, read_arguments(arguments))
        return await for_model(reply, context.workspace) if reply.blobs else reply.outcome

    async def call(self, gate: Gate, arguments: dict[str, Any]) -> Reply:
        if not gate.allows(need := self.need(arguments), self.trusted):
            raise NeedsApproval(need)  # raised here so that the server is not started in vain
        server = self.server
        for _ in range(2):
            connection = await server.connected()
            # The server's current listing decides, not the one that was saved on disk.
            if not (tool := server.tools.get(self.name)):
                raise ToolError(f"The MCP server {server.name} no longer has {self.listed.name}.")
            await gate.begin(tool.need(arguments), Writes(confined=False), tool.trusted)
            seconds = server.settings.timeout or CALL_SECONDS
            with server.explaining("failed"):
                reply = await connection.call(tool.listed.name, arguments, seconds)
            if reply:
                server.report_sign_in("")
                return reply
        raise ToolError(f"The MCP server {server.name} keeps forgetting its connection.")


class Server:
    def __init__(self, name: str, settings: McpServer, home: Home, report: Report) -> None:
        self.name = name
        self.settings = settings
        self._home, self._report = home, report
        self._reported: str | None = None
        self._file = listing_file(home, settings)
        self._connection: Connection | None = None
        self._lock = asyncio.Lock()

    @cached_property
    def listing(self) -> list[ListedTool] | None:
        """The server's tools, or None until it has been reached once."""
        return load_listing(self._file)

    @cached_property
    def tools(self) -> dict[str, McpTool]:
        """The tools, sorted by name so that a request's prefix stays the same."""
        tools: dict[str, McpTool] = {}
        for listed in sorted(self.listing or (), key=lambda listed: listed.name):
            full_name = f"{self.name}__{listed.name}"
            name = safe_identifier(full_name)
            if name in tools or len(name) < len(full_name):
                name = f"{name[:55]}_{hashlib.sha256(full_name.encode()).hexdigest()[:8]}"
            if not {name, listed.name} & set(self.settings.disabled_tools):
                tools[name] = McpTool(self, name, listed)
        return tools

    def look_for_listing(self) -> None:
        """`keepat mcp login` saves the list of a server that could not be reached without it."""
        if self.listing is None and self._file.exists():
            del self.listing
            vars(self).pop("tools", None)

    def report_sign_in(self, problem: str) -> None:
        if problem != self._reported and self.settings.url:
            self._reported = problem
            self._report(f"mcp:{self.name}", problem)

    @contextmanager
    def explaining(self, state: str) -> Iterator[None]:
        """Name the server in a failure. The owners hear of a sign-in that is needed."""
        try:
            yield
        except SignInNeeded as error:
            how = f"Run this where keepat is installed: keepat mcp login {shlex.quote(self.name)}"
            self.report_sign_in(problem := f"The MCP server {self.name} is locked. {error} {how}")
            raise SignInNeeded(problem) from None
        except ToolError as error:
            raise ToolError(f"The MCP server {self.name} {state}. {error}") from None

    async def connected(self) -> Connection:
        with self.explaining("is not available"):
            async with self._lock:
                if self._connection is None or self._connection.closed:
                    await self.aclose()
                    self._connection = await connect(self.settings, self._home)
                connection = self._connection
            await connection.opened()
        if connection.tools != self.listing:
            self.listing = connection.tools
            vars(self).pop("tools", None)
            save_listing(self._file, connection.tools)
        return connection

    async def aclose(self) -> None:
        if self._connection:
            await self._connection.aclose()
