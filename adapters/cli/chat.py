"""`keepat` with no command: set-up the first time, then the terminal chat."""

import asyncio
import os
import socket
import sys
from pathlib import Path

from adapters.app import folders
from adapters.app.config.load import find_home, is_configured
from adapters.app.launch import reach
from adapters.app.platforms import PLATFORMS
from adapters.cli import forward
from adapters.terminal.chat.connection import Connection
from adapters.terminal.chat.keyboard import Keyboard, PlainKeyboard, can_draw
from adapters.terminal.chat.session import LONGEST, Session
from adapters.terminal.client import connect, holder
from bot.chat import Address
from bot.config import parse_address
from bot.errors import Refusal


def main(arguments: list[str]) -> int:
    address, home = parse_address(arguments[0], PLATFORMS), find_home()
    if address.platform != "terminal":
        cause = "Only a terminal's chat opens here. To write in another, add the message."
        raise Refusal(cause, f'keepat chat -c {address} "hello"')
    if not is_configured(home, os.environ) and not holder(str(home.data)):
        from adapters.cli.setup import wizard

        wizard.main([])
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        return _pass_on_input(address)
    link = Connection(_dial, str(address), forward.folder())
    asyncio.run(Session(link, _keyboard(home.data)).run())
    return 0


def _pass_on_input(address: Address) -> int:
    message = "" if sys.stdin.isatty() else sys.stdin.read(LONGEST + 1).strip()
    if not message or len(message) > LONGEST:
        cause = f"Without a terminal, give one message of at most {LONGEST:,} characters."
        raise Refusal(cause, 'keepat chat "what is in my workspace?"')
    return forward.main(["chat", "--chat", str(address), message])


def _dial(may_start: bool) -> socket.socket | None:
    line = reach("background") if may_start else connect(folders.data_folder())
    if line and line.role == "command":
        line.close()
        return None
    return line.detach() if line else None


def _keyboard(data: Path) -> Keyboard:
    if not can_draw():
        return PlainKeyboard()
    from adapters.terminal.chat.editor import Editor

    return Editor(data / "history")
