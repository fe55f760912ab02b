"""Reads times of day, parts of the day and ranges of hours."""

from scheduler.english.facts import ClockTime, Part
from scheduler.english.lengths import UNIT
from scheduler.english.tokens import Cursor, attempt
from scheduler.records import ScheduleError, quoted

PARTS = {
    "morning": Part(9, 0, 12, is_broad=True),
    "afternoon": Part(15, 12, 19, is_broad=True),
    "evening": Part(19, 16, 24, is_broad=True),
    "night": Part(21, 17, 30, is_broad=True),
}
TONIGHT = Part(20, 16, 30, is_broad=True)
_NARROW_PARTS = {
    "(?:1th thing|early)(?: in the)? morning |1th thing ": Part(8, 0, 12),
    "early (?=tomorrow|@|on @|this morning)": Part(8, 0, 12),
    "(?:mid|late) (?:- )?morning |before (?:lunch|noon) ": Part(11, 0, 12),
    "early afternoon |after lunch ": Part(14, 12, 19),
    "late afternoon |(?:at )?(?:teatime|tea time) ": Part(17, 12, 19),
    "early evening |after work |before dinner ": Part(18, 16, 24),
    "after dinner ": Part(20, 16, 24),
    "(?:at )?(?:bedtime|bed time) |before bed ": Part(22, 17, 30),
    "late (?:evening|(?:at )?night) |late (?=tonight)": Part(22, 17, 30),
    "(?:at|with|before) breakfast (?:time )?|before work ": Part(8, 0, 12),
    "(?:at |by )?(?:the )?end of (?=today |tomorrow )": Part(17, 12, 24),
    "after breakfast ": Part(9, 0, 12),
    "(?:at )?(?:lunchtime|lunch time) |at lunch ": Part(12, 11, 15),
    "(?:at )?(?:dinnertime|dinner time) |(?:at|with) dinner ": Part(19, 16, 24),
    "(?:at |by )?(?:eod|cob|(?:the )?end of (?:the )?day|close of business) ": Part(17, 12, 24),
}
_DIGITS = r"(\d{1,2})(?:[:.](\d\d)(?::(\d\d))?)? |(\d{1,2})(\d\d) "
_TRAILING = "(?:(?:- )?ish |sharp |exactly |on the dot |or so )"


@attempt
def clock(cursor: Cursor, *, is_led: bool) -> ClockTime | None:
    """With `is_led`, a word such as "at" came before, so a number alone is an hour."""
    found = _relative(cursor, is_led) or _named(cursor) or _in_digits(cursor, is_led)
    if found:
        cursor.take(_TRAILING)
        cursor.take_typed(r"(?i)approx(?:imately)?\b")
    return found


def _named(cursor: Cursor) -> ClockTime | None:
    if found := cursor.take("(?:12 |12:00 )?(?:oclock )?(noon|mid (?:- )?(?:day|night)|midnight) "):
        return ClockTime(24 if found[1].endswith("night") else 12)
    return None


@attempt
def _relative(cursor: Cursor, is_led: bool) -> ClockTime | None:
    """ "Half past 5", "ten to six", and "half five", which in English is 5:30."""
    amounts = r"(?:a )?(half|quarter|\d\d?) (minute )?(past|after|to|before|until) |half (?=\d)"
    if not (found := cursor.take(amounts)):
        return None
    minutes = {"half": 30, "quarter": 15, None: 30}.get(found[1]) or int(found[1])
    is_before = found[3] in ("to", "before", "until")
    is_spelt = cursor.typed(cursor.index - 2, cursor.index)[:1].isalpha()
    is_usual = found[2] or minutes in (5, 10, 15, 20, 25)
    is_clear = is_led or is_spelt or found[3] == "before" or cursor.sees("noon |midnight ")
    if is_before and not (is_clear and is_usual and found[3] != "until"):
        return None
    hour = _named(cursor) or _in_digits(cursor, is_led=True)
    if not hour or minutes > 59 or cursor.sees(UNIT):
        return None
    total = (hour.minutes + (-minutes if is_before else minutes)) % 1440
    return ClockTime(
        *divmod(total if total >= 60 or hour.is_exact else total + 720, 60), 0, hour.is_exact
    )


@attempt
def _in_digits(cursor: Cursor, is_led: bool) -> ClockTime | None:
    index = cursor.index
    if not (found := cursor.take(_DIGITS)):
        return None
    hour, minute, is_24 = found[1] or found[4], found[2] or found[5], False
    in_hours = r"(?i)h([0-5][0-9])?\b" if is_led else r"(?i)h([0-5][0-9])\b(?! ?m)"
    is_french = not minute and cursor.is_glued() and (is_led or int(hour) > 6)  # 1h30 is a length
    if is_french and (french := cursor.take_typed(in_hours)):
        minute, is_24 = french[1] or "0", True
    elif not minute and (apart := _minutes_apart(cursor, is_led)):
        minute = apart
    is_oclock = cursor.take("oclock |o (?:' )?clock ")
    is_short = cursor.is_glued() and (is_led or ":" in found[0])  # "at 5p"
    half = cursor.take(
        r"(?:(?:- )?ish |\. )?([ap])m " if not is_short else r"(?:ish |\. )?([ap])m? "
    )
    if minute and not half and (is_led or len(found[4] or "") == 2 or ":" in found[0]):
        is_24 = bool(cursor.take("hour ")) or is_24
    is_clear = ":" in found[0] or half or is_oclock or is_24 or cursor.sees("(?:- )?ish ")
    if not (is_led or is_clear) or (not half and cursor.sees("[%$€£°]")):
        return None
    hours, minutes, seconds = int(hour), int(minute or 0), int(found[3] or 0)
    is_valid = hours in (range(1, 13) if half else range(24)) and max(minutes, seconds) < 60
    if not (is_valid or (hours, minutes, half) == (24, 0, None)):
        if not is_clear:
            return None
        typed = cursor.typed(index, cursor.index)
        raise ScheduleError(f"{quoted(typed)} is not a time of day.", "at 17:30")
    if half:
        return ClockTime(hours % 12 + 12 * (half[1] == "p"), minutes, seconds)
    is_24 = is_24 or hour[0] == "0" or hours > 12 or len(found[4] or "") == 2
    return ClockTime(hours, minutes, seconds, is_24)


def _minutes_apart(cursor: Cursor, is_led: bool) -> str:
    """The minutes of "5 30 pm" or "nine oh five". In "at 9 15 push-ups" there are none."""
    ends = r"[ap]m " + (r"|to |on |in the |@|to(?:day|morrow|night) |every |$" if is_led else "")
    found = cursor.take(rf"(?:oh|o) (\d) |([0-5]\d) (?={ends})")
    return found[1] or found[2] if found else ""


def clock_list(cursor: Cursor, *, is_led: bool) -> tuple[ClockTime, ...]:
    """ "9am", "9 and 5", or "8, 12 and 6pm"."""
    is_led = is_led or bool(cursor.sees(r"\d\d? (?:, \d\d? )*and \d\d?(?::\d\d)? [ap]m "))
    found = [first] if (first := clock(cursor, is_led=is_led)) else []
    while found and (more := _another_clock(cursor)):
        found.append(more)
    return tuple(found)


@attempt
def _another_clock(cursor: Cursor) -> ClockTime | None:
    is_slashed = cursor.sees("/ ")
    if not (joint := cursor.take(r"(?:(?:, )?and |, |/ |\+ )(?:then |again |also )*(at )?")):
        return clock(cursor, is_led=False) if cursor.sees(r"(\S+ [ap]m )+(and|,) \d") else None
    goes_on = cursor.sees(r"\S+ (?:,|and) \d")
    is_led = bool("and" in joint[0] or joint[1] or goes_on or is_slashed)
    found = clock(cursor, is_led=is_led)
    return None if cursor.sees(UNIT) and not (found and found.is_exact) else found


@attempt
def hours(cursor: Cursor, *, is_expected: bool) -> tuple[ClockTime, ClockTime] | None:
    """With `is_expected`, as after "every hour", "9 to 5" needs no "from"."""
    lead = cursor.take("(?:only )?(?:(between) (?:the hour of )?|from )")
    first = _named(cursor) or _in_digits(cursor, is_led=True)
    has_form = first and first.is_exact and not cursor.word(cursor.index - 1).isdigit()
    is_joined = cursor.take("and |- |to " if lead and lead[1] else "- |to |until |through ")
    is_led = bool(lead or is_expected or has_form)
    last = clock(cursor, is_led=is_led) if first and is_joined else None
    if not (first and last) or cursor.sees(r"#|of |" + UNIT):
        return None
    is_range = lead or is_expected or has_form or (is_joined and is_joined[0] == "- ")
    return (first, last) if is_range else None


@attempt
def part(cursor: Cursor) -> tuple[Part, bool] | None:
    """A part of the day, and whether it is plural."""
    for pattern, narrow in _NARROW_PARTS.items():
        if cursor.take(pattern):
            return narrow, False
    if found := cursor.take(f"(?:in the |during the |at |in |on )?({'|'.join(PARTS)})(s?) "):
        return PARTS[found[1]], bool(found[2])
    return None
