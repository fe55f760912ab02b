"""Turns a message's bytes into plain text and attachments. It runs in a child process."""

import email
import email.policy
import mimetypes
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime, tzinfo
from email.errors import InvalidBase64LengthDefect
from email.message import Message
from email.utils import parsedate_to_datetime

from msgspec import Struct
lazy from w3lib.encoding import resolve_encoding

from bot.markup import shorten
from bot.sanitize import safe_file_name
lazy from bot.pages import html
lazy from bot.pages.html import Node

PREVIEW_CHARACTERS = 200
MAX_CHARACTERS = 1_000_000
MAX_HEADER_CHARACTERS = 4000  # the standard library takes quadratic time over a header
MAX_LINK_CHARACTERS = 500

# Newsletters pad their previews with these.
_INVISIBLE = re.compile("[\u00ad\u034f\u200b\u2007\u2060\ufeff]|(?<!\\S)\u200c|\u200c(?!\\S)")


class Fetched(Struct, frozen=True):
    """A message as the server gave it. `content` may be only its start."""

    uid: int
    content: bytes
    size: int
    arrived: str
    is_unread: bool
    is_starred: bool


class Summary(Struct, frozen=True):
    uid: int
    when: str
    sender: str
    subject: str
    marks: tuple[str, ...]
    preview: str

    def __str__(self) -> str:
        line = " | ".join([f"id {self.uid}", self.when, self.sender, self.subject, *self.marks])
        return f"{line}\n  {self.preview}".rstrip()


class Attachment(Struct, frozen=True):
    name: str
    size: int
    content: bytes  # empty unless it was asked for


def summarize(messages: Sequence[Fetched], zone: tzinfo | None) -> list[Summary]:
    return [_summary(each, zone) for each in messages]


def read(fetched: Fetched, zone: tzinfo | None, with_files: bool) -> tuple[str, list[Attachment]]:
    message = _parse(fetched.content)
    text = _whole(message, _when(message, fetched.arrived, zone))
    attachments = []
    for part in _files(message):
        content = _content(part)
        attachments.append(Attachment(_file_name(part), len(content), content * with_files))
    return text[:MAX_CHARACTERS], attachments


def _parse(content: bytes) -> Message:
    """The older policy leaves headers unparsed, so that a malformed one raises nothing."""
    try:
        return email.message_from_bytes(content)
    except RecursionError:
        return email.message_from_bytes(re.split(rb"\r?\n\r?\n", content)[0])


def _summary(fetched: Fetched, zone: tzinfo | None) -> Summary:
    message = _parse(fetched.content)
    is_cut = len(fetched.content) < fetched.size
    has_files = any(_files(message)) or (
        is_cut and message.get_content_subtype() == "mixed" and fetched.size > 200_000
    )
    marks = {"unread": fetched.is_unread, "starred": fetched.is_starred, "attachment": has_files}
    return Summary(
        fetched.uid,
        _when(message, fetched.arrived, zone),
        shorten(_header(message, "From"), 120),
        shorten(_header(message, "Subject"), 200) or "(no subject)",
        tuple(mark for mark, is_true in marks.items() if is_true),
        shorten(_body(message, with_links=False), PREVIEW_CHARACTERS),
    )


def _whole(message: Message, when: str) -> str:
    names = ("From", "Reply-To", "To", "Cc", "Subject")
    headers = {"Date": when} | {name: _header(message, name) for name in names}
    lines = [f"{name}: {value}" for name, value in headers.items() if value]
    return "\n".join([*lines, "", _body(message, with_links=True) or "(no text)"])


def _header(message: Message, name: str) -> str:
    return _decoded(
        next((v for k, v in message.raw_items() if k.lower() == name.lower()), ""), message
    )


def _decoded(raw: str, message: Message) -> str:
    """A header's text. Bytes outside ASCII are in the message's charset if they are not UTF-8."""
    content = raw[:MAX_HEADER_CHARACTERS].encode(errors="surrogateescape")
    try:
        text = content.decode()
    except UnicodeDecodeError:
        text = _text(content, message.get_content_charset() or "cp1252")
    text = re.sub(r"=\?([\w-]+)\?", lambda word: f"=?{_codec(word[1])}?", text)
    decoded = str(email.policy.default.header_factory("Subject", " ".join(text.split())))
    return " ".join(decoded.split())


def _codec(label: str | None) -> str:
    """Mail programs label text as browsers read it: gb2312 for GBK, iso-8859-1 for cp1252."""
    return resolve_encoding(label) or label if label and "ascii" not in label.lower() else "utf-8"


def _text(content: bytes, label: str | None) -> str:
    try:
        return content.decode(_codec(label), "replace")
    except LookupError, ValueError:  # a label such as "base64" names no charset
        return content.decode(errors="replace")


def _when(message: Message, arrived: str, zone: tzinfo | None) -> str:
    """When it was sent, or else when it arrived."""
    for text in (_header(message, "Date"), arrived.replace("-", " ", 2)):
        with suppress(ValueError, OverflowError):
            moment: datetime = parsedate_to_datetime(text.replace("-0000", "+0000"))
            return (
                f"{moment.replace(tzinfo=moment.tzinfo or zone).astimezone(zone):%a %Y-%m-%d %H:%M}"
            )
    return ""


def _parts(message: Message) -> list[Message]:
    payload = message.get_payload() if message.is_multipart() else []
    return [part for part in payload if isinstance(part, Message)]


def _is_file(part: Message) -> bool:
    if part.get_content_maintype() == "multipart":
        return False
    is_text = part.get_content_type() in ("text/plain", "text/html")
    is_attached = part.get_content_disposition() == "attachment" or bool(part.get_filename())
    return is_attached or not (is_text or part.is_multipart())


def _files(message: Message) -> Iterator[Message]:
    if _is_file(message):
        yield message
    for part in _parts(message):
        yield from _files(part)


def _body(part: Message, *, with_links: bool) -> str:
    if part.get_content_type() == "message/rfc822" and (inner := _parts(part)):
        return f"[Forwarded message]\n{_whole(inner[0], _header(inner[0], 'Date'))}"
    if part.is_multipart():
        texts = [_body(each, with_links=with_links) for each in _parts(part)]
        if part.get_content_subtype() != "alternative":
            return "\n\n".join(filter(None, texts))
        # The plain one comes first, but often says no more than "view this in a browser".
        longest = max(map(len, texts), default=0)
        return next((text for text in texts if len(text) * 3 >= longest), "")
    if _is_file(part):
        return ""
    text = _text(_content(part), part.get_content_charset())
    if part.get_content_subtype() == "html":
        text = html.visible_text(html.parse(text).body, _with_link if with_links else None)
    elif str(part.get_param("format")).lower() == "flowed":  # RFC 3676
        text = re.sub(
            r"(?<!^--) \r?\n",
            "" if part.get_param("delsp") == "yes" else " ",
            text,
            flags=re.MULTILINE,
        )
    lines = _INVISIBLE.sub("", text).splitlines()
    return re.sub(r"\n{3,}", "\n\n", "\n".join(map(str.rstrip, lines))).strip()


def _with_link(node: Node, tag: str) -> tuple[str, str]:
    link = (node.attributes.get("href") or "").strip() if tag == "a" else ""
    is_useful = link.startswith("http") and len(link) <= MAX_LINK_CHARACTERS
    return "", f" <{link}>" if is_useful and node.text().strip() not in ("", link) else ""


def _content(part: Message) -> bytes:
    if inner := _parts(part):
        return inner[0].as_bytes()
    content = part.get_payload(decode=True)
    is_base64 = str(part.get("Content-Transfer-Encoding")).strip().lower() == "base64"
    if is_base64 and any(isinstance(each, InvalidBase64LengthDefect) for each in part.defects):
        # A preview may end one character into a group of four, and would then stay encoded.
        part.set_payload(str(part.get_payload()).rstrip()[:-1])
        content = part.get_payload(decode=True)
    return content if isinstance(content, bytes) else b""


def _file_name(part: Message) -> str:
    readable = Message()
    for name, value in part.raw_items():
        readable[name] = value.encode(errors="surrogateescape").decode(errors="replace")
    name = safe_file_name(_decoded(readable.get_filename(""), part))
    return name or f"attachment{mimetypes.guess_extension(part.get_content_type()) or ''}"
