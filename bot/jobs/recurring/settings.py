"""The settings that all scheduled jobs share."""

from typing import ClassVar

from bot.markup import count
from bot.store import Job, JobKind, JobSettings
from scheduler import Hours, Schedule, describe, format_duration


class RecurringSettings(JobSettings, kw_only=True):
    max_runs: int = 0
    active: Hours | None = None
    jitter: int = 0
    catch_up: bool = False
    announce: bool = True

    kind: ClassVar[JobKind] = "task"
    label = "task"
    has_authority: ClassVar[bool] = True  # false if its runs use no tool or command
    retry_minutes: ClassVar[tuple[int, ...]] = (1, 2, 4, 8)  # the wait before each retry of a run
    max_failures: ClassVar[int] = 5  # in a row, after which the job is paused
    counts_from_end: ClassVar[bool] = False  # its interval starts when a run ends
    reports_to_history: ClassVar[bool] = True  # its reports are added to the chat's history

    def check_schedule(self, schedule: Schedule, name: str = "") -> None:
        """Refuse a schedule that this kind cannot have. `name` is empty for a new job."""

    def describe_schedule(self, schedule: Schedule) -> str:
        return describe(schedule)

    def count_limit(self, job: Job) -> str:
        return count(self.max_runs, "run") if self.max_runs else ""

    def report_heading(self, name: str) -> str:
        return f"Scheduled Task · {name}"

    def flags(self) -> dict[str, object]:
        """The options that its card lists, each with whether it is set."""
        jitter = f"jitter {format_duration(self.jitter)}"
        return {"posts nothing": not self.announce, jitter: self.jitter}

    def own_facts(self) -> dict[str, object]:
        """The settings that only this kind has, as an edit shows them."""
        return {}
