"""Searches a folder and fetches its messages. EXAMINE and BODY.PEEK change nothing on a server."""

import base64
import re
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass

from bot.config import MailConfig
from bot.markup import shorten
from bot.tools.mail.imap import Connection, Value, Word, signed_in
from bot.tools.mail.message import Fetched
from bot.tools.tool import ToolError

MAX_MESSAGE_BYTES = 50_000_000
PREVIEW_BYTES = 40_000  # an HTML message may start with a lot of style

_FIELDS = b"From To Subject Date Content-Type Content-Transfer-Encoding Content-Disposition"
_PREVIEW = b"BODY.PEEK[HEADER.FIELDS (%s)] BODY.PEEK[TEXT]<0.%d>" % (_FIELDS, PREVIEW_BYTES)
_USES = {"spam": "junk", "deleted": "trash", "bin": "trash", "anywhere": "all", "all mail": "all"}


@dataclass(frozen=True)
class Folder:
    connection: Connection
    name: str
    validity: int  # when this changes, the server has numbered the messages anew
    next_uid: int  # 0 if the server does not say

    async def search(self, keys: Sequence[Word]) -> list[int]:
        """The UIDs of the messages that match, in the order of their arrival."""
        is_ascii = all(word.isascii() for word in keys)
        charset = () if is_ascii else (b"CHARSET UTF-8",)
        responses = await self.connection.command(b"UID SEARCH", *charset, b"UNDELETED", *keys)
        found = (each[1:] for each in responses if each[:1] == [b"SEARCH"])
        return sorted(int(_bytes(uid)) for uids in found for uid in uids if _bytes(uid).isdigit())

    async def previews(self, uids: Sequence[int]) -> list[Fetched]:
        """The start of each message, in the order given."""
        return await self._fetch(uids, _PREVIEW) if uids else []

    async def message(self, uid: int) -> Fetched:
        whole = b"BODY.PEEK[]<0.%d>" % MAX_MESSAGE_BYTES
        if not (0 < uid < 2**32 and (found := await self._fetch([uid], whole))):
            raise ToolError(f"There is no message {uid} in {self.name}.")
        return found[0]

    async def _fetch(self, uids: Sequence[int], parts: bytes) -> list[Fetched]:
        listed = ",".join(map(str, uids)).encode()
        items = b"(UID FLAGS INTERNALDATE RFC822.SIZE %s)" % parts
        found: dict[int, Fetched] = {}
        for response in await self.connection.command(b"UID FETCH", listed, items):
            if len(response) == 3 and isinstance(pairs := response[2], list):
                names = (_bytes(name).upper() for name in pairs[::2])
                if message := _fetched(dict(zip(names, pairs[1::2], strict=False))):
                    found[message.uid] = message
        return [found[uid] for uid in uids if uid in found]


def _fetched(items: dict[bytes, Value]) -> Fetched | None:
    """None for a mere change of flags, which a server may report at any time."""
    if not (sections := sorted(name for name in items if name.startswith(b"BODY["))):
        return None
    flags = {_bytes(flag).lower() for flag in items.get(b"FLAGS", []) if isinstance(flag, bytes)}
    return Fetched(
        uid=int(_bytes(items[b"UID"])),
        content=b"".join(_bytes(items[name]) for name in sections if items[name] != b"NIL"),
        size=int(_bytes(items.get(b"RFC822.SIZE", b"0"))),
        arrived=_bytes(items.get(b"INTERNALDATE", b"")).decode(errors="replace"),
        is_unread=rb"\seen" not in flags,
        is_starred=rb"\flagged" in flags,
    )


@asynccontextmanager
async def open_folder(account: MailConfig, wanted: str = "") -> AsyncIterator[Folder]:
    async with signed_in(account) as connection:
        name = await _find(connection, wanted.strip() or account.folder)
        said = repr(await connection.command(b"EXAMINE", name)).upper()
        numbers = dict(re.findall(r"\[(UIDVALIDITY|UIDNEXT) (\d+)\]", said))
        validity, next_uid = (int(numbers.get(key, 0)) for key in ("UIDVALIDITY", "UIDNEXT"))
        yield Folder(connection, _readable(name), validity, next_uid)


async def _find(connection: Connection, wanted: str) -> str:
    """A folder is known by its whole name, its last part, or its use (RFC 6154), in any case."""
    if (word := wanted.casefold()) == "inbox":
        return "INBOX"
    folders: dict[str, list[str]] = {}
    for response in await connection.command(b'LIST "" "*"'):
        if len(response) >= 4 and response[0] == b"LIST" and isinstance(response[1], list):
            marks = [_bytes(mark).decode(errors="replace").lower()[1:] for mark in response[1]]
            if "noselect" not in marks:
                folders[_bytes(response[3]).decode(errors="replace")] = marks
    names = {name: _readable(name).casefold() for name in folders}
    matches = [
        *(name for name in folders if names[name] == word),
        *(name for name in folders if _USES.get(word, word) in folders[name]),
        *(name for name in folders if names[name].endswith((f"/{word}", f".{word}"))),
    ]
    if not matches:
        known = shorten(", ".join(sorted(map(_readable, folders))), 1500)
        raise ToolError(f"There is no mail folder “{wanted}”. There are: {known}.")
    return matches[0]


def _readable(name: str) -> str:
    """Decode the modified UTF-7 of a folder's name."""

    def decoded(found: re.Match[str]) -> str:
        content = base64.b64decode(found[1] + "==", "+,")
        return content.decode("utf-16-be", "replace") or "&"

    return re.sub(r"&((?:[A-Za-z0-9+,]{4})*(?:[A-Za-z0-9+,]{2,3})?)-", decoded, name)


def _bytes(value: Value) -> bytes:
    return value if isinstance(value, bytes) else b""
