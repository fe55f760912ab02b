"""Asks the person questions at a terminal."""

import asyncio
import getpass
import sys
from collections.abc import Sequence

from adapters.terminal.text import strip_controls

_QUOTES = "\"'“”‘’"


def ask(question: str, default: str = "", secret: bool = False) -> str:
    prompt = f"{question} [{default}]: " if default else f"{question}: "
    try:
        typed = getpass.getpass(prompt) if secret else input(prompt)
    except EOFError:
        raise KeyboardInterrupt from None
    return typed.strip().strip(_QUOTES) or default


def pick(question: str, labels: Sequence[str]) -> int:
    """The index of the label chosen, by its number or its start. Enter takes the first."""
    print(f"\n{question}")
    for number, label in enumerate(labels, 1):
        print(f"  {number}) {strip_controls(label)}")
    while True:
        typed = ask("Choose", "1").rstrip(".)").casefold()
        if typed.isdecimal() and 1 <= int(typed) <= len(labels):
            return int(typed) - 1
        matches = [n for n, label in enumerate(labels) if label.casefold().startswith(typed)]
        if len(matches) == 1:
            return matches[0]
        print(f"Type a number from 1 to {len(labels)}.")


async def ask_async(prompt: str) -> str:
    """Read a line without blocking the bot. It uses no thread, as Ctrl-C could not end one."""
    print(prompt, end="", flush=True)
    loop, ready = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(sys.stdin, ready.set)
    try:
        await ready.wait()
    finally:
        loop.remove_reader(sys.stdin)
    line = sys.stdin.readline()
    print()
    return line.strip()
