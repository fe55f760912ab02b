"""What happens when a job's time comes."""

import random

from bot.authority import Origin
from bot.chat_settings import zone_of
from bot.delivery.enqueue import warn
from bot.engine import questions
from bot.engine.desk import Desk
from bot.engine.events import Event, emit
from bot.engine.job_state import arm, finish
from bot.engine.queue import wake_job
from bot.jobs.chat_tools import FOLLOW_UP, FOLLOW_UP_RUNS
from bot.jobs.recurring.run import finish_and_tell, is_tick
from bot.markup import bold
from bot.store.jobs import Job, Trigger
from bot.store.questions import Choice, Invocation, Question
from bot.store.runs import Wake
from scheduler import Cron, Every, Once, Schedule, describe, format_time, next_time, runs_per_day

GRACE = 60  # seconds by which a slot may be late and not be missed


def tick(desk: Desk, trigger: Trigger) -> None:
    job, schedule, now = desk.store.jobs.get(trigger.job), trigger.schedule, desk.now
    assert trigger.next_at is not None
    is_owed = isinstance(schedule, Once) and trigger.next_at == schedule.at
    if not schedule or (0 < job.rules.until <= now and not is_owed):
        finish_and_tell(desk, job, "it reached its end time")
        return
    slot = _latest_slot(schedule, trigger.next_at, now)
    trigger.fired_at = slot
    keeps_step = isinstance(schedule, Every) and not job.rules.rests
    arm(desk, trigger, slot if keeps_step else now)
    if any(is_tick(run) for run in desk.store.runs.open_of(job.id)) and not is_owed:
        return
    if (
        job.rules.active
        and not job.rules.active.contains(
            now if job.rules.catch_up else slot, zone_of(desk, job.rules)
        )
        and not is_owed
    ):
        return
    if now - slot >= GRACE and not (job.rules.catch_up or is_owed):
        if runs_per_day(schedule, now) <= 1:
            _offer_missed(desk, job, slot)
    elif job.label != FOLLOW_UP or _count_follow_up(desk, job, is_last=is_owed):
        start(desk, job, schedule, slot=f"{trigger.id}@{slot}")


def start(desk: Desk, job: Job, schedule: Schedule, slot: str | None = None) -> None:
    if slot and desk.store.runs.slot_is_used(slot):
        return
    due = desk.now + random.uniform(0, job.rules.jitter) if job.rules.jitter else None
    why = Wake("schedule", f"timer ({describe(schedule)})")
    run = wake_job(desk, job, why, Origin(), due=due, slot=slot)
    thread = desk.store.jobs.get(job.rules.loop).thread if job.rules.loop else job.thread
    emit(desk, job.chat, Event("timer", job.name, {"job": job.name}, run.origin, thread))


def _latest_slot(schedule: Schedule, first: float, now: float) -> float:
    """Slots that passed during downtime or sleep collapse into one."""
    if isinstance(schedule, Every):
        return first + (now - first) // schedule.seconds * schedule.seconds
    if isinstance(schedule, Cron) and now - first >= GRACE:
        recent = next_time(schedule, now - GRACE)
        return recent if recent and recent <= now else first
    return first


def _offer_missed(desk: Desk, job: Job, slot: float) -> None:
    when = format_time(slot, zone_of(desk, job.rules), desk.now)
    card = Question(
        kind="offer",
        chat=job.chat,
        job=job.id,
        text=f"⏭ {bold(job.title)} missed its run of {when}, while keepat was down or asleep.",
        choices=(Choice("Run now", Invocation(f"/job run {job.ref}")),),
    )
    questions.put(desk, card)


def _count_follow_up(desk: Desk, job: Job, *, is_last: bool) -> bool:
    """Whether the agent may have one more run of its own scheduling."""
    chat = desk.store.chats.get(job.chat)
    chat.follow_ups += 1
    desk.store.chats.save(chat)
    if chat.follow_ups == FOLLOW_UP_RUNS + 1:
        notice = f"The agent has had {FOLLOW_UP_RUNS} follow-up runs. It gets more once you write."
        warn(desk, chat.id, notice)
    if chat.follow_ups > FOLLOW_UP_RUNS and is_last:
        finish(desk, job, "the chat had used its follow-up runs")
    return chat.follow_ups <= FOLLOW_UP_RUNS
