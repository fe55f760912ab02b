"""Splits text into tokens with one spelling each, and steps through them with patterns."""

import bisect
import difflib
import functools
import re
from collections.abc import Callable
from datetime import date
from typing import Concatenate, NamedTuple

from scheduler.english import words

HEAD_SIZE, TAIL_SIZE = 700, 200  # the characters that are read at each end of a long text

_TOKEN = re.compile(
    r"2(?:day|nite|moro|morrow|mrw)\b|['‘’]till?\b|[0-9]{1,2}(?:st|nd|rd|th)\b"
    r"|[0-9]{4}-[0-9]{1,2}-[0-9]{1,2}|[0-9]{1,2}-[0-9]{1,2}-[0-9]{2,4}|[0-9]+(?:[:./][0-9]+)*"
    r"|[ap](?:\. ?| \. | )m(?![\w&])(?: ?\.(?!\w))?|[^\W0-9_]+(?:['’][^\W0-9_]+)*|\n|\S",
    re.IGNORECASE,
)
_END_OF_WORD = re.compile(r"[,:;.!?)…]*(?:\s|\Z)|[,—…]|\.\.")


class Token(NamedTuple):
    word: str  # in its usual spelling; numbers are digits, and every ordinal ends in "th"
    start: int
    end: int


def _spelt(text: str, found: re.Match[str], previous: Token | None) -> str:
    word = found[0].lower().replace("’", "'").replace("‘", "'")
    if word in words.LETTER_UNITS and previous and previous.word[-1].isdigit():
        is_alone = text[found.end() : found.end() + 1].isdigit() or ends_word(text, found.end())
        return words.LETTER_UNITS[word] if is_alone else word
    if (
        word.removesuffix("'s") in words.UNITS
        and text[found.end() : found.end() + 5].lower() == " time"
    ):
        return word.removesuffix("'s")  # "in a week's time"
    if word in words.NUMBERS:
        return str(words.NUMBERS[word])
    if word in words.ORDINALS and word != "second":  # which may be the unit
        return f"{words.ORDINALS[word]}th"
    if word[0].isdigit() and word.endswith(("st", "nd", "rd")):
        return f"{word[:-2]}th"
    if re.fullmatch(r"[ap][. ]+m[. ]*", word):
        return f"{word[0]}m"
    if word not in words.SPELLING and re.fullmatch("[stw][a-z]{4,8}(?:ay|ya|ow|wo)", word):
        word = next(iter(difflib.get_close_matches(word, words.OFTEN_MISSPELT, 1, 0.85)), word)
    return words.SPELLING.get(word, "\\n" if word == "\n" else word)


def _joined(text: str, first: Token, second: Token) -> str:
    """The one token that two spelt-out numbers make, or "" if they make none."""
    left, right = (text[each.start : each.end].lower() for each in (first, second))
    if not (left[-1].isalpha() and left[0].isalpha() and re.fullmatch("[0-9:]+", first.word)):
        return ""
    hour, colon, number = first.word.rpartition(":")
    ones = words.NUMBERS.get(right) or words.ORDINALS.get(right, 0)
    if int(number or 0) in range(20, 100, 10) and 0 < ones < 10:
        if right != "second" or int(number) == 20:
            return f"{hour}{colon}{int(number) + ones}" + "th" * (right in words.ORDINALS)
    elif not colon and int(number) <= 12 and 10 <= words.NUMBERS.get(right, 0) < 60:
        return f"{number}:{second.word}"  # "five thirty"
    return ""


def _tokenize(text: str, start: int, end: int) -> list[Token]:
    tokens: list[Token] = []
    for found in _TOKEN.finditer(text, start, end):
        last = tokens[-1] if tokens else None
        token = Token(_spelt(text, found, last), *found.span())
        back = 2 if last and last.word == "-" and last.end == token.start and tokens[1:] else 1
        if last and (joined := _joined(text, tokens[-back], token)):
            tokens[-back:] = [Token(joined, tokens[-back].start, token.end)]
        elif last and token.word == "." and _is_abbreviation(text, last):
            tokens[-1] = last._replace(end=token.end)
        else:
            tokens.append(token)
    return tokens


def _is_abbreviation(text: str, token: Token) -> bool:
    is_short_name = token.word[0] in "@#" and token.end - token.start <= 4
    return is_short_name and text[token.end : token.end + 2] == ". "


def ends_word(text: str, at: int) -> bool:
    """False in the middle of "monday.com" or "10m/s"."""
    return bool(_END_OF_WORD.match(text, at))


_compiled = functools.cache(re.compile)


class Cursor:
    """A place in the tokens. Patterns see the tokens as one string, with a space after each."""

    def __init__(self, text: str, today: date) -> None:
        self.text, self.today = text, today
        if (size := len(text)) <= HEAD_SIZE + TAIL_SIZE:
            self.tokens = _tokenize(text, 0, size)
        else:
            head, tail = _tokenize(text, 0, HEAD_SIZE), _tokenize(text, size - TAIL_SIZE, size)
            self.tokens = [*head, Token("⋯", HEAD_SIZE, size - TAIL_SIZE), *tail]
        self.index = 0
        self._line = "".join(f"{token.word} " for token in self.tokens)
        self._offsets = [0]
        for token in self.tokens:
            self._offsets.append(self._offsets[-1] + len(token.word) + 1)

    def sees(self, pattern: str) -> re.Match[str] | None:
        return _compiled(pattern).match(self._line, self._offsets[self.index])

    def take(self, pattern: str) -> re.Match[str] | None:
        if found := self.sees(pattern):
            self.index = bisect.bisect_left(self._offsets, found.end())
        return found

    def take_typed(self, pattern: str) -> re.Match[str] | None:
        """Match the text as it was typed, for what the tokens do not show."""
        if found := _compiled(pattern).match(self.text, self.position):
            self.skip_to(found.end())
        return found

    def skip_to(self, position: int) -> None:
        self.index = bisect.bisect_left(self.tokens, position, key=lambda token: token.start)

    @property
    def position(self) -> int:
        """Where in the text the next token begins."""
        is_left = self.index < len(self.tokens)
        return self.tokens[self.index].start if is_left else len(self.text)

    def word(self, index: int) -> str:
        return self.tokens[index].word if 0 <= index < len(self.tokens) else ""

    def typed(self, first: int, after: int) -> str:
        tokens = self.tokens[max(first, 0) : max(after, 0)]
        return self.text[tokens[0].start : tokens[-1].end] if tokens else ""

    def is_glued(self) -> bool:
        """Whether the next token follows the last with no space."""
        is_inside = 0 < self.index < len(self.tokens)
        return is_inside and self.tokens[self.index - 1].end == self.position

    def is_break(self, index: int) -> bool:
        """Whether the token begins something new, so the one before it describes no thing."""
        word = self.word(index)
        return not word or word in words.CONNECTORS or word in words.VERBS


def attempt[**P, T](
    read: Callable[Concatenate[Cursor, P], T | None],
) -> Callable[Concatenate[Cursor, P], T | None]:
    """Make a reader leave the cursor where it was if it returns None."""

    def attempted(cursor: Cursor, /, *args: P.args, **kwargs: P.kwargs) -> T | None:
        index = cursor.index
        if (found := read(cursor, *args, **kwargs)) is None:
            cursor.index = index
        return found

    return attempted
