"""Reads a schedule that a line begins with, and decides where it ends."""

import re

from scheduler.durations import DAY, DURATION, MINUTE
from scheduler.english import leftovers, spans, words
from scheduler.english.context import Mismatch
from scheduler.english.line import Line, parsed, unread_error
from scheduler.english.spans import Span
from scheduler.records import Certainty, Every, Once, Parsed, Reading, UnreadError
from scheduler.times import MOMENT

# The forms that scripts use. In them 5:30 is on the 24-hour clock, and a length alone repeats.
_SHORT_FORM = re.compile(
    rf"(?:every\s+|in\s+)?{DURATION.pattern}|cron\s.*"
    rf"|(?:daily\s+(?:at\s+)?|(?:at\s+)?tomorrow,?\s+(?:at\s+)?|at\s+){MOMENT}(?:\s+tomorrow)?",
    re.IGNORECASE | re.DOTALL,
)


def read(line: Line) -> Parsed | None:
    front = line.front()
    return _read(line, front) if front and not _is_only_text(line, front[-1]) else None


def _is_short_form(line: Line, span: Span) -> bool:
    return bool(_SHORT_FORM.fullmatch(line.cursor.typed(0, span.after)))


def _is_only_text(line: Line, span: Span) -> bool:
    """Whether a line begins with a word like "morning" or "weekly" that describes its text."""
    cursor, stated = line.cursor, span.facts.stated()
    if span.clause or not spans.may_describe(cursor, span) or _is_short_form(line, span):
        return False
    if stated == {"parts"} or spans.is_homonym(cursor, span) or line.style.only_front:
        return True
    others = (other.facts for other in line.candidates(span.after))
    return any(other.repeats or other.delay or not span.facts.joined(other) for other in others)


def _read(line: Line, front: list[Span]) -> Parsed:
    cursor, span = line.cursor, front[-1]
    if span.is_clash:
        return _from_mismatch(line, front, Mismatch())
    try:
        found = line.readings(span.facts, line.without(span))
    except Mismatch as mismatch:
        return _from_mismatch(line, front, mismatch)
    if len(front) > 1 and spans.may_describe(cursor, span):
        shorter = line.together(front[-2])
        if span.stated.parts and shorter and len(parsed([*found, *shorter]).readings) == 1:
            return _read(line, front[:-1])  # "8:30 morning brief"
        if span.stated.stated() & {"period", "zones", "parts"} or spans.is_homonym(cursor, span):
            return parsed([*found, *shorter])
    is_short = _is_short_form(line, span)
    alone = _short_form(line, span, found) if is_short else parsed(found)
    if is_short and line.style.is_script:
        return alone
    if there := line.in_another_zone(found[0], span):
        return parsed([*found, *there])
    if foreign := leftovers.foreign_in(cursor, span.after):
        raise unread_error(foreign, found[0])
    if unread := leftovers.after_schedule(cursor, span.after):
        error = unread_error(unread, found[0])
        if is_short:
            return Parsed(alone.readings, Certainty.UNSURE, error.cause)
        raise error
    return alone if line.style.only_front else _with_rest(line, span, alone)


def _from_mismatch(line: Line, front: list[Span], mismatch: Mismatch) -> Parsed:
    """The last clause does not fit. It may be the start of the text, or lack what follows."""
    span = front[-1]
    if not (span.is_clash or line.style.only_front):
        for other in _additions(line, span):
            if found := line.together(span, other):
                return parsed(found)
    if len(front) > 1 and line.without(span):
        is_short = _is_short_form(line, front[-2]) and line.cursor.word(span.clause) != "tomorrow"
        if (is_short and line.style.is_script) or spans.may_describe(line.cursor, span):
            return _read(line, front[:-1])
        if shorter := line.together(front[-2]):
            if span.stated.lasts and not front[-2].facts.repeats:  # "at 5 for 20 minutes, practise"
                return parsed(shorter)
            if is_short:
                return Parsed(shorter, Certainty.UNSURE, mismatch.cause)
            raise UnreadError(mismatch.cause, shorter[0])
    raise mismatch


def _short_form(line: Line, span: Span, found: list[Reading]) -> Parsed:
    facts, text = span.facts, found[0].text
    if length := facts.delay or (facts.length if line.style.is_reminder else None):
        seconds = length.days * DAY + length.seconds
        once = Reading(Once(line.now + seconds, line.zone), text)
        if facts.delay or seconds < MINUTE:
            return parsed([once])
        repeating = Reading(Every(seconds), text)
        return parsed([repeating] if line.style.is_script else [once, repeating])
    is_next_one = facts.stated() == {"clocks"} and facts.clocks[0].hour < 10
    if not facts.clocks or (is_next_one and len(found) == 1):
        return parsed(found)
    literal = line.readings(facts, text, is_literal=True)[:1]
    is_iso = re.search("[0-9]{4}", line.cursor.typed(0, span.after))
    others = [] if is_iso else [each for each in found if each not in literal]
    return Parsed([*literal, *others], Certainty.LIKELY if others else Certainty.SURE)


def _additions(line: Line, front: Span) -> list[Span]:
    """The spans in the text that may add to the schedule at the front, the last first."""
    return [
        span
        for span in reversed(line.candidates(front.after))
        if not (span.facts.length or span.facts.delay or spans.is_bound(line.cursor, span))
    ]


def _with_rest(line: Line, front: Span, alone: Parsed) -> Parsed:
    """Add what the text says of the time, as in "tomorrow to call mum at 6pm"."""
    cursor, known = line.cursor, front.facts
    is_repeat = not isinstance(alone.readings[0].schedule, Once)
    is_wait = known.delay and known.delay.seconds
    has_time = is_wait or known.stated() & {"clocks", "interval", "length", "cron"}
    for other in _additions(line, front):
        said, is_last = other.facts.stated(), spans.is_last(cursor, other)
        gives_time = not has_time and said & {"clocks", "parts", "hours"}
        is_date = not other.facts.repeats and any(day.is_dated for day in other.facts.days)
        if is_repeat and (is_date or other.facts.within or not (is_last or gives_time)):
            continue
        if not (found := line.together(front, other)):
            continue
        between = {token.word for token in cursor.tokens[front.after : other.first]}
        is_order = not between & words.STATEMENTS  # "call mum at 6", and not "it starts at 6"
        is_own = is_order and line.style.is_reminder
        is_meant = is_own or (is_order and known.clocks and cursor.word(other.first) == "every")
        is_rule = said & {"until", "skipped"} or (other.facts.repeats and is_meant)
        if is_last and (is_rule or (is_own and is_repeat)):
            return parsed(found)
        if gives_time and not other.is_doubtful and (is_own or (is_order and is_last)):
            return parsed(found)
        # A task's prompt often names a weekday: "tell me what is planned on Monday".
        is_subject = is_repeat and other.facts.days and not other.facts.repeats
        both = parsed([*alone.readings[:1], *found])
        if both.readings[1:] and (line.style.is_reminder or not is_subject):
            return both
    return alone
