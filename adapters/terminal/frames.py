"""What passes over the home's socket, one line of JSON each."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from typing import Any, Literal

import msgspec
from msgspec import Struct

from bot.chat import Button, Output, Overview, Post, TurnProgress

LARGEST = 8 * 2**20  # bytes in a frame

HostMode = Literal[
    "foreground",  # `keepat run`
    "service",
    "background",  # started by keepat itself; leaves when nobody needs it
    "command",  # serves shell commands only: no platform, no schedule
]


class Frame(Struct, frozen=True, tag=str.lower):
    pass


class Hello(Frame, frozen=True):
    role: HostMode
    pid: int


class Leave(Frame, frozen=True):
    """Asks a bot that keepat started by itself to make way."""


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


class Done(Frame, frozen=True):
    """Asks whether work is left for a bot to go on with."""


class Left(Frame, frozen=True):
    work: bool


# A terminal sends Open, then gets that chat's posts until it opens another or closes.


class Open(Frame, frozen=True):
    address: str
    folder: str


class Say(Frame, frozen=True):
    """Sent again, with the same key, until it is Taken."""

    key: str
    text: str
    pressed: str = ""


class Taken(Frame, frozen=True):
    key: str


class Show(Frame, frozen=True):
    """A post, or a new version of one. It counts as delivered once it is Seen."""

    id: str
    post: Post
    edit: bool = False


class Seen(Frame, frozen=True):
    id: str


class Delete(Frame, frozen=True):
    id: str


class Working(Frame, frozen=True):
    activity: TurnProgress


class Board(Frame, frozen=True):
    overview: Overview


class Suggest(Frame, frozen=True):
    line: str


class Suggestions(Frame, frozen=True):
    line: str
    lines: list[str]


class ListChats(Frame, frozen=True):
    pass


class Chats(Frame, frozen=True):
    addresses: list[str]


ToBot = Leave | Shell | Choose | Done | Open | Say | Seen | Suggest | ListChats
ToTerminal = Hello | Taken | Show | Delete | Working | Board | Suggestions | Chats


def encode(frame: Frame) -> bytes:
    return msgspec.json.encode(frame) + b"\n"


async def read(reader: asyncio.StreamReader, kinds: Any) -> AsyncIterator[Any]:
    """Each frame, until the other side closes."""
    decoder = msgspec.json.Decoder(kinds)
    with contextlib.suppress(ConnectionError):
        while (line := await reader.readline()).endswith(b"\n"):
            yield decoder.decode(line)
