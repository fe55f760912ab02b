"""Reads days: "tomorrow", "next friday", "15 March", "the last Friday of the month"."""

from datetime import date, timedelta
from typing import cast

from msgspec.structs import replace

from scheduler.durations import MAX_YEARS
from scheduler.english import words
from scheduler.english.facts import DateRange, Day, Facts, Which
from scheduler.english.lengths import UNIT
from scheduler.english.tokens import Cursor, attempt
from scheduler.records import LAST, WEEKEND, WORKDAYS, Days, ScheduleError, Unit, quoted
from scheduler.recurrence import period_of

ORDINAL = r"(\d\d?th|second|last|final) "
_NEAR = {
    "(?:the )?day after tomorrow |overmorrow ": 2,
    "(?:the )?day before yesterday ": -2,
    "(?:later )?today ": 0,
    "tomorrow ": 1,
    "yesterday ": -1,
}
_HOLIDAYS = {
    "christmas evening ": Days(day=24, months=(12,)),
    "christmas (?:day )?": Days(day=25, months=(12,)),
    "boxing day ": Days(day=26, months=(12,)),
    "new year(?:'s)? evening |nye ": Days(day=31, months=(12,)),
    "new year(?:'s)? (?:day )?": Days(day=1, months=(1,)),
    "valentine'?s (?:day )?": Days(day=14, months=(2,)),
    "thanksgiving (?:day )?": Days((3,), nth=4, months=(11,)),
    "halloween ": Days(day=31, months=(10,)),
}
_WORKDAY = "weekday|(?:working|work|business|week) day"
_NOT_A_CLOCK = r"(?![ap]m |oclock )"


def ordinal(word: str) -> int:
    return {"second": 2, "last": LAST, "final": LAST}.get(word) or int(word.removesuffix("th"))


@attempt
def day_list(cursor: Cursor) -> Facts | None:
    """One day or several. The facts also say if they recur, or lie in a certain week or month."""
    found = _day(cursor)
    while found and (more := _another_day(cursor, found)):
        days = found.days
        if all(each.options[0] == Days(day=each.options[0].day) for each in days):
            last = more.days[0].options[0]  # "the 1st and 15th of March"
            own = (replace(each.options[0], months=last.months, year=last.year) for each in days)
            days = tuple(Day((each,)) for each in own)
        added, before = more.days[0], days[-1]
        if before.which != "the" and not (added.which or added.options[0].day or more.recurs):
            added = replace(added, which=before.which)  # "next Tuesday and Thursday"
        recurs, within = found.recurs or more.recurs, found.within or more.within
        found = Facts(days=(*days, added, *more.days[1:]), recurs=recurs, within=within)
    return found


@attempt
def _another_day(cursor: Cursor, found: Facts) -> Facts | None:
    is_weekday = bool(found.days[-1].options[0].weekdays)
    if cursor.take(r"(?:, )?and (?:on |every )?|\+ |/ ") or (
        cursor.take("(?:, )?(?=@)" if is_weekday else r", (?=(?:the )?\d+th )")
    ):
        return _day(cursor)
    return None


@attempt
def _day(cursor: Cursor) -> Facts | None:
    for pattern, ahead in _NEAR.items():
        if cursor.take(pattern):
            return _facts(Days.only(cursor.today + timedelta(days=ahead)))
    for pattern, days in _HOLIDAYS.items():
        if cursor.take(pattern):
            return _facts(days)
    return _edge(cursor) or _in_month(cursor) or _date(cursor) or _weekdays(cursor)


def _facts(*options: Days) -> Facts:
    return Facts(days=(Day(options),))


@attempt
def _weekdays(cursor: Cursor) -> Facts | None:
    if cursor.take(r"(?:the )?(?:last|past|previous) (?:@\d|weekend) "):
        return _facts(Days.only(cursor.today - timedelta(days=1)))  # refused as being in the past
    if found := cursor.take(r"@(\d)s? (?:- |to |through )@(\d)s? "):
        first, last = int(found[1]), int(found[2])
        span = tuple(sorted((first + n) % 7 for n in range((last - first) % 7 + 1)))
        return replace(_facts(Days(weekdays=span)), recurs=True)
    if found := cursor.take(f"(weekends|mwf|weekdays|{_WORKDAY}|m - f) "):
        chosen = {"weekends": WEEKEND, "mwf": (0, 2, 4)}.get(found[1], WORKDAYS)
        return replace(_facts(Days(weekdays=chosen)), recurs=True)
    leads = r"(?:the )?(this (?:coming )?|coming |next )?"
    if not (found := cursor.take(rf"{leads}(?:@(\d)(s?)|(weekend)|(?<=next )(?:{_WORKDAY})) ")):
        return None
    chosen = (int(found[2]),) if found[2] else WEEKEND if found[4] else WORKDAYS
    if found[2] and not found[3] and (dated := _date_after_weekday(cursor)):
        options = (replace(each, weekdays=chosen) for each in dated.days[0].options)
        return replace(dated, days=(Day(tuple(options)),))
    which = cast(Which, found[1].split()[-1] if found[1] else "")
    day = Day((Days(weekdays=chosen),), which or ("the" if found[4] else ""))
    if cursor.take("after next |week (?=at |to |$)"):
        soonest = cursor.today + timedelta(days=8)
        return Facts(days=(day,), within=DateRange(soonest, soonest + timedelta(days=6)))
    return Facts(days=(day,), recurs=bool(found[3]))


@attempt
def _date_after_weekday(cursor: Cursor) -> Facts | None:
    cursor.take(", ")
    return None if cursor.sees(r"\d+\.\d\d ") else _date(cursor)


@attempt
def _date(cursor: Cursor) -> Facts | None:
    index = cursor.index
    if found := cursor.take(
        r"(?:the )?(\d\d?) (?=of (?:the |this |next |every )+(?:current )?month )"
    ):
        return _of_month(cursor, _checked(cursor, index, [Days(day=int(found[1]))]))
    if numeric := _numeric(cursor):
        options = numeric
    elif found := cursor.take(r"(?:the )?(\d\d?|second)(?:th)? (?:day )?(?:of |- |/ |\. )?#(\d+) "):
        options = [Days(day=ordinal(found[1]), months=(int(found[2]),), year=_year(cursor))]
    elif found := cursor.take(
        rf"#(\d+) (?:the |- |/ |, (?=\d+th))?(\d\d?|second)(?:th)? {_NOT_A_CLOCK}"
    ):
        options = [Days(day=ordinal(found[2]), months=(int(found[1]),), year=_year(cursor))]
    elif found := cursor.take(rf"(?:the )?(\d\d?)th (?!{UNIT}|@)|the (second) |day (\d\d?) "):
        is_spelt = found[0][0] != "t" and cursor.typed(index, index + 1).isalpha()
        is_date = cursor.is_break(cursor.index) or cursor.sees("of |at |every ")
        if cursor.word(cursor.index) in words.COUNTED or ((is_spelt or found[3]) and not is_date):
            return None
        days = Days(day=ordinal(found[1] or found[3] or found[4]))
        return _of_month(cursor, [days]) or _facts(_checked(cursor, index, [days])[0])
    else:
        return None
    if weekday := cursor.take(r"(?:, |\( )@(\d) (?:\) |(?=at |to |$|\d))"):
        options = [replace(each, weekdays=(int(weekday[1]),)) for each in options]
    return _facts(*_checked(cursor, index, options))


def _year(cursor: Cursor) -> int:
    if short := cursor.take_typed(r"['‘’]([0-9]{2})\b"):
        return 2000 + int(short[1])
    if found := cursor.take(r"(?:, |- |/ |of )?((?:19|2[01])\d\d) (?!hour )|(this|next) year "):
        return int(found[1] or cursor.today.year + (found[2] == "next"))
    return 0


def _numeric(cursor: Cursor) -> list[Days]:
    if found := cursor.take(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?) "):
        return [Days(day=int(found[3]) or 99, months=(int(found[2]),), year=int(found[1]) or 1)]
    found = cursor.take(
        rf"(?:the )?(\d\d?)(?:/|[-.](?=\d+[-.]))(\d\d?)(?:[-/.](\d{{4}}|\d\d))? (?!{UNIT})"
    )
    if not found:
        return []
    year = int(found[3] or 0) + (2000 if len(found[3] or "") == 2 else 0)
    first, second = int(found[1]), int(found[2])
    orders = dict.fromkeys([(first, second), (second, first)][: 1 if "." in found[0] else 2])
    return [Days(day=day or 99, months=(month,), year=year) for day, month in orders]


def _checked(cursor: Cursor, index: int, options: list[Days]) -> list[Days]:
    def exists(days: Days) -> bool:
        try:
            return bool(date(days.year or 2028, days.months[0] if days.months else 1, days.day))
        except ValueError:
            return False

    typed, year = cursor.typed(index, cursor.index), options[0].year
    if year and abs(year - cursor.today.year) > MAX_YEARS:
        raise ScheduleError(f"{quoted(typed)} is over {MAX_YEARS} years away.", "tomorrow at 9am")
    if not (real := list(filter(exists, options))):
        raise ScheduleError(f"{quoted(typed)} is not in the calendar.", "on 15 March at 9am")
    return real


@attempt
def _in_month(cursor: Cursor) -> Facts | None:
    """ "The first and third Monday of the month", "the last day of March"."""
    pattern = rf"(?:the )?{ORDINAL}(?:and (?:the )?{ORDINAL})?(?:@(\d)s?|({_WORKDAY})|day) "
    if not (found := cursor.take(pattern)):
        return None
    numbers = [ordinal(word) for word in (found[1], found[2]) if word]
    weekdays = (int(found[3]),) if found[3] else WORKDAYS if found[4] else ()
    chosen = [Days(weekdays, nth=n) if weekdays else Days(day=n) for n in numbers]
    if named := _of_month(cursor, chosen):
        return named
    is_monthly = cursor.word(cursor.index - found[0].count(" ") - 1) in ("every", "on")
    is_clear = found[0].startswith("the ") or not cursor.sees("of ")
    return Facts(days=tuple(Day((each,)) for each in chosen)) if is_monthly and is_clear else None


@attempt
def _of_month(cursor: Cursor, chosen: list[Days]) -> Facts | None:
    days = tuple(Day((each,)) for each in chosen)
    if cursor.take("(?:of |in )?every month "):
        return Facts(days=days, recurs=True)
    if not cursor.take("of |in "):
        return None
    if cursor.take("(?:the )?current month "):
        return Facts(days=days, within=DateRange(*period_of(cursor.today, "month")))
    if cursor.take("(?:the |a )?month "):
        return Facts(days=tuple(replace(day, may_recur=True) for day in days))
    if found := cursor.take(r"(every |the )?(?:#(\d+)|(quarter)|year) "):
        is_last = LAST in (chosen[0].day, chosen[0].nth)
        months = tuple(range(3 if is_last else 1, 13, 3)) if found[3] else (12 if is_last else 1,)
        months, year = (int(found[2]),) if found[2] else months, _year(cursor)
        dated = tuple(Day((replace(each, months=months, year=year),)) for each in chosen)
        return Facts(days=dated, recurs=found[1] == "every ")
    within = date_range(cursor) if cursor.take("(?:the )?(?=(?:this|next) month )") else None
    return Facts(days=days, within=within) if within else None


@attempt
def _edge(cursor: Cursor) -> Facts | None:
    """ "The end of the month", "the start of next week", "mid March"."""
    if found := cursor.take("eo([mw]) |(month) (?:- )?end "):
        return _facts(Days(weekdays=(4,)) if found[1] == "w" else Days(day=LAST))
    edges = r"(?:at )?(?:the )?(?:(end|start|starting|middle) (?=of )|(mid) (?:- )?(?=#))"
    if not (found := cursor.take(edges)):
        return None
    day, weekday = {"end": (LAST, 4), "middle": (15, 2), None: (15, 2)}.get(found[1], (1, 0))
    if found[2] and (month := cursor.take(r"#(\d+) ")):
        return _facts(Days(day=day, months=(int(month[1]),), year=_year(cursor)))
    if named := _of_month(cursor, [Days(day=day)]):
        return replace(named, days=(replace(named.days[0], may_recur=False),))
    days = (Day((Days(weekdays=(weekday,)),), "the"),)
    if week := cursor.take("of (the |every )?week "):
        return Facts(days=days, recurs=week[1] == "every ")
    within = cursor.take("of (?=(?:this|next) week )") and date_range(cursor)
    return Facts(days=days, within=within) if within else None


def whole_month(cursor: Cursor, month: int, *, is_next: bool = False) -> DateRange:
    """That month of the year at the cursor, or else the first that is not over."""
    today = cursor.today
    year = _year(cursor) or today.year + (month < today.month + is_next)
    return DateRange(*period_of(date(year, month, 1), "month"))


@attempt
def date_range(cursor: Cursor) -> DateRange | None:
    """ "Next week", "this month", "in March"."""
    today = cursor.today
    if found := cursor.take(
        r"(?:(?:in|during|throughout) )?(in|during|this|next) #(\d+) (?!\d\d?(?:th)? )"
    ):
        return whole_month(cursor, int(found[2]), is_next=found[1] == "next")
    units = "(week|month|year) "
    if found := cursor.take(f"(?:the )?{units}after next "):
        unit, ahead = cast(Unit, found[1]), 2
    elif found := cursor.take(f"(?:(?:of|for|during|all|sometime) )?(this|next|last) {units}"):
        unit, ahead = cast(Unit, found[2]), ("last", "this", "next").index(found[1]) - 1
    else:
        return None
    first, last = period_of(today, unit)
    for _ in range(abs(ahead)):
        first, last = period_of(last + timedelta(1) if ahead > 0 else first - timedelta(1), unit)
    return DateRange(first, last)
