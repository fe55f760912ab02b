"""The home's socket, and a blocking line to it. Every command imports this: keep it light.

Each frame is one line of JSON; `frames.py` lists them. The bot speaks first, so a client that has
been greeted knows that it will be served, and one that has not can safely try again.
"""

import json
import os
import socket

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

NAME = "keepat.sock"
LONGEST_PATH = 100  # bytes; the kernel's limit is 104 on macOS and 108 on Linux
GREETING_SECONDS = 10


def at_socket(data: str, act: "Callable[[str], None]") -> None:
    """Bind or connect, however long the folder's path is."""
    path = f"{data}/{NAME}"
    if len(os.fsencode(path)) <= LONGEST_PATH:
        act(path)
        return
    here = os.open(".", getattr(os, "O_PATH", os.O_RDONLY))
    try:
        os.chdir(data)
        act(NAME)
    finally:
        os.fchdir(here)
        os.close(here)


class Client:
    """A connection to the process that holds the home. Raises OSError if none answers."""

    def __init__(self, data: str) -> None:
        self.socket = socket.socket(socket.AF_UNIX)
        self._frames = self.socket.makefile("rb")
        try:
            self.socket.settimeout(GREETING_SECONDS)
            at_socket(data, self.socket.connect)
            greeting = self.read()
            self.socket.settimeout(None)
        except OSError:
            self.close()
            raise
        self.role: str = greeting["role"]
        self.pid: int = greeting["pid"]

    def send(self, kind: str, **fields: object) -> None:
        self.socket.sendall(json.dumps({"type": kind, **fields}).encode() + b"\n")

    def read(self) -> "dict[str, Any]":
        line = self._frames.readline()
        if not line.endswith(b"\n"):
            raise ConnectionError("The bot stopped before it answered.")
        frame: dict[str, Any] = json.loads(line)
        return frame

    def detach(self) -> socket.socket:
        """Give up the socket to a caller that reads it by other means."""
        self._frames.close()
        return self.socket

    def close(self) -> None:
        self.detach().close()


def connect(data: str) -> Client | None:
    try:
        return Client(data)
    except OSError:
        return None


def holder(data: str) -> Client | None:
    """A line that is closed again at once, for the role and id of the process that answered."""
    if line := connect(data):
        line.close()
    return line
