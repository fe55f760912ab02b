"""One connection to an MCP server. Only this file imports the `mcp` package, which is heavy."""

import asyncio
import os
import shutil
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import Any

import httpx2
import msgspec
from mcp import Client, StdioServerParameters, stdio_client, types
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import MCPError, SessionNotFoundError

from bot.authority import Exposure
from bot.config import McpServer
from bot.tools.mcp.listing import ListedTool
from bot.tools.tool import Outcome, ToolError

CLOSE_SECONDS = 5
MAX_TOOLS = 2000
MAX_CHARACTERS = 1_000_000  # of one result
STDERR_TAIL_BYTES = 400  # how much of the end of a server's standard error is kept

# The server's input passes through `cat`, which exits when keepat does, for whatever reason. A
# second later, or as soon as the server exits, the server's whole process group is killed.
_KILL_ON_EXIT_SCRIPT = """
{ command -p cat; exec >&-; command -p sleep 1; kill -s KILL -- -$$; } |
{ "$@"; kill -s KILL -- -$$; }
"""


class Connection:
    """The SDK's client must be entered and left by one task, so a dedicated task runs it."""

    def __init__(self, server: McpServer, start_seconds: float) -> None:
        self.tools: list[ListedTool] = []
        self._server = server
        self._client: Client | None = None
        self._error = "It stopped."
        self._stderr_tail = b""
        self._http_error = 0  # the last HTTP status that refused a message
        self._started = asyncio.Event()
        self._closed = asyncio.Event()
        self._task = asyncio.create_task(self._run(start_seconds))

    @property
    def closed(self) -> bool:
        return self._closed.is_set()

    async def opened(self) -> Client:
        await self._started.wait()
        if not self._client:
            raise ToolError(self._error)
        return self._client

    async def call(self, name: str, arguments: dict[str, Any], seconds: float) -> Outcome | None:
        """Return None if the server no longer knows this session, and so did nothing."""
        client = await self.opened()
        try:
            async with asyncio.timeout(seconds):
                return _outcome(await client.call_tool(name, arguments))
        except SessionNotFoundError:
            self._closed.set()
            return None
        except TimeoutError:
            self._closed.set()  # a server that hangs is restarted like a dead one
            why = f"It did not answer in {seconds:g} s."
        except Exception as error:
            why = self._explain(error)
            if not (isinstance(error, MCPError) and error.code == types.CONNECTION_CLOSED):
                raise ToolError(why) from None
            self._closed.set()
        raise ToolError(f"{why} The call's outcome is unknown. The next call restarts the server.")

    async def aclose(self) -> None:
        if not self._started.is_set():
            self._task.cancel()
        self._closed.set()
        await asyncio.wait([self._task], timeout=CLOSE_SECONDS)
        self._task.cancel()  # a server that hangs does not complete the shutdown either
        self._started.set()

    async def _run(self, start_seconds: float) -> None:
        transport = self._stdio_transport() if self._server.command else self._http_transport()
        try:
            async with (
                asyncio.timeout(start_seconds) as start,
                Client(transport, validate_tool_results=False, cache=None) as client,
            ):
                self.tools = await _list_tools(client)
                start.reschedule(None)
                self._client = client
                self._started.set()
                await self._closed.wait()
        except TimeoutError:
            self._error = f"It did not answer in {start_seconds:g} s. {self._last_stderr()}".strip()
        except Exception as error:
            self._error = self._explain(error)
        finally:
            self._closed.set()
            self._started.set()

    @asynccontextmanager
    async def _stdio_transport(self) -> AsyncIterator[Any]:
        parameters, loop = _stdio_parameters(self._server), asyncio.get_running_loop()
        async with AsyncExitStack() as stack:
            stderr_fd, write_fd = os.pipe()
            stack.callback(os.close, stderr_fd)
            stack.callback(loop.remove_reader, stderr_fd)
            with os.fdopen(write_fd, "w") as errlog:
                streams = await stack.enter_async_context(stdio_client(parameters, errlog))
            loop.add_reader(stderr_fd, self._read_stderr, stderr_fd)
            yield streams

    def _read_stderr(self, stderr_fd: int) -> None:
        data = os.read(stderr_fd, 2**16)
        self._stderr_tail = (self._stderr_tail + data)[-STDERR_TAIL_BYTES:]
        if not data:  # the server has exited, which the SDK would report only at the next call
            asyncio.get_running_loop().remove_reader(stderr_fd)
            if self._client:
                self._closed.set()

    @asynccontextmanager
    async def _http_transport(self) -> AsyncIterator[Any]:
        server = self._server
        if server.type.lower() == "sse" or (not server.type and server.url.endswith("/sse")):
            async with sse_client(server.url, server.headers) as streams:
                yield streams
            return
        timeout = httpx2.Timeout(None, connect=10)
        hooks = {"response": [self._note_status]}
        async with (
            httpx2.AsyncClient(headers=server.headers, timeout=timeout, event_hooks=hooks) as http,
            streamable_http_client(
                server.url, http_client=http, keep_open_on_network_error=True
            ) as streams,
        ):
            yield streams

    async def _note_status(self, response: httpx2.Response) -> None:
        if response.request.method == "POST":
            self._http_error = response.status_code if response.is_error else 0

    def _explain(self, error: BaseException) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if self._http_error in (401, 403):
            return f"It answered with HTTP status {self._http_error}. Check the key in its headers."
        why = (str(error) or type(error).__name__)[:2000].rstrip(".")
        status = f" (HTTP status {self._http_error})" if self._http_error else ""
        return f"{why}{status}. {self._last_stderr()}".strip()

    def _last_stderr(self) -> str:
        text = " ".join(self._stderr_tail.decode(errors="replace").split())
        return f"It last printed: {text}" if text else ""


def _stdio_parameters(server: McpServer) -> StdioServerParameters:
    words = (server.command, *server.args)
    command, *arguments = (str(Path.home()) + w[1:] if w[:2] == "~/" else w for w in words)
    if not (program := shutil.which(command, path=server.env.get("PATH"))):
        raise ToolError(f"The program {command} was not found. Install it, or give its path.")
    return StdioServerParameters(
        command="/bin/sh",
        args=["-c", _KILL_ON_EXIT_SCRIPT, "sh", str(Path(program).absolute()), *arguments],
        env=server.env,  # the SDK adds HOME, LOGNAME, PATH, SHELL, TERM and USER
        # keepat's current folder may be a workspace, where the agent could plant code to load.
        cwd=Path.home() if Path.home().is_dir() else "/",
    )


async def _list_tools(client: Client) -> list[ListedTool]:
    tools: list[ListedTool] = []
    cursor = None
    while client.server_capabilities.tools is not None:
        page = await client.list_tools(cursor=cursor)
        for tool in page.tools:
            read_only = bool(tool.annotations and tool.annotations.read_only_hint)
            description = tool.description or ""
            tools.append(ListedTool(tool.name, description, read_only, tool.input_schema))
        if len(tools) > MAX_TOOLS:
            raise ToolError(f"It lists more than {MAX_TOOLS:,} tools.")
        if not (cursor := page.next_cursor):
            break
    return tools


def _outcome(result: types.CallToolResult) -> Outcome:
    texts, remarks = [], []
    for block in result.content:
        match block:
            case types.TextContent(text=text):
                texts.append(text)
            case types.EmbeddedResource(resource=types.TextResourceContents(text=text)):
                texts.append(text)
            case types.ResourceLink(name=name, uri=uri):
                texts.append(f"{name}: {uri}")
            case _:
                remarks.append(f"It also gave {block.type} content, which cannot be shown.")
    if not texts and result.structured_content is not None:
        texts.append(msgspec.json.encode(result.structured_content).decode())
    output = "\n".join(texts)
    if len(output) > MAX_CHARACTERS:
        remarks.append(f"Only its first {MAX_CHARACTERS:,} characters are kept.")
    if result.is_error:
        remarks.append("The tool reported an error.")
    elif not output and not remarks:
        remarks.append("Done, with no output.")
    return Outcome(
        output[:MAX_CHARACTERS],
        " ".join(dict.fromkeys(remarks)),
        not result.is_error,
        exposure=Exposure.BOTH,
    )
