"""A person at a terminal, played over the home's socket."""

import asyncio
import json
import uuid
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from adapters.terminal.client import connect
from bot.markup import plain

from .server import until

Json = dict[str, Any]


@dataclass
class Message:
    """A post of the bot's, as it stands now. `text` has lost its Markdown."""

    id: str
    text: str = ""
    buttons: dict[str, str] = field(default_factory=dict)
    deleted: bool = False


class FakeTerminal:
    """Open while in `async with`, which waits for the bot's socket; it can be entered again.

    In one process, the bot's side is `adapters.terminal.server.serve(data, terminal, console)`.
    """

    def __init__(self, data: Path, address: str = "terminal", folder: Path | str = "") -> None:
        self.address = address
        self.messages: list[Message] = []
        self.activities: list[Json] = []
        self.overview: Json = {}
        self.frames: list[Json] = []
        self.acknowledges = True
        self._data = str(data)
        self._folder = str(folder)

    async def __aenter__(self) -> Self:
        async with asyncio.timeout(20):
            while not (line := await asyncio.to_thread(connect, self._data)):
                await asyncio.sleep(0.01)
        reader, self._writer = await asyncio.open_unix_connection(sock=line.detach(), limit=2**24)
        self.overview = {}
        self._reading = asyncio.create_task(self._read(reader))
        self.send("open", address=self.address, folder=self._folder)
        await until(lambda: self.overview, what="the chat to open")
        return self

    async def __aexit__(self, *_: object) -> None:
        self._reading.cancel()
        self._writer.close()
        await asyncio.gather(self._reading, self._writer.wait_closed(), return_exceptions=True)

    def send(self, kind: str, **fields: object) -> None:
        self._writer.write(json.dumps({"type": kind, **fields}).encode() + b"\n")

    def say(self, text: str) -> None:
        self.send("say", key=uuid.uuid4().hex, text=text)

    def press(self, message: Message, data: str) -> None:
        """Press the button whose command is `data` (see `Message.buttons`)."""
        self.send("say", key=uuid.uuid4().hex, text=data, pressed=message.id)

    def shown(self, containing: str = "") -> list[Message]:
        return [m for m in self.messages if not m.deleted and containing in m.text]

    async def wait(self, containing: str, seconds: float = 10) -> Message:
        return (await until(lambda: self.shown(containing), seconds, repr(containing)))[0]

    async def _read(self, reader: asyncio.StreamReader) -> None:
        while line := await reader.readline():
            self.frames.append(frame := json.loads(line))
            match frame["type"]:
                case "show":
                    self._show(self._message(frame["id"]), frame["post"])
                case "delete":
                    self._message(frame["id"]).deleted = True
                case "working":
                    self.activities.append(frame["activity"])
                case "board":
                    self.overview = frame["overview"]

    def _message(self, message_id: str) -> Message:
        if not any(message.id == message_id for message in self.messages):
            self.messages.append(Message(message_id))
        return next(message for message in self.messages if message.id == message_id)

    def _show(self, message: Message, post: Json) -> None:
        message.text = plain(post["text"])
        message.buttons = {b["label"]: b["command"] for b in post.get("buttons", ())}
        if self.acknowledges:
            self.send("seen", id=message.id)
