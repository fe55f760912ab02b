"""`Context`: what a schedule's meaning depends on, and the choices where it has two."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from scheduler.days import local
from scheduler.records import ScheduleError, UnreadError

MAX_READINGS = 6


class Mismatch(UnreadError):
    """Clauses that were each read, and that make no schedule together."""

    def __init__(self, cause: str = "Those times do not go together.") -> None:
        super().__init__(cause)


@dataclass
class Context:
    now: float
    home: str  # the zone of the person, or of the job
    hints: frozenset[str] = frozenset()  # the words of the text, such as "wake"
    is_literal: bool = False  # 5:30 is on the 24-hour clock
    zone: str = ""  # the zone of the times
    _taken: list[int] = field(default_factory=list)
    _widths: list[int] = field(default_factory=list)

    @property
    def today(self) -> date:
        return local(self.now, self.home).date()

    def at(self, day: date, minutes: int, second: int = 0) -> float:
        """`minutes` may reach into the next day."""
        wall = datetime.combine(day, time()) + timedelta(minutes=minutes, seconds=second)
        return wall.replace(tzinfo=ZoneInfo(self.zone)).timestamp()

    def pick[T](self, *options: T) -> T:
        """One of several meanings. `each_way` reruns the reading with each of them."""
        turn = len(self._widths)
        self._widths.append(len(options))
        return options[self._taken[turn] if turn < len(self._taken) else 0]

    def each_way[T](self, read: Callable[[], T]) -> list[T]:
        """Call `read` once for each set of picks. A way that fails is left out, unless all do."""
        results: list[T] = []
        errors: list[ScheduleError] = []
        ways: list[list[int]] = [[]]
        while ways and len(results) < MAX_READINGS:
            self._taken, self._widths, self.zone = ways.pop(0), [], self.home
            try:
                if (result := read()) not in results:
                    results.append(result)
            except ScheduleError as error:
                errors.append(error)
            except OverflowError:
                errors.append(ScheduleError("That is too far away.", "tomorrow at 9am"))
            path = self._taken + [0] * (len(self._widths) - len(self._taken))
            for turn in range(len(self._taken), len(path)):
                ways += [[*path[:turn], other] for other in range(1, self._widths[turn])]
        if not results:
            raise errors[0]
        return results
