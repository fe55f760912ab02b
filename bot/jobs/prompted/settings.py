"""The settings of loops, tasks, watches, follow-ups and heartbeats."""

from typing import ClassVar

from bot.errors import Refusal
from bot.jobs import options
from bot.jobs.recurring.settings import RecurringSettings
from scheduler import Every, Once, Schedule

AUTO_START = Every(600)  # until an `auto` loop first picks its wait


class PromptSettings(RecurringSettings, kw_only=True):
    quiet: bool = True  # a run may end without posting

    run_kind = "prompt"
    can_end: ClassVar[bool] = False  # it gets the `end_loop` tool


class LoopSettings(PromptSettings, kw_only=True, tag="loop"):
    catch_up: bool = True
    auto: bool = False  # each run picks the next interval

    kind = "loop"
    label = "loop"
    options = options.LOOP
    can_end = True
    retry_minutes = ()
    max_failures = 3
    counts_from_end = True
    reports_to_history = False

    def check_schedule(self, schedule: Schedule, name: str = "") -> None:
        if isinstance(schedule, Once):
            cause = f"A loop repeats. For one run, {'add a timer' if name else 'use a task'}."
            timer, task = f"/loop schedule {name} in 2h", "/task in 2h revisit the migration"
            raise Refusal(cause, timer if name else task)

    def describe_schedule(self, schedule: Schedule) -> str:
        return "at its own pace" if self.auto else super().describe_schedule(schedule)

    def report_heading(self, name: str) -> str:
        return name


class TaskSettings(PromptSettings, kw_only=True, tag="task"):
    quiet: bool = False
    own_thread: bool = False

    options = options.TASK

    @property
    def sees_chat(self) -> bool:
        return not self.own_thread

    def flags(self) -> dict[str, object]:
        quiet = self.quiet and type(self) is TaskSettings  # a watch's label implies quiet
        own = {"quiet": quiet, "own thread": self.own_thread, "catches up": self.catch_up}
        return own | super().flags()

    def own_facts(self) -> dict[str, object]:
        return {"quiet": self.quiet and "yes", "own thread": self.own_thread and "yes"}


class WatchSettings(TaskSettings, kw_only=True, tag="watch"):
    quiet: bool = True

    label = "watch"
    can_end = True


class FollowUpSettings(TaskSettings, tag="follow-up"):
    """A task that the agent scheduled. It becomes a plain task once a person edits it."""

    label = "follow-up"


class HeartbeatSettings(PromptSettings, kw_only=True, tag="heartbeat"):
    checklist: str  # a file in the workspace

    kind = "heartbeat"
    label = "heartbeat"
    sees_chat = True

    def title(self, name: str) -> str:
        return "Heartbeat"

    def own_facts(self) -> dict[str, object]:
        return {"checklist": self.checklist}

    def report_heading(self, name: str) -> str:
        return "Heartbeat"
