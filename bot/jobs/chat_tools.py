"""Tools that any run has, and that act on the chat and not on the machine."""

from collections.abc import Sequence
from itertools import pairwise

import msgspec

from bot.agent.steps import NeedsAnswer
from bot.authority import Authority
from bot.chat_settings import zone_of
from bot.engine import questions
from bot.engine.context import RunContext
from bot.engine.job_state import finish
from bot.jobs.creation import create
from bot.markup import bold, clip, escape, shorten
from bot.sanitize import for_chat
from bot.store.jobs import Job, Rules
from bot.store.questions import Choice, Invocation, Question
from bot.tools.tool import FunctionTool, Outcome, ToolError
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

CHOICES = 8
NOTE_SIZE = 2000
FOLLOW_UP = "follow-up"
FOLLOW_UPS = 5  # live in one chat
FOLLOW_UP_RUNS = 50  # in one chat, after a person last wrote in it
SHORTEST_REPEAT = 300


def ask(ctx: RunContext, question: str, choices: Sequence[str] = ()) -> Outcome:
    """Ask a person, and wait for the answer. Give short choices where they fit."""
    if not question.strip():
        raise ToolError("The question is empty.")
    if len(choices) > CHOICES:
        raise ToolError(f"Give at most {CHOICES} choices.")
    who = f"{bold(ctx.owner.title)} asks:\n" if ctx.owner else ""
    labels = (shorten(ctx.desk.clean(for_chat(choice)), 60) for choice in choices)
    text = f"❓ {who}{clip(for_chat(question), 3000)}"
    raise NeedsAnswer(text, tuple(dict.fromkeys(filter(None, labels))))


def note(ctx: RunContext, text: str) -> Outcome:
    """Keep a short note for this job's next runs, in place of the last one."""
    if len(text) > NOTE_SIZE:
        raise ToolError(f"A note holds {NOTE_SIZE} characters; this has {len(text)}.")
    ctx.job.note = text.strip()
    ctx.desk.store.jobs.save(ctx.job)
    return Outcome(remark="Noted.")


def follow_up(ctx: RunContext, when: str = "", prompt: str = "", cancel: str = "") -> Outcome:
    """Schedule a read-only run of your own, to check back later. `when` is like "in 20m",
    "at 17:30" or "every 1h". `cancel` names one of your follow-ups to end or replace."""
    desk, chat = ctx.desk, ctx.chat
    mine = desk.store.jobs.live_labelled(chat.id, "task", FOLLOW_UP)
    old = _own(mine, cancel) if cancel else None
    if old and not (when or prompt):
        finish(desk, old, "the agent cancelled it")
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
        finish(desk, old, "the agent replaced it")
    given = ctx.rules
    rules = Rules(
        label=FOLLOW_UP, tail=True, retries=True, quiet=isinstance(schedule, Every | Cron)
    )
    rules.agent, rules.tools, rules.workspace = given.agent, given.tools, given.workspace
    origin = msgspec.structs.replace(ctx.onward, name="the agent")
    job = create(desk, chat, origin, "task", prompt, Authority.READ_ONLY, rules, schedule=schedule)
    first = format_time(upcoming(schedule, desk.now, 1)[0], zone_of(desk, job.rules), desk.now)
    when = f"at {first}" if isinstance(schedule, Once) else f"{describe(schedule)}, from {first}"
    card = Question(
        kind="offer",
        chat=chat.id,
        job=job.id,
        text=f"🕒 {bold(job.title)}, {escape(when)}: {escape(shorten(for_chat(prompt), 300))}",
        choices=(Choice(questions.CANCEL, Invocation(f"/job cancel {job.ref}")),),
    )
    questions.put(desk, card, urgent=ctx.is_awaited)
    return Outcome(remark=f"Scheduled as {job.name}, {when}. The chat was told.")


def _own(mine: list[Job], name: str) -> Job:
    if job := next((job for job in mine if name.strip().lower() in (job.name, job.ref)), None):
        return job
    names = ", ".join(job.name for job in mine) or "none"
    raise ToolError(f"You have no follow-up named {name}. Yours are: {names}.")


def _schedule(ctx: RunContext, when: str) -> Schedule:
    now, when = ctx.desk.now, when.strip()
    try:
        # A bare "20m" means once, where from a person it would mean a repeat.
        typed = f"in {when}" if when[:1].isdigit() and when[-1:].isalpha() else when
        schedule = whole_schedule(typed, now, zone_of(ctx.desk, ctx.rules))
    except ScheduleError as error:
        raise ToolError(f'{error.cause} `when` is like "in 20m" or "every 1h".') from None
    times = upcoming(schedule, now, 64)
    if any(b - a < SHORTEST_REPEAT for a, b in pairwise(times)):
        raise ToolError("A follow-up cannot repeat more often than every 5m.")
    return schedule


ASK, NOTE, FOLLOW_UP_TOOL = FunctionTool(ask), FunctionTool(note), FunctionTool(follow_up)
