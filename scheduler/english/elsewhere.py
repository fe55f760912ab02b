"""Reads a schedule that follows its text, or stands in the middle of it."""

from scheduler.english import leftovers, spans, words
from scheduler.english.line import Line, parsed, unread_error
from scheduler.english.spans import Span
from scheduler.records import Parsed, Reading, ScheduleError


def read(line: Line) -> Parsed | None:
    cursor, style = line.cursor, line.style
    found = [span for span in line.candidates(0) if _suits(line, span)]
    loose = [span for span in found if span.is_doubtful]
    found = [span for span in found if not span.is_doubtful] or loose
    free = [span for span in found if not (spans.is_bound(cursor, span) or span.is_doubtful)]
    free = [span for span in free if not span.facts.length] or free
    if not (found := free or found):
        return None
    # "To call mum tomorrow at her office at 6" has its schedule in two pieces.
    readings = line.together(*free) if len(free) == 2 else []
    if readings:
        _check_edges(line, found, readings[0])
        if not words.STATEMENTS & {token.word for token in cursor.tokens[1:]}:
            is_clear = style.is_reminder or any(span.facts.repeats for span in free)
            return parsed(readings, is_sure=is_clear)
    errors: list[ScheduleError] = []
    for span in reversed(found):
        try:
            own = line.readings(span.facts, line.without(span) if free else line.text)
        except ScheduleError as error:
            errors.append(error)
            continue
        _check_edges(line, [span], own[0])
        readings += own + line.in_another_zone(own[0], span)
    last = found[-1]
    if not readings:
        if spans.is_last(cursor, last) and (free or not style.usual):
            raise errors[0]
        return None
    if loose and free and not last.facts.clocks:
        readings += line.together(*sorted([loose[0], last], key=lambda span: span.first))
    is_clear = style.is_reminder or last.facts.repeats or spans.is_last(cursor, last)
    is_whole = not (errors and spans.is_last(cursor, last) and not line.together(last))
    return parsed(readings, is_sure=bool(free) and is_clear and is_whole and not last.facts.length)


def _suits(line: Line, span: Span) -> bool:
    is_limit = line.style.usual and span.facts.stated() & {"until", "lasts"}
    return bool(not line.style.only_repeats or span.facts.repeats or is_limit)


def _check_edges(line: Line, found: list[Span], guess: Reading) -> None:
    cursor = line.cursor
    unread = (
        leftovers.before_schedule(cursor, found[0].first, found[0].after)
        or leftovers.after_schedule(cursor, found[-1].after)
        or leftovers.foreign_in(cursor, 0)
    )
    if unread:
        raise unread_error(unread, guess)
