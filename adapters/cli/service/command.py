"""`keepat service`: installs, inspects and removes the service."""

import collections
import json
import os
import time
from collections.abc import Iterator

from adapters.app import folders
from adapters.app.config.edit import write_privately
from adapters.app.config.load import find_home, load
from adapters.app.logs import log_file
from adapters.cli.findings import Finding, report
from adapters.cli.service import environment
from adapters.cli.service.supervisors import Supervisor, supervisor
from adapters.cli.usage import SERVICE_ACTIONS
from adapters.terminal.client import Client, holder
from bot.config import Home
from bot.errors import Refusal, did_you_mean

START_SECONDS = 45  # a bot that makes way for the service first lets its runs end
LOG_LINES = 100
_ROLES = {
    "foreground": "in a terminal, by `keepat run`",
    "service": "as a service",
    "background": "in the background, until it has nothing left to do",
    "command": "for one shell command",
}


def main(arguments: list[str]) -> int:
    home, manager = find_home(), supervisor()
    match [word.lower() for word in arguments]:
        case ["install"]:
            return install(home, manager)
        case ["status"] | []:
            return _status(home, manager)
        case ["doctor"]:
            return report(examine(home, manager))
        case ["logs", *rest] if rest in ([], ["-f"], ["--follow"]):
            return _logs(home, follow=bool(rest))
        case ["restart"]:
            _require(manager)
            load(
                home, {**os.environ, **environment.read(home)}
            )  # a typo must not take the bot down
            return _start(home, manager)
        case ["uninstall"]:
            _require(manager)
            manager.remove()
            environment.file(home).unlink(missing_ok=True)
            print(f"The service is removed. Your config and data stay in {home.data}.")
            return 0
    near = did_you_mean(arguments[0], set(SERVICE_ACTIONS) - {arguments[0]})
    cause = f"keepat service takes one of {', '.join(SERVICE_ACTIONS)}.{near}"
    raise Refusal(cause, "keepat service install")


def install(home: Home, manager: Supervisor) -> int:
    environ = {**environment.read(home), **os.environ}
    variables = environment.needed(load(home, environ), home, environ)
    manager.check()
    for folder in (home.config, home.data):
        folders.make_private(str(folder))
    write_privately(environment.file(home), json.dumps(variables, indent=2))
    manager.file.parent.mkdir(parents=True, exist_ok=True)
    write_privately(manager.file, manager.definition())
    print(f"Installed {manager.file}, and saved {', '.join(variables)} for it.")
    status = _start(home, manager)
    if advice := manager.advice():
        print(advice)
    return status


def examine(home: Home, manager: Supervisor) -> Iterator[Finding]:
    if not manager.file.exists():
        yield Finding("note", "Service", "not installed.", "To install: keepat service install")
        return
    again = "Run: keepat service install"
    if manager.file.read_text() != manager.definition():
        yield Finding("fail", "Service", "it was installed for another keepat or home.", again)
        return
    try:
        manager.check()
        kept = environment.read(home)
        config = load(home, kept)
    except Refusal as refusal:
        yield Finding("fail", "Service", str(refusal), f"Mend that. {again}")
        return
    now = environment.needed(config, home, os.environ)
    if changed := [name for name, value in now.items() if kept.get(name) != value]:
        yield Finding("note", "Service", f"this shell has another {', '.join(changed)}.", again)
    if (bot := holder(str(home.data))) and bot.role == "service":
        yield Finding("ok", "Service", f"running (process {bot.pid}).", manager.advice())
    elif bot:
        yield Finding("note", "Service", f"it waits its turn. {_describe(bot)}")
    else:
        mend = f"Run: keepat service restart. If it stops again, see {manager.complaints()}"
        yield Finding("fail", "Service", "installed, but not running.", mend)


def _describe(bot: Client | None) -> str:
    if bot is None:
        return "keepat is not running."
    return f"keepat is running {_ROLES[bot.role]} (process {bot.pid})."


def _require(manager: Supervisor) -> None:
    if not manager.file.exists():
        raise Refusal("The service is not installed.", "keepat service install")
    manager.check()


def _start(home: Home, manager: Supervisor) -> int:
    manager.start()
    deadline = time.monotonic() + START_SECONDS
    while not (bot := holder(str(home.data))) or bot.role not in ("service", "foreground"):
        if time.monotonic() > deadline:
            raise Refusal(f"The service did not start. See {manager.complaints()}")
        time.sleep(0.1)
    print(_describe(bot), *["The service takes over when that stops."] * (bot.role != "service"))
    return 0


def _status(home: Home, manager: Supervisor) -> int:
    bot, installed = holder(str(home.data)), manager.file.exists()
    print(f"The service is {f'installed: {manager.file}' if installed else 'not installed.'}")
    print(_describe(bot))
    return 0 if bot and bot.role == "service" else 3  # as `systemctl status` does


def _logs(home: Home, follow: bool) -> int:
    path = log_file(home)
    if follow:
        os.execvp("tail", ["tail", "-n", str(LOG_LINES), "-F", str(path)])
    if not path.exists():
        print(f"Nothing has been logged to {path} yet.")
        return 0
    with path.open(encoding="utf-8", errors="replace") as lines:
        print(*collections.deque(lines, LOG_LINES), sep="", end="")
    return 0
