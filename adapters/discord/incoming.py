"""Translates what people do on Discord into `Incoming`."""

import functools
import re
from typing import Literal

import discord

from adapters.discord.parts import Json, command_of
from adapters.discord.rest import Rest
from bot.chat import Address, Attachment, Incoming, Person

Author = discord.User | discord.Member

_USER_MESSAGE_TYPES = (discord.MessageType.default, discord.MessageType.reply)
_PHOTO_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")


def is_for_bot(message: discord.Message, bot: int) -> bool:
    """Whether a person sent it in a DM, mentioned the bot or its role, or replied to the bot."""
    if message.author.bot or message.webhook_id or message.type not in _USER_MESSAGE_TYPES:
        return False
    role = _own_role(message)
    return (
        _is_private(message)
        or any(user.id == bot for user in message.mentions)
        or (role is not None and role in message.role_mentions)
        or bool(_replied_to(message, bot))
    )


def from_message(message: discord.Message, author: Author, bot: int, rest: Rest) -> Incoming:
    role, earlier = _own_role(message), message.reference and message.reference.resolved
    mention = rf"<@(!?{bot}|&{role.id})>" if role else rf"<@!?{bot}>"
    files = (
        Attachment(a.filename, _kind(message, a), a.size, functools.partial(rest.download, a))
        for a in message.attachments
    )
    return Incoming(
        key=f"discord:{message.id}",
        address=Address("discord", str(message.channel.id)),
        person=_person(author),
        text=re.sub(rf"^{mention}[,:]|{mention} ?", "", message.content).strip(),
        private=_is_private(message),
        reply_to=_replied_to(message, bot),
        quoted=earlier.content if isinstance(earlier, discord.Message) else "",
        files=tuple(files),
    )


def from_interaction(interaction: discord.Interaction) -> Incoming:
    """Translate a tap or a slash command. A command still being typed keeps its trailing space."""
    data: Json = dict(interaction.data or {})
    if interaction.message:
        text = command_of(data["custom_id"])
    else:
        text = f"/{data['name']} " + "".join(option["value"] for option in data.get("options", ()))
    typing = interaction.type is discord.InteractionType.autocomplete
    return Incoming(
        key=f"discord:{interaction.id}",
        address=Address("discord", str(interaction.channel_id)),
        person=_person(interaction.user),
        text=text if typing else text.strip(),
        private=interaction.guild_id is None,
        pressed=str(interaction.message.id) if interaction.message else "",
        can_whisper=True,
    )


def _person(author: Author) -> Person:
    roles = author.roles if isinstance(author, discord.Member) else ()
    return Person(str(author.id), author.display_name, tuple(str(role.id) for role in roles))


def _is_private(message: discord.Message) -> bool:
    return isinstance(message.channel, discord.DMChannel)


def _own_role(message: discord.Message) -> discord.Role | None:
    return message.guild.self_role if message.guild and message.role_mentions else None


def _replied_to(message: discord.Message, bot: int) -> str:
    earlier = message.reference and message.reference.resolved
    own = isinstance(earlier, discord.Message) and earlier.author.id == bot
    return str(earlier.id) if earlier and own else ""


def _kind(message: discord.Message, file: discord.Attachment) -> Literal["file", "photo", "voice"]:
    if message.flags.voice:
        return "voice"
    return "photo" if file.content_type in _PHOTO_TYPES else "file"
