"""What the fake Discord holds, and how each thing looks on the wire."""

import re
import time
from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]

BOT_ID, GUILD, CHANNEL, OWNER, TEAM_ROLE, BOT_ROLE, OTHER_BOT = (
    900000000000000000 + n for n in range(1, 8)
)
NO_EMBEDS, EPHEMERAL, LOADING, SILENT, VOICE = 1 << 2, 1 << 6, 1 << 7, 1 << 12, 1 << 13
VIEW, SEND, ATTACH, HISTORY, SEND_IN_THREADS, PIN = (1 << n for n in (10, 11, 15, 16, 38, 51))
GRANTED = VIEW | SEND | ATTACH | HISTORY | SEND_IN_THREADS | PIN
TEXT, DM, THREAD, PRIVATE_THREAD = 0, 1, 11, 12
FILE_LIMIT = 10 * 2**20
STAMP = "2026-01-01T00:00:00+00:00"


class Refusal(Exception):
    def __init__(self, message: str, code: int, status: int = 400) -> None:
        self.status, self.body = status, {"message": message, "code": code}


def require(holds: object, rule: str) -> None:
    if not holds:
        raise Refusal(f"Invalid Form Body: {rule}", 50035)


def user_json(user: int) -> Json:
    name = "rig_bot" if user == BOT_ID else f"user{user % 10000}"
    person = {"id": str(user), "username": name, "discriminator": "0", "avatar": None}
    return {**person, "global_name": name, "bot": user in (BOT_ID, OTHER_BOT)}


def member_json(user: int, roles: tuple[int, ...] = ()) -> Json:
    flags = {"deaf": False, "mute": False, "flags": 0, "permissions": "2147552256"}
    return {"user": user_json(user), "roles": [str(r) for r in roles], "joined_at": STAMP, **flags}


def _message_json(number: int, channel: int, author: int) -> Json:
    return {
        "id": str(number),
        "channel_id": str(channel),
        "author": user_json(author),
        "timestamp": STAMP,
        "edited_timestamp": None,
        "type": 0,
        **dict.fromkeys(("tts", "mention_everyone", "pinned"), False),
        **{name: [] for name in ("mentions", "mention_roles", "attachments", "embeds")},
    }


@dataclass
class Channel:
    id: int
    type: int = TEXT
    parent: int = 0  # of a thread
    recipient: int = 0  # of a DM
    denied: int = 0  # permissions that the bot lacks here; in a DM, any means that it is blocked
    archived: bool = False
    last_message: int = 0

    def json(self) -> Json:
        last = str(self.last_message) if self.last_message else None
        common = {"id": str(self.id), "type": self.type, "last_message_id": last}
        if self.type == DM:
            return {**common, "recipients": [user_json(self.recipient)]}
        common |= {"name": "team", "guild_id": str(GUILD)}
        if self.type == TEXT:
            overwrite = {"id": str(BOT_ID), "type": 1, "allow": "0", "deny": str(self.denied)}
            return {**common, "position": 0, "permission_overwrites": [overwrite]}
        state = {"archived": self.archived, "auto_archive_duration": 60, "archive_timestamp": STAMP}
        counts = {"message_count": 0, "member_count": 1, "owner_id": str(OWNER)}
        return {**common, **counts, "parent_id": str(self.parent), "thread_metadata": state}


@dataclass
class Message:
    """A message of the bot's, as the channel shows it now."""

    id: int
    channel: int
    body: Json
    file: bytes | None = None
    deleted: bool = False
    sent_at: float = field(default_factory=time.time)
    pinned: bool = False
    response_to: int = 0  # the interaction that it responds to
    pinged: frozenset[int] = frozenset()  # users and roles notified when it was sent

    def _components(self) -> list[Json]:
        found = list(self.body.get("components") or [])
        for part in found:
            found += part.get("components", []) + [part[k] for k in ("accessory",) if k in part]
        return found

    def _flag(self, flag: int) -> bool:
        return bool((self.body.get("flags") or 0) & flag)

    @property
    def text(self) -> str:
        parts = [self.body.get("content")] + [c.get("content") for c in self._components()]
        for embed in self.body.get("embeds") or []:
            parts += [embed.get("title"), embed.get("description")]
            parts += [f"{f['name']} {f['value']}" for f in embed.get("fields", [])]
        return "\n".join(filter(None, parts))

    @property
    def buttons(self) -> dict[str, str]:
        live = [c for c in self._components() if c["type"] == 2 and not c.get("disabled")]
        return {c.get("label", ""): c.get("custom_id", "") for c in live}

    @property
    def file_name(self) -> str:
        return next((a["filename"] for a in self.body.get("attachments") or []), "")

    @property
    def reply_to(self) -> int:
        return int(self.body.get("message_reference", {}).get("message_id", 0))

    @property
    def ephemeral(self) -> bool:
        return self._flag(EPHEMERAL)

    @property
    def silent(self) -> bool:
        return self._flag(SILENT)

    @property
    def thinking(self) -> bool:
        return self._flag(LOADING)

    @property
    def embeds_links(self) -> bool:
        return not self._flag(NO_EMBEDS)

    @property
    def pings_everyone(self) -> bool:
        allowed = (self.body.get("allowed_mentions") or {"parse": ["everyone"]}).get("parse", [])
        return "everyone" in allowed and bool(re.search("@everyone|@here", self.text))

    def mentioned(self) -> frozenset[int]:
        allowed = self.body.get("allowed_mentions") or {"parse": ["users", "roles"]}
        return frozenset(
            int(who)
            for kind, mark in (("users", "!?"), ("roles", "&"))
            for who in re.findall(rf"<@{mark}(\d+)>", self.text)
            if kind in allowed.get("parse", []) or who in map(str, allowed.get(kind, []))
        )

    def check(self) -> None:
        rows = self.body.get("components") or []
        buttons = [c for c in self._components() if c["type"] == 2]
        ids = [button["custom_id"] for button in buttons]
        require(len(self.body.get("content") or "") <= 2000, "content must be 2000 or fewer")
        require(len(rows) <= 5, "at most 5 rows")
        require(all(0 < len(row["components"]) <= 5 for row in rows), "1 to 5 buttons in a row")
        require(all(0 < len(button["label"]) <= 80 for button in buttons), "a label of 1 to 80")
        require(all(0 < len(custom_id) <= 100 for custom_id in ids), "a custom_id of 1 to 100")
        require(len(set(ids)) == len(ids), "a custom_id cannot be duplicated")
        require(len(str(self.body.get("nonce", ""))) <= 25, "a nonce of 25 or fewer")
        if len(self.file or b"") > FILE_LIMIT:
            raise Refusal("Request entity too large", 40005, 413)
        if not self.text.strip() and self.file is None:
            raise Refusal("Cannot send an empty message", 50006)

    def json(self) -> Json:
        file = {"id": "1", "filename": self.file_name, "size": 0, "url": "", "proxy_url": ""}
        return _message_json(self.id, self.channel, BOT_ID) | {
            "content": self.body.get("content") or "",
            "components": self.body.get("components") or [],
            "embeds": self.body.get("embeds") or [],
            "attachments": [] if self.file is None else [file],
            "flags": self.body.get("flags") or 0,
            "pinned": self.pinned,
        }


@dataclass
class Upload:
    """A file that a person attaches. `size` may claim more than `content` holds."""

    name: str
    content: bytes
    type: str = "application/octet-stream"
    voice: bool = False
    size: int | None = None


@dataclass
class Said:
    """A person's message."""

    id: int
    channel: Channel
    user: int
    text: str
    attachments: list[Json]
    voice: bool = False
    reply_to: Message | None = None
    ping: bool = True  # a reply's "ping on reply"
    forward: Json | None = None  # the fields of the message that it forwards

    def json(self) -> Json:
        """As history gives it, to a bot without the Message Content intent."""
        named = bool(re.search(rf"<@!?{BOT_ID}>", self.text))
        pinged = bool(self.reply_to and self.ping)
        plain_reply = pinged and self.reply_to and not self.reply_to.response_to
        readable = self.channel.type == DM or named or plain_reply
        wire = _message_json(self.id, self.channel.id, self.user) | {
            "content": self.text if readable else "",
            "attachments": self.attachments if readable else [],
            "mentions": [user_json(BOT_ID)] if named or pinged else [],
            "mention_roles": re.findall(r"<@&(\d+)>", self.text),
            "flags": VOICE if self.voice else 0,
        }
        if self.forward is not None:
            wire["message_reference"] = {"type": 1, "message_id": "5", "channel_id": "77"}
            blank = {"type": 0, "content": "", "embeds": [], "attachments": []}
            times = {"timestamp": STAMP, "edited_timestamp": None}
            wire["message_snapshots"] = [{"message": blank | times | self.forward}]
        if earlier := self.reply_to:
            reference = {"message_id": str(earlier.id), "channel_id": str(earlier.channel)}
            wire |= {"type": 19, "message_reference": reference}
            wire["referenced_message"] = None if earlier.deleted else earlier.json()
        return wire


@dataclass
class Interaction:
    id: int
    channel: int
    original: Message | None
    created: float = field(default_factory=time.monotonic)
    answered: bool = False
