"""What the chat needs of a terminal, and the plainest terminal that gives it."""

import asyncio
import os
import signal
import sys
from typing import Protocol

from bot.chat import Overview, TurnProgress


class Hands(Protocol):
    """What a person can do at the keyboard."""

    def enter(self, text: str) -> None: ...

    def interrupt(self) -> None: ...

    def leave(self) -> None: ...

    def step(self, by: int) -> None:
        """Go to a neighbouring thread."""

    async def suggest(self, line: str) -> list[str]: ...


class Keyboard(Protocol):
    colour: bool

    async def run(self, hands: Hands) -> None:
        """Take keys until cancelled. Returns if the terminal is gone."""

    def write(self, text: str) -> None:
        """Put whole lines above what is being typed."""

    def board(self, address: str, overview: Overview | None) -> None:
        """None while the bot is away."""

    def activity(self, activity: TurnProgress | None) -> None: ...


def can_draw() -> bool:
    kind = os.environ.get("TERM", "").lower()
    return sys.stdout.isatty() and kind not in ("", "dumb", "unknown")


class PlainKeyboard:
    """For a terminal that cannot move its cursor: the kernel edits the line."""

    def __init__(self, colour: bool = False) -> None:
        self.colour = colour
        self._tool = ""

    async def run(self, hands: Hands) -> None:
        loop, typed = asyncio.get_running_loop(), asyncio.Queue[bytes]()
        loop.add_signal_handler(signal.SIGINT, hands.interrupt)
        loop.add_reader(sys.stdin, lambda: typed.put_nowait(os.read(sys.stdin.fileno(), 2**16)))
        try:
            while (line := await typed.get()) or sys.stdin.isatty():
                if not line:
                    hands.leave()
                elif text := line.decode(errors="replace").strip():
                    hands.enter(text)
        finally:
            loop.remove_reader(sys.stdin)
            loop.remove_signal_handler(signal.SIGINT)

    def write(self, text: str) -> None:
        print(text, flush=True)

    def board(self, address: str, overview: Overview | None) -> None:
        """There is no bar to keep; `/loops` shows the same."""

    def activity(self, activity: TurnProgress | None) -> None:
        tool = activity.tool if activity else ""
        if tool and tool != self._tool:
            self.write(f"… {tool}")
        self._tool = tool
