"""A goal's settings."""

from msgspec import Struct

from bot.authority import Grant
from bot.jobs import options
from bot.store import Job, JobSettings


class Branch(Struct, kw_only=True):
    name: str
    checkout: str  # the workspace that it branched from
    into: str  # the branch that was checked out there; empty if none was
    closed: str = ""  # completes "Its branch was …", once its worktree is gone
    grants: list[Grant] = []  # those that it had when it ended, in case it has to go on


class GoalSettings(JobSettings, kw_only=True, tag="goal"):
    check: str = ""
    max_turns: int = 0
    branch: Branch | None = None

    kind = "goal"
    label = "goal"
    run_kind = "goal"
    options = (
        "check",
        "name",
        "branch",
        "max-turns",
        "max-cost",
        "max-tokens",
        *options.RIGHTS,
        *options.MODEL,
    )
    cap_share = 0.8  # so that a goal leaves part of each daily cap for other work
    uses_chat_grants = True

    @property
    def origin_workspace(self) -> str:
        return self.branch.checkout if self.branch else self.workspace

    def count_limit(self, job: Job) -> str:
        return f"turn {job.progress.last_turn}" if job.progress.last_turn else ""
