"""A terminal's connection to the bot, which reconnects when the bot restarts."""

import asyncio
import socket
import time
import uuid
from collections.abc import AsyncIterator, Callable

from adapters.terminal import frames

RESTART_WAIT_SECONDS = 8  # for a stopped bot to return, before the terminal starts one
RETRY_SECONDS = 0.1

OpenSocket = Callable[[bool], socket.socket | None]  # blocks; given True, it may start a bot


class Connection:
    def __init__(self, open_socket: OpenSocket, address: str, folder: str) -> None:
        self.address = address
        self._open_socket = open_socket
        self._folder = folder
        self._writer: asyncio.StreamWriter | None = None
        self._unacked: dict[str, frames.Input] = {}
        self._unsent: list[frames.Frame] = []
        self.all_acked = asyncio.Event()  # the bot has stored every input
        self.all_acked.set()

    def send(self, frame: frames.Frame, *, queue: bool = False) -> None:
        """Send a frame. While disconnected it is dropped, or with `queue` kept for later."""
        if self._writer and not self._writer.is_closing():
            frames.write(self._writer, frame)
        elif queue:
            self._unsent.append(frame)

    def send_input(self, text: str, pressed: str = "") -> None:
        frame = frames.Input(uuid.uuid4().hex, text, pressed)
        self._unacked[frame.key] = frame
        self.all_acked.clear()
        self.send(frame)

    def open_chat(self, address: str) -> None:
        self.address = address
        self.send(frames.OpenChat(address, self._folder))

    async def frames(self) -> AsyncIterator[frames.ToTerminal | None]:
        """Yield each frame from the bot, and None each time that the connection is lost."""
        wait_seconds = 0
        while True:
            reader, self._writer = await self._connect(time.monotonic() + wait_seconds)
            try:
                self.open_chat(self.address)
                for pending in (*self._unacked.values(), *self._unsent):
                    self.send(pending)
                self._unsent.clear()
                async for frame in frames.read(reader, frames.ToTerminal):
                    if isinstance(frame, frames.InputAck):
                        self._unacked.pop(frame.key, None)
                    if not self._unacked:
                        self.all_acked.set()
                    yield frame
            finally:
                self._writer.close()
            wait_seconds = RESTART_WAIT_SECONDS
            yield None

    async def _connect(self, start_at: float) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        while True:
            if sock := await asyncio.to_thread(self._open_socket, time.monotonic() >= start_at):
                return await asyncio.open_unix_connection(sock=sock, limit=frames.MAX_FRAME_BYTES)
            await asyncio.sleep(RETRY_SECONDS)
