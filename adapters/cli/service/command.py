"""`keepat service`: installs, inspects and removes the service."""

import collections
import json
import os
import time
from collections.abc import Iterator

from adapters.app import folders, logs
from adapters.app.config.edit import write_privately
from adapters.app.config.load import find_home, load
from adapters.cli.doctor_report import Finding, report
from adapters.cli.service import environment
from adapters.cli.service.supervisors import Supervisor, supervisor
from adapters.cli.usage import SERVICE_ACTIONS
from adapters.terminal.client import Client, running_host
from bot.config import Home
from bot.errors import Refusal, did_you_mean

START_TIMEOUT_SECONDS = 45  # a bot that the service replaces first lets its runs end
LOG_LINES = 100
_MODE_DESCRIPTIONS = {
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
            return report(check_service(home, manager))
        case ["logs", *rest] if rest in ([], ["-f"], ["--follow"]):
            return _logs(home, follow=bool(rest))
        case ["restart"]:
            _require_installed(manager)
            # Load the config first, so that a typo in it cannot take a running bot down.
            load(home, {**os.environ, **environment.read(home)})
            return _start(home, manager)
        case ["uninstall"]:
            _require_installed(manager)
            manager.remove()
            environment.file(home).unlink(missing_ok=True)
            print(f"The service is removed. Your config and data stay in {home.data}.")
            return 0
    suggestion = did_you_mean(arguments[0], set(SERVICE_ACTIONS) - {arguments[0]})
    cause = f"keepat service takes one of {', '.join(SERVICE_ACTIONS)}.{suggestion}"
    raise Refusal(cause, "keepat service install")


def install(home: Home, manager: Supervisor) -> int:
    environ = {**environment.read(home), **os.environ}
    variables = environment.needed(load(home, environ), environ)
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


def check_service(home: Home, manager: Supervisor) -> Iterator[Finding]:
    if not manager.file.exists():
        yield Finding("note", "Service", "not installed.", "To install: keepat service install")
        return
    reinstall = "Run: keepat service install"
    if manager.file.read_text() != manager.definition():
        yield Finding("fail", "Service", "it was installed for another keepat or home.", reinstall)
        return
    try:
        manager.check()
        saved = environment.read(home)
        config = load(home, saved)
    except Refusal as refusal:
        yield Finding("fail", "Service", str(refusal), f"Mend that. {reinstall}")
        return
    current = environment.needed(config, os.environ)
    if changed := [name for name, value in current.items() if saved.get(name) != value]:
        yield Finding("note", "Service", f"this shell has another {', '.join(changed)}.", reinstall)
    if (host := running_host(str(home.data))) and host.mode == "service":
        yield Finding("ok", "Service", f"running (process {host.pid}).", manager.advice())
    elif host:
        yield Finding("note", "Service", f"it waits its turn. {_describe(host)}")
    else:
        remedy = f"Run: keepat service restart. If it stops again, see {manager.startup_log()}"
        yield Finding("fail", "Service", "installed, but not running.", remedy)


def _describe(host: Client | None) -> str:
    if host is None:
        return "keepat is not running."
    return f"keepat is running {_MODE_DESCRIPTIONS[host.mode]} (process {host.pid})."


def _require_installed(manager: Supervisor) -> None:
    if not manager.file.exists():
        raise Refusal("The service is not installed.", "keepat service install")
    manager.check()


def _start(home: Home, manager: Supervisor) -> int:
    manager.start()
    deadline = time.monotonic() + START_TIMEOUT_SECONDS
    while not (host := running_host(str(home.data))) or host.mode not in ("service", "foreground"):
        if time.monotonic() > deadline:
            raise Refusal(f"The service did not start. See {manager.startup_log()}")
        time.sleep(0.1)
    print(_describe(host), *["The service takes over when that stops."] * (host.mode != "service"))
    return 0


def _status(home: Home, manager: Supervisor) -> int:
    host, installed = running_host(str(home.data)), manager.file.exists()
    print(f"The service is {f'installed: {manager.file}' if installed else 'not installed.'}")
    print(_describe(host))
    return 0 if host and host.mode == "service" else 3  # as `systemctl status` does


def _logs(home: Home, follow: bool) -> int:
    path = logs.log_file(home)
    if follow:
        os.execvp("tail", ["tail", "-n", str(LOG_LINES), "-F", str(path)])
    if not path.exists():
        print(f"Nothing has been logged to {path} yet.")
        return 0
    with path.open(encoding="utf-8", errors="replace") as lines:
        print(*collections.deque(lines, LOG_LINES), sep="", end="")
    return 0
