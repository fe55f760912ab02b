"""Turns the text that the model wrote for a file into bytes, keeping the lines that it left alone.

The model reads a file as UTF-8, with \\n for each line end and with secrets redacted. A line that
it writes back as it read it gets its original bytes, so none of that reaches the file.
"""

import codecs
from collections import defaultdict, deque
from collections.abc import Callable

from bot.secrets import REDACTED
from bot.tools.tool import ToolError

Redact = Callable[[str], str]


def as_read(content: bytes, redact: Redact) -> str:
    text = content.decode("utf-8-sig", "replace")
    return redact(text.replace("\r\n", "\n").replace("\r", "\n"))


def rewrite(old: bytes, text: str, redact: Redact, *, guards_mark: bool) -> bytes:
    """`guards_mark` is true where the model may have read the mark in another file."""
    guards_mark |= as_read(old, redact) != as_read(old, str)
    is_plain = _is_utf8(old) and b"\r" not in old and not old.startswith(codecs.BOM_UTF8)
    if is_plain and not (guards_mark and REDACTED in text):
        return text.encode()
    return _merge(old, text, redact, guards_mark=guards_mark, is_utf8=_is_utf8(old))


def _merge(old: bytes, text: str, redact: Redact, *, guards_mark: bool, is_utf8: bool) -> bytes:
    body = old.removeprefix(codecs.BOM_UTF8)
    originals = defaultdict[str, deque[bytes]](deque)
    for line in body.splitlines(keepends=True):
        originals[as_read(line, redact).removesuffix("\n")].append(line)
    usual_end = b"\r\n" if body.count(b"\r\n") * 2 > body.count(b"\n") else b"\n"
    merged, written, keeps_other_encoding = [], [], False
    for line in text.encode().splitlines(keepends=True):
        content = line.rstrip(b"\r\n")
        end = usual_end if line[len(content) :] == b"\n" else line[len(content) :]
        if same := originals.get(content.decode()):
            original = same.popleft() if len(same) > 1 else same[0]
            kept = original.rstrip(b"\r\n")
            merged.append(kept + (end and (original[len(kept) :] or end)))
            keeps_other_encoding |= not _is_utf8(kept)
        else:
            merged.append(content + end)
            written.append(content.decode())
    if guards_mark and any(REDACTED in line for line in written):
        raise ToolError(
            f"{REDACTED} stands for a secret that you cannot see, and must not be written in its "
            "place. Leave such a line exactly as it is, or change it with a command such as sed."
        )
    if not is_utf8 and any(
        "\ufffd" in line or (keeps_other_encoding and not line.isascii()) for line in written
    ):
        raise ToolError(
            "The file is not UTF-8, so the lines that you add or change must be plain ASCII. "
            "For other text, convert the file with iconv first."
        )
    return old[: len(old) - len(body)] + b"".join(merged)


def _is_utf8(content: bytes) -> bool:
    return content.decode(errors="ignore").encode() == content
