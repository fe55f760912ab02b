"""Reads the config, and checks what its types alone cannot."""

import asyncio
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import msgspec
lazy import tzlocal

from adapters.app import folders
from adapters.app.config import accounts, pasted, validate, yaml_tree
from adapters.app.platforms import PLATFORMS
from bot.config import Config, CoreConfig, Home, ModelConfig, NotifyTarget, parse_address
from bot.errors import Refusal
from bot.models.messages import ModelError
from bot.models.presets import resolve
from scheduler import ScheduleError, parse_duration, parse_hours, parse_zone
lazy from bot import child_process

# Every key of config.yaml.
ConfigFile: Any = msgspec.defstruct(
    "ConfigFile",
    [(name, section, section()) for name, section in PLATFORMS.items()],
    bases=(CoreConfig,),
    frozen=True,
)
_last_tree: dict[object, yaml_tree.Node] = {}  # the bot reads its config again once it has started


def find_home() -> Home:
    return Home(Path(folders.config_folder()), Path(folders.data_folder()))


def is_configured(home: Home, environ: Mapping[str, str]) -> bool:
    """Whether there is a config file, or an environment variable that sets a model or a token."""
    variables = validate.env_variables(ConfigFile)
    names = (name for name, keys in variables if {"model", "token"} & set(keys))
    return home.config_file.exists() or any(map(environ.get, names))


def load(home: Home, environ: Mapping[str, str]) -> Config:
    """Read config.yaml, overridden by `KEEPAT_…` variables. Raises `Refusal`."""
    return parse_config(yaml_tree.read_text(home.config_file), home, environ)


def parse_config(text: str, home: Home, environ: Mapping[str, str]) -> Config:
    return _convert(yaml_tree.parse(text, home.config_file, environ), home, environ)


async def parse_in_child(text: str, home: Home, environ: Mapping[str, str]) -> Config:
    """For the bot, in which the YAML library would hold up replies and keep 2 MB for good."""
    names = (found[2] for found in yaml_tree.VARIABLE.finditer(text))
    used = {name: environ[name] for name in names if name in environ}
    if (key := (text, home.config_file, *used.items())) not in _last_tree:
        root = await child_process.call(yaml_tree.parse, text, home.config_file, used)
        _last_tree.clear()
        _last_tree[key] = root
    return await asyncio.to_thread(_convert, _last_tree[key], home, environ)


def _convert(root: yaml_tree.Node, home: Home, environ: Mapping[str, str]) -> Config:
    root = pasted.respell(root)
    for name, keys in validate.env_variables(ConfigFile):
        if given := environ.get(name):
            root = validate.overlay(root, keys, yaml_tree.Node(name, given))

    def check(keys: validate.Keys, value: Any) -> Any:
        try:
            return _check(keys, value, home, environ)
        except (ScheduleError, ModelError) as error:
            raise Refusal(str(error)) from None

    return from_file(validate.convert(root, ConfigFile, check), home)


def from_file(file: CoreConfig, home: Home) -> Config:
    values = msgspec.structs.asdict(file)
    values["timezone"] = file.timezone or machine_zone()
    platforms = {name: values.pop(name) for name in PLATFORMS}
    return Config(**values, home=home, platforms=platforms)


def machine_zone() -> str:
    try:
        return ZoneInfo(tzlocal.get_localzone_name() or "UTC").key
    except LookupError, ValueError:
        cause = "This machine's time zone is unclear. Set timezone in config.yaml."
        raise Refusal(cause, "timezone: Europe/Paris") from None


def _check(keys: validate.Keys, value: Any, home: Home, environ: Mapping[str, str]) -> Any:
    match keys, value:
        case ("timezone",), _:
            return parse_zone(value)
        case ("quiet_hours",), _:
            if value.lower() == "off":
                return ""
            parse_hours(value)
        case ("watch", "recheck"), _:
            parse_duration(value)
        case ("workspace",) | ("agents", _, "workspace") | ("sandbox", "read", "[]"), _:
            return os.path.normpath(home.config / os.path.expanduser(value))  # noqa: PTH111
        case ("notify", "[]"), str() if value.lower() == "desktop":
            return "desktop"
        case (
            (("notify", "[]") | (*_, "chats", "[]") | (*_, "loops", _, "chat")),
            str(),
        ):
            return _address(value)
        case ("mail" | "calendars" | "mcpServers", *_), _:
            return accounts.check(keys, value)
        case (*_, "base_url" | "api_url" | "url" | "webhook"), str() if "env" not in keys:
            return accounts.web_address(value)
        case _, ModelConfig():
            return resolve(value, environ)
        case _, NotifyTarget(ntfy=ntfy, webhook=webhook) if bool(ntfy) == bool(webhook):
            raise Refusal("give either ntfy or webhook.", "- ntfy: https://ntfy.sh/my-topic")
    return value


def _address(typed: str) -> str:
    if "/" in typed:  # such a URL is a secret, so it is not repeated
        raise Refusal("a URL needs its kind before it.", "- ntfy: https://ntfy.sh/my-topic")
    return str(parse_address(typed, PLATFORMS))
