"""The process that locks a home, runs the bot in it, and decides when to stop."""

import asyncio
import gc
import logging
import os
import signal
import sys
import time
from functools import partial
from pathlib import Path

from adapters.app import folders, logs, watchdog, wiring
from adapters.app.launch import POLL_SECONDS, START_TIMEOUT_SECONDS
from adapters.app.platforms import remote_platforms
from adapters.app.reload import Reloader
from adapters.async_tasks import Waiter, first_completed
from adapters.terminal.client import connect
from adapters.terminal.frames import HostMode
from adapters.terminal.platform import Terminal
from adapters.terminal.server import Server, serve
from bot.chat import Console
from bot.config import Config, CoreConfig, Home
from bot.errors import Refusal
from scheduler import SystemClock

log = logging.getLogger(__name__)

EXIT_RESTART = 75  # EX_TEMPFAIL: a service manager starts the bot again


def run(config: Config, mode: HostMode, lock: int | None) -> int:
    """Run the bot. `lock` is the home's lock, if the parent process already took it."""
    home = config.home
    os.set_inheritable(_lock_home(home, mode) if lock is None else lock, False)
    workspace = Path(config.workspace).expanduser()
    if workspace == Path(CoreConfig().workspace).expanduser() and workspace.is_dir():
        folders.make_private(str(workspace))
    logs.start_logging(config, on_screen=mode == "foreground")
    try:
        return asyncio.run(_main(config, mode))
    except Refusal as refusal:
        log.info("Stopped: %s", refusal)
        raise
    except Exception:
        log.exception("keepat crashed")  # through the log, which redacts
        raise Refusal(f"keepat crashed. See {logs.log_file(home)}.") from None


def _lock_home(home: Home, mode: HostMode) -> int:
    """Take the lock. A bot in background or command mode is asked to exit. If any other bot runs,
    the service waits for it and `keepat run` refuses."""
    data, deadline, asked_pid = str(home.data), time.monotonic() + START_TIMEOUT_SECONDS, 0
    while (lock := folders.try_lock(data)) is None:
        if client := connect(data):
            deadline = time.monotonic() + START_TIMEOUT_SECONDS
            if client.mode in ("command", "background") and asked_pid != client.pid:
                client.send("leave")
                asked_pid = client.pid
                print(f"Taking over from process {asked_pid} once its work allows…", flush=True)
            client.close()
            if client.mode in ("foreground", "service") and mode == "foreground":
                how = "as a service" if client.mode == "service" else "in another terminal"
                raise Refusal(f"keepat is already running on {data}, {how} (process {client.pid}).")
        elif time.monotonic() > deadline:
            raise Refusal(f"keepat is already running on {data}, but does not answer.")
        time.sleep(1 if client and asked_pid != client.pid else 5 * POLL_SECONDS)
    return lock


async def _main(config: Config, mode: HostMode) -> int:
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # nohup ignores SIGHUP
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
    if mode != "command":
        return await _serve_all(config, mode, stop)
    has_work = await _serve_commands(config, stop)
    return await _serve_all(config, "background", stop) if has_work else 0


async def _serve_commands(config: Config, stop: asyncio.Event) -> bool:
    """Serve shell commands until none is left. Return whether the bot must keep running."""
    terminal = Terminal(config.home.data)
    platforms = [terminal, *remote_platforms(config, SystemClock(), log.info)]
    async with (
        wiring.open_bot(config, platforms, background=False) as bot,
        serve(config.home.data, terminal, bot.console, "command") as server,
    ):
        await first_completed(watchdog.until_no_clients(server), stop.wait(), _raise_failure(bot))
        return not (stop.is_set() or server.stop_requested.is_set()) and bot.console.has_work()


async def _serve_all(config: Config, mode: HostMode, stop: asyncio.Event) -> int:
    terminal = Terminal(config.home.data)
    platforms = [terminal, *remote_platforms(config, SystemClock(), _announce)]
    async with (
        wiring.open_bot(config, platforms) as bot,
        serve(config.home.data, terminal, bot.console, mode) as server,
    ):
        waits: list[Waiter] = [stop.wait(), _raise_failure(bot), _after_start(config, bot)]
        restart_log = partial(logs.start_logging, config, on_screen=mode == "foreground")
        waits.append(Reloader(bot, os.environ, _announce, restart_log).watch())
        if mode == "background":
            waits += [watchdog.until_unneeded(server, bot.console), _until_replaced(server)]
        if mode == "service":
            waits.append(_until_restart(bot.console, config))
        status = await first_completed(*waits)
    _announce("keepat has stopped.")
    return EXIT_RESTART if status == EXIT_RESTART else 0


async def _after_start(config: Config, bot: wiring.Bot) -> None:
    gc.freeze()  # the objects loaded so far are permanent, so collections can skip them
    gc.set_threshold(2000)  # `cli.main` raised the threshold for the imports
    sys.setswitchinterval(0.00005)  # after each system call the loop waits this long for a thread
    _announce(_summary(config))
    if bot.pairing_code:
        _announce(f"To become its owner, send the bot this message: /start {bot.pairing_code}")
    awake = asyncio.create_task(watchdog.keep_awake(bot.console))
    try:
        if problem := await bot.runtime.workspaces.sandbox.problem():
            _announce(problem)
        await asyncio.Event().wait()
    finally:
        awake.cancel()


def _announce(text: str) -> None:
    log.info("%s", text)
    print(text, flush=True)


def _summary(config: Config) -> str:
    chats = [name.title() for name, section in config.platforms.items() if section.token]
    workers = (f"none; the worker {name} does the work" for name in config.workers)
    model = (
        config.model.name if config.model else next(workers, "none; add one with `keepat setup`")
    )
    return (
        f"keepat is running (process {os.getpid()}).\n"
        f"  Chats:  {', '.join([*chats, 'terminal'])}\n"
        f"  Model:  {model}\n"
        f"  Log:    {logs.log_file(config.home)}"
    )


async def _raise_failure(bot: wiring.Bot) -> None:
    raise Refusal(await asyncio.shield(bot.engine.failure))


async def _until_replaced(server: Server) -> None:
    await server.stop_requested.wait()
    await watchdog.until_idle(server.console, watchdog.GRACE_SECONDS)


async def _until_restart(console: Console, config: Config) -> int:
    _announce(await watchdog.until_restart_is_due(console, lambda: config.service.memory_mb))
    return EXIT_RESTART
