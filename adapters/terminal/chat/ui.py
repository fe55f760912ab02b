"""The interface between the chat and its terminal, and a version for dumb terminals."""

import asyncio
import os
import signal
import sys
from typing import Protocol

from bot.chat import Overview, TurnProgress


class InputHandler(Protocol):
    """What a person can do at the keyboard."""

    def enter(self, text: str) -> None: ...

    def interrupt(self) -> None: ...

    def leave(self) -> None: ...

    def switch_thread(self, offset: int) -> None:
        """Select the next thread (1) or the previous one (-1)."""

    async def suggest(self, line: str) -> list[str]: ...


class ChatUi(Protocol):
    colour: bool

    async def run(self, handler: InputHandler) -> None:
        """Read keys until cancelled, or until the terminal is closed."""

    def write(self, text: str) -> None:
        """Print whole lines above what is being typed."""

    def show_overview(self, address: str, overview: Overview | None) -> None:
        """`overview` is None while the bot is disconnected."""

    def show_progress(self, progress: TurnProgress | None) -> None: ...


def can_move_cursor() -> bool:
    term = os.environ.get("TERM", "").lower()
    return sys.stdout.isatty() and term not in ("", "dumb", "unknown")


class PlainUi:
    """The UI for a terminal that cannot move its cursor. The kernel edits the line."""

    def __init__(self, colour: bool = False) -> None:
        self.colour = colour
        self._tool = ""

    async def run(self, handler: InputHandler) -> None:
        loop, typed = asyncio.get_running_loop(), asyncio.Queue[bytes]()
        loop.add_signal_handler(signal.SIGINT, handler.interrupt)
        loop.add_reader(sys.stdin, lambda: typed.put_nowait(os.read(sys.stdin.fileno(), 2**16)))
        try:
            while (line := await typed.get()) or sys.stdin.isatty():
                if not line:
                    handler.leave()
                elif text := line.decode(errors="replace").strip():
                    handler.enter(text)
        finally:
            loop.remove_reader(sys.stdin)
            loop.remove_signal_handler(signal.SIGINT)

    def write(self, text: str) -> None:
        print(text, flush=True)

    def show_overview(self, address: str, overview: Overview | None) -> None:
        """Do nothing: this UI has no status bar, and `/loops` shows the same facts."""

    def show_progress(self, progress: TurnProgress | None) -> None:
        tool = progress.tool if progress else ""
        if tool and tool != self._tool:
            self.write(f"… {tool}")
        self._tool = tool
