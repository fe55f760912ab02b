"""Finds the runs of words in a line that state a schedule."""

import re
from typing import NamedTuple

from scheduler.cron import take_cron
from scheduler.english import words
from scheduler.english.clauses import clause
from scheduler.english.facts import LIMITS, Facts
from scheduler.english.tokens import Cursor, ends_word
from scheduler.records import ScheduleError

MAX_CLAUSES = 12
LONGEST = 30  # tokens in a schedule that ends a long text
LOOKAHEAD = 4  # a schedule has a number or a word of time among this many first words

_ZONES_THAT_ARE_WORDS = {"pt", "ct", "mt", "et", "eastern", "central", "mountain", "pacific", "ist"}
_NO_DESCRIPTION = {"today", "tomorrow", "tonight", "everyday", "yesterday", "this", "next"}


class Span(NamedTuple):
    first: int  # the index of its first token
    after: int  # the index after its last token
    facts: Facts
    clause: int  # the index of its last clause's first token
    stated: Facts  # by that clause
    is_clash: bool = False  # that clause contradicts an earlier one, and is not in `facts`
    is_doubtful: bool = False  # it may as well describe the word after it


def starting_at(cursor: Cursor, first: int, now: float, zone: str) -> list[Span]:
    """The spans that begin at a token, each a clause longer than the one before."""
    cursor.index, facts, spans = first, Facts(), list[Span]()
    for _ in range(MAX_CLAUSES):
        if spans:
            cursor.take(
                r"(?:, )?(?:and )?then (?=every )|, |… |(?:\. ){2,}|and (?=every |only )|- (?=\d|@)"
            )
        elif not first:
            cursor.take(r"for (?=to(?:day|morrow|night) |@|next @|\S+ [ap]m |\d+:|noon )")
        start = cursor.index
        if not spans and not first and cursor.take(r"cron (?!- [a-z])") and not cursor.is_glued():
            cron, rest = take_cron(cursor.text[cursor.position :], zone, now)
            cursor.skip_to(len(cursor.text) - len(rest))
            stated: Facts | None = Facts(cron=cron.expression)
        else:
            cursor.index = start
            stated = clause(cursor, facts)
        if stated is None or (facts.cron and stated.stated() - LIMITS - {"zones"}):
            break
        joined = facts.joined(stated)
        if ends_word(cursor.text, cursor.tokens[cursor.index - 1].end):
            spans.append(Span(first, cursor.index, joined or facts, start, stated, not joined))
        if not joined:
            break
        facts = joined
    return spans


def may_be_time(word: str) -> bool:
    return word[:1].isdigit() or (word[:1] in "@#" and len(word) > 1) or word in words.TIME_WORDS


def all_from(
    cursor: Cursor, first: int, now: float, zone: str, *, is_strict: bool
) -> list[list[Span]]:
    """What `starting_at` gives at each place, from `first` on, where a schedule may begin.

    With `is_strict`, a time that cannot be, such as "at 25:00", is an error and not text.
    """
    found, index = [], first
    while index < len(cursor.tokens):
        start = cursor.tokens[index].start
        begins_word = (
            start == 0 or cursor.text[start - 1].isspace() or cursor.text[start - 1] in ",(…"
        )
        begins_word &= cursor.word(index - 1) not in words.TITLES
        spans: list[Span] = []
        if begins_word and any(may_be_time(cursor.word(index + n)) for n in range(LOOKAHEAD)):
            try:
                spans = [
                    span for span in starting_at(cursor, index, now, zone) if not span.is_clash
                ]
            except ScheduleError:
                if cursor.word(index) in ("at", "on", "every") and is_strict:
                    raise
        found += [spans] if spans else []
        index = spans[-1].after if spans else index + 1
    return found


def may_describe(cursor: Cursor, span: Span) -> bool:
    """Whether the last clause may describe the word after it, as in "morning brief"."""
    word, stated = cursor.word(span.clause), span.stated
    if cursor.is_break(span.after) or word in _NO_DESCRIPTION:
        return False
    if stated.zones:
        return span.after == span.clause + 1 and word in _ZONES_THAT_ARE_WORDS
    follows_day = re.fullmatch(r"tomorrow|@\d|weekday|weekend", cursor.word(span.clause - 1))
    if stated.stated() == {"parts"} and follows_day:
        return False  # "tomorrow morning", "Friday night"
    return word not in words.PREPOSITIONS or word in ("after", "before")


def is_homonym(cursor: Cursor, span: Span) -> bool:
    typed = cursor.typed(span.clause, span.after).lower()
    return typed in words.HOMONYMS or bool(re.fullmatch(r"\d/\d|christmas|halloween", typed))


def is_last(cursor: Cursor, span: Span) -> bool:
    rest = (token.word for token in cursor.tokens[span.after :])
    return all(word == "please" or (len(word) == 1 and not word.isalnum()) for word in rest)


def is_bound(cursor: Cursor, span: Span) -> bool:
    """Whether the word before ties a span to the text, as in "a table for Friday"."""
    word = cursor.word(span.first - 1)
    if span.facts.stated() == {"until"}:  # "count the days until Christmas"
        return word in words.UNITS or word in ("left", "long", "time", "remaining", "wait")
    return word in words.BINDING and not span.facts.repeats


def says_when(cursor: Cursor, span: Span) -> bool:
    """False for "the 3pm meeting", "sun cream", "at 10 Downing Street" and what is in quotes."""
    facts, word, ends_line = span.facts, cursor.word(span.first), is_last(cursor, span)
    if _is_quoted(cursor, span):
        return False
    is_bare = word not in words.PREPOSITIONS | words.ADVERBS | {"this", "next"}
    if is_bare and cursor.word(span.first - 1) in words.DETERMINERS - {"-", "that"}:
        return False
    is_complete = ends_line or cursor.is_break(span.after)
    if span.clause != span.first:
        return bool(is_complete or not is_bare or facts.clocks)
    if (is_homonym(cursor, span) and not ends_line) or (is_bare and facts.stated() == {"parts"}):
        return False
    is_number = facts.clocks and cursor.word(span.after - 1).isdigit()
    return ends_line or not (is_number or is_bare) or (is_complete and not facts.length)


def is_loose_clock(cursor: Cursor, span: Span) -> bool:
    """Whether it is the "5pm" of "catch 5pm train", which has no "the" to tie it to the text."""
    is_time = span.facts.stated() == {"clocks"} and not cursor.word(span.after - 1).isdigit()
    is_tied = cursor.word(span.first - 1) in words.DETERMINERS or _is_quoted(cursor, span)
    return is_time and cursor.word(span.first)[0].isdigit() and not is_tied


def _is_quoted(cursor: Cursor, span: Span) -> bool:
    before = cursor.text[: cursor.tokens[span.first].start]
    if re.search(r"‘(?![0-9]|til)(?:[^’]|’\w)*\Z", before):  # an apostrophe closes no quote
        return True
    return before.count('"') % 2 + before.count("`") % 2 + before.count("“") > before.count("”")
