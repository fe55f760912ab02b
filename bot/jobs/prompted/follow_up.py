"""The `follow_up` tool, with which the agent schedules read-only runs of its own."""

from itertools import pairwise

import msgspec

from bot.authority import Authority
from bot.chat_settings import zone_of
from bot.delivery.enqueue import warn
from bot.engine import questions
from bot.engine.context import RunContext, Runtime
from bot.engine.job_state import finish
from bot.jobs.creation import create
from bot.jobs.prompted.settings import FollowUpSettings
from bot.markup import bold, escape, shorten
from bot.sanitize import for_chat
from bot.store import CANCEL, Choice, Ending, Invocation, Job, Question
from bot.tools.tool import Outcome, ToolError
from scheduler import (
    Cron,
    Every,
    Once,
    Schedule,
    ScheduleError,
    describe,
    format_time,
    upcoming,
    whole_schedule,
)

FOLLOW_UPS = 5  # live in one chat
FOLLOW_UP_RUNS = 50  # in one chat, after a person last wrote in it
SHORTEST_REPEAT = 300


def follow_up(ctx: RunContext, when: str = "", prompt: str = "", cancel: str = "") -> Outcome:
    """Schedule a read-only run of your own, to check back later. `when` is like "in 20m",
    "at 17:30" or "every 1h". `cancel` names one of your follow-ups to end or replace."""
    store, chat = ctx.store, ctx.chat
    mine = store.jobs.live_of_type(chat.id, FollowUpSettings)
    old = _named(mine, cancel) if cancel else None
    if old and not (when or prompt):
        finish(ctx.runtime, old, Ending.CANCELLED, "the agent cancelled it")
        return Outcome(remark=f"Cancelled {old.name}.")
    prompt = prompt.strip() or (old.prompt if old else "")
    if not prompt:
        raise ToolError("Give a prompt that says what to check.")
    schedule = _schedule(ctx, when)
    if len(mine) - bool(old) >= FOLLOW_UPS:
        names = ", ".join(job.name for job in mine)
        raise ToolError(
            f"This chat has {FOLLOW_UPS} follow-ups already: {names}. Cancel one first."
        )
    if chat.follow_ups >= FOLLOW_UP_RUNS:
        raise ToolError("This chat has used its follow-up runs until a person writes again.")
    if old:
        finish(ctx.runtime, old, Ending.CANCELLED, "the agent replaced it")
    given = ctx.settings
    settings = FollowUpSettings(quiet=isinstance(schedule, Every | Cron))
    settings.agent, settings.tools, settings.workspace = given.agent, given.tools, given.workspace
    origin = msgspec.structs.replace(ctx.caused_origin, name="the agent")
    job = create(
        store, ctx.config, chat, origin, prompt, Authority.READ_ONLY, settings, schedule=schedule
    )
    first = format_time(
        upcoming(schedule, store.now, 1)[0], zone_of(ctx.config, job.settings), store.now
    )
    when = f"at {first}" if isinstance(schedule, Once) else f"{describe(schedule)}, from {first}"
    card = Question(
        kind="offer",
        chat=chat.id,
        job=job.id,
        text=f"🕒 {bold(job.title)}, {escape(when)}: {escape(shorten(for_chat(prompt), 300))}",
        choices=(Choice(CANCEL.label, Invocation(f"/job cancel {job.ref}")),),
    )
    questions.put(store, card, urgent=ctx.person_waits)
    return Outcome(remark=f"Scheduled as {job.name}, {when}. The chat was told.")


def _named(mine: list[Job], name: str) -> Job:
    if job := next((job for job in mine if name.strip().lower() in (job.name, job.ref)), None):
        return job
    names = ", ".join(job.name for job in mine) or "none"
    raise ToolError(f"You have no follow-up named {name}. Yours are: {names}.")


def _schedule(ctx: RunContext, when: str) -> Schedule:
    now, when = ctx.store.now, when.strip()
    try:
        # A bare "20m" means once, where from a person it would mean a repeat.
        typed = f"in {when}" if when[:1].isdigit() and when[-1:].isalpha() else when
        schedule = whole_schedule(typed, now, zone_of(ctx.config, ctx.settings))
    except ScheduleError as error:
        raise ToolError(f'{error.cause} `when` is like "in 20m" or "every 1h".') from None
    times = upcoming(schedule, now, 64)
    if any(b - a < SHORTEST_REPEAT for a, b in pairwise(times)):
        raise ToolError("A follow-up cannot repeat more often than every 5m.")
    return schedule


def count_run(runtime: Runtime, job: Job, *, is_last: bool) -> bool:
    """Count a follow-up's run against its chat's limit. False if the run may not start."""
    chat = runtime.store.chats.get(job.chat)
    chat.follow_ups += 1
    runtime.store.chats.save(chat)
    if chat.follow_ups == FOLLOW_UP_RUNS + 1:
        notice = f"The agent has had {FOLLOW_UP_RUNS} follow-up runs. It gets more once you write."
        warn(runtime.store, chat.id, notice)
    if chat.follow_ups > FOLLOW_UP_RUNS and is_last:
        finish(runtime, job, Ending.CANCELLED, "the chat had used its follow-up runs")
    return chat.follow_ups <= FOLLOW_UP_RUNS
