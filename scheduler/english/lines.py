"""Decides which words of a line are its schedule, and which are its text."""

import re
from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

from msgspec.structs import replace

from scheduler.days import local
from scheduler.durations import DURATION
from scheduler.english import leftovers, meaning, spans, words, zones
from scheduler.english.facts import Facts
from scheduler.english.meaning import Style
from scheduler.english.setting import Mismatch, Setting
from scheduler.english.spans import Span
from scheduler.english.tokens import Cursor
from scheduler.records import Every, Once, Reading, ScheduleError, UnreadError, quoted
from scheduler.times import MOMENT

HEAD_SIZE = 700  # characters in which a schedule at the front is looked for
TAIL_SIZE = 200  # the same, at the end
SHORT_LINE = 300  # only in a line this short is one looked for in the middle

# The forms that scripts use. In them 5:30 is on the 24-hour clock, and a length alone repeats.
_SHORT_FORM = re.compile(
    rf"(?:every\s+|in\s+)?{DURATION.pattern}|cron\s.*"
    rf"|(?:daily\s+(?:at\s+)?|(?:at\s+)?tomorrow,?\s+(?:at\s+)?|at\s+){MOMENT}(?:\s+tomorrow)?",
    re.IGNORECASE | re.DOTALL,
)
_BINDING = {"for", "about", "of", "from", "re", "is", "are", "due", "than", "by", "to", "till"}
_STATEMENTS = {"that", "about", "is", "are", "it's", "starts", "opens", "closes", "have", "has"}


class Certainty(Enum):
    SURE = auto()
    LIKELY = auto()  # the first reading stands, and the others are worth offering
    UNSURE = auto()  # a person has to choose, even if there is only one


class Parsed(NamedTuple):
    readings: Sequence[Reading]
    certainty: Certainty


def _parsed(readings: Sequence[Reading], *, is_sure: bool = True) -> Parsed:
    by_meaning: dict[Reading, Reading] = {}
    for reading in readings:
        by_meaning.setdefault(replace(reading, text=""), reading)
    is_sure = is_sure and len(by_meaning) == 1
    return Parsed([*by_meaning.values()], Certainty.SURE if is_sure else Certainty.UNSURE)


class Line:
    def __init__(self, text: str, now: float, zone: str, style: Style, about: str = "") -> None:
        """`about` is the job's text, if that was given apart from the line."""
        self._text, self._now, self._zone, self._style = text.strip(), now, zone, style
        self._head = Cursor(self._text, local(now, zone).date(), 0, HEAD_SIZE)
        self._about = about

    def read(self) -> Parsed | None:
        """None if the line has no schedule."""
        head = self._head
        front = spans.growing(head, 0, self._now, self._zone)
        if front and not self._is_only_text(front[-1]):
            return self._from_front(front)
        found = None if self._style.only_front else self._from_elsewhere()
        number = re.match(
            r"(?i)(?:(?:every|in) )?([-+.][0-9]\w*|[0-9]+[smhd]?)(?:\s|\Z)", self._text
        )
        if (
            number
            and not found
            and not any(leftovers.is_foreign(each.word) for each in head.tokens)
        ):
            cause = f"{quoted(number[1])} is not a length of time. Give a number and its unit."
            raise ScheduleError(cause, "in 10m" if self._style.is_reminder else "every 10m")
        return found

    def is_all_schedule(self) -> bool:
        front = spans.growing(self._head, 0, self._now, self._zone)
        return bool(front) and not self._without(self._head, front[-1])

    def may_hold_time(self) -> bool:
        return leftovers.any_in(self._head)

    def _is_only_text(self, span: Span) -> bool:
        """Whether a line begins with a word like "morning" or "weekly" that describes its text."""
        head, stated = self._head, span.facts.stated()
        if span.clause or not spans.may_describe(head, span) or self._is_short_form(span):
            return False
        if stated == {"parts"} or spans.is_homonym(head, span) or self._style.only_front:
            return True
        others = self._candidates(span.after) if stated & {"period", "length", "interval"} else []
        return any(other.facts.repeats or other.facts.delay for _, other in others)

    def _is_short_form(self, span: Span) -> bool:
        return bool(_SHORT_FORM.fullmatch(self._head.typed(0, span.after)))

    def _without(self, cursor: Cursor, *taken: Span) -> str:
        """The text that is left when the spans are taken out."""
        pieces, start = [], 0
        for span in taken:
            tokens = (self._head if span.first == 0 else cursor).tokens
            pieces.append(self._text[start : tokens[span.first].start].rstrip(" \t\n,(:-–—"))
            start = tokens[span.after - 1].end
            start += len(
                re.findall(r"\A(?:[,:;.!)]|\s+[-–—](?=\s)|—)?", self._text[start : start + 9])[0]
            )
        last = self._text[start:]
        is_idle = re.fullmatch(
            r"(?i)[\s.!?,]*(?:please|pls|plz|thanks|thx|thank you)?[\s.!?]*", last
        )
        return " ".join(filter(None, map(str.strip, [*pieces, "" if is_idle else last])))

    def _readings(self, facts: Facts, text: str, *, is_literal: bool = False) -> list[Reading]:
        hints = frozenset(re.findall("[a-z]+", f"{text} {self._about}"[:SHORT_LINE].lower()))
        setting = Setting(self._now, self._zone, hints, is_literal)
        return [replace(each, text=text) for each in meaning.readings(facts, setting, self._style)]

    def _of_span(self, span: Span) -> list[Reading]:
        if span.is_clash:
            raise Mismatch
        return self._readings(span.facts, self._without(self._head, span))

    def _from_front(self, front: list[Span]) -> Parsed:
        head, span = self._head, front[-1]
        try:
            found = self._of_span(span)
        except Mismatch as mismatch:
            return self._from_mismatch(front, mismatch)
        if len(front) > 1 and spans.may_describe(head, span):
            shorter = self._if_readable(front[-2])
            if shorter and {*_meanings(shorter)} == {*_meanings(found)} and span.stated.parts:
                return self._from_front(front[:-1])
            is_doubtful = span.stated.stated() & {"period", "zones", "parts"}
            if is_doubtful or spans.is_homonym(head, span):
                return _parsed([*found, *shorter])
        head.index = span.after
        if span.facts.clocks and not span.facts.zones and (zone := zones.possible_zone(head)):
            there = span._replace(after=head.index, facts=replace(span.facts, zones=(zone,)))
            return _parsed([*found, *self._if_readable(there)])
        is_short = self._is_short_form(span)
        parsed = self._short_form(span, found) if is_short else _parsed(found)
        if is_short and self._style.is_script:
            return parsed
        if unread := leftovers.after_schedule(head, span.after):
            if is_short and not any(map(leftovers.is_foreign, unread.lower().split())):
                return _parsed(parsed.readings, is_sure=False)
            raise UnreadError(f"I cannot tell what {quoted(unread)} means for the time.", found[0])
        return parsed if self._style.only_front else self._with_rest(span, parsed)

    def _if_readable(self, span: Span) -> list[Reading]:
        try:
            return self._of_span(span)
        except ScheduleError:
            return []

    def _from_mismatch(self, front: list[Span], mismatch: Mismatch) -> Parsed:
        """The last clause does not fit. It may be the start of the text, or lack what follows."""
        head, span = self._head, front[-1]
        if not span.is_clash and not self._style.only_front:
            for cursor, other in self._candidates(span.after):
                if found := self._combined(span, cursor, other):
                    return _parsed(found)
        if len(front) > 1 and self._without(head, span):
            is_length = span.stated.lasts and not front[-2].facts.repeats
            is_kept = self._style.is_script and self._is_short_form(front[-2])
            if spans.may_describe(head, span) or (is_kept and not span.stated.days):
                return self._from_front(front[:-1])
            if shorter := self._if_readable(front[-2]):
                if is_length:  # "at 5 for 20 minutes, practise"
                    return _parsed(shorter)
                raise UnreadError(mismatch.cause, shorter[0])
        raise mismatch

    def _short_form(self, span: Span, found: list[Reading]) -> Parsed:
        facts, text, is_script = span.facts, found[0].text, self._style.is_script
        if facts.length and self._style.is_reminder:
            seconds = facts.length.days * 86400 + facts.length.seconds
            repeating = [Reading(Every(seconds), text)] if seconds >= 60 else []
            return _parsed(repeating or found if is_script else [*found, *repeating])
        if facts.delay:
            seconds = facts.delay.days * 86400 + facts.delay.seconds
            return _parsed([Reading(Once(self._now + seconds, self._zone), text)])
        is_next_one = facts.stated() == {"clocks"} and facts.clocks[0].hour < 10
        if not facts.clocks or (is_next_one and len(found) == 1):
            return _parsed(found)
        literal = self._readings(facts, text, is_literal=True)[:1]
        is_iso = re.search("[0-9]{4}", self._head.typed(0, span.after))
        others = [] if is_iso else [each for each in found if each not in literal]
        return Parsed([*literal, *others], Certainty.LIKELY if others else Certainty.SURE)

    def _candidates(self, first: int) -> list[tuple[Cursor, Span]]:
        """The spans after the front that may say when, rather than belong to the text."""
        cursor, size = self._head, len(self._text)
        if size > HEAD_SIZE:
            cursor, first = Cursor(self._text, cursor.today, size - TAIL_SIZE, size), 1
        found = []
        for growing in spans.all_from(cursor, first, self._now, self._zone):
            while len(growing) > 1 and spans.may_describe(cursor, growing[-1]):
                growing.pop()
            span = growing[-1]
            is_last = self._is_last(cursor, span)
            if span.first and (is_last or size <= SHORT_LINE) and _says_when(cursor, span, is_last):
                found.append((cursor, span))
        return [
            each
            for each in found
            if not _is_quoted(self._text, each[0].tokens[each[1].first].start)
        ]

    def _is_last(self, cursor: Cursor, span: Span) -> bool:
        rest = cursor.tokens[span.after :]
        return all(
            token.word == "please" or (not token.word[0].isalnum() and len(token.word) == 1)
            for token in rest
        )

    def _combined(self, front: Span, cursor: Cursor, other: Span) -> list[Reading]:
        joined = front.facts.joined(other.facts)
        if not joined or other.facts.length or other.facts.delay or _is_bound(cursor, other):
            return []
        try:
            return self._readings(joined, self._without(cursor, front, other))
        except ScheduleError:
            return []

    def _with_rest(self, front: Span, alone: Parsed) -> Parsed:
        """Add what the text says of the time, as in "tomorrow to call mum at 6pm"."""
        known = front.facts
        is_repeat = not isinstance(alone.readings[0].schedule, Once)
        lacks_time = not (known.stated() & {"clocks", "interval", "length", "cron"}) and not (
            known.delay and known.delay.seconds
        )
        for cursor, other in reversed(self._candidates(front.after)):
            said, is_last = other.facts.stated(), self._is_last(cursor, other)
            gives_time = lacks_time and said & {"clocks", "parts", "hours"}
            is_date = not other.facts.repeats and said & {"days", "within"}
            if (is_repeat and is_date) or not (is_last or gives_time or not is_repeat):
                continue
            if not (found := self._combined(front, cursor, other)):
                continue
            before = {token.word for token in cursor.tokens[front.after : other.first]}
            is_plain = self._style.is_reminder and not before & _STATEMENTS
            is_rule = is_last and (
                said & {"until", "skipped"} or (other.facts.repeats and not is_repeat)
            )
            is_obeyed = (
                is_rule
                or (is_plain and is_last and is_repeat)
                or (gives_time and not before & _STATEMENTS and (is_last or is_plain))
            )
            if is_obeyed:
                return _parsed(found)
            both = _parsed([*alone.readings[:1], *found])
            return alone if len(both.readings) == 1 else both
        return alone

    def _from_elsewhere(self) -> Parsed | None:
        """Read a schedule that follows the text, or stands in the middle of it."""
        found = self._candidates(0)
        if self._style.only_repeats:
            found = [(cursor, span) for cursor, span in found if self._may_repeat(span.facts)]
        free = [(cursor, span) for cursor, span in found if not _is_bound(cursor, span)]
        if len(free) > 1:
            free = [each for each in free if not each[1].facts.length] or free
        readings: list[Reading] = []
        errors: list[ScheduleError] = []
        if len(free) == 2 and (joined := free[0][1].facts.joined(free[1][1].facts)):
            text = self._without(free[0][0], free[0][1], free[1][1])
            try:
                readings += self._readings(joined, text)
            except ScheduleError as error:
                errors.append(error)
            if readings and not _STATEMENTS & {token.word for token in free[0][0].tokens}:
                return _parsed(readings, is_sure=self._style.is_reminder or joined.repeats)
        for cursor, span in reversed(free or found):
            try:
                own = self._readings(
                    span.facts, self._without(cursor, span) if free else self._text
                )
            except ScheduleError as error:
                errors.append(error)
                continue
            unread = leftovers.before_schedule(cursor, span.first)
            if unread := unread or leftovers.after_schedule(cursor, span.after):
                raise UnreadError(
                    f"I cannot tell what {quoted(unread)} means for the time.", own[0]
                )
            readings += own
        if not readings:
            if errors and self._is_last(*(free or found)[-1]) and (free or not self._style.usual):
                raise errors[-1]
            return None
        cursor, span = (free or found)[-1]
        is_clear = self._style.is_reminder or span.facts.repeats or self._is_last(cursor, span)
        return _parsed(readings, is_sure=bool(free) and is_clear and not span.facts.length)

    def _may_repeat(self, facts: Facts) -> bool:
        is_limit = self._style.usual and facts.stated() & {"until", "lasts"}
        return facts.repeats or bool(is_limit)


def _meanings(readings: Sequence[Reading]) -> list[Reading]:
    return [replace(reading, text="") for reading in readings]


def _is_quoted(text: str, at: int) -> bool:
    before = text[:at]
    return before.count('"') % 2 + before.count("`") % 2 + before.count("“") > before.count("”")


def _is_bound(cursor: Cursor, span: Span) -> bool:
    """Whether the word before ties a span to the text, as in "a table for Friday"."""
    return cursor.word(span.first - 1) in _BINDING and not span.facts.repeats


def _says_when(cursor: Cursor, span: Span, is_last: bool) -> bool:
    """False for "the 3pm meeting", "sun cream" and "at 10 Downing Street"."""
    facts, word = span.facts, cursor.word(span.first)
    is_bare = word not in words.PREPOSITIONS and word not in words.ADVERBS | {"this", "next"}
    if is_bare and cursor.word(span.first - 1) in words.DETERMINERS - {"-", "that"}:
        return False
    if span.clause != span.first:
        return bool(is_last or not is_bare or facts.clocks or cursor.is_break(span.after))
    if (spans.is_homonym(cursor, span) and not is_last) or (
        facts.stated() == {"parts"} and is_bare
    ):
        return False
    is_number = facts.clocks and cursor.word(span.after - 1).isdigit()
    if is_last or not (is_number or is_bare):
        return True
    return cursor.is_break(span.after) and not facts.length
