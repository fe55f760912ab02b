"""What the words of a schedule state, before any of it is turned into times."""

from datetime import date
from typing import Literal

from msgspec import Struct, structs

from scheduler.records import Days, Unit

Which = Literal["", "the", "this", "coming", "next"]  # "the weekend" may be one or all of them


class Length(Struct, frozen=True):
    months: int = 0
    days: int = 0  # on the calendar, so one is not always 24 hours
    seconds: int = 0
    unit: str = ""  # the smallest that was named


class ClockTime(Struct, frozen=True):
    hour: int  # 24 is the midnight that ends a day
    minute: int = 0
    second: int = 0
    is_exact: bool = True  # false if it may also be twelve hours later

    @classmethod
    def at(cls, minutes: int) -> ClockTime:
        return cls(*divmod(minutes, 60))

    @property
    def minutes(self) -> int:
        return self.hour * 60 + self.minute


THIS_TIME = ClockTime(-1)  # "tomorrow at this time"


class Part(Struct, frozen=True):
    """A part of the day, in hours since its start."""

    usual: int
    first: int
    last: int
    is_broad: bool = False  # as "morning" is; a narrower part such as "first thing" overrides it


class Day(Struct, frozen=True):
    options: tuple[Days, ...]  # two for 3/4, which is in March or in April
    which: Which = ""
    may_recur: bool = False  # "the first of the month" may mean every month's

    @classmethod
    def only(cls, when: date) -> Day:
        return cls((Days.only(when),))

    @property
    def is_dated(self) -> bool:
        """False for "Monday" and "the 5th", which may be part of a repeat."""
        return bool(self.which or self.options[0].year)


class DateRange(Struct, frozen=True):
    """Some dates in a row, such as next week."""

    first: date
    last: date


class Period(Struct, frozen=True):
    every: int
    unit: Unit


class Facts(Struct, frozen=True):
    """Each clause states a few of these. None may be stated twice in different ways."""

    length: Length | None = None  # with no "in" or "every"
    delay: Length | None = None
    clocks: tuple[ClockTime, ...] = ()
    parts: tuple[Part, ...] = ()
    days: tuple[Day, ...] = ()
    within: DateRange | None = None
    zones: tuple[str, ...] = ()  # of those that share a name, the usual one is first

    cron: str = ""
    recurs: bool = False
    interval: int = 0  # seconds
    period: Period | None = None
    is_counted: bool = False  # the period was given as a number, as in "every 2 days"
    frequency: int = 0  # times in each period
    past_hour: tuple[int, ...] = ()  # minutes
    hours: tuple[ClockTime, ClockTime] | None = None
    skipped: tuple[Day, ...] = ()
    skipped_hours: tuple[ClockTime, ClockTime] | None = None
    start: Facts | None = None
    until: Facts | None = None
    lasts: Length | None = None
    runs: int = 0

    either: tuple[Facts, ...] = ()  # one of these holds too, as for "biweekly"

    def stated(self) -> set[str]:
        return {name for name in self.__struct_fields__ if getattr(self, name)}

    def joined(self, other: Facts) -> Facts | None:
        """None if they disagree."""
        more = {name: getattr(other, name) for name in other.stated()}
        if len(self.parts) == len(other.parts) == 1:
            narrow, broad = sorted((*self.parts, *other.parts), key=lambda part: part.is_broad)
            if broad.is_broad and broad.first <= narrow.usual <= broad.last:
                return structs.replace(self, parts=()).joined(
                    structs.replace(other, parts=(narrow,))
                )
        if any(getattr(self, name) and getattr(self, name) != more[name] for name in more):
            return None
        return structs.replace(self, **more)

    @property
    def repeats(self) -> bool:
        return bool(self.stated() & {"cron", "recurs", "interval", "period", "either"})


LIMITS = frozenset(("until", "lasts", "runs"))
