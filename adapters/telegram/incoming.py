"""Translates Telegram's messages and taps into the bot's own terms."""

import re

from telegram import (
    CallbackQuery,
    MaybeInaccessibleMessage,
    Message,
    MessageOriginChannel,
    MessageOriginChat,
    MessageOriginHiddenUser,
    MessageOriginUser,
    User,
)
from telegram.constants import ChatType

from adapters.telegram import content
from bot.chat import Address, Forward, Incoming, Person

_COMMAND = re.compile(r"\A(/\w+)@(\w+)")


def from_message(message: Message, me: User, edit: int | None = None) -> Incoming | None:
    """Return None for a message that no person wrote, such as a notice that someone joined.

    `edit` is the id of the update, if that brings an edit.
    """
    person, source = _sender(message), _source(message)
    files = tuple(content.attachments(message, forwarded=bool(source)))
    text, mentioned = content.text_of(message, me)
    if not person or not (text or files or mentioned or content.is_unreadable(message)):
        return None
    if edit is not None and (source or message.location or message.poll or message.checklist):
        return None  # these change by themselves: a live location does so every few seconds
    forwards = (Forward(source, text),) if source else ()
    text, mentioned = ("", False) if source else (text, mentioned)
    private, reply_to = message.chat.type == ChatType.PRIVATE, _replied_to(message, me)
    addressed = private or mentioned or bool(reply_to) or text.startswith("/")
    if command := _COMMAND.match(text):
        addressed = command[2].lower() == (me.username or "").lower()
        text = command[1] + text[command.end() :] if addressed else text
    # Update ids start again after an idle week, and each bot numbers a chat's messages anew.
    key = f"telegram:{me.id}:{message.chat.id}:{message.id}:{message.date.timestamp():.0f}"
    return Incoming(
        key=key if edit is None else f"{key}:{edit}",
        address=_address(message),
        person=person,
        text=text,
        private=private,
        addressed=addressed,
        reply_to=reply_to,
        quoted=_quoted(message, me),
        files=files,
        message=str(message.id),
        edited=edit is not None,
        forwards=forwards,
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


def _quoted(message: Message, me: User) -> str:
    if message.quote:
        return message.quote.text
    earlier = message.reply_to_message
    return content.text_of(earlier, me)[0] if earlier else ""


def _source(message: Message) -> str:
    """Who wrote it, if that was not its sender. An inline bot writes what is sent via it."""
    match message.forward_origin:
        case None:
            return f"the bot @{message.via_bot.username}" if message.via_bot else ""
        case MessageOriginUser(sender_user=user):
            return user.full_name + (f" (@{user.username})" if user.username else "")
        case MessageOriginHiddenUser(sender_user_name=name) if name:
            return name
        case MessageOriginChat(sender_chat=chat):
            return f"the group {chat.title}"
        case MessageOriginChannel(chat=chat):
            return f"the channel {chat.title}"
    return "someone"
