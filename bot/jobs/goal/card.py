"""Writes the text of a goal's card."""

from bot.config import Config
from bot.jobs.describe import limits, spent, state_line
from bot.jobs.goal.settings import GoalSettings
from bot.markup import bold, code, escape, shorten
from bot.store import Ending, Job, Store


def card_text(store: Store, config: Config, job: Job) -> str:
    is_done = job.ending is Ending.DONE
    mark = "✓" if is_done else {"active": "↻", "paused": "⏸", "ended": "✕"}[job.state]
    check = job.settings_as(GoalSettings).check
    proof = f"{code(shorten(check, 100))} passes and " if check else ""
    latest = job.last_error if job.failures and job.state == "active" else job.progress.latest
    bounds = " or ".join(limits(store, config, job)) or "a spending cap"
    lines = (
        bold(f"{mark} Goal {job.name} · turn {turn_number(job)}"),
        escape(shorten(job.prompt, 200)),
        *(f"＋ {escape(shorten(subgoal, 80))}" for subgoal in job.progress.subgoals[:6]),
        latest and f"\n{escape(latest)}\n",
        "Proven; see the receipt." if is_done else state_line(store, job),
        f"Spent {spent(job)} · {job.authority}",
        "" if job.ended else f"Stops when {proof}the judge agrees, or at {escape(bounds)}.",
    )
    return "\n".join(filter(None, lines))


def turn_number(goal: Job) -> int:
    return max(goal.runs + (goal.state == "active"), 1)
