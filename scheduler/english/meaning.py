"""Gives every schedule that some facts can mean."""

from msgspec.structs import replace

from scheduler.days import local
from scheduler.durations import DAY, HOUR
from scheduler.english import changes, once, repeats
from scheduler.english.context import Context, Mismatch
from scheduler.english.facts import THIS_TIME, ClockTime, Facts, Length
from scheduler.english.repeat_clauses import as_repeat
from scheduler.english.zones import HOME
from scheduler.records import Once, Reading, Style

_OF_A_REPEAT = {"until", "lasts", "runs", "hours", "skipped", "skipped_hours"}


def readings(facts: Facts, context: Context, style: Style) -> list[Reading]:
    return context.each_way(lambda: _reading(facts, context, style))


def _reading(facts: Facts, context: Context, style: Style) -> Reading:
    if facts.zones:
        is_home = context.home in facts.zones or facts.zones[0] == HOME
        context.zone = context.home if is_home else facts.zones[0]
    if facts.either:
        if not (chosen := replace(facts, either=()).joined(context.pick(*facts.either))):
            raise Mismatch
        facts = chosen
    if facts.clocks == (THIS_TIME,):
        now = local(context.now, context.zone)
        facts = replace(facts, clocks=(ClockTime(now.hour, now.minute),))
    if style.replaces:
        if not isinstance(changed := changes.amended(style.replaces, facts, context), Facts):
            return Reading(changed)
        facts = changed
    if facts.length:
        facts = _with_length(facts, style)
    if facts.past_hour and not facts.interval:
        facts = replace(facts, interval=HOUR)
    if style.usual and not facts.repeats and facts.stated() & _OF_A_REPEAT and not facts.clocks:
        facts = replace(facts, interval=style.usual.seconds)
    if not facts.repeats and _may_repeat(facts, context, style):
        facts = replace(facts, recurs=True)
    if facts.repeats:
        return repeats.reading(facts, context)
    if facts.lasts and (facts.clocks or facts.delay):
        raise Mismatch("“For” goes with a repeat.")
    first, *later = once.moments(facts, context)
    return Reading(Once(first, context.home, tuple(later)))


def _with_length(facts: Facts, style: Style) -> Facts:
    """A length with no "in" or "every" is a reminder's wait, and any other job's interval."""
    if style.is_reminder and facts.stated() <= {"length", "clocks", "parts"}:
        return replace(facts, length=None, delay=facts.length)
    has_date = (
        style.is_reminder and not facts.recurs and facts.stated() & {"start", "days", "within"}
    )
    if has_date or facts.delay or facts.interval or not (repeating := as_repeat(facts)):
        raise Mismatch
    return repeating


def _may_repeat(facts: Facts, context: Context, style: Style) -> bool:
    """Whether "at 9 until Friday" or "Mon, Wed and Fri" repeats, though it has no "every"."""
    days = [day.options[0] for day in facts.days]
    if facts.delay or any(each.year for each in days) or any(day.which for day in facts.days):
        return False
    has_time = bool(facts.clocks or facts.parts)
    lasts = facts.lasts or Length()
    is_long = lasts.months or lasts.days or lasts.seconds > DAY
    if (has_time or days) and (facts.skipped or is_long or facts.start):
        return True
    if has_time and facts.until and (facts.until.days or facts.until.within):
        return True
    if facts.within:
        return False
    is_weekly = len(days) > 1 and all(each.weekdays and not each.day for each in days)
    is_daily = not days and max(len(facts.clocks), len(facts.parts)) > 1
    if is_weekly or is_daily or any(day.may_recur for day in facts.days):
        is_routine = (is_weekly and len(days) > 2) or (is_daily and len(facts.parts) > 1)
        return style.only_repeats or is_routine or context.pick(True, False)
    return False
