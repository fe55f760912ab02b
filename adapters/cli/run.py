"""`keepat run`: reads its options and starts the host."""

import os
from typing import cast, get_args

from adapters.app import host
from adapters.app.config.load import find_home, load
from adapters.cli.service import environment
from adapters.terminal.frames import HostMode
from bot.errors import Refusal


def main(arguments: list[str]) -> int:
    mode, lock = _options(arguments)
    home = find_home()
    if mode == "service":
        os.environ.update(environment.read(home))
    return host.run(load(home, os.environ), mode, lock)


def _options(arguments: list[str]) -> tuple[HostMode, int | None]:
    """The mode and the inherited lock. Only keepat itself and its service pass options."""
    match arguments:
        case []:
            return "foreground", None
        case ["--as", "service"]:
            return "service", None
        case ["--as", mode, "--lock", lock] if mode in get_args(HostMode) and lock.isdecimal():
            return cast(HostMode, mode), int(lock)
    raise Refusal("keepat run takes no options. Settings are in config.yaml.", "keepat run")
