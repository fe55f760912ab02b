"""The frames sent over the home's socket. Each is one line of JSON, with its tag in `type`."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from typing import Any, Literal

import msgspec
from msgspec import Struct, field

from bot.chat import Button, Output, Overview, Post, TurnProgress

MAX_FRAME_BYTES = 8 * 2**20

HostMode = Literal[
    "foreground",  # `keepat run`
    "service",
    "background",  # started by keepat itself; exits when it has no work and no clients
    "command",  # serves shell commands only: no platform, no schedule
]


class Frame(Struct, frozen=True, tag=str.lower):
    """A frame's tag is its class name in lower case, unless the class sets another."""


class Hello(Frame, frozen=True):
    mode: HostMode = field(name="role")
    pid: int


class RequestStop(Frame, frozen=True, tag="leave"):
    """Asks a bot in background or command mode to exit, so that another can take the home."""


# A shell sends Shell and gets each Print, then End. On a tty it answers buttons with Choose.


class Shell(Frame, frozen=True):
    argv: list[str]
    folder: str
    tty: bool


class Print(Frame, frozen=True):
    output: Output


class Choose(Frame, frozen=True):
    button: Button | None


class End(Frame, frozen=True):
    pass


class AskWorkLeft(Frame, frozen=True, tag="done"):
    """Asks whether the bot has work that will keep it running after the command."""


class WorkLeft(Frame, frozen=True, tag="left"):
    work: bool


# A terminal sends OpenChat, then gets that chat's posts until it opens another or closes.


class OpenChat(Frame, frozen=True, tag="open"):
    address: str
    folder: str


class Input(Frame, frozen=True, tag="say"):
    """A typed line or a pressed button. It is resent, with the same key, until its InputAck."""

    key: str
    text: str
    pressed: str = ""


class InputAck(Frame, frozen=True, tag="taken"):
    key: str


class ShowPost(Frame, frozen=True, tag="show"):
    """A post, or a new version of one. It counts as delivered when its PostAck arrives."""

    id: str
    post: Post
    edit: bool = False


class PostAck(Frame, frozen=True, tag="seen"):
    id: str


class DeletePost(Frame, frozen=True, tag="delete"):
    id: str


class Progress(Frame, frozen=True, tag="working"):
    progress: TurnProgress = field(name="activity")


class OverviewChanged(Frame, frozen=True, tag="board"):
    overview: Overview


class Suggest(Frame, frozen=True):
    line: str


class Suggestions(Frame, frozen=True):
    line: str
    lines: list[str]


class ListChats(Frame, frozen=True):
    pass


class ChatList(Frame, frozen=True, tag="chats"):
    addresses: list[str]


ToBot = (
    RequestStop | Shell | Choose | AskWorkLeft | OpenChat | Input | PostAck | Suggest | ListChats
)
ToTerminal = (
    Hello | InputAck | ShowPost | DeletePost | Progress | OverviewChanged | Suggestions | ChatList
)


def write(writer: asyncio.StreamWriter, frame: Frame) -> None:
    """Send a frame, or drop it if the connection is closing."""
    if not writer.is_closing():
        writer.write(msgspec.json.encode(frame) + b"\n")


async def read(reader: asyncio.StreamReader, frame_types: Any) -> AsyncIterator[Any]:
    """Yield each frame, until the other side closes."""
    decoder = msgspec.json.Decoder(frame_types)
    with contextlib.suppress(ConnectionError):
        while (line := await reader.readline()).endswith(b"\n"):
            yield decoder.decode(line)
