"""Decides when the bot should exit or restart, and keeps the machine awake during runs."""

import asyncio
import contextlib
import resource
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

from adapters.terminal.server import Server
from bot.chat import Console

FIRST_CLIENT_SECONDS = 10  # whoever started the bot may have died before connecting
POLL_SECONDS = 0.2
GRACE_SECONDS = 30  # for runs to end, before a stop that cannot wait for ever
CHECK_SECONDS = 60
LONG_RUN_SECONDS = 10
AWAKE_POLL_SECONDS = 2.4  # each check wakes the process
INSTALLED_FILE = Path(__file__).parents[1] / "__init__.py"  # every version has it

# Each command prevents sleep until its standard input closes, so it cannot outlive the bot.
_INHIBIT_COMMANDS = (
    ("caffeinate", "-i", "cat"),
    ("systemd-inhibit", "--what=idle", "--who=keepat", "--why=A run is at work", "cat"),
)


async def until_idle(
    console: Console, seconds: float | None = None, every: float = POLL_SECONDS
) -> bool:
    """False if the time ran out."""
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            while not console.is_idle():  # noqa: ASYNC110 - a run can end with no commit
                await asyncio.sleep(every)
            return True
    return False


async def until_no_clients(server: Server) -> None:
    """Wait until the last client disconnects, then stop accepting new ones."""
    with contextlib.suppress(TimeoutError):
        await asyncio.wait_for(server.had_client.wait(), FIRST_CLIENT_SECONDS)
    while server.clients.running:
        await asyncio.wait(server.clients.running)
    server.accepting = False


async def until_unneeded(server: Server, console: Console) -> None:
    while True:
        await until_no_clients(server)
        if console.is_idle() and not console.has_work():
            return
        server.accepting = True
        server.had_client.set()
        if console.is_idle():
            await console.changed()
        await asyncio.sleep(POLL_SECONDS)


def _peak_megabytes() -> float:
    unit = 2**20 if sys.platform == "darwin" else 2**10
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / unit


def _file_version(code: Path) -> tuple[int, int] | None:
    """The file's inode and modification time. Installers replace files, but may keep the time."""
    try:
        stat = code.stat()
    except FileNotFoundError:
        return None
    return stat.st_ino, stat.st_mtime_ns


async def until_restart_is_due(
    console: Console,
    memory_mb: Callable[[], int],
    code: Path = INSTALLED_FILE,
    every: float = CHECK_SECONDS,
) -> str:
    """Wait until the service should restart, and return why. Only the bot's own memory counts."""
    running = last_seen = _file_version(code)
    while True:
        await asyncio.sleep(every)
        if _peak_megabytes() > memory_mb():
            await until_idle(console, GRACE_SECONDS)
            return f"keepat has used more than service.memory_mb ({memory_mb()} MB)."
        before, last_seen = last_seen, _file_version(code)
        if last_seen == before and last_seen not in (running, None):  # the installer has finished
            await until_idle(console)
            return "keepat has been upgraded."


async def keep_awake(console: Console, after: float = LONG_RUN_SECONDS) -> None:
    """Keep the machine from idling to sleep while a run is at work."""
    command = next((command for command in _INHIBIT_COMMANDS if shutil.which(command[0])), None)
    while command:
        await console.changed()
        if await until_idle(console, after, every=AWAKE_POLL_SECONDS):
            continue
        devnull = asyncio.subprocess.DEVNULL
        inhibitor = await asyncio.create_subprocess_exec(
            *command, stdin=asyncio.subprocess.PIPE, stdout=devnull, stderr=devnull
        )
        try:
            await until_idle(console)
        finally:
            await inhibitor.communicate(b"\n")
