"""Reads the next clause of a schedule, including those that limit a repeat."""

from typing import cast

from msgspec.structs import replace

from scheduler.english import clocks, dates, lengths
from scheduler.english.facts import Day, Facts, Length
from scheduler.english.lengths import UNIT, length
from scheduler.english.repeat_clauses import NIGHT, adverb, every, frequency, past_hour
from scheduler.english.time_clauses import (
    at_clocks,
    between,
    delay,
    in_date_range,
    in_parts,
    in_zone,
    iso,
    on_days,
)
from scheduler.english.tokens import Cursor, attempt
from scheduler.records import Days, Unit
from scheduler.recurrence import period_of


def clause(cursor: Cursor, known: Facts) -> Facts | None:
    """The longest clause at the cursor. `known` is what the clauses before it stated."""
    start, best, end = cursor.index, None, cursor.index
    for read in _READERS:
        if (found := read(cursor, known)) is not None and cursor.index > end:
            best, end = found, cursor.index
        cursor.index = start
    cursor.index = end
    return best


def _except(cursor: Cursor, known: Facts) -> Facts | None:
    lead = (
        r"(\( )?(?:except|(?:but )?not|but|apart from|other than|never) (?:for |on |at |during )?"
    )
    if not (found := cursor.take(lead)):
        return None
    if cursor.take("(?:the )?(?:nights?|overnight) "):
        facts = Facts(skipped_hours=NIGHT)
    elif hours := clocks.hours(cursor, is_expected=True):
        facts = Facts(skipped_hours=hours)
    elif month := cursor.take(r"(?:in )?#(\d+) (?!\d)"):
        facts = Facts(skipped=(Day((Days(months=(int(month[1]),)),)),))
    elif (named := dates.day_list(cursor)) and not named.within:
        skipped = named.days
        while cursor.take(r"or (?:on )?(?=@)") and (more := dates.day_list(cursor)):
            skipped += more.days
        facts = Facts(skipped=skipped)
    else:
        return None
    return facts if not found[1] or cursor.take(r"\) ") else None


@attempt
def _moment(cursor: Cursor, *, skips_this_month: bool = False) -> Facts | None:
    """The time after "until" or "starting". In January, "until January" is next year's."""
    if cursor.take("(?:right )?now "):
        return Facts(delay=Length(unit="second"))
    facts = Facts()
    if month := cursor.take(r"#(\d+) (?!\d\d?\D|the )"):
        return Facts(within=dates.whole_month(cursor, int(month[1]), is_next=skips_this_month))
    while True:
        index, found = cursor.index, None
        for read in (iso, on_days, in_date_range, at_clocks, in_parts, delay):
            if (found := read(cursor, facts)) and not (found.length or found.recurs):
                break
            cursor.index, found = index, None
        if not (found or facts.stated()) and (clock := clocks.clock(cursor, is_led=True)):
            found = Facts(clocks=(clock,))
        if not found or not (joined := facts.joined(found)) or joined == facts:
            cursor.index = index
            return facts if facts.stated() else None
        facts = joined


def _limit(cursor: Cursor, known: Facts) -> Facts | None:
    if cursor.take("(?:starting|start|starts|as of|from) (?:from )?"):
        return (start := _moment(cursor)) and Facts(start=start)
    if found := cursor.take("(?:for )?the rest of (?:the |this )?(?:(day|week|month|year)|today) "):
        last = period_of(cursor.today, cast(Unit, found[1] or "day"))[1]
        return Facts(until=Facts(days=(Day.only(last),)))
    if cursor.take(
        "for (?!(?:a )?quarter past )(?:the next |the coming |next (?=\\d)|about |up to "
        ")?|(?:and )?stop after "
    ):
        if runs := cursor.take(r"([1-9]\d{0,3}) (?:times|runs) "):
            return Facts(runs=int(runs[1]))
        unit = cursor.word(cursor.index - 1) in ("next", "coming") and cursor.take(UNIT)
        lasts = lengths.one(unit[1]) if unit else length(cursor)
        return Facts(lasts=lasts) if lasts else None
    lead = "until |through |up (?:to|until) |ending |(?:and )?stop(?:ping)? "
    if not (found := cursor.take(lead + ("|to |- " if known.start else ""))):
        return None
    is_through = found[0] == "through "
    if not (until := _moment(cursor, skips_this_month=not is_through)):
        return None
    if is_through and until.within and not until.days:  # "through March" includes March
        until = replace(until, days=(Day.only(until.within.last),), within=None)
    return Facts(until=until)


_READERS = (
    *(iso, adverb, every, frequency, between, at_clocks, past_hour, delay, on_days, in_date_range),
    *(in_parts, _limit, _except, in_zone),
)
