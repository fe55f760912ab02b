"""Unified diffs, in a time that stays short for long texts."""

import difflib
import hashlib
from collections.abc import Sequence
from typing import Any

lazy from rapidfuzz.distance import Indel

MAX_LINES = 20_000  # the comparison needs lines² / 8 bytes; longer texts show as wholly replaced


class _Matcher(difflib.SequenceMatcher[str]):
    """difflib's grouping into hunks, on rapidfuzz's comparison, which is far faster."""

    def __init__(self, old: Sequence[str], new: Sequence[str]) -> None:
        self._old, self._new = old, new

    def get_opcodes(self) -> Any:
        if max(len(self._old), len(self._new)) > MAX_LINES:
            return [("replace", 0, len(self._old), 0, len(self._new))]
        return Indel.opcodes(self._old, self._new).as_list()


def hunks(before: str, after: str, context: int = 3) -> list[str]:
    """The lines of a unified diff, without its two header lines."""
    return line_hunks(before.splitlines(), after.splitlines(), context)


def changed_lines(before: str, after: str) -> str:
    """The lines that differ, each with one line around it."""
    lines = hunks(before, after, context=1)[1:]
    shown = "\n".join("…" if line.startswith("@@") else line for line in lines)
    return shown or "(only line ends or spacing)"


def line_hunks(old: Sequence[str], new: Sequence[str], context: int = 3) -> list[str]:
    lines: list[str] = []
    for group in _Matcher(old, new).get_grouped_opcodes(context) if old != new else ():
        first, last = group[0], group[-1]
        lines.append(f"@@ -{_span(first[1], last[2])} +{_span(first[3], last[4])} @@")
        added: list[str] = []  # within one change, the removed lines come first
        for tag, old_start, old_end, new_start, new_end in group:
            if tag == "equal":
                lines += [*added, *(f" {line}" for line in old[old_start:old_end])]
                added = []
            else:
                lines += (f"-{line}" for line in old[old_start:old_end])
                added += (f"+{line}" for line in new[new_start:new_end])
        lines += added
    return lines


def _span(start: int, end: int) -> str:
    return str(start + 1) if end - start == 1 else f"{start + (end > start)},{end - start}"


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def with_rest_digested(text: str, limit: int) -> str:
    """Cut a text so that a change past the limit still shows."""
    if not (rest := text[limit:]):
        return text
    digest = digest_of(rest.encode(errors="replace"))
    return f"{text[:limit]}\n[{len(rest):,} more characters, digest {digest}]"
