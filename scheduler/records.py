"""The three kinds of schedule, and the error for text that is none of them."""

from msgspec import Struct

MAX_QUOTED_CHARACTERS = 40


class Every(Struct, frozen=True, tag="every"):
    seconds: int


class Cron(Struct, frozen=True, tag="cron"):
    expression: str  # five fields, or six with the seconds first
    zone: str


class Once(Struct, frozen=True, tag="once"):
    at: float
    zone: str


Schedule = Every | Cron | Once


class ScheduleError(ValueError):
    """What is wrong with a schedule, and a correct one to put in its place."""

    def __init__(self, cause: str, example: str) -> None:
        super().__init__(f"{cause}\nExample: {example}")
        self.cause = cause
        self.example = example


def quoted(typed: str) -> str:
    """What a person typed, short enough to repeat in an error."""
    return f"“{typed[:MAX_QUOTED_CHARACTERS]}{'…' if len(typed) > MAX_QUOTED_CHARACTERS else ''}”"
