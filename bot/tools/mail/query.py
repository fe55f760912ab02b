"""Turns a search in Gmail's syntax, which models and people know, into IMAP's search keys."""

import re
from collections import deque
from dataclasses import dataclass
from datetime import date, timedelta

from bot.errors import did_you_mean
from bot.tools.mail.imap import Word
from bot.tools.tool import ToolError

MAX_CHARACTERS = 1000
MAX_DEPTH = 10

_TEXTS = {key: key.upper().encode() for key in ("from", "to", "cc", "subject", "body")}
_DATES = {"after": b"SINCE", "since": b"SINCE", "before": b"BEFORE", "on": b"ON"}
_AGES = {"newer_than": b"SINCE", "older_than": b"BEFORE"}
_FOLDERS = ("in", "label", "folder")
_KEYS = (*_TEXTS, *_DATES, *_AGES, *_FOLDERS, "is", "has")
_STATES = {
    **dict.fromkeys(("unread", "unseen", "new"), b"UNSEEN"),
    **dict.fromkeys(("read", "seen"), b"SEEN"),
    **dict.fromkeys(("starred", "flagged"), b"FLAGGED"),
    "answered": b"ANSWERED",
    "unanswered": b"UNANSWERED",
}
_HOURS = {"h": 1, "d": 24, "w": 7 * 24, "m": 30 * 24, "y": 365 * 24}
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_TOKEN = re.compile(r"""[()]|-(?=\S)|[A-Za-z_]+:(?!//)|"[^"]*"?|'[^']*'(?!\w)|[^\s()"]+""")


@dataclass(frozen=True)
class Query:
    keys: list[Word]
    folder: str = ""


def parse(text: str, today: date) -> Query:
    if len(text) > MAX_CHARACTERS:
        raise ToolError(f"A mail search is at most {MAX_CHARACTERS:,} characters.")
    parser = _Parser(re.sub("[“”„]", '"', text), today)
    keys = parser.all_of("", depth=0)
    return Query(keys, parser.folder)


class _Parser:
    def __init__(self, text: str, today: date) -> None:
        self._tokens = deque(_TOKEN.findall(text))
        self._today = today
        self.folder = ""

    def all_of(self, key: str, depth: int) -> list[Word]:
        """The terms up to a closing parenthesis. `key` is the operator before the group, if any."""
        if depth > MAX_DEPTH:
            raise ToolError("The mail search is nested too deeply.")
        keys: list[Word] = []
        while self._tokens and not (self._take(")") and depth):
            if not self._tokens or self._take("AND"):
                continue
            term = self._term(key, depth)
            while self._take("OR", "or"):
                term = [b"OR", *term, *self._term(key, depth)]
            keys += term
        return keys or [b"ALL"]

    def _take(self, *tokens: str) -> bool:
        return bool(self._tokens and self._tokens[0] in tokens and self._tokens.popleft())

    def _term(self, key: str, depth: int) -> list[Word]:
        """One search key, which NOT and OR can take as their argument."""
        is_negated = False
        while self._take("-", "NOT"):
            is_negated = not is_negated
        if not self._tokens:
            raise ToolError(f"The mail search ends too early{f', after {key}:' if key else ''}.")
        token = self._tokens.popleft()
        name = token.removesuffix(":").lower()
        # FROM and the like, without a colon, are IMAP's own syntax.
        is_key = token.endswith(":") or (token.isupper() and name in (*_TEXTS, *_DATES))
        if token == "(":
            term = [b"(", *self.all_of(key, depth + 1), b")"]
        elif is_key and not key and name not in ("re", "fwd"):
            term = self._term(_known(name), depth)
        else:
            term = self._value(key, token)
        return [b"NOT", *term] if is_negated else term

    def _value(self, key: str, token: str) -> list[Word]:
        value = token.strip(token[0]) if token[0] in "\"'" else token
        word = value.lower()
        if key in _TEXTS:
            return [_TEXTS[key], value.strip("*")]
        if key in _DATES:
            return [_DATES[key], _imap_date(self._date(word))]
        if key in _AGES:
            if not (age := re.fullmatch(r"(\d{1,4})([hdwmy])", word)):
                raise ToolError(f"“{value}” is not an age.", f"{key}:2d")
            days = min(-(-int(age[1]) * _HOURS[age[2]] // 24), 36_500)  # IMAP knows only days
            return [_AGES[key], _imap_date(self._today - timedelta(days))]
        if key in _FOLDERS and word != "unread":
            self.folder = value
            return [b"ALL"]
        if key == "has" and word.startswith("attachment"):
            return [b'HEADER Content-Type "multipart/mixed"']
        if word in _STATES and (key or token.lower() in ("unread", "unseen")):
            return [_STATES[word]]
        if key:
            known = "attachment" if key == "has" else "unread, read, starred or answered"
            raise ToolError(f"A mail search has no {key}:{value}. After {key}: comes {known}.")
        return [b"ALL"] if token.lower() in ("*", "all") else [b"TEXT", value]

    def _date(self, word: str) -> date:
        if word in ("today", "yesterday"):
            return self._today - timedelta(word == "yesterday")
        try:
            if parts := re.fullmatch(r"(\d\d?)-([a-z]{3})-(\d{4})", word):
                return date(int(parts[3]), _MONTHS.index(parts[2].title()) + 1, int(parts[1]))
            year, month, day = map(int, re.split("[-/.]", word))
            return date(year, month, day)
        except ValueError, OverflowError:
            raise ToolError(f"“{word}” is not a date.", f"after:{self._today}") from None


def _known(key: str) -> str:
    if key in _KEYS:
        return key
    hint = did_you_mean(key, _KEYS) or f" It has {', '.join(_KEYS)}. Put other text in quotes."
    raise ToolError(f"A mail search has no “{key}:”.{hint}")


def _imap_date(day: date) -> bytes:
    return f"{day.day}-{_MONTHS[day.month - 1]}-{day.year:04}".encode()
