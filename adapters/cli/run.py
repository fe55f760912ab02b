"""`keepat run`: reads its options and starts the host."""

import importlib
import os
from typing import cast, get_args
lazy import asyncio

from bot.imports import lightly
lazy from adapters.app import host
lazy from adapters.app.config import yaml_tree
lazy from adapters.app.config.load import find_home, parse_in_child
lazy from adapters.cli.service import environment
lazy from adapters.terminal.frames import HostMode
lazy from bot.config import Config, Home
lazy from bot.errors import Refusal


def main(arguments: list[str]) -> int:
    _import_libraries()
    mode, lock = _options(arguments)
    home = find_home()
    if mode == "service":
        os.environ.update(environment.read(home))
    config = asyncio.run(_load(home))
    return host.run(config, mode, lock)


def _import_libraries() -> None:
    """This comes before any other import of them, which is why this module's imports are lazy."""
    with lightly("bz2", "lzma", "compression.zstd", "typing_extensions"):
        for name in ("shutil", "asyncio", "logging.handlers", "msgspec"):
            importlib.import_module(name)
        importlib.import_module("httpx").URL()  # this loads its parser of addresses


async def _load(home: Home) -> Config:
    """The host is imported while the child parses."""
    parsing = parse_in_child(yaml_tree.read_text(home.config_file), home, os.environ)
    importing = asyncio.to_thread(importlib.import_module, "adapters.app.host")
    return (await asyncio.gather(parsing, importing))[0]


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
