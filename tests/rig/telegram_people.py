"""What people do in Telegram, as the updates that the Bot API makes of it."""

import asyncio
import itertools
import re
import time
from dataclasses import dataclass, field
from typing import Any

from .server import LoopbackServer
from .telegram_text import pinged, utf16_length

Json = dict[str, Any]

OWNER = 1001
BOT = {"id": 7000000001, "is_bot": True, "first_name": "Rig", "username": "rig_bot"}


@dataclass
class Message:
    """A message of the bot's, as the chat shows it now."""

    id: int
    chat: int
    thread: int | None
    text: str = ""
    markup: Json | None = None
    entities: list[Json] = field(default_factory=list)
    file: bytes | None = None
    deleted: bool = False
    file_name: str = ""
    silent: bool = False
    pinned: bool = False
    reply_to: int = 0
    sent_at: float = field(default_factory=time.time)
    changed_at: float = field(default_factory=time.time)

    @property
    def pinged(self) -> list[str]:
        return pinged(self.text, self.entities)

    def wire(self) -> Json:
        wire = {
            "message_id": self.id,
            "date": int(self.sent_at),
            "chat": _chat(self.chat, self.thread),
            "from": BOT,
            "text": self.text,
            **_topic(self.thread),
        }
        return {**wire, "reply_markup": self.markup} if self.buttons else wire

    @property
    def buttons(self) -> dict[str, str]:
        rows = (self.markup or {}).get("inline_keyboard", [])
        return {b["text"]: b.get("callback_data", "") for row in rows for b in row}


def _user(user: int) -> Json:
    return {"id": user, "is_bot": False, "first_name": f"User{user}", "username": f"user{user}"}


def _chat(chat: int, thread: int | None = None) -> Json:
    if chat > 0:
        return {"id": chat, "type": "private", "first_name": f"User{chat}"}
    return {"id": chat, "type": "supergroup", "title": "Team", "is_forum": thread is not None}


def _topic(thread: int | None) -> Json:
    return {"message_thread_id": thread, "is_topic_message": True} if thread else {}


def _marks(text: str) -> list[Json]:
    return [
        {
            "type": "bot_command" if found[0][0] == "/" else "mention",
            "offset": utf16_length(text[: found.start()]),
            "length": utf16_length(found[0]),
        }
        for found in re.finditer(r"(?<!\S)/\w+(@\w+)?|(?<!\w)@\w+", text)
    ]


class People(LoopbackServer):
    def __init__(self) -> None:
        super().__init__()
        self.blocked: set[int] = set()
        self.migrated: dict[int, int] = {}
        self._updates: list[Json] = []
        self._arrived = asyncio.Event()
        self._files: dict[str, bytes] = {}
        self._ids = itertools.count(100)
        self._update_ids = itertools.count(5000)

    def say(
        self,
        text: str,
        user: int = OWNER,
        chat: int | None = None,
        thread: int | None = None,
        reply_to: Message | None = None,
        document: tuple[str, bytes] | None = None,
        photo: bytes | None = None,
        voice: bytes | None = None,
        **fields: Any,
    ) -> Json:
        """`fields` are further fields of the Bot API's Message, which this returns."""
        message: Json = {
            "message_id": next(self._ids),
            "date": int(time.time()),
            "chat": _chat(chat or user, thread),
            "from": _user(user),
            **_topic(thread),
        }
        captioned = document or photo or voice
        if text:
            message["caption" if captioned else "text"] = text
        if marks := _marks(text):
            message["caption_entities" if captioned else "entities"] = marks
        if reply_to:
            message["reply_to_message"] = reply_to.wire()
            if message["chat"]["type"] == "supergroup":
                message.setdefault("message_thread_id", reply_to.id)
        elif thread:
            opening = Message(thread, chat or user, thread).wire()
            del opening["text"]
            created = {"name": "Topic", "icon_color": 0x6FB9F0}
            message["reply_to_message"] = {**opening, "forum_topic_created": created}
        if document:
            message["document"] = {**self.upload(document[1]), "file_name": document[0]}
        if photo:
            sizes = ((b"thumbnail", 90), (photo, 1280))
            message["photo"] = [{**self.upload(b), "width": n, "height": n} for b, n in sizes]
        if voice:
            message["voice"] = {**self.upload(voice), "duration": 2, "mime_type": "audio/ogg"}
        self.push({"message": message | fields})
        return message | fields

    def forward(self, text: str, sender: str = "Mallory", **how: Any) -> Json:
        origin = {"type": "user", "date": 1, "sender_user": _user(666) | {"first_name": sender}}
        return self.say(text, forward_origin=origin, **how)

    def edit(self, message: Json, text: str) -> None:
        name, marks = ("text", "entities") if "text" in message else ("caption", "caption_entities")
        changes = {name: text, marks: _marks(text), "edit_date": int(time.time())}
        self.push({"edited_message": message | changes})

    def upload(self, content: bytes) -> Json:
        name = f"file{next(self._ids)}"
        self._files[name] = content
        return {"file_id": name, "file_unique_id": name, "file_size": len(content)}

    def press(self, message: Message, data: str, user: int = OWNER) -> None:
        """Press the button whose callback data is `data` (see `Message.buttons`)."""
        query = {
            "id": str(next(self._ids)),
            "from": _user(user),
            "message": message.wire(),
            "chat_instance": str(message.chat),
            "data": data,
        }
        self.push({"callback_query": query})

    def unblock(self, user: int = OWNER) -> None:
        self.blocked.discard(user)
        change = {
            "chat": _chat(user),
            "from": _user(user),
            "date": int(time.time()),
            "old_chat_member": {"status": "kicked", "user": BOT, "until_date": 0},
            "new_chat_member": {"status": "member", "user": BOT},
        }
        self.push({"my_chat_member": change})

    def migrate(self, old: int, new: int) -> None:
        """Turn a group into a supergroup."""
        self.migrated[old] = new
        self.say("", chat=old, migrate_to_chat_id=new)
        self.say("", chat=new, migrate_from_chat_id=old)

    def restart_update_ids(self, first: int) -> None:
        """As Telegram does after a week without updates."""
        self._update_ids = itertools.count(first)

    def push(self, update: Json) -> None:
        self._updates.append({"update_id": next(self._update_ids), **update})
        self._arrived.set()
