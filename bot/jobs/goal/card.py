"""Writes the text of a goal's card."""

from bot.chat import Button
from bot.config import Config
from bot.jobs.describe import limits, spent, state_line
from bot.jobs.goal.settings import GoalSettings
from bot.markup import bold, code, escape, shorten
from bot.store import Ending, Job, Store
from bot.workers.choice import worker_of


def card_text(store: Store, config: Config, job: Job) -> str:
    is_done = job.ending is Ending.DONE
    mark = "✓" if is_done else {"active": "↻", "paused": "⏸", "ended": "✕"}[job.state]
    check = job.settings_as(GoalSettings).check
    proof = f"{code(shorten(check, 100))} passes and " if check else ""
    latest = job.last_error if job.failures and job.state == "active" else job.progress.latest
    bounds = " or ".join(limits(store, config, job)) or "a spending cap"
    worker = worker_of(config, store.chats.get(job.chat), job.settings)
    lines = (
        bold(f"{mark} Goal {job.name} · turn {turn_number(job)}"),
        escape(shorten(job.prompt, 200)),
        *(f"＋ {escape(shorten(subgoal, 80))}" for subgoal in job.progress.subgoals[:6]),
        *(f"✎ {escape(shorten(text, 80))}" for text in job.progress.amendments[-3:]),
        latest and f"\n{escape(latest)}\n",
        "Proven; see the receipt." if is_done else state_line(store, job),
        *(
            f"⚙ {code(shorten(each.command, 80))}"
            for each in store.processes.in_chat(job.chat)
            if each.job == job.id
        ),
        _branch_line(job),
        f"Spent {spent(job)} · {job.authority}{worker and f' · {escape(worker)}'}",
        "" if job.ended else f"Stops when {proof}the judge agrees, or at {escape(bounds)}.",
    )
    return "\n".join(filter(None, lines))


def turn_number(goal: Job) -> int:
    return max(goal.runs + (goal.state == "active"), 1)


def _branch_line(goal: Job) -> str:
    if not (branch := goal.settings_as(GoalSettings).branch):
        return ""
    return (
        f"Its branch {code(branch.name)} was {escape(branch.closed)}."
        if branch.closed
        else f"On the branch {code(branch.name)}"
    )


def branch_buttons(goal: Job) -> tuple[Button, ...]:
    branch = goal.settings_as(GoalSettings).branch
    labels = ("Merge", "Diff", "Discard") if branch and not branch.closed else ()
    return tuple(Button(label, f"/goal {label.lower()} --job {goal.ref}") for label in labels)
