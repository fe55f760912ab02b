"""Reads the clauses that a schedule is made of, each into the facts that it states."""

from datetime import UTC, date, datetime
from typing import cast

from msgspec.structs import replace

from scheduler.durations import HOUR
from scheduler.english import clocks, dates, lengths, zones
from scheduler.english.facts import Clock, Day, Facts, Length, Period
from scheduler.english.lengths import UNIT, length
from scheduler.english.tokens import Cursor, attempt
from scheduler.records import WORKDAYS, Days, ScheduleError, Unit, quoted
from scheduler.recurrence import period_of

_WORKDAYS = (Day((Days(weekdays=WORKDAYS),)),)
_NIGHT = Clock(22), Clock(7)
_ADVERBS = {
    "hourly ": Facts(interval=HOUR),
    "half (?:- )?hourly ": Facts(interval=HOUR // 2),
    "daily |everyday ": Facts(period=Period(1, "day")),
    "nightly ": Facts(recurs=True, parts=(clocks.PARTS["night"],)),
    "weekly ": Facts(period=Period(1, "week")),
    "fortnightly ": Facts(period=Period(2, "week")),
    "monthly ": Facts(period=Period(1, "month")),
    "quarterly ": Facts(period=Period(3, "month")),
    "yearly ": Facts(period=Period(1, "year")),
    "biweekly |bi - weekly ": Facts(
        either=(Facts(period=Period(2, "week")), Facts(period=Period(1, "week"), frequency=2))
    ),
    "bimonthly |bi - monthly ": Facts(
        either=(Facts(period=Period(2, "month")), Facts(period=Period(1, "month"), frequency=2))
    ),
    "(?:on |every )?weeknights? ": Facts(
        recurs=True, days=_WORKDAYS, parts=(clocks.PARTS["night"],)
    ),
    "(?:during |in )?(?:the )?(?:work|working|business|office) hour ": Facts(
        days=_WORKDAYS, hours=(Clock(9), Clock(17)), recurs=True
    ),
    "during the week ": Facts(days=_WORKDAYS, recurs=True),
    "(?:during|throughout) the (?:day|daytime) ": Facts(hours=(Clock(8), Clock(20))),
    "overnight ": Facts(hours=_NIGHT),
    "(?:at the |every )?top of (?:the|every) hour |on the hour ": Facts(past_hour=(0,)),
    "on the half hour ": Facts(past_hour=(30,)),
}
_ISO = (
    r"(?i)(?:at\s+)?([0-9]{4}-[0-9]{2}-[0-9]{2})(?:t|\s+(?=[0-9:.]+(?:z\b| ?[+-][0-9]{2})))"
    r"([0-9]{1,2}(?::[0-9]{2}){1,2})(?:\.[0-9]{1,9})?(z| ?[+-][0-9]{2}(?::?[0-9]{2})?)?"
)


def clause(cursor: Cursor, known: Facts) -> Facts | None:
    """The longest clause at the cursor. `known` is what the clauses before it stated."""
    start, best, end = cursor.index, None, cursor.index
    for read in _READERS:
        if (found := read(cursor, known)) is not None and cursor.index > end:
            best, end = found, cursor.index
        cursor.index = start
    cursor.index = end
    return best


def _adverb(cursor: Cursor, known: Facts) -> Facts | None:
    return next((facts for pattern, facts in _ADVERBS.items() if cursor.take(pattern)), None)


def _repeat_of(step: Length, *, is_counted: bool = False) -> Facts:
    if step.seconds or (step.months and step.days):
        return Facts(interval=(step.months * 30 + step.days) * 86400 + step.seconds)
    sizes: dict[Unit, int] = {"year": 12, "month": 1} if step.months else {"week": 7, "day": 1}
    count = step.months or step.days
    unit = next(unit for unit, size in sizes.items() if count % size == 0)
    return Facts(period=Period(count // sizes[unit], unit), is_counted=is_counted)


def as_repeat(facts: Facts) -> Facts | None:
    """Read a length that stands alone as if "every" came before it."""
    assert facts.length
    return replace(facts, length=None).joined(_repeat_of(facts.length, is_counted=True))


def _every(cursor: Cursor, known: Facts) -> Facts | None:
    if cursor.take("at |in ") and (step := length(cursor)):
        return _repeat_of(step, is_counted=True) if cursor.take("intervals? ") else None
    if not cursor.take("(?:repeat(?:ing|s)? |once |on )?(?:every (?:single )?|(?=alternate ))"):
        return None
    if step := length(cursor):
        return _repeat_of(step, is_counted=True)
    index = cursor.index
    nth = cursor.take(
        rf"(other|alternate|second|\d\d?th) (?=@|weekend |{UNIT}|morning |night |evening )"
    )
    factor = 1 if not nth else 2 if nth[1][0] in "oa" else dates.ordinal(nth[1])
    if (unit := cursor.take(f"{UNIT}(?!of |day |end )")) and factor:
        return _repeat_of(lengths.times(lengths.one(unit[1]), factor))
    if parts := _parts(cursor, known):
        return replace(parts, recurs=True, period=Period(factor, "day") if factor > 1 else None)
    if month := cursor.take(r"#(\d+) (?!\d|the )"):
        return Facts(days=(Day((Days(day=1, months=(int(month[1]),)),)),), recurs=True)
    weekly = dates.day_list(cursor)
    if nth and weekly and factor > 1:
        weekly = replace(weekly, period=Period(factor, "week"))
        if nth[1][0] in "oa":
            return weekly
    end, cursor.index = cursor.index, index
    if not (named := dates.day_list(cursor)):
        return None
    named = replace(named, recurs=True)
    # "Every second Tuesday" is every other one, or the second of each month.
    is_either = nth and weekly and factor > 1 and cursor.index == end
    return Facts(either=(weekly, named)) if is_either and weekly else named


def _frequency(cursor: Cursor, known: Facts) -> Facts | None:
    if not (found := cursor.take(r"(once|twice|thrice) |(\d{1,4}) (?:times|x) |x (\d{1,4}) ")):
        return None
    count = {"once": 1, "twice": 2, "thrice": 3}.get(found[1]) or int(found[2] or found[3])
    unit = cursor.take(f"(?:a|per|every|/) {UNIT}")
    each = _repeat_of(lengths.one(unit[1])) if unit else _adverb(cursor, known)
    if not count or not (each or known.repeats or known.length):
        return None
    if not each:
        cursor.take("in total |total |max |only ")
        return Facts(runs=count)
    if each.interval:
        return Facts(interval=max(each.interval // count, 1))
    return replace(each, frequency=count if count > 1 else 0) if each.period else None


def _past_hour(cursor: Cursor, known: Facts) -> Facts | None:
    minute = (
        r"(?:at )?(?:a )?(?:(half|quarter|\d\d?) (?:minute )?(past|to(?= the)) "
        r"|(?:xx )?: (\d\d) |minute (\d\d?) )"
    )
    if not (found := cursor.take(minute)):
        return None
    hour = cursor.take("(the|every) hour ")
    minutes = {"half": 30, "quarter": 15}.get(found[1]) or int(found[1] or found[3] or found[4])
    if minutes > 59 or not (hour or known.interval):
        return None
    past = (-minutes % 60 if found[2] == "to" else minutes,)
    return Facts(past_hour=past, interval=HOUR if hour and hour[1] == "every" else 0)


def _delay(cursor: Cursor, known: Facts) -> Facts | None:
    is_led = cursor.take("(?:in|after|within) (?:about |like |exactly |another (?=\\d))?")
    if not (wait := length(cursor)):
        return None
    if cursor.take("ago "):
        return Facts(delay=lengths.times(wait, -1))
    if cursor.take("from (?:right )?now |later |hence |(?:' )?time |or so ") or is_led:
        found = Facts(delay=wait)
    else:
        found = Facts(length=wait)
    index = cursor.index
    if (
        relation := cursor.take(
            "(from|after|before) |(on) "
            if wait.unit != "day" and not is_led
            else "(from|after|before) "
        )
        or (wait.unit == "week" and cursor.sees("(?=today|tomorrow)()"))
    ) and (not wait.seconds and not known.repeats and (base := dates.day_list(cursor))):
        offset = lengths.times(wait, -1 if relation[1] == "before" else 1)
        return Facts(start=base, delay=offset)
    cursor.index = index
    return found


def _day(cursor: Cursor, known: Facts) -> Facts | None:
    if shift := cursor.take(
        "(?:on )?the (day|night|evening|week) (before|after) (?!tomorrow|next)"
    ):
        step = lengths.one("week" if shift[1] == "week" else "day")
        parts = (clocks.PARTS[shift[1]],) if shift[1] in clocks.PARTS else ()
        offset = lengths.times(step, -1 if shift[2] == "before" else 1)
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


def _stretch(cursor: Cursor, known: Facts) -> Facts | None:
    return Facts(within=within) if (within := dates.stretch(cursor)) else None


def _clocks(cursor: Cursor, known: Facts) -> Facts | None:
    if cursor.take("(?:at )?(?:this|the same|same) time "):
        return Facts(clocks=(Clock(-1),))
    lead = cursor.take("(?:at|by) (?:about |exactly |like )?|about ")
    # After a day, "8.30" is a time, and so is "9" if the schedule ends with it.
    follows_day = bool(known.days or known.parts or known.period)
    number = cursor.sees(r"\d\d?(\.[0-5]\d)? |(0\d\d\d) ")
    is_whole = number and (number[1] or number[2] or cursor.is_break(cursor.index + 1))
    has_part = cursor.sees(r"\d\d?(?:\.\d\d)? (?:in the |this |at night |tonight |tomorrow |on @)")
    if not cursor.index and cursor.is_break(1):
        has_part = has_part or cursor.sees(r"\d+\.\d\d ")
    is_led = bool(
        (lead and lead[0] != "about ") or has_part or ((follows_day or lead) and is_whole)
    )
    found = clocks.clock_list(cursor, is_led=is_led)
    return Facts(clocks=found) if found else None


def _parts(cursor: Cursor, known: Facts) -> Facts | None:
    today = (Day((Days.only(cursor.today),)),)
    if found := cursor.take("(?:later )?(?:tonight |this (morning|afternoon|evening) )"):
        return Facts(days=today, parts=(clocks.PARTS.get(found[1], clocks.TONIGHT),))
    if cursor.take("last night "):
        return Facts(delay=Length(days=-1))
    if (known.days or known.period) and (found := cursor.take("(?:in the )?([ap])m ")):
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


def _hours(cursor: Cursor, known: Facts) -> Facts | None:
    found = clocks.hours(cursor, is_expected=bool(known.interval or known.length))
    return found and Facts(hours=found)


def _iso(cursor: Cursor, known: Facts) -> Facts | None:
    if not (found := cursor.take_typed(_ISO)):
        return None
    hour, rest = found[2].split(":", 1)
    offset = (found[3] or "").strip().upper()
    try:
        named = datetime.fromisoformat(f"{date.fromisoformat(found[1])}T{hour:0>2}:{rest}{offset}")
        named = named.astimezone(UTC) if offset else named
    except (ValueError, OverflowError):
        raise ScheduleError(f"{quoted(found[0])} is not in the calendar.", "at 17:30") from None
    clock, days = Clock(named.hour, named.minute, named.second), (Day((Days.only(named),)),)
    return Facts(clocks=(clock,), days=days, zones=("UTC",) if offset else ())


def _zone(cursor: Cursor, known: Facts) -> Facts | None:
    has_time = known.stated() & {"clocks", "hours", "cron", "parts", "until", "start"}
    return Facts(zones=found) if has_time and (found := zones.zone(cursor)) else None


def _except(cursor: Cursor, known: Facts) -> Facts | None:
    lead = (
        r"(\( )?(?:except|(?:but )?not|but|apart from|other than|never) (?:for |on |at |during )?"
    )
    if not (found := cursor.take(lead)):
        return None
    if cursor.take("(?:the )?(?:nights?|overnight) "):
        facts = Facts(skipped_hours=_NIGHT)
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
def _moment(cursor: Cursor) -> Facts | None:
    """The time after "until" or "starting"."""
    if cursor.take("(?:right )?now "):
        return Facts(delay=Length(unit="second"))
    facts = Facts()
    if month := cursor.take(r"#(\d+) (?!\d|the )"):
        return Facts(days=(Day((Days(day=1, months=(int(month[1]),)),)),), is_counted=True)
    while True:
        index, found = cursor.index, None
        for read in (_iso, _day, _stretch, _clocks, _parts, _delay):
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
        return Facts(until=Facts(days=(Day((Days.only(last),)),)))
    if cursor.take(
        "for (?:the next |the coming |next (?=\\d)|about |up to )?|(?:and )?stop after "
    ):
        if runs := cursor.take(r"([1-9]\d{0,3}) (?:times|runs) "):
            return Facts(runs=int(runs[1]))
        unit = cursor.word(cursor.index - 1) in ("next", "coming") and cursor.take(UNIT)
        lasts = lengths.one(unit[1]) if unit else length(cursor)
        return Facts(lasts=lasts) if lasts else None
    lead = "until |through |up (?:to|until) |ending |(?:and )?stop(?:ping)? "
    if cursor.take(lead + ("|to |- " if known.start else "")):
        return (until := _moment(cursor)) and Facts(until=until)
    return None


_READERS = (
    *(_iso, _adverb, _every, _frequency, _hours, _clocks, _past_hour, _delay, _day, _stretch),
    *(_parts, _limit, _except, _zone),
)
