"""The tools that an MCP server lists, kept on disk so that a plain request starts no server."""

import hashlib
import logging
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from bot.config import Home, McpServer
from bot.workspace import nofollow

log = logging.getLogger(__name__)


class ListedTool(Struct, frozen=True):
    name: str
    description: str
    read_only: bool  # as the server claims
    schema: dict[str, Any]


def listing_file(home: Home, server: McpServer) -> Path:
    """The name is a hash of the connection settings, so a change to them lists the tools anew."""
    reached_by = server.command, server.args, server.env, server.cwd, server.url, server.headers
    settings = msgspec.json.encode((*reached_by, server.type), order="sorted")
    return home.data / "mcp" / f"{hashlib.sha256(settings).hexdigest()[:24]}.json"


def load_listing(file: Path) -> list[ListedTool] | None:
    try:
        return msgspec.json.decode(file.read_bytes(), type=list[ListedTool])
    except OSError, msgspec.DecodeError:
        return None


def save_listing(file: Path, tools: list[ListedTool]) -> None:
    try:
        nofollow.replace(nofollow.realpath(file), msgspec.json.encode(tools))
    except OSError as error:
        log.warning("Cannot keep an MCP server's list of tools in %s: %s", file, error)
