"""The `follow_up` tool, with which the agent schedules read-only runs of its own."""

from itertools import pairwise

import msgspec

import scheduler
from bot.authority import Authority
from bot.chat_settings import zone_of
from bot.delivery.enqueue import warn
from bot.engine import job_state, questions
from bot.engine.context import RunContext, Runtime
from bot.jobs.creation import create
from bot.jobs.prompted.settings import FollowUpSettings
from bot.markup import bold, escape, shorten
from bot.sanitize import for_chat
from bot.store import CANCEL, Ending, Job
from bot.tools.tool import Outcome, ToolError

MAX_LIVE = 5  # in one chat
MAX_RUNS = 50  # in one chat, after a person last wrote in it
SHORTEST_REPEAT = 300


def follow_up(ctx: RunContext, when: str = "", prompt: str = "", cancel: str = "") -> Outcome:
    """Schedule a read-only run of your own, to check back later. `when` is like "in 20m",
    "at 17:30" or "every 1h". `cancel` names one of your follow-ups to end or replace."""
    store, chat = ctx.store, ctx.chat
    live = store.jobs.live_of_type(chat.id, FollowUpSettings)
    names = ", ".join(job.name for job in live) or "none"
    old = next((job for job in live if cancel.strip().lower() in (job.name, job.ref)), None)
    if cancel and not old:
        raise ToolError(f"You have no follow-up named {cancel}. Yours are: {names}.")
    if old and not (when or prompt):
        job_state.finish(ctx.runtime, old, Ending.CANCELLED, "the agent cancelled it")
        return Outcome(remark=f"Cancelled {old.name}.")
    prompt = prompt.strip() or (old.prompt if old else "")
    if not prompt:
        raise ToolError("Give a prompt that says what to check.")
    reading = _schedule(ctx, when)
    schedule = reading.schedule
    if len(live) - bool(old) >= MAX_LIVE:
        raise ToolError(f"This chat has {MAX_LIVE} follow-ups already: {names}. Cancel one first.")
    if chat.follow_ups >= MAX_RUNS:
        raise ToolError("This chat has used its follow-up runs until a person writes again.")
    if old:
        job_state.finish(ctx.runtime, old, Ending.CANCELLED, "the agent replaced it")
    is_once, own = isinstance(schedule, scheduler.Once), ctx.settings
    settings = FollowUpSettings(quiet=not is_once, until=reading.until, max_runs=reading.runs)
    settings.agent, settings.tools, settings.workspace = own.agent, own.tools, own.workspace
    settings.model, settings.worker = own.model, own.worker
    origin = msgspec.structs.replace(ctx.caused_origin, name="the agent")
    job = create(
        store, ctx.config, chat, origin, prompt, Authority.READ_ONLY, settings, schedule=schedule
    )
    first_at = scheduler.upcoming(schedule, store.now, 1)[0]
    first = scheduler.format_time(first_at, zone_of(ctx.config, settings), store.now)
    when = f"at {first}" if is_once else f"{scheduler.describe(schedule)}, from {first}"
    text = f"🕒 {bold(job.title)}, {escape(when)}: {escape(shorten(for_chat(prompt), 300))}"
    card = questions.job_offer(job, text, CANCEL.label, "cancel")
    questions.put(store, card, urgent=ctx.person_waits)
    return Outcome(remark=f"Scheduled as {job.name}, {when}. The chat was told.")


def _schedule(ctx: RunContext, when: str) -> scheduler.Reading:
    now, when, zone = ctx.store.now, when.strip(), zone_of(ctx.config, ctx.settings)
    try:
        style = scheduler.Style(is_reminder=True)
        parsed = scheduler.read_schedule(when, now, zone, style)
        # A bare "20m" from the agent means once, though from a person it may mean a repeat.
        is_bare = when[:1].isdigit() and when[-1:] in "smhd"
        reading = parsed.readings[0] if is_bare else scheduler.only_reading(parsed, now, zone)
    except scheduler.ScheduleError as error:
        raise ToolError(f'{error.cause} `when` is like "in 20m" or "every 1h".') from None
    times = scheduler.upcoming(reading.schedule, now, 64)
    if any(b - a < SHORTEST_REPEAT for a, b in pairwise(times)):
        raise ToolError("A follow-up cannot repeat more often than every 5m.")
    return reading


def count_run(runtime: Runtime, job: Job, *, is_last: bool) -> bool:
    """Count a follow-up's run against its chat's limit. Return False if the run may not start."""
    chat = runtime.store.chats.get(job.chat)
    chat.follow_ups += 1
    runtime.store.chats.save(chat)
    if chat.follow_ups == MAX_RUNS + 1:
        notice = f"The agent has had {MAX_RUNS} follow-up runs. It gets more once you write."
        warn(runtime.store, chat.id, notice)
    if chat.follow_ups > MAX_RUNS and is_last:
        job_state.finish(runtime, job, Ending.CANCELLED, "the chat had used its follow-up runs")
    return chat.follow_ups <= MAX_RUNS
