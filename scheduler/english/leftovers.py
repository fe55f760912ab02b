"""Notices words of time that stand beside a schedule and were not read as part of it."""

import difflib
import re
from calendar import day_name

from scheduler.english import words
from scheduler.english.spans import may_be_time
from scheduler.english.tokens import Cursor

REACH = 5  # words

_MISSPELT = ["tomorrow", "tonight", "weekdays", "weekends", "everyday", "monthly"]
_MISSPELT += ["morning", "afternoon", "evening"]
_MISSPELT += [name.lower() for name in day_name]
_RELATIVE = ("before", "after", "past", "last", "other", "every", "until", "except", "since", "or")
_FEASTS = ("good", "black", "palm", "easter", "cyber", "whit", "ash", "shrove", "maundy", "holiday")
_TIME_LEFT = (
    r"(?:or|-|/|until|every|at) \d+ |(?:(?:and|on|at|in) (?:the )?)?\d[\d./]* (?:- \d+ )?(?:to |$)"
    r"|to (?:\d\S* (?:[ap]m |to )|noon |midnight )|(?:@\d|#\d+) to "
    r"|(?:to|-) (?:(?:this |next )?@\d (?:to |$)|#\d+ \d"
    r"|(?:the )?\d+(?:th)? (?:(?:of )?#|, \d{4} ))"
    r"|on (?:\S+ ){1,2}(?:day|evening|birthday) |(?:and |then )+again (?:in|at|on|every) "
)
_NAME_LEFT = (
    r"(?:[A-Z][\w'’]+ ){1,2}(?:time|Day|Eve)\b|(?:\w+ time|[A-Z]{2,3}T)(?= to\b)"
    r"|(?:[A-Z]\.){1,3}T\b"
)
_MISTYPED_MINUTES = re.compile(r"(?<=[0-9])(?:[,;]| ?: ?)[0-5][0-9](?![0-9])")  # "9,30", "9: 30"


def _is_foreign(word: str) -> bool:
    """Chinese and Japanese have no spaces, so there a word is looked for at the start."""
    return word in words.FOREIGN or (word >= "\u3000" and word[:2] in words.FOREIGN)


def _is_misspelt(word: str, likeness: float = 0.83) -> bool:
    is_possible = 5 < len(word) < 13 and word.isalpha() and word not in words.TIME_WORDS
    return is_possible and bool(difflib.get_close_matches(word, _MISSPELT, 1, likeness))


def _is_plain(word: str) -> bool:
    """Whether a word says when wherever it stands."""
    return word in words.ADVERBS or _is_foreign(word) or _is_misspelt(word)


def _is_time_word(word: str) -> bool:
    is_number = bool(re.fullmatch(r"[\d./]+|thing|times", word))
    return (may_be_time(word) and not is_number) or _is_plain(word)


def foreign_in(cursor: Cursor, index: int) -> str:
    """A word of time in another language, near the start or the end of the text."""
    near = (*cursor.tokens[index : index + 3], *cursor.tokens[index:][-3:])
    return next((token.word for token in near if _is_foreign(token.word)), "")


def after_schedule(cursor: Cursor, index: int) -> str:
    """The unread words of time that begin at a token, or ""."""
    if minutes := _MISTYPED_MINUTES.match(cursor.text, cursor.tokens[index - 1].end):
        return cursor.typed(index - 1, index) + minutes[0]
    index += cursor.word(index) in (",", "(")
    cursor.index = index
    is_minutes = cursor.word(index - 1).isdigit() and cursor.sees(r"[0-5]\d (?!minute|hour|second)")
    is_exception = cursor.typed(index, index + 1).lower() in ("except", "excluding", "unless")
    if is_exception or is_minutes or cursor.sees(_TIME_LEFT):
        return cursor.typed(index, index + 2)
    if cursor.word(index) not in words.VERBS and (zone := cursor.take_typed(_NAME_LEFT)):
        return zone[0]
    # In "Friday 8h GMT to call Bob", the text begins only at "to".
    gap = None if cursor.is_break(index) else cursor.sees(r"((?:\S+ ){1,5}?)to (\w+) ")
    if gap and gap[2] in words.VERBS and any(map(may_be_time, gap[1].split())):
        return cursor.typed(index, index + gap[1].count(" "))
    is_led = False
    for at in range(index, index + REACH):
        word = cursor.word(at)
        if _is_time_word(word) or (is_led and _is_misspelt(word, 0.72)):
            return cursor.typed(index, at + 1) if _says_when(cursor, at, is_led) else ""
        if word == "that" or not _is_function_word(word):
            return ""
        is_led |= word in words.PREPOSITIONS
    return ""


def _is_function_word(word: str) -> bool:
    return word in words.PREPOSITIONS or word in words.DETERMINERS or word[:1].isdigit()


def _says_when(cursor: Cursor, at: int, is_led: bool) -> bool:
    """False for the word of time in "day care", "monday.com" and "lunch to go"."""
    word, end = cursor.word(at), cursor.tokens[at].end
    if word.isalpha() and cursor.text[end : end + 1] not in ("", " ", ",", "\n"):
        return False
    describes = not (cursor.is_break(at + 1) or _is_function_word(cursor.word(at + 1)))
    if cursor.word(at - 1) in ("the", "my", "a") and describes and not _is_plain(word):
        return False  # "for the evening class"
    is_led &= not (word in words.OCCASIONS and cursor.word(at - 1) == "for")
    is_last = cursor.word(at + 1) in ("to", "before", "after", "of", "from", "early")
    return is_led or _is_plain(word) or (is_last and word not in words.OCCASIONS)


def before_schedule(cursor: Cursor, index: int, after: int) -> str:
    """The unread words of time that end at the schedule's first token, or ""."""
    word, earlier = cursor.word(index - 1), cursor.word(index - 2)
    is_name = cursor.typed(index - 1, index).lower() in words.HOMONYMS
    is_led = (
        _is_time_word(word) and not is_name and earlier in (*_RELATIVE, "on", "at", "in", "next")
    )
    is_linked = word in ("and", "of", "-", "/", "to") and _is_time_word(earlier)
    is_feast = word in _FEASTS and cursor.word(index)[0] == "@"
    is_feast |= word in ("day", "evening") and cursor.word(index - 3) in ("", "on")
    # In "the second closest Monday to call Bob", the text begins only at "to".
    opening = [token.word for token in cursor.tokens[:index]]
    is_opened = opening[0] in words.CONNECTORS or not words.VERBS.isdisjoint(opening)
    is_all_time = all(
        _is_function_word(each) or may_be_time(each) or each == "," for each in opening
    )
    is_inside = is_all_time or (cursor.word(after) == "to" and not is_opened)
    if word in _RELATIVE or _is_plain(word) or is_led or is_linked or is_feast or is_inside:
        return cursor.typed(index - 2 + (word in _RELATIVE), after)
    return ""


def any_in(cursor: Cursor) -> bool:
    """Whether a line in which no schedule was found may hold one all the same."""
    return any(
        _is_time_word(token.word) or token.word.isdigit() or not token.word.isascii()
        for token in cursor.tokens
        if token.word[0].isalnum() or token.word[0] in "@#"
    )
