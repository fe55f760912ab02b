"""A blocking client for the home's socket. Every command imports this: keep it light.

Each frame is one line of JSON; `frames.py` lists them. The bot sends the first frame, so a client
that has received it knows that it will be served, and one that has not can safely try again.
"""

import json
import os
import socket
lazy from collections.abc import Callable
lazy from typing import Any

lazy from adapters.terminal.frames import HostMode

SOCKET_NAME = "keepat.sock"
MAX_PATH_BYTES = 100  # the kernel's limit is 104 on macOS and 108 on Linux
HELLO_TIMEOUT_SECONDS = 10


def with_socket_path(data: str, bind_or_connect: Callable[[str], None]) -> None:
    """Call the function with the socket's path, made relative if it is too long for the kernel."""
    path = f"{data}/{SOCKET_NAME}"
    if len(os.fsencode(path)) <= MAX_PATH_BYTES:
        bind_or_connect(path)
        return
    cwd = os.open(".", getattr(os, "O_PATH", os.O_RDONLY))
    try:
        os.chdir(data)
        bind_or_connect(SOCKET_NAME)
    finally:
        os.fchdir(cwd)
        os.close(cwd)


class Client:
    """A connection to the process that holds the home. Raises OSError if none answers."""

    def __init__(self, data: str) -> None:
        self.socket = socket.socket(socket.AF_UNIX)
        self._reader = self.socket.makefile("rb")
        try:
            self.socket.settimeout(HELLO_TIMEOUT_SECONDS)
            with_socket_path(data, self.socket.connect)
            hello = self.read()
            self.socket.settimeout(None)
        except OSError:
            self.close()
            raise
        self.mode: HostMode = hello["role"]
        self.pid: int = hello["pid"]

    def send(self, tag: str, **fields: object) -> None:
        self.socket.sendall(json.dumps({"type": tag, **fields}).encode() + b"\n")

    def read(self) -> dict[str, Any]:
        line = self._reader.readline()
        if not line.endswith(b"\n"):
            raise ConnectionError("The bot stopped before it answered.")
        frame: dict[str, Any] = json.loads(line)
        return frame

    def detach(self) -> socket.socket:
        """Return the socket, still open, for a caller that reads it by other means."""
        self._reader.close()
        return self.socket

    def close(self) -> None:
        self.detach().close()


def connect(data: str) -> Client | None:
    try:
        return Client(data)
    except OSError:
        return None


def running_host(data: str) -> Client | None:
    """An already closed client, whose `mode` and `pid` describe the running bot; None if none."""
    if client := connect(data):
        client.close()
    return client
