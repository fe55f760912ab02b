"""How jobs are shown: as data, as a line in a list, and as a card."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal
from zoneinfo import ZoneInfo

from msgspec import Struct
from msgspec.structs import replace

from bot.chat import Button, Post
from bot.chat_settings import zone_of
from bot.engine.desk import Card, Desk
from bot.jobs.goal.run import DONE
from bot.markup import bold, code, count, dollars, escape, shorten
from bot.sanitize import for_chat
from bot.store.chats import Chat
from bot.store.jobs import Job, Rules
from bot.store.runs import Run
from scheduler import Cron, Every, Once, Schedule, describe, format_duration, format_time, upcoming

Activity = Literal["running", "waiting", "idle", "off", "ended"]
AUTO_START = Every(600)  # until an `auto` loop first picks its wait
_WAITS = {
    "person": "waiting for you",
    "model": "waiting for the model",
    "cap": "waiting at a spending cap",
    "budget": "waiting for more budget",
    "retry": "waiting to try again",
}


class JobInfo(Struct, frozen=True):
    """A job, for scripts."""

    id: str
    name: str
    kind: str
    chat: str
    state: str
    activity: Activity
    why: str
    prompt: str
    authority: str
    schedule: str | None
    next_run: datetime | None
    runs: int
    model_calls_saved: int
    tokens: int
    usd: float
    last_error: str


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


def schedule_of(desk: Desk, job: Job) -> Schedule | None:
    trigger = desk.store.triggers.schedule_of(job.id)
    return trigger.schedule if trigger else None


def in_zone(schedule: Schedule | None, zone: str) -> Schedule | None:
    """A cron's times of day move with the zone; a moment stays the same moment."""
    return replace(schedule, zone=zone) if isinstance(schedule, Cron | Once) else schedule


def in_words(desk: Desk, job: Job) -> str:
    schedule = schedule_of(desk, job)
    if job.rules.auto:
        return "at its own pace"
    if isinstance(schedule, Once):
        return f"once, {format_time(schedule.at, schedule.zone, desk.now)}"
    return describe(schedule) if schedule else ""


def info(desk: Desk, job: Job) -> JobInfo:
    at = desk.store.triggers.next_wake(job)
    return JobInfo(
        id=job.ref,
        name=job.name,
        kind=job.label,
        chat=desk.store.chats.get(job.chat).address,
        state=job.state,
        activity=activity_of(desk.store.runs.open_of(job.id), job),
        why=job.why,
        prompt=job.prompt,
        authority=job.authority,
        schedule=in_words(desk, job) or None,
        next_run=datetime.fromtimestamp(round(at), ZoneInfo(zone_of(desk, job.rules)))
        if at
        else None,
        runs=job.runs,
        model_calls_saved=job.saved,
        tokens=job.tokens,
        usd=round(job.usd, 6),
        last_error=job.last_error,
    )


def listing(
    desk: Desk, jobs: Sequence[Job], *, with_next: bool = True
) -> tuple[list[str], list[JobInfo]]:
    """`with_next` is off where the lines have to stay true as time passes."""
    infos = [info(desk, job) for job in jobs]
    return [_line(desk, *pair, with_next) for pair in zip(jobs, infos, strict=True)], infos


def _line(desk: Desk, job: Job, facts: JobInfo, with_next: bool) -> str:
    is_next = with_next and facts.activity != "waiting"
    wait = facts.next_run.timestamp() - desk.now if facts.next_run and is_next else None
    state = "paused" if job.kind == "goal" and facts.activity == "off" else str(facts.activity)
    if facts.activity == "waiting":
        waits = (run.waits_for for run in desk.store.runs.open_of(job.id) if run.waits_for)
        state = _WAITS[next(waits)]
    parts = (
        facts.kind if facts.kind not in ("loop", "task", job.name) else "",
        f"ended: {shorten(job.why, 60)}" if job.ended else state,
        f"turn {_turn(job)}" if job.kind == "goal" else facts.schedule,
        "" if wait is None else f"in {_roughly(wait)}",
        f"wakes {desk.store.jobs.get(job.rules.loop).name}"
        if job.rules.loop and not job.ended
        else "",
    )
    error = f"\n  ⚠️ {escape(shorten(job.last_error, 120))}" if job.last_error else ""
    return f"{bold(job.name)} · {escape(' · '.join(filter(None, parts)))}{error}"


def _turn(goal: Job) -> int:
    return max(goal.runs + (goal.state == "active"), 1)


def _roughly(seconds: float) -> str:
    return format_duration(round(seconds / 60) * 60 if seconds >= 59 else max(seconds, 1))


def _next_times(desk: Desk, schedule: Schedule, rules: Rules, zone: str) -> list[float]:
    """The next three at which it would really run."""
    slots = upcoming(schedule, desk.now, 1500 if rules.active else 3)
    within = (at for at in slots if not rules.active or rules.active.contains(at, zone))
    return [at for at in within if not 0 < rules.until <= at][: min(rules.max_runs or 3, 3)]


def timetable(desk: Desk, schedule: Schedule, rules: Rules, *, at_once: bool = False) -> str:
    """A schedule in words, with its zone and its next three times. It is plain text."""
    zone = zone_of(desk, rules)
    moments = _next_times(desk, schedule, rules, zone)
    if isinstance(schedule, Every) and schedule.seconds >= 300:
        moments = [at // 60 * 60 for at in moments]
    parts = [format_time(at, zone, desk.now).rpartition(" ") for at in moments]
    times = [
        clock if number and day == parts[number - 1][0] else f"{day} {clock}"
        for number, (day, _, clock) in enumerate(parts)
    ]
    if isinstance(schedule, Once):
        wait = _roughly(schedule.at - desk.now)
        return f"Once: {format_time(schedule.at, zone, desk.now)} ({zone}), in {wait}."
    if not times:
        return (
            f"Runs {'now only' if at_once else 'at no time soon'}: {describe(schedule)} ({zone})."
        )
    if at_once:
        return f"Runs now, then {describe(schedule)} ({zone}).\nNext: about {', '.join(times)}."
    return f"Runs {describe(schedule)} ({zone}).\nNext: {', '.join(times)}."


def limits(desk: Desk, job: Job) -> list[str]:
    rules = job.rules
    parts = (
        job.progress.last_turn and f"turn {job.progress.last_turn}",
        rules.max_runs and count(rules.max_runs, "run"),
        rules.until and format_time(rules.until, zone_of(desk, job.rules), desk.now),
        rules.max_cost and dollars(rules.max_cost * rules.budgets),
        rules.max_tokens and f"{rules.max_tokens * rules.budgets:,} tokens",
    )
    return [part for part in parts if isinstance(part, str)]


def view(desk: Desk, _: Chat, subject: str) -> Card | None:
    if not (job := desk.store.jobs.find(int(subject))):
        return None
    text = _goal_text(desk, job) if job.kind == "goal" else _job_text(desk, job)
    return Card(Post(text, () if job.ended else _buttons(job)), live=not job.ended)


def _buttons(job: Job) -> tuple[Button, ...]:
    switch = "Pause" if job.state == "active" else "Resume"
    if job.kind == "goal":
        actions = {switch: switch.lower(), "Clear": "cancel"}
    else:
        actions = {"Run now": "run", switch: switch.lower(), "History": "history"}
    return tuple(Button(label, f"/job {verb} {job.ref}") for label, verb in actions.items())


def _standstill(desk: Desk, job: Job) -> str:
    if job.state != "active":
        return escape(f"{job.state.capitalize()}: {for_chat(shorten(job.why, 300))}")
    waits = [run.waits_for for run in desk.store.runs.begun_in(job.thread) if run.waits_for]
    return f"⏳ {_WAITS[waits[0]].capitalize()}" if waits else ""


def _spent(job: Job) -> str:
    return escape(f"{dollars(job.usd)} · {job.tokens:,} tokens")


def _goal_text(desk: Desk, job: Job) -> str:
    is_done = job.why == DONE
    mark = "✓" if is_done else {"active": "↻", "paused": "⏸", "ended": "✕"}[job.state]
    proof = f"{code(shorten(job.rules.check, 100))} passes and " if job.rules.check else ""
    latest = job.last_error if job.failures and job.state == "active" else job.progress.latest
    bounds = " or ".join(limits(desk, job)) or "a spending cap"
    lines = (
        bold(f"{mark} Goal {job.name} · turn {_turn(job)}"),
        escape(shorten(job.prompt, 200)),
        *(f"＋ {escape(shorten(subgoal, 80))}" for subgoal in job.progress.subgoals[:6]),
        latest and f"\n{escape(latest)}\n",
        "Proven; see the receipt." if is_done else _standstill(desk, job),
        f"Spent {_spent(job)} · {job.authority}",
        "" if job.ended else f"Stops when {proof}the judge agrees, or at {escape(bounds)}.",
    )
    return "\n".join(filter(None, lines))


def choices_made(desk: Desk, job: Job) -> dict[str, str]:
    """The settings that a person chose, and that its schedule and limits do not show."""
    rules, is_task = job.rules, job.kind == "task" and job.rules.action == "prompt"
    flags = {
        "quiet": is_task and rules.quiet and not rules.label,
        "own thread": is_task and not rules.tail,
        "catches up": is_task and rules.catch_up,
        "posts nothing": not rules.announce,
        f"jitter {format_duration(rules.jitter)}": rules.jitter,
    }
    held = (row.what for row in desk.store.grants.held_by(job.chat, job.id))
    facts = {
        "Active": str(rules.active or ""),
        "Grants": ", ".join(shorten(grant.subject or grant.kind, 60) for grant in held),
        "Model": rules.model,
        "Agent": rules.agent,
        "Options": ", ".join(flag for flag, is_set in flags.items() if is_set),
    }
    return {name: fact for name, fact in facts.items() if fact}


def _job_text(desk: Desk, job: Job) -> str:
    store, rules, zone = desk.store, job.rules, zone_of(desk, job.rules)
    at, when = desk.store.triggers.next_wake(job), in_words(desk, job)
    timers = (
        [in_words(desk, timer) for timer in store.jobs.timers_of(job)] if job.kind == "loop" else []
    )
    facts = {
        "Schedule": (when or timers) and f"{'; '.join(filter(None, [when, *timers]))} ({zone})",
        "Next": at and format_time(at, zone, desk.now),
        "Checklist": rules.checklist,
        "Wakes": rules.loop and not job.ended and store.jobs.get(rules.loop).name,
        "Authority": not (rules.loop or rules.action == "remind") and str(job.authority),
        **choices_made(desk, job),
        "Tools": rules.tools is not None and (", ".join(rules.tools) or "none"),
        "Stops at": " or ".join(limits(desk, job)),
        "Note": for_chat(shorten(job.note, 200)),
        "Last error": shorten(job.last_error, 300),
    }
    lines = (
        f"{bold(job.title)} · {code(job.ref)}",
        code(shorten(rules.script, 300)) if rules.script else escape(shorten(job.prompt, 400)),
        _standstill(desk, job),
        *(
            f"{name}: {escape(fact)}"
            for name, fact in facts.items()
            if fact and isinstance(fact, str)
        ),
        *(
            f"Probe: {code(shorten(probe.target, 100))}{' (blind)' if probe.blind else ''}"
            for probe in store.probes.of(job.id)
        ),
        f"{count(job.runs, 'run')} · {count(job.saved, 'model call')} saved · {_spent(job)}",
        f"Started by {escape(job.origin.name)}",
    )
    return "\n".join(filter(None, lines))
