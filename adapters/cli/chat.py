"""`keepat` with no command: set-up the first time, then the terminal chat."""

import asyncio
import os
import socket
import sys
from pathlib import Path

from adapters.app import folders, launch
from adapters.app.config.load import find_home, is_configured
from adapters.app.platforms import PLATFORMS
from adapters.cli import forward
from adapters.terminal.chat.connection import Connection
from adapters.terminal.chat.session import MAX_CHARACTERS, Session
from adapters.terminal.chat.ui import ChatUi, PlainUi, can_move_cursor
from adapters.terminal.client import connect, running_host
from bot.chat import Address
from bot.config import parse_address
from bot.errors import Refusal
lazy from adapters.cli.setup import wizard
lazy from adapters.terminal.chat.editor import Editor


def main(arguments: list[str]) -> int:
    address, home = parse_address(arguments[0], PLATFORMS), find_home()
    if address.platform != "terminal":
        cause = "Only a terminal's chat opens here. To write in another, add the message."
        raise Refusal(cause, f'keepat chat -c {address} "hello"')
    if not is_configured(home, os.environ) and not running_host(str(home.data)):
        wizard.main([])
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        return _send_stdin(address)
    connection = Connection(_open_socket, str(address), forward.folder())
    asyncio.run(Session(connection, _make_ui(home.data)).run())
    return 0


def _send_stdin(address: Address) -> int:
    message = "" if sys.stdin.isatty() else sys.stdin.read(MAX_CHARACTERS + 1).strip()
    if not message or len(message) > MAX_CHARACTERS:
        cause = f"Without a terminal, give one message of at most {MAX_CHARACTERS:,} characters."
        raise Refusal(cause, 'keepat chat "what is in my workspace?"')
    return forward.main(["chat", "--chat", str(address), message])


def _open_socket(may_start: bool) -> socket.socket | None:
    client = launch.connect_or_start("background") if may_start else connect(folders.data_folder())
    if client and client.mode == "command":
        client.close()
        return None
    return client.detach() if client else None


def _make_ui(data: Path) -> ChatUi:
    if not can_move_cursor():
        return PlainUi()
    return Editor(data / "history")
