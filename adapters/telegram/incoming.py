"""Translates Telegram's messages and taps into the bot's own terms."""

import re
from functools import partial
from typing import Literal

from telegram import Bot, CallbackQuery, MaybeInaccessibleMessage, Message, MessageEntity, User
from telegram.constants import ChatType
from telegram.error import InvalidToken, TelegramError

from adapters.telegram.failures import classify
from bot import markup
from bot.chat import Address, Attachment, Incoming, Person, TryLater
from bot.errors import Refusal

MAX_FILE_BYTES = 20 * 2**20
DOWNLOAD_SECONDS = 60
_COMMAND = re.compile(r"\A(/\w+)@(\w+)")


def from_message(message: Message, me: User) -> Incoming | None:
    """Return None for a message that no person wrote, such as a notice that someone joined."""
    person, files = _sender(message), _attachments(message)
    text, mentioned = _typed_text(message, me)
    if not person or not (text or files or mentioned):
        return None
    private, reply_to = message.chat.type == ChatType.PRIVATE, _replied_to(message, me)
    addressed = private or mentioned or bool(reply_to) or text.startswith("/")
    if command := _COMMAND.match(text):
        addressed = command[2].lower() == (me.username or "").lower()
        text = command[1] + text[command.end() :] if addressed else text
    return Incoming(
        # Update ids start again after an idle week, and each bot numbers a chat's messages anew.
        key=f"telegram:{me.id}:{message.chat.id}:{message.id}:{message.date.timestamp():.0f}",
        address=_address(message),
        person=person,
        text=text,
        private=private,
        addressed=addressed,
        reply_to=reply_to,
        quoted=_quoted(message),
        files=files,
    )


def from_tap(query: CallbackQuery, me: User) -> Incoming | None:
    if not query.message or not query.data:
        return None
    return Incoming(
        key=f"telegram:{me.id}:tap:{query.id}",
        address=_address(query.message),
        person=Person(str(query.from_user.id), query.from_user.full_name),
        text=query.data,
        private=query.message.chat.type == ChatType.PRIVATE,
        pressed=str(query.message.message_id),
        can_whisper=True,
    )


def _address(message: MaybeInaccessibleMessage) -> Address:
    # A reply in a group without topics has a thread id too.
    if isinstance(message, Message) and message.is_topic_message:
        return Address("telegram", str(message.chat.id), str(message.message_thread_id or ""))
    return Address("telegram", str(message.chat.id))


def _sender(message: Message) -> Person | None:
    # Messages sent in the name of a group or channel all have the same placeholder user.
    if chat := message.sender_chat:
        return None if message.is_automatic_forward else Person(str(chat.id), chat.title or "")
    user = message.from_user
    return Person(str(user.id), user.full_name) if user and not user.is_bot else None


def _replied_to(message: Message, me: User) -> str:
    earlier = message.reply_to_message
    # In a topic, a message that replies to nothing is given as a reply to the topic's opening.
    if not earlier or earlier.forum_topic_created:
        return ""
    return str(earlier.id) if earlier.from_user and earlier.from_user.id == me.id else ""


def _quoted(message: Message) -> str:
    earlier = message.quote or message.reply_to_message
    return (earlier and (earlier.text or getattr(earlier, "caption", ""))) or ""


def _typed_text(message: Message, me: User) -> tuple[str, bool]:
    """The text as it was typed, less the bot's name, and whether that name was in it."""
    if message.sticker:
        return message.sticker.emoji or "", False
    if place := message.location:
        return f"Location: {place.latitude}, {place.longitude}", False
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


def _attachments(message: Message) -> tuple[Attachment, ...]:
    photo = message.photo[-1] if message.photo else None  # the largest of its sizes
    kind: Literal["file", "photo", "voice"]
    for media, kind, fallback in (
        (photo, "photo", "photo-{}.jpg"),
        (message.voice, "voice", "voice-{}.ogg"),
        (message.audio, "file", "audio-{}.mp3"),
        (message.video or message.video_note, "file", "video-{}.mp4"),
        (message.document, "file", "file-{}"),
    ):
        if media:
            name = getattr(media, "file_name", None) or fallback.format(message.id)
            size = media.file_size or 0
            download = partial(_download, message.get_bot(), media.file_id, name, size)
            return (Attachment(name, kind, size, download),)
    return ()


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
