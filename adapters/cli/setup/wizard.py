"""`keepat setup`: asks for a model and a chat app, pairs the owner, and offers the service."""

import asyncio
import os
import sys

from msgspec.structs import replace

from adapters.app import folders, logs, wiring
from adapters.app.config.edit import update_config
from adapters.app.config.load import find_home, load
from adapters.app.platforms import remote_platforms
from adapters.async_tasks import first_completed
from adapters.cli.checks import try_token
from adapters.cli.prompts import ask, ask_async, pick
from adapters.cli.service.command import install
from adapters.cli.service.supervisors import supervisor
from adapters.cli.setup.accounts import add_accounts
from adapters.cli.setup.model import choose_model
from adapters.cli.setup.zone import choose_zone
from adapters.cli.workers import choose_worker
from adapters.terminal.client import running_host
from adapters.terminal.platform import Terminal
from bot.config import Config, Limits
from bot.errors import Refusal
from scheduler import SystemClock

NO_TERMINAL = """\
Set-up asks questions, and this is not a terminal. Run `keepat` in one, or write {file}, or set:

  KEEPAT_MODEL_PROVIDER   openai, anthropic, openrouter, gemini, ollama, …
  KEEPAT_MODEL_NAME       the model
  KEEPAT_MODEL_API_KEY    its key (KEEPAT_MODEL_BASE_URL names a server of your own)
  KEEPAT_TELEGRAM_TOKEN   or KEEPAT_DISCORD_TOKEN, to chat there

Then start it with `keepat run`. `keepat demo` needs none of these."""


def main(arguments: list[str]) -> int:
    home = find_home()
    if arguments:
        raise Refusal("keepat setup takes no options.", "keepat setup")
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise Refusal(NO_TERMINAL.format(file=home.config_file))
    config = load(home, os.environ)
    print("Set-up takes a model and, if you like, a chat app. Enter takes the first choice.")
    settings: dict[str, object] = {} if home.config_file.exists() else _initial_settings(config)
    settings |= choose_worker(config)
    if model := choose_model(config.model.name if config.model else ""):
        settings["model"] = model
    if (zone := choose_zone(config.timezone)) != config.timezone:
        settings["timezone"] = zone
    config = update_config(home, os.environ, settings) if settings else config
    if chat := _choose_chat(config):
        platform, token, name = chat
        config = update_config(home, os.environ, {f"{platform}.token": token})
        _pair(config, config.platforms[platform].pairing_link.replace("{username}", name))
    config = add_accounts(config)
    print(f"\nYour settings are in {home.config_file}.")
    _offer_service(config)
    return 0


def _initial_settings(config: Config) -> dict[str, object]:
    caps = {"daily_usd": Limits().daily_usd, "monthly_usd": Limits().monthly_usd}
    return {"timezone": config.timezone, "workspace": config.workspace, "limits": caps}


def _choose_chat(config: Config) -> tuple[str, str, str] | None:
    """Ask for a platform and a valid token, and return them with the bot's user name."""
    has_one = any(section.token for section in config.platforms.values())
    labels = [*map(str.title, config.platforms), "No change" if has_one else "Only this terminal"]
    while (index := pick("Where will you chat with it?", labels)) < len(config.platforms):
        platform, section = list(config.platforms.items())[index]
        print(section.token_help)
        token = ask("The token (not shown)", secret=True)
        try:
            name = asyncio.run(try_token(platform, replace(section, token=token)))
        except Refusal as refusal:
            print(f"✗ {refusal}")
        else:
            print(f"✓ That is @{name}.")
            return platform, token, name
    return None


def _pair(config: Config, link: str) -> None:
    if (lock := folders.try_lock(str(config.home.data))) is None:
        print("If it has no owner there, the running bot now writes a pairing code to its log.")
        return
    try:
        asyncio.run(_await_owner(config, link))
    finally:
        os.close(lock)


async def _await_owner(config: Config, link: str) -> None:
    logs.start_logging(config, on_screen=True)
    platforms = [Terminal(config.home.data), *remote_platforms(config, SystemClock(), print)]
    async with wiring.open_bot(config, platforms) as bot:
        if not (code := bot.pairing_code):
            return
        print(f"\nTo become its owner, send the bot this message: /start {code}")
        if link:
            print(f"Or open {link.format(code=code)}")

        async def paired() -> None:
            while bot.pairing_code == code:
                await bot.console.changed()

        await first_completed(paired(), ask_async("Waiting… (Enter skips this) "))
        skipped = bot.pairing_code == code
        print("`keepat run` prints a new code." if skipped else "\n✓ You are its owner.")


def _offer_service(config: Config) -> None:
    manager = supervisor()
    try:
        manager.check()
    except Refusal:
        wanted = False
    else:
        labels = ["Yes, as a service that starts when I sign in", "Not now"]
        wanted = manager.file.exists() or pick("Keep the bot running?", labels) == 0
    if wanted:
        install(config.home, manager)
    elif host := running_host(str(config.home.data)):
        print(f"The running bot (process {host.pid}) takes them up within seconds.")
    elif any(section.token for section in config.platforms.values()):
        print("The bot answers while this chat is open, or while `keepat run` is running.")
