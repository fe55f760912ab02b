"""Writes a pattern for each small part of a text that has changed, so that it can be ignored."""

import re
from collections.abc import Iterator, Sequence

lazy from rapidfuzz.distance import Postfix, Prefix

from bot.lazy_regex import lazy_regex

MAX_PARTS, MAX_WORDS = 12, 12
# The words of a date or an age. They belong to the part even at a look when they have not changed.
_TIME = lazy_regex(
    r"(?i)\W*(?:\d[\d:.,/T+-]*(?:Z|st|nd|rd|th|[smhd]|[ap]m)?|[ap]\.?m|(?:sec|min|hour|day)\w*"
    r"|(?:mon|tues?|wed|wednes|thu|thurs|fri|sat|satur|sun)(?:day)?|jan(?:uary)?|feb(?:ruary)?"
    r"|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?"
    r"|(?:nov|dec)(?:ember)?)\W*"
)
_MONEY = lazy_regex(r"[$€£¥₹]")


def restless_parts(
    old: Sequence[str], new: Sequence[str], blocks: Sequence[tuple[int, int, int, int]]
) -> dict[str, str]:
    """By its pattern, each part's text. A pattern matches that one place and no other."""
    paired = [block for block in blocks if block[1] - block[0] == block[3] - block[2]]
    pairs = [(start + n, at + n) for start, end, at, _ in paired for n in range(end - start)]
    texts, parts = ("\n".join(old), "\n".join(new)), {}
    for was, now in pairs if len(pairs) <= MAX_PARTS else ():
        for pattern in _patterns(old[was], new[now], new[now - 1] if now else ""):
            before, after = (
                re.findall(pattern, text, re.IGNORECASE | re.MULTILINE) for text in texts
            )
            if len(before) == len(after) == 1 and after[0].strip() != texts[1].strip():
                parts[pattern] = " ".join(after[0].split())
                break
    return parts


def _patterns(before: str, after: str, above: str) -> Iterator[str]:
    """Best first. A bare number's pattern includes the line above, so as to match no other."""
    old, new = before.split(), after.split()
    start = Prefix.similarity(old, new)
    end = len(new) - Postfix.similarity(old[start:], new[start:])
    changed, is_named = (
        " ".join(new[start:end]),
        0 < len(above) <= 100 and not re.search(r"\d", above),
    )
    if len(after) > 5000 or _MONEY.search(" ".join(new[start : end + 1])):
        return
    if len(old) != len(new) or not 0 < end - start <= MAX_WORDS or not re.search(r"\d", changed):
        # Other words each time, such as a quote of the day.
        label = re.match(r"[^:\d]{2,40}: ", after)
        if label and before.startswith(label[0]):
            yield rf"^{_literal(label[0])}.*"
        elif is_named and not _MONEY.search(after):
            yield rf"^{_literal(above)}\n.*"
        return
    is_time = [bool(_TIME.fullmatch(word)) and not _MONEY.search(word) for word in new]
    has_time = any(is_time[start:end])
    while has_time and start and is_time[start - 1]:
        start -= 1
    while has_time and end < len(new) and is_time[end]:
        end += 1
    shapes = [
        _literal(new[at]) if old[at] == new[at] and not is_time[at] else _shape(old[at], new[at])
        for at in range(start, end)
    ]
    left, right = _context(new[:start][::-1])[::-1], _context(new[end:])
    opening = r"(?<!\S)" if start > len(left) else "^ *" if after[:1] == " " else "^"
    closing = "$" if end + len(right) == len(new) else r"(?!\S)"
    pattern = (" " if " ".join(new) == after.strip() else r"\s+").join([*left, *shapes, *right])
    if left or right or re.search(r"\\d\+[:/-]", pattern):
        yield opening + pattern + closing
    if is_named and opening.startswith("^"):
        yield rf"{_literal(above)}\n{opening}{pattern}{closing}"
    if r"\d" in pattern:
        yield opening + pattern + closing


def _context(words: Sequence[str]) -> list[str]:
    """Up to two words, and no number: that would be ignored with the part."""
    plain = [not re.search(r"\d", word) and len(word) < 40 for word in words[:2]]
    return [_literal(word) for word in words[: (*plain, False).index(False)]]


def _shape(before: str, after: str) -> str:
    number = r"\d+" if re.search(r"\d[:/-]\d", after) else r"\d[\d.,]*"
    shapes = {number.join(map(_literal, re.split(number, word))) for word in (before, after)}
    is_number = len(shapes) == 1 and not re.search(r"\d[a-z]+\d|[a-z]\d|^\D*$", after)
    return shapes.pop() if is_number else r"\S+"


def _literal(text: str) -> str:
    return re.sub(r"[\\.^$*+?()\[\]{}|]", r"\\\g<0>", text)
