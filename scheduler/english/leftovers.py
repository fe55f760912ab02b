"""Notices words of time that stand beside a schedule and were not read as part of it."""

import difflib
import re
from calendar import day_name

from scheduler.english import words
from scheduler.english.spans import is_timely
from scheduler.english.tokens import Cursor

_MISSPELT = ["tomorrow", "tonight", "weekdays", "weekends", *(name.lower() for name in day_name)]
_EXCEPTIONS = ("except", "excluding")
_RELATIVE = ("before", "after", "past", "last", "other", "every", "until", "except", "since", "or")
REACH = 5  # words


def is_foreign(word: str) -> bool:
    """Chinese and Japanese have no spaces, so there a word is looked for at the start."""
    return word in words.FOREIGN or (word >= "\u3000" and word[:2] in words.FOREIGN)


def _is_misspelt(word: str, likeness: float = 0.85) -> bool:
    is_possible = len(word) > 5 and word.isalpha() and word not in words.TIME_WORDS
    return is_possible and bool(difflib.get_close_matches(word, _MISSPELT, 1, likeness))


def _is_time_word(word: str) -> bool:
    is_number = bool(re.fullmatch(r"[\d./]+|thing|times", word))
    return (is_timely(word) and not is_number) or is_foreign(word) or _is_misspelt(word)


def after_schedule(cursor: Cursor, index: int) -> str:
    """The unread words of time that begin at a token, or ""."""
    index += cursor.word(index) in (",", "(")
    if cursor.typed(index, index + 1).lower() in _EXCEPTIONS:
        return cursor.typed(index, index + 2)
    cursor.index = index
    if cursor.sees(r"(?:or|-|/|until|every) \d+ |(?:and|on|at|in) (?:the )?\d+ (?:to |$)") or (
        cursor.word(index - 1).isdigit() and cursor.sees(r"[0-5]\d (?!minute|hour|second)")
    ):
        return cursor.typed(index, index + 2)
    if zone := cursor.take_typed(r"(?:[A-Z]\w+ ){1,2}time\b|(?:\w+ time|[A-Z]{2,3}T)(?= to\b)"):
        return zone[0] if cursor.word(index) not in words.VERBS else ""
    is_led = False
    for at in range(index, index + REACH):
        word = cursor.word(at)
        if _is_time_word(word) or (is_led and _is_misspelt(word, 0.72)):
            is_plain = word in words.ADVERBS or is_foreign(word) or _is_misspelt(word)
            is_last = cursor.word(at + 1) in ("to", "before", "after", "of", "from", "early")
            is_whole = at + 1 == len(cursor.tokens) or cursor.text[cursor.tokens[at].end] in " ,"
            is_meal = word in ("lunch", "dinner", "breakfast", "holiday") and not is_led
            is_doubtful = (is_led or is_plain or is_last) and (is_whole or is_foreign(word))
            return cursor.typed(index, at + 1) if is_doubtful and not is_meal else ""
        if not (word in words.PREPOSITIONS or word in words.DETERMINERS or word[:1].isdigit()):
            return ""
        if word == "that":
            return ""
        is_led |= word in words.PREPOSITIONS
    return ""


def before_schedule(cursor: Cursor, index: int) -> str:
    """The unread words of time that end at a token, or ""."""
    word, earlier = cursor.word(index - 1), cursor.word(index - 2)
    is_name = cursor.typed(index - 1, index).lower() in words.HOMONYMS
    is_plain = word in words.ADVERBS or is_foreign(word) or _is_misspelt(word)
    is_led = (
        _is_time_word(word) and not is_name and earlier in (*_RELATIVE, "on", "at", "in", "next")
    )
    is_linked = word in ("and", "of", "-", "/", "to") and _is_time_word(earlier)
    if word in _RELATIVE or is_plain or is_led or is_linked:
        return cursor.typed(index - 2, index + 1)
    return ""


def any_in(cursor: Cursor) -> bool:
    """Whether a line in which no schedule was found may hold one all the same."""
    return any(
        _is_time_word(token.word) or token.word.isdigit() or not token.word.isascii()
        for token in cursor.tokens
        if token.word[0].isalnum() or token.word[0] in "@#"
    )
