"""Offers the tools of the configured MCP servers to runs and probes."""

import asyncio
import re
import time
from collections.abc import Callable, Sequence
from contextlib import aclosing, suppress

import msgspec

from bot.config import Config, Home, McpServer
from bot.errors import did_you_mean
from bot.models.wire import safe_identifier
from bot.secrets import Secrets
from bot.tools.gate import Gate
from bot.tools.tool import Tool, ToolError, read_arguments
lazy from bot.tools.mcp import directory
lazy from bot.tools.mcp.listing import ListedTool, listing_file, save_listing
lazy from bot.tools.mcp.replies import SignInNeeded
lazy from bot.tools.mcp.server import McpTool, Report, Server, connect
lazy from bot.tools.probe import ProbeError

MAX_DIRECT_TOOLS = 12  # past either limit, the tools are offered through `directory`
MAX_DIRECT_BYTES = 6000
MAX_CHARACTERS = 50_000  # of a probe's answer
RETRY_SECONDS = 300

_PROBE = re.compile(r"\s*([\w-]+)\s*(\{.*)?", re.DOTALL)

Allowed = Callable[[str], bool]


class McpHub:
    """In each method, `servers` names the servers that the chat may use."""

    def __init__(
        self,
        config: Config,
        report: Report = lambda *_: None,
        *,
        now: Callable[[], float] = time.monotonic,
    ) -> None:
        self.report = report
        self._config = config
        self._servers = {
            name: Server(name, settings, config.home, report)
            for name, settings in config.mcp_servers.items()
        }
        self._secrets = Secrets(config)
        self._now = now
        self._attempts: dict[str, asyncio.Task[None]] = {}
        self._retry_at: dict[str, float] = {}
        self._unreported: dict[str, str] = {}

    async def prepare(self, servers: Sequence[str]) -> list[str]:
        """List the tools of servers that were never reached. Return each new failure once."""
        for server in self._named(servers):
            server.look_for_listing()
        unknown = [server for server in self._named(servers) if server.listing is None]
        for server in unknown:
            attempt = self._attempts.get(server.name)
            if not attempt or (attempt.done() and self._now() >= self._retry_at[server.name]):
                self._attempts[server.name] = asyncio.create_task(self._first_connect(server))
        # A server that has failed once is retried in the background, and delays no chat.
        if first := [self._attempts[s.name] for s in unknown if s.name not in self._retry_at]:
            await asyncio.wait(first)
        return [self._unreported.pop(name) for name in servers if name in self._unreported]

    def offered(self, servers: Sequence[str], allowed: Allowed) -> list[Tool]:
        """`allowed` filters tools by their own names, also when they go through `mcp_call`."""
        tools = self._tools(servers, allowed)
        if len(tools) > MAX_DIRECT_TOOLS or sum(t.size for t in tools.values()) > MAX_DIRECT_BYTES:
            return directory.directory(tools)
        return [*tools.values()]

    def find(self, servers: Sequence[str], name: str, allowed: Allowed) -> Tool | None:
        tools = self._tools(servers, allowed)
        if tools and name in directory.NAMES:
            return directory.directory(tools)[directory.NAMES.index(name)]
        return tools.get(name)

    def is_probe(self, spec: str) -> bool:
        """Whether `spec` has the form `SERVER__TOOL {json}`, with a configured server."""
        prefixes = tuple(safe_identifier(f"{name}__") for name in self._servers)
        return bool((parts := _PROBE.fullmatch(spec)) and parts[1].startswith(prefixes))

    async def read_probe(self, servers: Sequence[str], gate: Gate, spec: str) -> str:
        try:
            return self._secrets.redact(await self._run_probe(servers, gate, spec))
        except ToolError as error:
            raise ProbeError(self._secrets.redact(str(error))) from None

    async def aclose(self) -> None:
        for attempt in self._attempts.values():
            attempt.cancel()
        await asyncio.gather(*self._attempts.values(), return_exceptions=True)
        await asyncio.gather(*(server.aclose() for server in self._servers.values()))

    def _named(self, servers: Sequence[str]) -> list[Server]:
        return [server for name, server in self._servers.items() if name in servers]

    def _tools(self, servers: Sequence[str], allowed: Allowed) -> dict[str, McpTool]:
        every = (tool for server in self._named(servers) for tool in server.tools.values())
        return {tool.name: tool for tool in every if allowed(tool.name)}

    async def _first_connect(self, server: Server) -> None:
        try:
            await server.connected()
        except ToolError as error:
            reaches_owners = any(section.token for section in self._config.platforms.values())
            is_told = isinstance(error, SignInNeeded) and reaches_owners
            if not (is_told or server.name in self._retry_at):
                self._unreported[server.name] = self._secrets.redact(str(error))
        finally:
            self._retry_at[server.name] = self._now() + RETRY_SECONDS

    async def _run_probe(self, servers: Sequence[str], gate: Gate, spec: str) -> str:
        if not (parts := _PROBE.fullmatch(spec)):
            raise ToolError('An MCP probe looks like: mail__search {"query": "is:unread"}')
        name, arguments = parts[1], read_arguments(parts[2] or "")
        for server in self._named(servers):
            if name.startswith(safe_identifier(f"{server.name}__")):
                await server.connected()  # so that the read-only hint is current
        tools = self._tools(servers, lambda _: True)
        if not (tool := tools.get(name)):
            raise ToolError(f"This chat has no MCP tool {name}.{did_you_mean(name, tools)}")
        if not tool.read_only:
            raise ToolError(
                f"{name} cannot be a probe. Its server must mark it read-only, and `trust` in "
                "config.yaml must cover it."
            )
        outcome = (await tool.call(gate, arguments)).outcome
        text = outcome.output
        if not outcome.ok:
            raise ToolError(f"{name} reported an error: {text[:300]}")
        if len(text) > MAX_CHARACTERS:
            raise ToolError(f"{name} gave over {MAX_CHARACTERS:,} characters. Ask it for less.")
        with suppress(msgspec.DecodeError, RecursionError):
            text = msgspec.json.format(text, indent=1)  # a difference is shown by lines
        return text


async def list_tools(server: McpServer, home: Home) -> list[ListedTool]:
    """Connect to a server once, and list and save its tools. Raises `ToolError` if that fails."""
    async with aclosing(await connect(server, home)) as connection:
        await connection.opened()
        save_listing(listing_file(home, server), connection.tools)
        return connection.tools
