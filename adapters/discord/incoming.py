"""Translates what people do on Discord into `Incoming`."""

import functools
import re
from collections.abc import Iterator
from typing import Literal

import discord

from adapters.discord.parts import MAX_TEXT_UNITS, Json, command_of
from adapters.discord.rest import Rest
from bot.chat import Address, Attachment, Forward, Incoming, Person

Author = discord.User | discord.Member
Content = discord.Message | discord.MessageSnapshot

MAX_PASTED_BYTES = 50_000  # a longer text stays a file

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


def from_message(
    message: discord.Message, author: Author, bot: int, rest: Rest, *, edited: bool = False
) -> Incoming:
    role, earlier = _own_role(message), _earlier(message)
    mention = rf"<@(!?{bot}|&{role.id})>" if role else rf"<@!?{bot}>"
    text = re.sub(rf"^{mention}[,:]|{mention} ?", "", message.content).strip()
    files = [*_files(message, rest)]
    pasted = next((file for file in files if _is_pasted(file)), None)
    # A forward cannot mention the bot, so in a server it is shown to it by a reply to it.
    forward = earlier if earlier and not message.message_snapshots else message
    snapshots = forward.message_snapshots
    files += [file for each in snapshots for file in _files(each, rest)]
    version = f":{message.edited_at.timestamp()}" if edited and message.edited_at else ""
    return Incoming(
        key=f"discord:{message.id}{version}",
        address=Address("discord", str(message.channel.id)),
        person=_person(author),
        text=_with_extras(text, message),
        private=_is_private(message),
        reply_to=_replied_to(message, bot),
        quoted=_whole_text(earlier) if earlier else "",
        files=tuple(file for file in files if file is not pasted),
        message=str(message.id),
        edited=edited,
        forwards=tuple(Forward(_source(forward), _whole_text(each)) for each in snapshots),
        pasted=pasted,
        parent=_parent(message.channel),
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
        parent=_parent(interaction.channel),
    )


def _person(author: Author) -> Person:
    roles = author.roles if isinstance(author, discord.Member) else ()
    return Person(str(author.id), author.display_name, tuple(str(role.id) for role in roles))


def _is_private(message: discord.Message) -> bool:
    return isinstance(message.channel, discord.DMChannel)


def _own_role(message: discord.Message) -> discord.Role | None:
    return message.guild.self_role if message.guild and message.role_mentions else None


def _parent(channel: object) -> Address | None:
    """A private thread shares nothing, since its channel's other readers cannot see it."""
    if isinstance(channel, discord.Thread) and not channel.is_private():
        return Address("discord", str(channel.parent_id))
    return None


def _earlier(message: discord.Message) -> discord.Message | None:
    """The message that this one replies to. A forward has a reference too."""
    earlier = message.reference and not message.message_snapshots and message.reference.resolved
    return earlier if isinstance(earlier, discord.Message) else None


def _replied_to(message: discord.Message, bot: int) -> str:
    earlier = _earlier(message)
    return str(earlier.id) if earlier and earlier.author.id == bot else ""


def _source(forward: discord.Message) -> str:
    """Discord leaves a forward's author out, and gives only the channel that it was in."""
    channel = forward.reference and forward.reference.channel_id
    return f"someone in the Discord channel {channel}" if channel else "someone on Discord"


def _with_extras(text: str, message: Content) -> str:
    lines = [text, *(f"Sticker: {sticker.name}" for sticker in message.stickers)]
    if isinstance(message, discord.Message) and (poll := message.poll):
        lines += [f"Poll: {poll.question}", *(f"- {answer.text}" for answer in poll.answers)]
    return "\n".join(filter(None, lines))


def _whole_text(message: Content) -> str:
    """With its embeds, which is where other bots put most of what they say."""
    lines: list[str | None] = [_with_extras(message.content, message)]
    for embed in message.embeds:
        lines += [embed.author.name, embed.title, embed.url, embed.description]
        lines += [f"{field.name}: {field.value}" for field in embed.fields]
    return "\n".join(filter(None, lines))


def _files(message: Content, rest: Rest) -> Iterator[Attachment]:
    forwarded = isinstance(message, discord.MessageSnapshot)
    for file in message.attachments:
        download = functools.partial(rest.download, file)
        yield Attachment(file.filename, _kind(message, file), file.size, download, forwarded)


def _is_pasted(file: Attachment) -> bool:
    """Discord's apps send a text that is too long for a message as a file of this name."""
    return file.name == "message.txt" and MAX_TEXT_UNITS < file.size <= MAX_PASTED_BYTES


def _kind(message: Content, file: discord.Attachment) -> Literal["file", "photo", "voice"]:
    if message.flags.voice:
        return "voice"
    return "photo" if file.content_type in _PHOTO_TYPES else "file"
