"""The kinds of schedule, what a line of text says about one, and the errors in reading it."""

from collections.abc import Sequence
from datetime import date
from enum import Enum, auto
from typing import Literal
lazy from calendar import monthrange

from msgspec import Struct

MAX_QUOTED_CHARACTERS = 40
LAST = -1
WORKDAYS, WEEKEND = (0, 1, 2, 3, 4), (5, 6)

Unit = Literal["day", "week", "month", "year"]


class Every(Struct, frozen=True, omit_defaults=True, tag="every"):
    seconds: int
    start: float = 0  # its first time, if that is not one interval from when it is set


class Cron(Struct, frozen=True, tag="cron"):
    expression: str  # five fields, or six with the seconds first
    zone: str


class Once(Struct, frozen=True, omit_defaults=True, tag="once"):
    at: float
    zone: str
    then: tuple[float, ...] = ()  # later times, as in "tomorrow at 9am and 9pm"


class Days(Struct, frozen=True, omit_defaults=True):
    """A pattern of dates. A field that is left empty matches any."""

    weekdays: tuple[int, ...] = ()  # Monday is 0
    nth: int = 0  # which of those weekdays in its month, or `LAST`
    day: int = 0  # of the month, or `LAST`
    months: tuple[int, ...] = ()
    year: int = 0

    @classmethod
    def only(cls, when: date) -> Days:
        return cls(day=when.day, months=(when.month,), year=when.year)

    def matches(self, when: date, *, clamp: bool = False) -> bool:
        """With `clamp`, the last day of a short month stands in for the days that it lacks."""
        if (
            (self.weekdays and when.weekday() not in self.weekdays)
            or (self.months and when.month not in self.months)
            or self.year not in (0, when.year)
        ):
            return False
        first_weekday, length = monthrange(when.year, when.month)
        if self.nth:
            days = [n + 1 for n in range(length) if (first_weekday + n) % 7 in self.weekdays]
            return when.day in (days[-1:] if self.nth == LAST else days[self.nth - 1 : self.nth])
        is_last = self.day == LAST or (clamp and not self.months and self.day > length)
        return when.day == length if is_last else self.day in (0, when.day)


class Calendar(Struct, frozen=True, omit_defaults=True, tag="calendar"):
    """Times of day on chosen dates, including what cron cannot say, such as every other week."""

    times: tuple[int, ...]  # minutes since midnight, in the order in which they were named
    zone: str
    days: tuple[Days, ...] = ()  # any of them; none means every day
    skipped: tuple[Days, ...] = ()
    start: date | None = None  # the first date, from which `every` counts
    every: int = 1
    unit: Unit = "day"


Schedule = Every | Cron | Once | Calendar


class Reading(Struct, frozen=True, omit_defaults=True):
    """One way to understand a line."""

    schedule: Schedule
    text: str = ""  # the line without its schedule
    until: float = 0
    runs: int = 0  # after which it ends


class Style(Struct, frozen=True):
    """How the command that is being read bears on its words."""

    is_reminder: bool = False  # a length alone is a wait, and the text is no instruction
    only_repeats: bool = False  # one time only, named after the text, belongs to the text
    only_front: bool = False  # the text is never searched for a schedule
    is_script: bool = False  # nobody can be asked, so the short forms are taken as they stand
    usual: Every | None = None  # the interval, if only "until" or "between" is given
    replaces: Schedule | None = None  # what is kept of it depends on what the words name


class Certainty(Enum):
    SURE = auto()
    LIKELY = auto()  # the first reading stands, and the others are worth offering
    UNSURE = auto()  # a person has to choose, even if there is only one


class Parsed(Struct, frozen=True):
    readings: Sequence[Reading]
    certainty: Certainty
    doubt: str = ""  # why a single reading is unsure


class ScheduleError(ValueError):
    """What is wrong with a schedule, and a correct one to put in its place."""

    def __init__(self, cause: str, example: str) -> None:
        super().__init__(f"{cause}\nExample: {example}")
        self.cause = cause
        self.example = example


class UnreadError(ScheduleError):
    """Words that may well be a schedule, but not one that the grammar knows."""

    def __init__(self, cause: str, guess: Reading | None = None) -> None:
        super().__init__(cause, "tomorrow at 9am")
        self.guess = guess  # the reading if those words belong to the text


def quoted(typed: str) -> str:
    """What a person typed, short enough to repeat in an error."""
    return f"“{typed[:MAX_QUOTED_CHARACTERS]}{'…' if len(typed) > MAX_QUOTED_CHARACTERS else ''}”"
