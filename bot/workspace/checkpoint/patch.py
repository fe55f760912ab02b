"""Shows changes as diffs: to be read, or as a patch that `git apply` takes."""

import base64
import os
import re
import stat
import zlib
from collections.abc import Iterator
from itertools import islice
from string import ascii_lowercase, ascii_uppercase
from typing import TypeGuard

from msgspec import Struct

from bot.diff import line_hunks
from bot.workspace.checkpoint.contents import Contents
from bot.workspace.checkpoint.records import Change, Version

MAX_FILE_BYTES = 1_000_000  # a larger file is only named
BATCH_FILES = 50
_NO_BLOB = "0" * 40


class FileDiff(Struct, frozen=True):
    change: Change
    hunks: str  # to be read; a short note for a file that has no lines to show
    added: int = 0
    removed: int = 0
    patch: bytes = b""  # empty if the contents were not kept, or are too large

    @property
    def text(self) -> str:
        name, before, after = self.change.name, self.change.before, self.change.after
        old, new = f"a/{name}" if before else "/dev/null", f"b/{name}" if after else "/dev/null"
        return f"--- {old}\n+++ {new}\n{self.hunks}\n"


def file_diffs(contents: Contents, changes: list[Change]) -> Iterator[FileDiff]:
    rest = iter(changes)
    while batch := [*islice(rest, BATCH_FILES)]:
        ids = [version.content for c in batch for version in (c.before, c.after) if version]
        found = contents.read([each for each in ids if contents.size(each) <= MAX_FILE_BYTES])
        for change in batch:
            old, new = (
                found.get(v.content) if _is_file(v) else b"" for v in (change.before, change.after)
            )
            yield _file_diff(change, old, new)


def readable(contents: Contents, changes: list[Change], limit: int) -> str:
    """It is cut at `limit` characters."""
    text = ""
    for diff in file_diffs(contents, changes):
        if len(text := text + diff.text) > limit:
            return text[: max(limit - 2, 0)] + "\n…"
    return text


def _is_file(version: Version | None) -> TypeGuard[Version]:
    return bool(version and not version.is_folder)


def _file_diff(change: Change, old: bytes | None, new: bytes | None) -> FileDiff:
    if old is None or new is None:
        return FileDiff(change, f"It is {change.kind}, and is too large to show or was not saved.")
    before, after = (v if _is_file(v) else None for v in (change.before, change.after))
    a, b = (_quoted(f"{side}/{change.path}") for side in "ab")
    head = [f"diff --git {a} {b}", *_mode_lines(before, after)]
    if old != new:
        head.append("index " + "..".join(v.content if v else _NO_BLOB for v in (before, after)))
    else:
        modes = " to ".join(f"{stat.S_IMODE(v.mode):o}" for v in (before, after) if v)
        note = f"Only its mode changed, from {modes}." if before and after else "It is empty."
        return FileDiff(change, note, patch=_bytes([*head, ""]) if head[1:] else b"")
    if b"\0" in old or b"\0" in new:
        patch = _bytes([*head, "GIT binary patch", *_literal(new), *_literal(old), ""])
        return FileDiff(change, f"It is binary, and is {change.kind}.", patch=patch)
    old_lines, new_lines = (
        re.findall(r"[^\n]*\n|[^\n]+", os.fsdecode(each)) for each in (old, new)
    )
    lines = line_hunks(old_lines, new_lines)
    body = [
        line[:-1]
        if line[-1] == "\n"
        else line
        if line[0] == "@"
        else f"{line}\n\\ No newline at end of file"
        for line in lines
    ]
    head += [f"--- {a if before else '/dev/null'}", f"+++ {b if after else '/dev/null'}"]
    added, removed = (sum(line[0] == mark for line in lines) for mark in "+-")
    shown = _bytes(body).decode(errors="replace").replace("\r", "")
    return FileDiff(change, shown, added, removed, _bytes([*head, *body, ""]))


def _bytes(lines: list[str]) -> bytes:
    return os.fsencode("\n".join(lines))


def _mode_lines(before: Version | None, after: Version | None) -> list[str]:
    old, new = (
        v
        and ("120000" if stat.S_ISLNK(v.mode) else "100755" if v.mode & stat.S_IXUSR else "100644")
        for v in (before, after)
    )
    if not (old and new):
        return [f"new file mode {new}" if new else f"deleted file mode {old}"]
    return [] if old == new else [f"old mode {old}", f"new mode {new}"]


def _quoted(name: str) -> str:
    """As git writes a name that has a space, a quote or a control character."""
    escaped = re.sub(r'[\0-\x1f"\\]', lambda found: f"\\{ord(found[0]):03o}", name)
    return name if escaped == name and " " not in name else f'"{escaped}"'


def _literal(content: bytes) -> Iterator[str]:
    """Each line has a letter for its number of bytes, and then those in base 85."""
    packed = zlib.compress(content)
    yield f"literal {len(content)}"
    for start in range(0, len(packed), 52):
        piece = packed[start : start + 52]
        yield (ascii_uppercase + ascii_lowercase)[len(piece) - 1] + base64.b85encode(
            piece, pad=True
        ).decode()
    yield ""
