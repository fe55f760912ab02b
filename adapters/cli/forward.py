"""Hands a command line to the bot and prints what comes back. Keep its imports light."""

import os
import sys

from adapters.app.launch import reach
from adapters.terminal.client import Client

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def main(argv: list[str]) -> int:
    tty = sys.stdin is not None and sys.stdin.isatty() and sys.stdout.isatty()
    words = [os.fsencode(word).decode(errors="replace") for word in argv]
    line = reach("background" if "--wait" in argv else "command")
    line.send("shell", argv=words, folder=folder(), tty=tty)
    status = 0
    while (frame := line.read())["type"] == "print":
        status = max(status, _show(line, frame["output"], tty))
    if line.role == "command":
        line.send("done")
        if line.read()["work"]:
            print(f"keepat goes on in the background (process {line.pid}).", file=sys.stderr)
    line.close()
    return status


def folder() -> str:
    try:
        return os.getcwd()  # noqa: PTH109 - importing pathlib would slow each command
    except FileNotFoundError:
        return ""


def _show(line: Client, output: "dict[str, Any]", tty: bool) -> int:
    """Print an output, answer its question if it has one, and return its exit status."""
    stream = sys.stderr if output.get("error") else sys.stdout
    if text := output.get("text"):
        print(text, end="" if text.endswith("\n") else "\n", file=stream, flush=True)
    if buttons := output.get("buttons"):
        labels = [button["label"] for button in buttons]
        numbered = (f"{number}) {label}" for number, label in enumerate(labels, 1))
        print("  " + "   ".join(numbered), file=stream, flush=True)
        if tty:
            line.send("choose", button=None if (at := _ask(labels)) is None else buttons[at])
    return int(output.get("status", 0))


def _ask(labels: list[str]) -> int | None:
    from adapters.terminal.labels import names

    while True:
        try:
            typed = input("Choose, or press Enter to answer later: ").strip()
        except EOFError:
            return None
        if not typed:
            return None
        for index, label in enumerate(labels):
            if typed == str(index + 1) or names(typed, label):
                return index
        print(f"Type a number from 1 to {len(labels)}.")
