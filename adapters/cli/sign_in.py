"""Takes a person through an MCP server's sign-in, in a browser on this machine or on any other."""

import asyncio
import os
import re
import sys
import threading
import webbrowser
from contextlib import AsyncExitStack, closing, suppress
from functools import partial
from urllib.parse import parse_qs

from adapters.terminal.text import strip_controls
from bot.config import Home, McpServer
from bot.tools.mcp import oauth
from bot.tools.tool import ToolError

WAIT_SECONDS = 600
INSTRUCTIONS = """\
To sign in, open this address in a browser:

  {url}

If the browser is on another machine, it ends on a page that cannot be loaded.
Copy that page's address, and paste it here: """
_PAGE = b"HTTP/1.0 200 OK\r\nContent-Type: text/plain\r\n\r\nYou can close this tab now."


Addresses = asyncio.Queue[tuple[str, bool]]  # each one, and whether it was pasted


async def sign_in(server: McpServer, home: Home, refusal: BaseException | None = None) -> None:
    addresses = Addresses()
    port = oauth.FIXED_PORT if server.client_id else 0
    async with AsyncExitStack() as stack:
        with suppress(OSError):  # if the port is taken, the address can still be pasted
            listener = await asyncio.start_server(partial(_serve, addresses), "127.0.0.1", port)
            stack.callback(listener.close)
            port = listener.sockets[0].getsockname()[1]
        await oauth.sign_in(server, home, port, partial(_visit, addresses), refusal)
    print("✓ Signed in.")


async def _visit(addresses: Addresses, url: str, state: str) -> str:
    print(INSTRUCTIONS.format(url=strip_controls(url)), end="", flush=True)
    if _has_browser():  # a browser may not return until it is closed
        threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()
    loop = asyncio.get_running_loop()
    try:
        loop.add_reader(sys.stdin, _read_input, addresses)
    except PermissionError:  # a file, or /dev/null
        _read_input(addresses)
    try:
        async with asyncio.timeout(WAIT_SECONDS):
            while True:
                address, is_pasted = await addresses.get()
                if state in parse_qs(address.partition("?")[2]).get("state", ()) and address != url:
                    print(end="" if is_pasted and sys.stdin.isatty() else "\n")
                    # A browser's bar may hide the scheme, and a request has only the path.
                    return re.sub(r"^(https?://)?[^/]*", "http://localhost", address, count=1)
                if is_pasted:
                    hint = "It is the whole address after you have signed in, with code= in it."
                    print(f"That is not the address. {hint}\nPaste it here: ", end="", flush=True)
    except TimeoutError:
        raise ToolError(f"Nobody signed in within {WAIT_SECONDS // 60} minutes.") from None
    finally:
        loop.remove_reader(sys.stdin)


def _has_browser() -> bool:
    """Without a desktop, `webbrowser` would start a text browser in this terminal."""
    has_desktop = sys.platform == "darwin" and "SSH_CONNECTION" not in os.environ
    return has_desktop or any(map(os.environ.get, ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY")))


def _read_input(addresses: Addresses) -> None:
    if not (typed := os.read(sys.stdin.fileno(), 2**16)):
        asyncio.get_running_loop().remove_reader(sys.stdin)
    for line in typed.decode(errors="replace").splitlines():
        if address := line.strip().strip("\"'<>“”").partition("#")[0]:
            addresses.put_nowait((address, True))


async def _serve(
    addresses: Addresses,
    reader: asyncio.StreamReader,
    writer: asyncio.StreamWriter,
) -> None:
    with (
        closing(writer),
        suppress(OSError, EOFError, IndexError, asyncio.LimitOverrunError, asyncio.CancelledError),
    ):
        target = (await reader.readuntil(b"\r\n\r\n")).split()[1]
        writer.write(_PAGE)
        addresses.put_nowait((target.decode(errors="replace"), False))
