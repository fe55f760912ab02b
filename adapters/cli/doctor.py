"""`keepat doctor`: checks each thing that the bot needs, and says how to fix it."""

import asyncio
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from adapters.app.config.load import find_home, load
from adapters.cli.account_checks import check_accounts
from adapters.cli.checks import try_model, try_token
from adapters.cli.doctor_report import Finding, report
from adapters.cli.service.command import check_service
from adapters.cli.service.supervisors import supervisor
from adapters.cli.workers import check_workers
from bot import certificates, proxies
from bot.config import Config, Home
from bot.errors import Refusal
from bot.secrets import Secrets
from bot.store.database import inspect
from bot.workspace.workspace import Workspaces

MIN_FREE_BYTES = 100 * 2**20


def main(arguments: list[str]) -> int:
    if arguments:
        raise Refusal("keepat doctor takes no options.", "keepat doctor")
    return report(_findings(find_home()))


def _findings(home: Home) -> Iterator[Finding]:
    yield from _check_network()
    try:
        config = load(home, os.environ)
    except Refusal as refusal:
        config = Config(home=home)
        yield Finding("fail", "Config", str(refusal), "Models and tokens are tried once it loads.")
    else:
        secrets = Secrets(config)
        checks = _check_config, _check_models, _check_tokens, check_accounts
        for findings in (check(config) for check in checks):
            yield from (replace(each, detail=secrets.redact(each.detail)) for each in findings)
    if problem := asyncio.run(Workspaces(config, Secrets(config)).sandbox.problem()):
        yield Finding("fail", "Sandbox", problem, "Until then, every command asks for approval.")
    else:
        yield Finding("ok", "Sandbox", "works.")
    yield _check_store(home)
    yield from check_service(home, supervisor())


def _nearest_existing(path: Path) -> Path:
    return next(candidate for candidate in (path, *path.parents) if os.access(candidate, os.F_OK))


def _check_config(config: Config) -> Iterator[Finding]:
    home, path = config.home, config.home.config_file
    if not path.exists():
        yield Finding("note", "Config", f"there is no {path}.", "To write one: keepat setup")
    elif path.stat().st_mode & 0o044 and home.config.stat().st_mode & 0o011:
        yield Finding("note", "Config", f"other users can read {path}.", f"Run: chmod 600 {path}")
    else:
        yield Finding("ok", "Config", f"{path}; times are in {config.timezone}.")
    workspace = Path(config.workspace).expanduser()
    folder = _nearest_existing(workspace)
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        remedy = "Set workspace to a folder of your own."
        yield Finding("fail", "Workspace", f"{workspace} cannot be written.", remedy)


def _check_network() -> Iterator[Finding]:
    """Only what the user has set. The checks of models and tokens show whether it works."""
    for name in certificates.VARIABLES:
        paths = os.environ.get(name, "").split(os.pathsep)
        if any(paths) and not any(Path(path).exists() for path in paths if path):
            yield Finding("fail", "Network", f"{name} names {paths[0]}, which does not exist.")
    try:
        used = [proxies.proxy_for(f"{scheme}://any.invalid") for scheme in ("https", "http")]
    except proxies.ProxyError as error:
        yield Finding("fail", "Network", f"{error}.")
        return
    if named := " and ".join(map(str, dict.fromkeys(filter(None, used)))):
        yield Finding("ok", "Network", f"through {named}, except to this machine and no_proxy.")


def _check_models(config: Config) -> Iterator[Finding]:
    yield from check_workers(config)
    if not (config.model or config.workers):
        detail = "none, so only reminders, scripts and bare probes work."
        yield Finding("note", "Model", detail, "To add one: keepat setup")
    for model in dict.fromkeys(config.models):
        try:
            problems = asyncio.run(try_model(model))
        except Refusal as refusal:
            remedy = "Mend it in config.yaml, or run: keepat setup"
            yield Finding("fail", "Model", f"{model.name}: {refusal}", remedy)
        else:
            yield from (Finding("note", "Model", f"{model.name}: {each}") for each in problems)
            if not problems:
                yield Finding("ok", "Model", f"{model.name} works, and calls tools.")


def _check_tokens(config: Config) -> Iterator[Finding]:
    for name, section in config.platforms.items():
        if section.token:
            try:
                username = asyncio.run(try_token(name, section))
                yield Finding("ok", name.title(), f"the token is @{username}'s.")
            except Refusal as refusal:
                yield Finding("fail", name.title(), str(refusal))


def _check_store(home: Home) -> Finding:
    folder = _nearest_existing(home.data)
    if not os.access(folder, os.W_OK):
        remedy = "Set KEEPAT_HOME to a folder of your own."
        return Finding("fail", "Store", f"{home.data} cannot be written.", remedy)
    if problem := inspect(home.store):
        return Finding("fail", "Store", problem)
    if shutil.disk_usage(folder).free < MIN_FREE_BYTES:
        return Finding("fail", "Store", f"the disk of {folder} is nearly full.", "Free some space.")
    state = "is sound" if home.store.exists() else "will be made at the first start"
    return Finding("ok", "Store", f"{home.store} {state}.")
