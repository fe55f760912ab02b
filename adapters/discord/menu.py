"""Offers the bot's commands as slash commands, and completes them."""

import hashlib
import json

from discord.http import Route

from adapters.discord.parts import Json
from adapters.discord.rest import Rest
from bot.chat import Inbox, Incoming, MenuItem

_DIGEST_KEY = "discord.commands"
MAX_CHOICES, MAX_LENGTH = 25, 100


async def sync(rest: Rest, inbox: Inbox, application: int) -> None:
    """Register the commands, unless they have not changed since the last registration."""
    route = Route("PUT", "/applications/{application}/commands", application=application)
    commands = [_command(item) for item in inbox.menu()]
    digest = hashlib.sha256(json.dumps([route.url, commands]).encode()).hexdigest()
    if inbox.get_setting(_DIGEST_KEY) != digest:
        await rest.call(route, commands)
        inbox.set_setting(_DIGEST_KEY, digest)


def choices(inbox: Inbox, typed: Incoming) -> list[Json]:
    """A choice replaces the option's whole text, so one that is too long is left out."""
    lines = inbox.suggest(typed.address, typed.person, typed.text)
    values = dict.fromkeys(line.partition(" ")[2].strip() for line in lines)
    return [{"name": v, "value": v} for v in values if 0 < len(v) <= MAX_LENGTH][:MAX_CHOICES]


def _command(item: MenuItem) -> Json:
    hint = item.usage or "Nothing more is needed"
    return {
        "type": 1,
        "name": item.name,
        "description": item.summary,
        "options": [{"type": 3, "name": "text", "description": hint, "autocomplete": True}],
        "integration_types": [0],  # installed in a server
        "contexts": [0, 1],  # used in a server, or in a DM with the bot
    }
