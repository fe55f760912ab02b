"""Reads what a Telegram message holds: its text, whatever it shares, and its files."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any, Literal

from telegram import Bot, Message, MessageEntity, User
from telegram.error import InvalidToken, TelegramError

from adapters.telegram import rich
from adapters.telegram.failures import classify
from bot import markup
from bot.chat import Attachment, TryLater
from bot.errors import Refusal

MAX_FILE_BYTES = 20 * 2**20
DOWNLOAD_SECONDS = 60
# Each field that holds a file, with the file's kind and the name that it gets if it has none.
_FILES: dict[str, tuple[Literal["file", "photo", "voice"], str]] = {
    "photo": ("photo", "photo-{}.jpg"),
    "voice": ("voice", "voice-{}.ogg"),
    "audio": ("file", "audio-{}.mp3"),
    "video": ("file", "video-{}.mp4"),
    "video_note": ("file", "video-{}.mp4"),
    "document": ("file", "file-{}"),
}


def text_of(message: Message, me: User) -> tuple[str, bool]:
    """The text as it was typed, less the bot's name, and whether that name was in it."""
    if message.text or message.caption:
        return _typed_text(message, me)
    if tree := _rich(message):
        name = rf"(?i)(?<!\w)@{re.escape(me.username or '')}\b[,:]? ?"
        text, mentions = re.subn(name, "", rich.as_markdown(tree))
        return text.strip(), bool(mentions)
    return _shared(message), False


def is_unreadable(message: Message) -> bool:
    """Whether a message without text or files is a person's, such as a story, and not a notice."""
    return bool(message.effective_attachment or message.giveaway or _rich(message))


def _rich(message: Message) -> dict[str, Any]:
    """The library has no class for it, and passes it on as it came."""
    tree: dict[str, Any] = message.to_dict().get("rich_message") or {}
    return tree


def _shared(message: Message) -> str:
    if message.sticker:
        return message.sticker.emoji or ""
    if venue := message.venue:
        place = venue.location
        return f"Place: {venue.title}, {venue.address} ({place.latitude}, {place.longitude})"
    if message.location:
        return f"Location: {message.location.latitude}, {message.location.longitude}"
    if contact := message.contact:
        name = " ".join(filter(None, (contact.first_name, contact.last_name)))
        details = re.findall(
            r"(?m)^(?:\w+\.)?(?:TEL|EMAIL|ORG|ADR|URL|BDAY)\b.*", contact.vcard or ""
        )
        return "\n".join([f"Contact: {name}, {contact.phone_number}", *map(str.strip, details)])
    if poll := message.poll:
        return "\n".join([f"Poll: {poll.question}", *(f"- {each.text}" for each in poll.options)])
    if checklist := message.checklist:
        tasks = (f"- [{'x' if t.completion_date else ' '}] {t.text}" for t in checklist.tasks)
        return "\n".join([f"Checklist: {checklist.title}", *tasks])
    return f"{message.dice.emoji} {message.dice.value}" if message.dice else ""


def attachments(message: Message, *, forwarded: bool) -> Iterator[Attachment]:
    own = ((field, getattr(message, field)) for field in _FILES)
    files = [(k, (v[-1] if k == "photo" else v).to_dict()) for k, v in own if v]  # the largest size
    if not (files or message.text):
        files = [*rich.media(_rich(message))]
    for field, file in files:
        kind, fallback = _FILES[field]
        name, size = file.get("file_name") or fallback.format(message.id), file.get("file_size", 0)
        download = partial(_download, message.get_bot(), file["file_id"], name, size)
        yield Attachment(name, kind, size, download, forwarded)


def _typed_text(message: Message, me: User) -> tuple[str, bool]:
    units = (message.text or message.caption or "").encode("utf-16-le")
    text, done, mentioned = "", 0, False
    for entity in message.entities or message.caption_entities:
        start, end = entity.offset * 2, (entity.offset + entity.length) * 2
        inner = units[start:end].decode("utf-16-le")
        restored = _restored(entity, inner, me)
        if start < done or restored == inner:
            continue
        text += units[done:start].decode("utf-16-le") + restored
        done = end
        if not restored:
            mentioned = True
            done += len(re.findall(rb"\A(?:[,:]\0)?(?: \0)?", units[end:])[0])
    return (text + units[done:].decode("utf-16-le")).strip(), mentioned


def _restored(entity: MessageEntity, inner: str, me: User) -> str:
    """An entity as it was typed. Telegram's apps remove backticks, which mark a goal's check."""
    pasted_command = entity.offset == 0 and inner.startswith("/")
    match entity.type:
        case MessageEntity.MENTION if inner.lower() == f"@{me.username}".lower():
            return ""
        case MessageEntity.TEXT_MENTION if entity.user and entity.user.id == me.id:
            return ""
        case MessageEntity.CODE if not pasted_command:
            return markup.block(inner) if "\n" in inner else markup.code(inner)
        case MessageEntity.PRE if not pasted_command:
            return markup.block(inner, entity.language or "")
        case MessageEntity.TEXT_LINK if entity.url and entity.url.rstrip("/") != inner.rstrip("/"):
            return f"[{inner}]({entity.url})"
    return inner


async def _download(bot: Bot, file_id: str, name: str, size: int) -> bytes:
    too_big = Refusal(
        f"{name} is over {MAX_FILE_BYTES >> 20} MB, the most that Telegram lets a bot download. "
        "Send a link to it, or copy it into the workspace."
    )
    if size > MAX_FILE_BYTES:
        raise too_big
    try:
        file = await bot.get_file(file_id)
        return bytes(await file.download_as_bytearray(read_timeout=DOWNLOAD_SECONDS))
    except InvalidToken:  # also how the library reports a 404
        raise Refusal(f"Telegram no longer has {name}. Send it again.") from None
    except TelegramError as failure:
        error = classify(failure, bot.token)
    if isinstance(error, TryLater):
        raise error
    raise too_big if "too big" in str(error) else Refusal(f"{name} cannot be had. {error}")
