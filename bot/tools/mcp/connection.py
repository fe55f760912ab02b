"""One connection to an MCP server. Only this file and `oauth` import the SDK, which is heavy."""

import asyncio
import base64
import os
import shlex
import shutil
from collections import deque
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import httpx2
import msgspec
from mcp import Client, StdioServerParameters, stdio_client, types
from mcp.client.oauth import AuthorizationRequiredError
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import MCPError, SessionNotFoundError

from bot.authority import Exposure
from bot.config import Home, McpServer
from bot.http import options_for
from bot.secrets import MIN_SECRET_CHARACTERS, REDACTED, SECRET_NAME
from bot.tools.mcp import oauth
from bot.tools.mcp.listing import ListedTool
from bot.tools.mcp.replies import Blob, Reply, SignInNeeded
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

    def __init__(self, server: McpServer, home: Home, start_seconds: float) -> None:
        self.tools: list[ListedTool] = []
        self._server, self._home = server, home
        self._client: Client | None = None
        self._error = ToolError("It stopped.")
        self._tokens: deque[str] = deque(maxlen=4)  # the latest that were sent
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
            raise self._error.with_traceback(None)
        return self._client

    async def call(self, name: str, arguments: dict[str, Any], seconds: float) -> Reply | None:
        """Return None if the server no longer knows this session, and so did nothing."""
        client = await self.opened()
        try:
            async with asyncio.timeout(seconds):
                return _reply(await client.call_tool(name, arguments), self._without_tokens)
        except SessionNotFoundError:
            self._closed.set()
            return None
        except TimeoutError:
            self._closed.set()  # a server that hangs is restarted like a dead one
            why = f"It did not answer in {seconds:g} s."
        except Exception as error:
            failure = self._failure(error)
            if not (isinstance(error, MCPError) and error.code == types.CONNECTION_CLOSED):
                raise failure from failure.__cause__
            self._closed.set()
            why = str(failure)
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
            why = f"It did not answer in {start_seconds:g} s. {self._last_stderr()}"
            self._error = ToolError(why.strip())
        except Exception as error:
            self._error = self._failure(error)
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
        has_key = "authorization" in map(str.lower, server.headers)
        auth = None if has_key else await oauth.auth_for(server, self._home)
        hooks = {"response": [self._note_response]}
        client = partial(httpx2.AsyncClient, event_hooks=hooks, **options_for(server.url))
        is_sse = urlsplit(server.url).path.rstrip("/").endswith("/sse")
        if server.type.lower() == "sse" or (not server.type and is_sse):
            async with sse_client(
                server.url, server.headers, httpx_client_factory=client, auth=auth
            ) as streams:
                yield streams
            return
        timeout = httpx2.Timeout(None, connect=10)
        async with (
            client(headers=server.headers, timeout=timeout, auth=auth) as http,
            streamable_http_client(
                server.url, http_client=http, keep_open_on_network_error=True
            ) as streams,
        ):
            yield streams

    async def _note_response(self, response: httpx2.Response) -> None:
        token = response.request.headers.get("authorization", "").rpartition(" ")[2]
        if len(token) >= MIN_SECRET_CHARACTERS and token not in self._tokens:
            self._tokens.append(token)
        if response.request.method == "POST" or not self._client:
            self._http_error = response.status_code if response.is_error else 0

    def _without_tokens(self, text: str) -> str:
        """A server may repeat the token that it was sent, and the config does not know it."""
        for token in self._tokens:
            text = text.replace(token, REDACTED)
        return text

    def _failure(self, error: BaseException) -> ToolError:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        has_key = any(map(SECRET_NAME.search, self._server.headers))
        if isinstance(error, AuthorizationRequiredError) and not (has_key and not self._tokens):
            failure = SignInNeeded(_why_sign_in(error))
            failure.__cause__ = error
            return failure
        if self._http_error in (401, 403) and has_key:
            status = self._http_error
            return ToolError(
                f"It answered with HTTP status {status}. Check the key in its headers."
            )
        why = self._without_tokens(str(error) or type(error).__name__)[:2000].rstrip(".")
        suffix = f" (HTTP status {self._http_error})" if self._http_error else ""
        return ToolError(f"{why}{suffix}. {self._last_stderr()}".strip())

    def _last_stderr(self) -> str:
        text = " ".join(self._stderr_tail.decode(errors="replace").split())
        return f"It last printed: {text}" if text else ""


def _why_sign_in(error: AuthorizationRequiredError) -> str:
    if (challenge := error.challenge) and challenge.insufficient_scope:
        return (
            f"Add “{' '.join(challenge.scopes)}” to its `scope`: it needs you to sign in for that."
        )
    if challenge and not challenge.resource_metadata_url:
        return "It answered with HTTP status 401: it needs you to sign in, or a key in its headers."
    return "It needs you to sign in."


def _stdio_parameters(server: McpServer) -> StdioServerParameters:
    # keepat's current folder may be a workspace, where the agent could plant code to load.
    home = Path.home() if Path.home().is_dir() else Path("/")
    if not (folder := home / server.cwd).is_dir():
        raise ToolError(f"Its cwd, {server.cwd}, is not a folder.")
    words = [*_command_words(server.command), *server.args]
    if words[0].lower() in ("cmd", "cmd.exe") and words[1:2] == ["/c"] and words[2:]:
        words = words[2:]  # from a README's example for Windows
    command, *arguments = (str(Path.home()) + w[1:] if w[:2] == "~/" else w for w in words)
    wanted = str(folder / command) if "/" in command and server.cwd else command
    if not (program := shutil.which(wanted, path=server.env.get("PATH"))):
        raise ToolError(f"The program {command} was not found. Install it, or give its path.")
    return StdioServerParameters(
        command="/bin/sh",
        args=["-c", _KILL_ON_EXIT_SCRIPT, "sh", str(Path(program).absolute()), *arguments],
        env=server.env,  # the SDK adds HOME, LOGNAME, PATH, SHELL, TERM and USER
        cwd=folder,
    )


def _command_words(command: str) -> list[str]:
    """Some programs take a whole command line there, and a program's path may hold a space."""
    with suppress(ValueError):
        if shutil.which((words := shlex.split(command))[0]) and not shutil.which(command):
            return words
    return [command]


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


def _reply(result: types.CallToolResult, clean: Callable[[str], str]) -> Reply:
    texts, remarks, blobs = [], [], []
    for block in result.content:
        match block:
            case types.TextContent(text=text):
                texts.append(text)
            case types.EmbeddedResource(resource=types.TextResourceContents(text=text)):
                texts.append(text)
            case types.ResourceLink(name=name, uri=uri):
                texts.append(f"{name}: {uri}")
            case types.ImageContent(data=data):
                blobs.append(Blob("image", _decoded(data)))
            case types.EmbeddedResource(resource=types.BlobResourceContents(blob=data, uri=uri)):
                blobs.append(Blob(clean(str(uri))[-200:], _decoded(data)))
            case _:
                remarks.append(f"It also gave {block.type} content, which cannot be shown.")
    if not texts and result.structured_content is not None:
        texts.append(msgspec.json.encode(result.structured_content).decode())
    output = clean("\n".join(texts))
    if len(output) > MAX_CHARACTERS:
        remarks.append(f"Only its first {MAX_CHARACTERS:,} characters are kept.")
    if result.is_error:
        remarks.append("The tool reported an error.")
    elif not (output or remarks or blobs):
        remarks.append("Done, with no output.")
    remark, ok = " ".join(dict.fromkeys(remarks)), not result.is_error
    return Reply(Outcome(output[:MAX_CHARACTERS], remark, ok, exposure=Exposure.BOTH), tuple(blobs))


def _decoded(data: str) -> bytes:
    with suppress(ValueError):
        return base64.b64decode(data.rpartition("base64,")[2])  # some servers send a data URL
    return b""
