"""Set-up's step for a mailbox and calendars. Each is tried before it is saved."""

import asyncio
import os

import msgspec

from adapters.app.config import yaml_tree
from adapters.app.config.edit import update_config
from adapters.app.config.load import parse_config
from adapters.cli.prompts import ask, pick
from bot.config import Config
from bot.errors import Refusal
from bot.tools.mail import providers
lazy from adapters.cli.account_checks import try_calendar, try_mail

APP_PASSWORDS = """\
keepat only reads your mail: it sends, moves and marks nothing. It signs in with an app password,
which your provider makes for one program, and which you can revoke there at any time."""
CALENDAR_ADDRESSES = """\
keepat needs the calendar's private ICS address. Whoever has that can read the calendar.
  Google    Settings, your calendar, Integrate calendar, Secret address in iCal format
  Outlook   Settings, Calendar, Shared calendars, Publish a calendar, the ICS link
  iCloud    Share the calendar, and turn on Public Calendar"""


def add_accounts(config: Config) -> Config:
    """Return the config with the accounts that were added."""
    while True:
        mail = f"Mail (now {config.mail.user})" if config.mail else "Mail"
        first = "Nothing more" if config.mail or config.calendars else "Not now"
        choice = pick("Shall it read your mail or a calendar?", [first, mail, "Calendar"])
        if not choice:
            return config
        try:
            settings = _ask_mail(config) if choice == 1 else _ask_calendar(config)
            config = update_config(config.home, os.environ, settings)
        except Refusal as refusal:
            print(f"✗ {refusal.cause}")


def _ask_mail(config: Config) -> dict[str, object]:
    print(APP_PASSWORDS)
    user = ask("Your address or user name", config.mail.user if config.mail else "")
    section: dict[str, object] = {"user": user}
    if provider := providers.of_address(user):
        if not provider.takes_passwords:
            raise Refusal(provider.advice)
        host, port = provider.host, provider.port
        print(f"{provider.name} is at {host}.")
    else:
        print("On your own domain, Google is imap.gmail.com and Fastmail is imap.fastmail.com.")
        guess = f"imap.{user.rpartition('@')[2]}"
        host, _, typed = ask("Its IMAP server, as HOST or HOST:PORT", guess).partition(":")
        port = int(typed) if typed.isdecimal() else 0
    print(providers.advice_for(host, port))
    password = _literal(ask("The app password (not shown)", secret=True))
    if not (user and password):
        raise Refusal("It needs both a user name and a password.")
    section |= {"password": password, "host": host} | ({"port": port} if port else {})
    if config.mail and config.mail.chats and config.mail.user == user:
        section["chats"] = [*config.mail.chats]
    account = _parsed(config, {"mail": section}).mail
    assert account
    print(f"✓ {asyncio.run(try_mail(account))}")
    return {"mail": section}


def _ask_calendar(config: Config) -> dict[str, object]:
    print(CALENDAR_ADDRESSES)
    if not (url := _literal(ask("Its address (not shown)", secret=True))):
        raise Refusal("It needs an address.")
    name = ask(
        "A name for it", f"calendar-{len(config.calendars) + 1}" if config.calendars else "personal"
    )
    calendar = _parsed(config, {"calendars": {name: url}}).calendars[name]
    print(f"✓ {asyncio.run(try_calendar(name, calendar, config.timezone))}")
    return {f"calendars.{name}": url}


def _parsed(config: Config, settings: dict[str, object]) -> Config:
    try:
        return parse_config(msgspec.json.encode(settings).decode(), config.home, {})
    except Refusal as refusal:  # it names a line of the file, where this is not yet written
        raise Refusal(refusal.cause.rpartition("line 1: ")[2]) from None


def _literal(typed: str) -> str:
    """Keep what looks like a variable from being read as one."""
    return yaml_tree.VARIABLE.sub(r"$\g<0>", typed)
