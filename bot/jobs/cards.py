"""Shows any job: as data for scripts, as a line in a list, and as a card with its buttons."""

from collections.abc import Sequence
from datetime import datetime

from msgspec import Struct

from bot.chat import Button, Post
from bot.chat_settings import zone_of
from bot.config import Config
from bot.delivery.cards import Card
from bot.jobs.describe import WAITS, Activity, activity_of, roughly
from bot.jobs.goal import card as goal_card
from bot.jobs.recurring import card as recurring_card
from bot.jobs.recurring.reminder import ReminderSettings
from bot.markup import bold, escape, shorten
from bot.store import Chat, Ending, Job, Store
from scheduler import Once, local, zone_in


class JobInfo(Struct, frozen=True):
    """A job as `--json` shows it."""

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


def info(store: Store, config: Config, job: Job) -> JobInfo:
    at, zone = store.triggers.next_wake(job), zone_of(config, job.settings)
    zone = zone_in(store.triggers.schedule(job), zone)
    return JobInfo(
        id=job.ref,
        name=job.name,
        kind=job.label,
        chat=store.chats.get(job.chat).address,
        state=job.state,
        activity=activity_of(store.runs.open_of(job.id), job),
        why=job.why,
        prompt=job.prompt,
        authority=job.authority,
        schedule=recurring_card.in_words(store, job, zone) or None,
        next_run=local(round(at), zone) if at else None,
        runs=job.runs,
        model_calls_saved=store.jobs.calls_saved(job),
        tokens=job.tokens,
        usd=round(job.usd, 6),
        last_error=job.last_error,
    )


def listing(
    store: Store, config: Config, jobs: Sequence[Job], *, with_next: bool = True
) -> tuple[list[str], list[JobInfo]]:
    """Turn `with_next` off for lines that must stay true as time passes."""
    infos = [info(store, config, job) for job in jobs]
    return [_line(store, *pair, with_next) for pair in zip(jobs, infos, strict=True)], infos


def _line(store: Store, job: Job, facts: JobInfo, with_next: bool) -> str:
    is_next = with_next and facts.activity != "waiting"
    wait = facts.next_run.timestamp() - store.now if facts.next_run and is_next else None
    state = "paused" if job.kind == "goal" and facts.activity == "off" else str(facts.activity)
    if facts.activity == "waiting":
        waits = (run.waits_for for run in store.runs.open_of(job.id) if run.waits_for)
        state = WAITS[next(waits)]
    parts = (
        facts.kind if facts.kind not in ("loop", "task", job.name) else "",
        f"ended: {shorten(job.why, 60)}" if job.ended else state,
        f"turn {goal_card.turn_number(job)}" if job.kind == "goal" else facts.schedule,
        "" if wait is None else f"in {roughly(wait)}",
        f"wakes {store.jobs.get(job.loop).name}" if job.loop and not job.ended else "",
    )
    error = f"\n  ⚠️ {escape(shorten(job.last_error, 120))}" if job.last_error else ""
    return f"{bold(job.name)} · {escape(' · '.join(filter(None, parts)))}{error}"


def job_card(store: Store, config: Config, _: Chat, number: int) -> Card | None:
    if not (job := store.jobs.find(number)):
        return None
    switch = "Pause" if job.state == "active" else "Resume"
    if job.kind == "goal":
        text = goal_card.card_text(store, config, job)
        verbs = {switch: switch.lower(), "Clear": "cancel"}
    elif isinstance(job.settings, ReminderSettings):
        text = recurring_card.card_text(store, config, job)
        can_switch = job.state != "active" or not isinstance(store.triggers.schedule(job), Once)
        verbs = ({switch: switch.lower()} if can_switch else {}) | {"Cancel reminder": "cancel"}
    else:
        text = recurring_card.card_text(store, config, job)
        verbs = {"Run now": "run", switch: switch.lower(), "History": "history"}
    buttons = tuple(Button(label, f"/job {verb} {job.ref}") for label, verb in verbs.items())
    if job.ended:
        is_unproven = job.kind == "goal" and job.ending is not Ending.DONE  # so it has no receipt
        buttons = goal_card.branch_buttons(job) if is_unproven else ()
    return Card(Post(text, buttons), live=bool(buttons))
