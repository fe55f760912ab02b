"""`Line`: a line of text with its tokens, and the readings of any spans of it."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from scheduler.days import local
from scheduler.english import meaning, spans, zones
from scheduler.english.context import Context
from scheduler.english.facts import Facts
from scheduler.english.spans import Span
from scheduler.english.tokens import Cursor
from scheduler.records import Certainty, Parsed, Reading, ScheduleError, Style, UnreadError, quoted

SHORT_LINE = 300  # characters; only in a line this short is a schedule looked for in the middle

_PUNCTUATION = re.compile(r"(?:[.…]+(?=\s|\Z)|…|\.\.+|[,:;!)]|\s+[-–—](?=\s)|—)?")
_COURTESY = re.compile(r"(?i)[\s.!?,]*+(?:please|pls|plz|thanks|thx|thank you)?[\s.!?]*+")


def parsed(readings: Sequence[Reading], *, is_sure: bool = True) -> Parsed:
    """Of readings that differ only in their text, the first is kept."""
    by_meaning: dict[Reading, Reading] = {}
    for reading in readings:
        by_meaning.setdefault(replace(reading, text=""), reading)
    is_sure = is_sure and len(by_meaning) == 1
    return Parsed([*by_meaning.values()], Certainty.SURE if is_sure else Certainty.UNSURE)


def unread_error(words: str, guess: Reading) -> UnreadError:
    return UnreadError(f"I cannot tell what {quoted(words)} means for the time.", guess)


class Line:
    def __init__(self, text: str, now: float, zone: str, style: Style, about: str = "") -> None:
        """`about` is the job's text, if that was given apart from the line."""
        self.text, self.now, self.zone, self.style = text.strip(), now, zone, style
        self.cursor = Cursor(self.text, local(now, zone).date())
        self._about = about

    def front(self) -> list[Span]:
        return spans.starting_at(self.cursor, 0, self.now, self.zone)

    def candidates(self, first: int) -> list[Span]:
        """The spans after the front that may say when, rather than belong to the text."""
        cursor, found = self.cursor, []
        is_short = len(self.text) <= SHORT_LINE
        start = first if is_short else max(first, len(cursor.tokens) - spans.LONGEST)
        is_strict = not (first or self.style.only_repeats)
        for from_one_start in spans.all_from(
            cursor, start, self.now, self.zone, is_strict=is_strict
        ):
            while len(from_one_start) > 1 and spans.may_describe(cursor, from_one_start[-1]):
                from_one_start.pop()
            span = from_one_start[-1]
            if span.first and (is_short or spans.is_last(cursor, span)):
                found.append(span)
        return [
            span._replace(is_doubtful=not says_when)
            for span in found
            if (says_when := spans.says_when(cursor, span)) or spans.is_loose_clock(cursor, span)
        ]

    def without(self, *taken: Span) -> str:
        """The text that is left when the spans are taken out."""
        tokens, pieces, start = self.cursor.tokens, [], 0
        for span in taken:
            pieces.append(self.text[start : tokens[span.first].start].rstrip(" \t\n,(:-–—…"))
            end = tokens[span.after - 1].end
            start = found.end() if (found := _PUNCTUATION.match(self.text, end)) else end
        last = "" if _COURTESY.fullmatch(self.text, start) else self.text[start:]
        return " ".join(filter(None, map(str.strip, [*pieces, last])))

    def readings(self, facts: Facts, text: str, *, is_literal: bool = False) -> list[Reading]:
        hints = frozenset(re.findall("[a-z]+", f"{text} {self._about}"[:SHORT_LINE].lower()))
        context = Context(self.now, self.zone, hints, is_literal)
        return [replace(each, text=text) for each in meaning.readings(facts, context, self.style)]

    def together(self, *taken: Span) -> list[Reading]:
        """The readings of some spans as one schedule. There are none if they make no sense."""
        found = self._joined(taken)
        return found and [*found, *self.in_another_zone(found[0], *taken)]

    def in_another_zone(self, here: Reading, *taken: Span) -> list[Reading]:
        """The readings of "at 9am in Tokyo" by Tokyo's clocks, if they differ from `here`."""
        for span in taken:
            self.cursor.index = span.after
            if span.facts.clocks and (zone := zones.possible_zone(self.cursor)):
                facts = span.facts.joined(Facts(zones=(zone,)))
                wider = span._replace(after=self.cursor.index, facts=facts or span.facts)
                there = self._joined([wider if each is span else each for each in taken])
                return there if there and there[0].schedule != here.schedule else []
        return []

    def _joined(self, taken: Sequence[Span]) -> list[Reading]:
        facts: Facts | None = Facts()
        for span in taken:
            facts = facts and facts.joined(span.facts)
        try:
            return self.readings(facts, self.without(*taken)) if facts else []
        except ScheduleError:
            return []
