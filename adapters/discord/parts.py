"""Lays a post out as Discord messages."""

import re
from collections.abc import Sequence
from itertools import batched
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from adapters.discord.markdown import ZERO_WIDTH_SPACE, split_markdown
from bot.chat import Button, File, Post
from bot.markup import shorten

Json = dict[str, Any]

MAX_TEXT_UNITS = 2000
MAX_MENTIONS = 20
MAX_LABEL_CHARACTERS = 80
ROWS = PER_ROW = 5
NO_EMBEDS, EPHEMERAL, SILENT = 1 << 2, 1 << 6, 1 << 12

_DUPLICATE_MARK = "␟"  # followed by a number, it tells apart buttons that share a command


class DiscordPart(Struct, frozen=True):
    """One message. `text` leaves room for a line of `mentions`."""

    text: str
    buttons: tuple[Button, ...] = ()
    file: File | None = None
    silent: bool = False
    mentions: tuple[str, ...] = ()
    answers: str = ""
    reply_to: str = ""

    @property
    def flags(self) -> int:
        return NO_EMBEDS | (SILENT if self.silent else 0)

    def body(self, users: Sequence[str] = (), roles: Sequence[str] = ()) -> Json:
        """The JSON that a new message and an edit share. Only `users` and `roles` are pinged."""
        pings = " ".join([*(f"<@{user}>" for user in users), *(f"<@&{role}>" for role in roles)])
        content = "\n".join(filter(None, (self.text, pings)))
        return {
            "content": content or ("" if self.file else ZERO_WIDTH_SPACE),
            "components": _rows(self.buttons),
            "attachments": [{"id": 0, "filename": self.file.name}] if self.file else [],
            "allowed_mentions": {"parse": [], "users": list(users), "roles": list(roles)},
        }


def split(post: Post) -> list[DiscordPart]:
    mentions = tuple(dict.fromkeys(post.mentions))[:MAX_MENTIONS]
    room = MAX_TEXT_UNITS - sum(len(f" <@&{who}>") for who in mentions)
    *leading, last = split_markdown(post.text, room) or [""]
    parts = [DiscordPart(text, silent=post.silent) for text in leading]
    parts.append(DiscordPart(last, post.buttons, post.file, post.silent, mentions))
    parts[0] = replace(parts[0], answers=post.answers, reply_to=post.reply_to)
    return parts


def command_of(custom_id: str) -> str:
    return re.sub(rf"{_DUPLICATE_MARK}\d+$", "", custom_id)


def _rows(buttons: Sequence[Button]) -> list[Json]:
    cells: list[Json] = []
    for n, button in enumerate(buttons[: ROWS * PER_ROW]):
        taken = any(earlier.command == button.command for earlier in buttons[:n])
        custom_id = f"{button.command}{_DUPLICATE_MARK}{n}" if taken else button.command
        label = shorten(button.label, MAX_LABEL_CHARACTERS) or "…"
        cells.append({"type": 2, "style": 2, "label": label, "custom_id": custom_id})
    rows = map(list, batched(cells, PER_ROW, strict=False))
    return [{"type": 1, "components": row} for row in rows]
