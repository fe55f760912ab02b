"""Decides whether an hour with no am or pm is before noon or after it."""

from scheduler.english import words
from scheduler.english.clocks import PARTS
from scheduler.english.context import Context, Mismatch
from scheduler.english.facts import ClockTime, Facts, Part

NOON, MIDNIGHT = 720, 1440
USUAL_TIME = 9 * 60  # for a day that is named without a time


def both(clock: ClockTime) -> tuple[int, ...]:
    """The minutes since midnight that a clock may mean, earliest first."""
    if clock.is_exact or clock.hour == 12:
        return (clock.minutes,)
    return clock.minutes, clock.minutes + NOON


def hinted(clock: ClockTime, context: Context) -> int | None:
    """The half that the text points to, as "wake me" or "dinner" does."""
    early, late = context.hints & words.MORNING_HINTS, context.hints & words.EVENING_HINTS
    if early and not late and 4 <= clock.hour < 12:
        return both(clock)[0]
    return both(clock)[-1] if late and not early and 5 <= clock.hour < 12 else None


def _likely(clock: ClockTime, context: Context, is_routine: bool) -> int:
    options = both(clock)
    if len(options) == 1 or context.is_literal:
        return options[0]
    hint = hinted(clock, context)
    if clock.hour == 6 or (clock.hour == 7 and not is_routine):
        return hint or context.pick(*options)
    usual = options[clock.hour < 6]
    is_waking = bool(context.hints & {"wake", "alarm"})
    return usual if hint in (None, usual) else options[0] if is_waking else context.pick(*options)


def _in_part(clock: ClockTime, part: Part) -> int:
    options = [*both(clock), *(at + MIDNIGHT for at in both(clock))]
    options += [clock.minutes + NOON, clock.minute] * (clock.hour == 12 and not clock.is_exact)
    inside = [at for at in options if part.first * 60 <= at <= part.last * 60]
    if not inside:
        raise Mismatch("That time is not in that part of the day.")
    return min(inside)


def times_of_day(facts: Facts, context: Context, *, is_routine: bool = False) -> list[int]:
    """Minutes since midnight. "Friday night at 1" is past the midnight that ends Friday."""
    clocks, parts = facts.clocks, facts.parts
    if not clocks:
        return [part.usual * 60 for part in parts]
    if parts:
        if len(parts) not in (1, len(clocks)):
            if len(clocks) > 1:
                raise Mismatch
            clocks *= len(parts)  # "morning and evening at 8"
        return [_in_part(*pair) for pair in zip(clocks, parts * len(clocks), strict=False)]
    if len(clocks) == 1:
        return [_likely(clocks[0], context, is_routine)]
    return _in_order(clocks, context)


def _in_order(clocks: tuple[ClockTime, ...], context: Context) -> list[int]:
    """Several times are named in the order of the day, so "2 and 4am" are both before noon."""
    ways = [[at] for at in both(clocks[0])]
    for times in ways:
        for clock in clocks[1:]:
            times.append(next((at for at in both(clock) if at > times[-1]), clock.minutes))
    ways = [times for times in ways if times == sorted(set(times))] or ways
    hour = clocks[0].hour
    if hour == 6 or (hour > 6 and clocks[-1].is_exact):  # the "pm" of "7 and 9pm" may be shared
        return context.pick(*ways)
    return ways[-1 if hour < 6 else 0]


def range_of_hours(
    hours: tuple[ClockTime, ClockTime], parts: tuple[Part, ...] = ()
) -> tuple[int, int]:
    """The end is after the start, so it may be past midnight."""
    first, last = hours
    if parts:
        start = _in_part(first, parts[0])
    elif last.is_exact and last.minutes:
        start = max((at for at in both(first) if at < last.minutes), default=both(first)[-1])
    else:
        start = both(first)[-1 if first.hour < 6 else 0]
    ends = [*both(last), *(at + MIDNIGHT for at in both(last))]
    ends += [last.minutes + NOON] * (last.hour == 12 and not last.is_exact)
    if not last.is_exact and not first.is_exact and first.hour < last.hour < 12 and start < NOON:
        return start, last.minutes + NOON * (last.hour - first.hour < 2)  # "8 to 9" is a long day
    return start, min(at for at in ends if at > start or at == max(ends))


def hours_of(part: Part) -> tuple[int, int]:
    """The hours that "every hour in the morning" covers."""
    if not part.is_broad and part.usual < 18:  # "after lunch" names no end
        raise Mismatch("Name the hours, as in “from 2pm to 6pm”.")
    first, last = {PARTS["morning"]: (8, 12), PARTS["afternoon"]: (12, 17)}.get(part, (18, 23))
    first = first if part.is_broad else part.usual
    return first * 60, last * 60
