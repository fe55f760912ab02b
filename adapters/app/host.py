"""The process that locks a home, runs the bot in it, and decides when to stop."""

import asyncio
import gc
import logging
import os
import signal
import time

from adapters.app import folders, watchdog
from adapters.app.launch import PATIENCE, PAUSE
from adapters.app.logs import log_file, start_logging
from adapters.app.platforms import remote_platforms
from adapters.app.wiring import Bot, open_bot
from adapters.terminal.client import connect
from adapters.terminal.first_completed import End, first
from adapters.terminal.frames import HostMode
from adapters.terminal.platform import Terminal
from adapters.terminal.server import Server, serve
from bot.chat import Console
from bot.config import Config, Home
from bot.errors import Refusal
from scheduler import SystemClock

log = logging.getLogger(__name__)


RESTART = 75  # EX_TEMPFAIL: a service manager starts the bot again


def run(config: Config, role: HostMode, lock: int | None) -> int:
    """`lock` is the home's lock, if the process that started this one already took it."""
    home = config.home
    os.set_inheritable(_take_home(home, role) if lock is None else lock, False)
    start_logging(config, on_screen=role == "foreground")
    try:
        return asyncio.run(_Host(config, role).run())
    except Refusal as refusal:
        log.info("Stopped: %s", refusal)
        raise
    except Exception:
        log.exception("keepat crashed")  # through the log, which redacts
        raise Refusal(f"keepat crashed. See {log_file(home)}.") from None


def _take_home(home: Home, role: HostMode) -> int:
    """A bot that keepat started by itself makes way. The service waits for any other."""
    data, deadline, asked = str(home.data), time.monotonic() + PATIENCE, 0
    while (lock := folders.try_lock(data)) is None:
        if line := connect(data):
            deadline = time.monotonic() + PATIENCE
            if line.role in ("command", "background") and asked != line.pid:
                line.send("leave")
                asked = line.pid
                print(f"Taking over from process {asked} once its work allows…", flush=True)
            line.close()
            if line.role in ("foreground", "service") and role == "foreground":
                how = "as a service" if line.role == "service" else "in another terminal"
                raise Refusal(f"keepat is already running on {data}, {how} (process {line.pid}).")
        elif time.monotonic() > deadline:
            raise Refusal(f"keepat is already running on {data}, but does not answer.")
        time.sleep(1 if line and asked != line.pid else 5 * PAUSE)
    return lock


class _Host:
    def __init__(self, config: Config, role: HostMode) -> None:
        self._config = config
        self._home = config.home
        self._role = role
        self._stop = asyncio.Event()

    async def run(self) -> int:
        for stop in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            if signal.getsignal(stop) != signal.SIG_IGN:  # as under nohup
                asyncio.get_running_loop().add_signal_handler(stop, self._stop.set)
        if self._role == "command" and not await self._serve_commands():
            return 0
        return await self._serve_all()

    async def _serve_commands(self) -> bool:
        """Serve the shell until it is done. True if that leaves work for a whole bot."""
        terminal = Terminal(self._home.data)
        platforms = [terminal, *remote_platforms(self._config, SystemClock(), log.info)]
        async with (
            open_bot(self._config, platforms, background=False) as bot,
            serve(self._home.data, terminal, bot.console, self._role) as server,
        ):
            await first(watchdog.until_alone(server), self._stop.wait(), _fail(bot))
            wanted = not (self._stop.is_set() or server.asked_to_leave.is_set())
            work = wanted and bot.console.has_work()
        self._role = "background"
        return work

    async def _serve_all(self) -> int:
        terminal = Terminal(self._home.data)
        platforms = [terminal, *remote_platforms(self._config, SystemClock(), _announce)]
        async with (
            open_bot(self._config, platforms) as bot,
            serve(self._home.data, terminal, bot.console, self._role) as server,
        ):
            ends: list[End] = [self._stop.wait(), _fail(bot), self._look_after(bot)]
            if self._role == "background":
                ends.append(watchdog.until_unneeded(server, bot.console))
                ends.append(_make_way(server, bot.console))
            if self._role == "service":
                ends.append(_restart(bot.console, self._config))
            status = await first(*ends)
        _announce("keepat has stopped.")
        return RESTART if status == RESTART else 0

    async def _look_after(self, bot: Bot) -> None:
        gc.freeze()  # what is loaded by now stays, so no collection need walk it
        gc.set_threshold(2000)  # `main` put collections off for the imports
        _announce(_summary(self._config, self._home))
        if bot.pairing_code:
            _announce(f"To become its owner, send the bot this message: /start {bot.pairing_code}")
        awake = asyncio.create_task(watchdog.keep_awake(bot.console))
        try:
            if problem := await bot.runtime.workspaces.sandbox.problem():
                _announce(problem)
            await asyncio.Event().wait()
        finally:
            awake.cancel()


def _announce(news: str) -> None:
    log.info("%s", news)
    print(news, flush=True)


def _summary(config: Config, home: Home) -> str:
    chats = [name.title() for name, people in config.platforms.items() if people.token]
    model = config.model.name if config.model else "none; add one with `keepat setup`"
    lines = [
        f"keepat is running (process {os.getpid()}).",
        f"  Chats:  {', '.join([*chats, 'terminal'])}",
        f"  Model:  {model}",
        f"  Log:    {log_file(home)}",
    ]
    return "\n".join(lines)


async def _fail(bot: Bot) -> None:
    raise Refusal(await bot.failure())


async def _make_way(server: Server, console: Console) -> None:
    await server.asked_to_leave.wait()
    await watchdog.until_idle(console, watchdog.GRACE_SECONDS)


async def _restart(console: Console, config: Config) -> int:
    _announce(await watchdog.until_restart_is_due(console, config.service.memory_mb))
    return RESTART
