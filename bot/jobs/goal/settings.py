"""A goal's settings."""

from bot.jobs import options
from bot.store import Job, JobSettings


class GoalSettings(JobSettings, kw_only=True, tag="goal"):
    check: str = ""
    max_turns: int = 0

    kind = "goal"
    label = "goal"
    run_kind = "goal"
    options = ("check", "name", "max-turns", "max-cost", *options.RIGHTS, *options.MODEL)
    cap_share = 0.8  # so that a goal leaves part of each daily cap for other work
    uses_chat_grants = True

    def count_limit(self, job: Job) -> str:
        return f"turn {job.progress.last_turn}" if job.progress.last_turn else ""
