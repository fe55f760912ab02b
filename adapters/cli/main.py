"""The `keepat` command: picks the module that handles a command line, and imports only that."""

import gc
import importlib
import io
import os
import sys

from adapters.cli import forward
lazy from bot.errors import Refusal

# The commands that are not forwarded to the bot. Each module has `main(arguments) -> int`.
LOCAL_COMMANDS = {
    "run": "run",
    "setup": "setup.wizard",
    "demo": "demo.tour",
    "doctor": "doctor",
    "service": "service.command",
    "backup": "backup",
    "mcp": "mcp",
    "completion": "completion",
}
EXIT_INTERRUPTED, EXIT_BROKEN_PIPE = 130, 141


def main() -> int:
    gc.set_threshold(500_000)  # imports make many objects and no garbage
    # httpx loads its own command line, and with it click and rich, unless that import fails.
    sys.modules["httpx._main"] = None  # type: ignore[assignment]
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # the locale may have no ✓
    try:
        status = _dispatch(sys.argv[1:])
        sys.stdout.flush()
    except KeyboardInterrupt:
        print(file=sys.stderr)
        return EXIT_INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return EXIT_BROKEN_PIPE
    except Exception as error:
        if not isinstance(error, Refusal | OSError):
            raise
        print(error, file=sys.stderr)
        return 1
    return status


def _dispatch(argv: list[str]) -> int:
    match argv:
        case ["--version" | "-V"] | ["--help" | "-h" | "help"]:
            return _run_module("usage", argv)
        case [name, *rest] if name in LOCAL_COMMANDS and {"--help", "-h"} & set(rest[:2]):
            return _run_module("usage", [name])
        case ["help", name] if name in LOCAL_COMMANDS:
            return _run_module("usage", [name])
        case [name, *rest] if name in LOCAL_COMMANDS:
            return _run_module(LOCAL_COMMANDS[name], rest)
        case [] | ["chat"]:
            return _run_module("chat", ["terminal"])
        case ["-c" | "--chat", address] | ["chat", "-c" | "--chat", address]:
            return _run_module("chat", [address])
        case _:
            return forward.main(argv)


def _run_module(module: str, arguments: list[str]) -> int:
    status: int = importlib.import_module(f"adapters.cli.{module}").main(arguments)
    return status
