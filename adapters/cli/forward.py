"""Sends a command line to the bot and prints the output. Keep its imports light."""

import os
import sys
lazy from typing import Any

from adapters.app.launch import connect_or_start
from adapters.terminal.client import Client
lazy from adapters.terminal.text import matches_label


def main(argv: list[str]) -> int:
    tty = sys.stdin is not None and sys.stdin.isatty() and sys.stdout.isatty()
    words = [os.fsencode(word).decode(errors="replace") for word in argv]
    client = connect_or_start("background" if "--wait" in argv else "command")
    client.send("shell", argv=words, folder=folder(), tty=tty)
    status = 0
    while (frame := client.read())["type"] == "print":
        status = max(status, _show(client, frame["output"], tty))
    if client.mode == "command":
        client.send("done")
        if client.read()["work"]:
            print(f"keepat goes on in the background (process {client.pid}).", file=sys.stderr)
    client.close()
    return status


def folder() -> str:
    try:
        return os.getcwd()  # noqa: PTH109 - importing pathlib would slow each command
    except FileNotFoundError:
        return ""


def _show(client: Client, output: dict[str, Any], tty: bool) -> int:
    """Print an output, answer its question if it has one, and return its exit status."""
    stream = sys.stderr if output.get("error") else sys.stdout
    if text := output.get("text"):
        print(text, end="" if text.endswith("\n") else "\n", file=stream, flush=True)
    if buttons := output.get("buttons"):
        numbered = (f"{number}) {button['label']}" for number, button in enumerate(buttons, 1))
        print("  " + "   ".join(numbered), file=stream, flush=True)
        if tty:
            client.send("choose", button=_ask(buttons))
    return int(output.get("status", 0))


def _ask(buttons: list[dict[str, str]]) -> dict[str, str] | None:
    while True:
        try:
            typed = input("Choose, or press Enter to answer later: ").strip()
        except EOFError:
            return None
        if not typed:
            return None
        for number, button in enumerate(buttons, 1):
            if typed == str(number) or matches_label(typed, button["label"]):
                return button
        print(f"Type a number from 1 to {len(buttons)}.")
