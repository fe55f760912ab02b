"""A terminal's connection to the bot, which outlives the bot's restarts."""

import asyncio
import socket
import time
import uuid
from collections.abc import AsyncIterator, Callable

from adapters.terminal import frames

RETURN_SECONDS = 8  # for a bot that went away to come back, before the terminal starts one
RETRY_SECONDS = 0.1

Dial = Callable[[bool], socket.socket | None]  # blocks; given True, it may start a bot


class Connection:
    def __init__(self, dial: Dial, address: str, folder: str) -> None:
        self.address = address
        self._dial = dial
        self._folder = folder
        self._writer: asyncio.StreamWriter | None = None
        self._untaken: dict[str, frames.Say] = {}
        self._unsent: list[frames.Frame] = []
        self.settled = asyncio.Event()  # the bot has stored all that was said
        self.settled.set()

    def send(self, frame: frames.Frame) -> bool:
        if not self._writer or self._writer.is_closing():
            return False
        self._writer.write(frames.encode(frame))
        return True

    def ask(self, frame: frames.Frame) -> None:
        """Send now, or once the bot is there."""
        if not self.send(frame):
            self._unsent.append(frame)

    def say(self, text: str, pressed: str = "") -> None:
        said = frames.Say(uuid.uuid4().hex, text, pressed)
        self._untaken[said.key] = said
        self.settled.clear()
        self.send(said)

    def open(self, address: str) -> None:
        self.address = address
        self.send(frames.Open(address, self._folder))

    async def frames(self) -> AsyncIterator[frames.ToTerminal | None]:
        """All that the bot sends, with None each time that it goes away."""
        patience = 0
        while True:
            reader, self._writer = await self._connect(time.monotonic() + patience)
            try:
                self.open(self.address)
                for owed in (*self._untaken.values(), *self._unsent):
                    self.send(owed)
                self._unsent.clear()
                async for frame in frames.read(reader, frames.ToTerminal):
                    if isinstance(frame, frames.Taken):
                        self._untaken.pop(frame.key, None)
                    if not self._untaken:
                        self.settled.set()
                    yield frame
            finally:
                self._writer.close()
            patience = RETURN_SECONDS
            yield None

    async def _connect(self, start_at: float) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        while True:
            if found := await asyncio.to_thread(self._dial, time.monotonic() >= start_at):
                return await asyncio.open_unix_connection(sock=found, limit=frames.LARGEST)
            await asyncio.sleep(RETRY_SECONDS)
