"""An MCP server on the official SDK, run as a program: `mcp_desk.py [stdio | http | sse]`.

Over HTTP it prints its port, and wants `Authorization: Bearer desk-key-1234`. In its environment,
DESK_INBOX names the file that is its inbox, DESK_EXTRA asks for that many more tools, DESK_PORT
fixes the port, DESK_PICTURE names the file that `screenshot` gives, and DESK_STUBBORN makes it stay
when its input closes.
"""

import os
import socket
import sys
import time
from pathlib import Path

import uvicorn
from mcp.server import MCPServer
from mcp.server.mcpserver import Image
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from starlette.responses import Response

desk = MCPServer("desk", log_level="WARNING")
READS = ToolAnnotations(read_only_hint=True)
INBOX = Path(os.environ.get("DESK_INBOX", os.devnull))


@desk.tool(annotations=READS)
def unread() -> str:
    """List unread mail."""
    if not INBOX.exists():
        raise ToolError("the mailbox is offline")
    return INBOX.read_text()


@desk.tool()
def send(to: str, text: str) -> str:
    """Send a mail."""
    with INBOX.open("a") as inbox:
        inbox.write(f"{to}: {text}\n")
    return f"sent to {to}"


@desk.tool(annotations=READS)
def about() -> dict[str, object]:
    """Tell this server's process and environment."""
    return {"pid": os.getpid(), "environment": dict(os.environ)}


@desk.tool()
def crash() -> str:
    """Exit at once."""
    print("out of paper", file=sys.stderr, flush=True)
    os._exit(1)


@desk.tool()
def hang() -> str:
    """Never answer."""
    time.sleep(600)
    return "late"


def screenshot() -> list[Image | str]:
    """Show the desk."""
    return ["The desk.", Image(os.environ["DESK_PICTURE"]), Image(data=b"BM", format="bmp")]


def serve(app):
    async def guarded(scope, receive, send):
        known = (b"authorization", b"Bearer desk-key-1234") in scope.get("headers", ())
        admitted = app if known or scope["type"] != "http" else Response(status_code=401)
        await admitted(scope, receive, send)

    listener = socket.create_server(("127.0.0.1", int(os.environ.get("DESK_PORT", "0"))))
    print(listener.getsockname()[1], flush=True)
    uvicorn.Server(uvicorn.Config(guarded, log_level="critical")).run([listener])


if __name__ == "__main__":
    for number in range(int(os.environ.get("DESK_EXTRA", "0"))):
        desk.add_tool(lambda: "filed", f"file.drawer_{number}", description="File some paper.")
    if os.environ.get("DESK_PICTURE"):
        desk.add_tool(screenshot, structured_output=False)
    match sys.argv[1:]:
        case ["http"]:
            serve(desk.streamable_http_app())
        case ["sse"]:
            serve(desk.sse_app())
        case _:
            desk.run()
            time.sleep(600 if os.environ.get("DESK_STUBBORN") else 0)
