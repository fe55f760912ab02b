"""Reads the clauses that say how often."""

from msgspec.structs import replace

from scheduler.durations import DAY, HOUR
from scheduler.english import clocks, dates, lengths
from scheduler.english.facts import ClockTime, Day, Facts, Length, Period
from scheduler.english.lengths import UNIT, length
from scheduler.english.time_clauses import in_parts
from scheduler.english.tokens import Cursor
from scheduler.records import WORKDAYS, Days, Unit

_WORKDAYS = (Day((Days(weekdays=WORKDAYS),)),)
NIGHT = ClockTime(22), ClockTime(7)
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
        days=_WORKDAYS, hours=(ClockTime(9), ClockTime(17)), recurs=True
    ),
    "during the week ": Facts(days=_WORKDAYS, recurs=True),
    "(?:during|throughout) the (?:day|daytime) ": Facts(hours=(ClockTime(8), ClockTime(20))),
    "overnight ": Facts(hours=NIGHT),
    "(?:at the |every )?top of (?:the|every) hour |on the hour ": Facts(past_hour=(0,)),
    "on the half hour ": Facts(past_hour=(30,)),
}


def adverb(cursor: Cursor, known: Facts) -> Facts | None:
    return next((facts for pattern, facts in _ADVERBS.items() if cursor.take(pattern)), None)


def _repeat_of(step: Length, *, is_counted: bool = False) -> Facts:
    if step.seconds or (step.months and step.days):
        return Facts(interval=(step.months * 30 + step.days) * DAY + step.seconds)
    sizes: dict[Unit, int] = {"year": 12, "month": 1} if step.months else {"week": 7, "day": 1}
    count = step.months or step.days
    unit = next(unit for unit, size in sizes.items() if count % size == 0)
    return Facts(period=Period(count // sizes[unit], unit), is_counted=is_counted)


def as_repeat(facts: Facts) -> Facts | None:
    """Read a length that stands alone as if "every" came before it."""
    assert facts.length
    return replace(facts, length=None).joined(_repeat_of(facts.length, is_counted=True))


def every(cursor: Cursor, known: Facts) -> Facts | None:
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
        return _repeat_of(lengths.scaled(lengths.one(unit[1]), factor))
    if parts := in_parts(cursor, known):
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


def frequency(cursor: Cursor, known: Facts) -> Facts | None:
    if not (found := cursor.take(r"(once|twice|thrice) |(\d{1,4}) (?:times|x) |x (\d{1,4}) ")):
        return None
    count = {"once": 1, "twice": 2, "thrice": 3}.get(found[1]) or int(found[2] or found[3])
    unit = cursor.take(f"(?:a|per|every|/) {UNIT}")
    each = _repeat_of(lengths.one(unit[1])) if unit else adverb(cursor, known)
    if not count or not (each or known.repeats or known.length):
        return None
    if not each:
        cursor.take("in total |total |max |only ")
        return Facts(runs=count)
    if each.interval:
        return Facts(interval=max(each.interval // count, 1))
    return replace(each, frequency=count if count > 1 else 0) if each.period else None


def past_hour(cursor: Cursor, known: Facts) -> Facts | None:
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
