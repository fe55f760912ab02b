"""Reads the clauses that say when: a wait, a day, a time of day, a zone."""

from datetime import UTC, date, datetime

from msgspec.structs import replace

from scheduler.english import clocks, dates, lengths, zones
from scheduler.english.facts import THIS_TIME, ClockTime, Day, Facts, Length
from scheduler.english.lengths import length
from scheduler.english.tokens import Cursor
from scheduler.records import ScheduleError, quoted

_ISO = (
    r"(?i)(?:at\s+)?([0-9]{4}-[0-9]{2}-[0-9]{2})(?:t|\s+(?=[0-9:.]+(?:z\b| ?[+-][0-9]{2})))"
    r"([0-9]{1,2}(?::[0-9]{2}){1,2})(?:\.[0-9]{1,9})?(z| ?[+-][0-9]{2}(?::?[0-9]{2})?)?"
)


def delay(cursor: Cursor, known: Facts) -> Facts | None:
    is_led = cursor.take("(?:in|after|within) (?:about |like |exactly |another (?=\\d))?")
    if not (wait := length(cursor)):
        return None
    if cursor.take("ago "):
        return Facts(delay=lengths.scaled(wait, -1))
    if cursor.take("from (?:right )?now |later |hence |(?:' )?time |or so ") or is_led:
        found = Facts(delay=wait)
    else:
        found = Facts(length=wait)
    index = cursor.index
    relation = cursor.take("(from|after|before) ")
    if not (relation or is_led) and wait.unit in ("week", "fortnight"):
        relation = cursor.take("(on |(?=today |tomorrow ))")  # "a week on Friday"
    if relation and not (wait.seconds or known.repeats) and (base := dates.day_list(cursor)):
        return Facts(start=base, delay=lengths.scaled(wait, -1 if relation[1] == "before" else 1))
    is_offset = relation and relation[1] != "from" and not (wait.days or wait.months or is_led)
    if is_offset and relation and (clock := clocks.clock(cursor, is_led=False)) and clock.is_exact:
        minutes = clock.minutes + wait.seconds // 60 * (-1 if relation[1] == "before" else 1)
        if 0 <= minutes < 1440:
            return Facts(clocks=(ClockTime.at(minutes),))
    cursor.index = index
    return found


def on_days(cursor: Cursor, known: Facts) -> Facts | None:
    if shift := cursor.take(
        "(?:on )?the (day|night|evening|week) (before|after) (?!tomorrow|next)"
    ):
        step = lengths.one("week" if shift[1] == "week" else "day")
        parts = (clocks.PARTS[shift[1]],) if shift[1] in clocks.PARTS else ()
        offset = lengths.scaled(step, -1 if shift[2] == "before" else 1)
        return (base := dates.day_list(cursor)) and Facts(start=base, delay=offset, parts=parts)
    cursor.take("(?:but )?only ")
    part = cursor.take("(?:on |in )?the (morning|afternoon|evening|night) of ")
    cursor.take(
        "on |by |(?:at|over) (?=(?:the )?weekend)|at (?=\\d{4}-|to|christmas)|from (?=@. "
        "(?:to|-|through) @)"
    )
    if not (found := dates.day_list(cursor)):
        return None
    if found.recurs:
        cursor.take("only ")
    return replace(found, parts=(clocks.PARTS[part[1]],)) if part else found


def in_date_range(cursor: Cursor, known: Facts) -> Facts | None:
    return Facts(within=within) if (within := dates.date_range(cursor)) else None


def at_clocks(cursor: Cursor, known: Facts) -> Facts | None:
    if cursor.take("(?:at )?(?:this|the same|same) time "):
        if later := cursor.take(f"next {lengths.UNIT}"):
            return Facts(delay=lengths.one(later[1]))
        return Facts(clocks=(THIS_TIME,))
    if known.days:
        cursor.take(r"for (?=\S+ [ap]m |\d+:)")
    lead = cursor.take("(?:at|by) (?:about |exactly |like )?|about ")
    # After a day, "8.30" is a time, and so is "9" if the schedule ends with it.
    follows_day = bool(known.days or known.parts or known.period)
    number = cursor.sees(r"(\d\d?)(\.[0-5]\d)? |(0\d\d\d) ")
    is_hour = number and number[1] and int(number[1]) <= 12 and cursor.is_break(cursor.index + 1)
    is_whole = is_hour or (number and (number[2] or number[3]))
    has_part = cursor.sees(r"\d\d?(?:\.\d\d)? (?:in the |this |at night |tonight |tomorrow |on @)")
    if not cursor.index and cursor.is_break(1):
        has_part = has_part or cursor.sees(r"\d+\.\d\d ")
    is_led = bool(
        (lead and lead[0] != "about ") or has_part or ((follows_day or lead) and is_whole)
    )
    found = clocks.clock_list(cursor, is_led=is_led)
    return Facts(clocks=found) if found else None


def in_parts(cursor: Cursor, known: Facts) -> Facts | None:
    today = (Day.only(cursor.today),)
    if found := cursor.take("(?:later )?(?:tonight |this (morning|afternoon|evening) )"):
        return Facts(days=today, parts=(clocks.PARTS.get(found[1], clocks.TONIGHT),))
    if cursor.take("last night "):
        return Facts(delay=Length(days=-1))
    if (known.days or known.period or known.clocks) and (
        found := cursor.take("(?:in the )?([ap])m ")
    ):
        return Facts(parts=(clocks.PARTS["morning" if found[1] == "a" else "afternoon"],))
    if not (first := clocks.part(cursor)):
        return None
    parts = [first[0]]
    while True:
        index = cursor.index
        if not (more := cursor.take("(?:, )?and (?:every )?|, |/ ") and clocks.part(cursor)):
            cursor.index = index
            return Facts(parts=tuple(parts), recurs=first[1])
        parts.append(more[0])


def between(cursor: Cursor, known: Facts) -> Facts | None:
    found = clocks.hours(cursor, is_expected=bool(known.interval or known.length))
    return found and Facts(hours=found)


def iso(cursor: Cursor, known: Facts) -> Facts | None:
    if not (found := cursor.take_typed(_ISO)):
        return None
    hour, rest = found[2].split(":", 1)
    offset = (found[3] or "").strip().upper()
    try:
        named = datetime.fromisoformat(f"{date.fromisoformat(found[1])}T{hour:0>2}:{rest}{offset}")
        named = named.astimezone(UTC) if offset else named
    except ValueError, OverflowError:
        raise ScheduleError(f"{quoted(found[0])} is not in the calendar.", "at 17:30") from None
    clock, days = ClockTime(named.hour, named.minute, named.second), (Day.only(named),)
    return Facts(clocks=(clock,), days=days, zones=("UTC",) if offset else ())


def in_zone(cursor: Cursor, known: Facts) -> Facts | None:
    has_time = known.stated() & {"clocks", "hours", "cron", "parts", "until", "start"}
    return Facts(zones=found) if has_time and (found := zones.zone(cursor)) else None
