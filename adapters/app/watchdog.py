"""What a running bot watches about itself: whether it is needed, stale, swollen or at work."""

import asyncio
import contextlib
import resource
import shutil
import sys
from pathlib import Path

from adapters.terminal.server import Server
from bot.chat import Console

FIRST_GUEST_SECONDS = 10  # whoever started the bot may have died before connecting
SETTLE_SECONDS = 0.2
GRACE_SECONDS = 30  # for runs to end before a stop that cannot wait for ever
CHECK_SECONDS = 60
LONG_RUN_SECONDS = 10
INSTALLED_FILE = Path(__file__).parents[1] / "__init__.py"  # every version has it

# Each holds off sleep until its standard input closes, so it cannot outlive the bot.
_KEEP_AWAKE = (
    ("caffeinate", "-i", "cat"),
    ("systemd-inhibit", "--what=idle", "--who=keepat", "--why=A run is at work", "cat"),
)


async def until_idle(console: Console, seconds: float | None = None) -> None:
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            while not console.is_idle():  # noqa: ASYNC110 - a run can end with no commit
                await asyncio.sleep(SETTLE_SECONDS)


async def until_alone(server: Server) -> None:
    """Return once the last guest has gone, with the door shut behind them."""
    with contextlib.suppress(TimeoutError):
        await asyncio.wait_for(server.visited.wait(), FIRST_GUEST_SECONDS)
    while server.clients:
        await server.empty.wait()
    server.open = False


async def until_unneeded(server: Server, console: Console) -> None:
    while True:
        await until_alone(server)
        if console.is_idle() and not console.has_work():
            return
        server.open = True
        server.visited.set()
        if console.is_idle():
            await console.changed()
        await asyncio.sleep(SETTLE_SECONDS)


def peak_megabytes() -> float:
    unit = 2**20 if sys.platform == "darwin" else 2**10
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / unit


def _installed(code: Path) -> tuple[int, int] | None:
    """Installers replace each file, and may keep its time of modification."""
    try:
        found = code.stat()
    except FileNotFoundError:
        return None
    return found.st_ino, found.st_mtime_ns


async def until_restart_is_due(
    console: Console, memory_mb: int, code: Path = INSTALLED_FILE, every: float = CHECK_SECONDS
) -> str:
    """Return why the service should start afresh. Only the bot's own memory counts."""
    running = last_seen = _installed(code)
    while True:
        await asyncio.sleep(every)
        if peak_megabytes() > memory_mb:
            await until_idle(console, GRACE_SECONDS)
            return f"keepat has used more than service.memory_mb ({memory_mb} MB)."
        before, last_seen = last_seen, _installed(code)
        if last_seen == before and last_seen not in (running, None):  # the installer has finished
            await until_idle(console)
            return "keepat has been upgraded."


async def keep_awake(console: Console, after: float = LONG_RUN_SECONDS) -> None:
    """Keep the machine from idling to sleep while a run is at work."""
    command = next((command for command in _KEEP_AWAKE if shutil.which(command[0])), None)
    while command:
        await console.changed()
        await asyncio.sleep(after)
        if console.is_idle():
            continue
        quiet = asyncio.subprocess.DEVNULL
        holder = await asyncio.create_subprocess_exec(
            *command, stdin=asyncio.subprocess.PIPE, stdout=quiet, stderr=quiet
        )
        try:
            await until_idle(console)
        finally:
            await holder.communicate(b"\n")
