"""The words that all cards and lists use for a job's state, limits and cost."""

from typing import Literal

from bot.chat_settings import zone_of
from bot.config import Config
from bot.markup import code, dollars, escape, shorten
from bot.sanitize import for_chat
from bot.store import Job, Run, Store
from scheduler import format_duration, format_time

Activity = Literal["running", "waiting", "idle", "off", "ended"]
WAITS = {
    "person": "waiting for you",
    "model": "waiting for the model",
    "cap": "waiting at a spending cap",
    "budget": "waiting for more budget",
    "retry": "waiting to try again",
    "change": "waiting for a change",
}


def activity_of(runs: list[Run], job: Job | None = None) -> Activity:
    if job and job.ended:
        return "ended"
    if any(run.state == "running" for run in runs):
        return "running"
    if any(run.state == "waiting" for run in runs):
        return "waiting"
    if job and job.state == "paused":
        return "off"
    return "running" if any(run.due is None for run in runs) else "idle"


def roughly(seconds: float) -> str:
    return format_duration(round(seconds / 60) * 60 if seconds >= 59 else max(seconds, 1))


def limits(store: Store, config: Config, job: Job) -> list[str]:
    settings = job.settings
    parts = (
        settings.count_limit(job),
        settings.until and format_time(settings.until, zone_of(config, job.settings), store.now),
        settings.max_cost and dollars(settings.max_cost * settings.budgets),
        settings.max_tokens and f"{settings.max_tokens * settings.budgets:,} tokens",
    )
    return [part for part in parts if part and isinstance(part, str)]


def state_line(store: Store, job: Job) -> str:
    if job.state != "active":
        return escape(f"{job.state.capitalize()}: {for_chat(shorten(job.why, 300))}")
    runs = [run for run in store.runs.begun_in(job.thread) if run.waits_for or run.doing]
    if not runs:
        return ""
    if runs[0].memo:
        return f"⏳ Waiting for {escape(runs[0].doing)}"
    return (
        f"⏳ {WAITS[runs[0].waits_for].capitalize()}"
        if runs[0].waits_for
        else f"▶ {code(runs[0].doing)}"
    )


def spent(job: Job) -> str:
    parts = []
    for name, amount, text in (
        ("cost", job.usd, dollars(job.usd)),
        ("tokens", job.tokens, f"{job.tokens:,} tokens"),
    ):
        unknown = f"{text} + the worker's, unknown" if amount else f"{name} unknown"
        parts.append(unknown if name in job.settings.unknown_spend else text)
    return escape(" · ".join(parts))
