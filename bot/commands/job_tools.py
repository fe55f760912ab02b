"""The tools with which the agent schedules, changes and cancels jobs that a person asks for."""

import re
from collections.abc import Sequence
from typing import Literal, cast

from msgspec.structs import replace

import scheduler
from bot.agent.prompts import prompt
from bot.authority import Exposure
from bot.chat_settings import zone_of
from bot.commands import scheduling
from bot.commands.proposals import COMMAND_SIZE, caller_for, offer, propose
from bot.commands.tasks import STYLES
from bot.engine import questions
from bot.engine.context import RunContext
from bot.errors import Refusal
from bot.jobs.finding import match_job, nearest_job
from bot.jobs.recurring.reminder import ReminderSettings
from bot.jobs.stated_time import stated_time
from bot.lazy_regex import lazy_regex
from bot.markup import bold, escape, plain, shorten
from bot.store import CANCEL, Invocation, Job
from bot.tools.tool import FunctionTool, Outcome, ToolError
from scheduler import Certainty, Once, Reading, Style

MAX_AT_ONCE = 20  # reminders set or changed without a tap, in one run

_ASKS_FOR_REMINDER = lazy_regex(r"(?i)remind|forget|\b(?:ping|nudge|wake|alert) (?:me|us)\b")
_ORDERS_THE_AGENT = lazy_regex(
    r"(?i)\b(?:me|us)\b|^(?:summari[sz]e|fetch|report)\b|\w\.[a-z]{2,4}\b"
)
_SECOND_WISH = lazy_regex(r"(?i)\b(?:and|also|with|but|say|text|not|plus)\b|[\"“]")
Kind = Literal["reminder", "task", "watch"]
_UNSAID = cast(Kind, "")  # `Kind | None` would give a nested schema, which small models get wrong
_COMMANDS = {"reminder": "remind", "task": "task", "watch": "watch"}


def schedule(ctx: RunContext, when: str, what: str, kind: Kind = _UNSAID) -> Outcome:
    """Create a new reminder, task or watch, for later or on a repeat. Copy `when` from the person's
    words. For a task, you do `what`; a reminder only shows it; a watch reports only changes."""
    if not (what := what.strip()) or len(what) > COMMAND_SIZE:
        raise ToolError(f"`what` says what to do, in at most {COMMAND_SIZE} characters.")
    if unread := ctx.run.wake.unread:  # the person's own command, whose time the model translated
        command, noun = unread, unread.line[1:].replace("remind", "reminder")
    else:
        if kind == "reminder" and _ORDERS_THE_AGENT.search(what) and not _asked_for_reminder(ctx):
            kind = "task"  # small models call everything a reminder
        is_once = not kind and _is_once(ctx, when)
        noun = kind or ("reminder" if is_once or _asked_for_reminder(ctx) else "task")
        command = Invocation(f"/{_COMMANDS[noun]}")
    zone = scheduler.parse_zone(command.options.get("tz", [ctx.config.timezone])[-1])
    readings = _readings(ctx, when, zone, STYLES.get(command.line[1:], Style()), what)
    readings = readings if unread else _with_their_time(ctx, when, readings, zone)
    ways = _ways(ctx, replace(command, options=command.options | {"prompt": [what]}), readings)
    if noun == "reminder" and len(ways) == 1 and not unread and _needs_no_tap(ctx):
        return _run_now(ctx, *ways.values())
    return offer(ctx, f"💡 {bold(f'New {noun}')}: {escape(what)}", ways)


def change_job(ctx: RunContext, name: str, when: str = "", what: str = "") -> Outcome:
    """Change an existing reminder or job. Give only what changes: `when` is its new time, or
    "pause" or "resume"; `what` is its new text."""
    job, is_guess = _job_meant(ctx, name)
    if not (when.strip() or what.strip()):
        raise ToolError("Give `when` or `what`.")
    if (verb := when.strip().lower()) in ("pause", "resume"):
        ways = {"": Invocation(f"/job {verb} {job.ref}")}
        return _act_on(ctx, job, verb.capitalize(), ways, is_guess)
    if job.kind not in ("task", "loop"):
        raise ToolError(f"A {job.label} is changed with its own command: /help {job.kind}.")
    if _asks_only_for(when, ctx.run.wake.text):
        what = ""  # a small model makes up a new text
    options = {"yes": [""]} | ({"prompt": [what]} if what.strip() else {})
    command = Invocation(f"/{job.kind} edit {job.ref}", options)
    if not when.strip():
        return _act_on(ctx, job, "Change", {"": command}, is_guess)
    is_reminder = isinstance(job.settings, ReminderSettings)
    style = Style(is_reminder=is_reminder, replaces=ctx.store.triggers.schedule(job))
    readings = _readings(ctx, when, zone_of(ctx.config, job.settings), style, what or job.prompt)
    return _act_on(ctx, job, "Change", _ways(ctx, command, readings), is_guess)


def cancel_job(ctx: RunContext, name: str) -> Outcome:
    """Stop an existing reminder or job for good."""
    job, is_guess = _job_meant(ctx, name)
    return _act_on(ctx, job, "Cancel", {"": Invocation(f"/job cancel {job.ref}")}, is_guess)


def _job_meant(ctx: RunContext, name: str) -> tuple[Job, bool]:
    """The job, and whether it is only a guess, which the person has to confirm."""
    try:
        return match_job(ctx.store, ctx.chat.id, name), False
    except Refusal:
        if job := nearest_job(ctx.store, ctx.chat.id, name):
            return job, True
        raise


def _asks_only_for(when: str, said: str) -> bool:
    """Whether the message holds this time of day, and nothing that joins a second wish to it."""
    number = re.search(r"[1-9][\d:]*", when.replace(":00", ""))
    return bool(number and number[0] in said and not _SECOND_WISH.search(said))


def _readings(ctx: RunContext, when: str, zone: str, style: Style, what: str) -> Sequence[Reading]:
    """What `when` may mean. If there is more than one, the person chooses."""
    when = when.strip()
    if re.fullmatch(r"(\d+[dhms])+", when) and style.is_reminder:
        when = f"in {when}"
    elif when.isdecimal() and style.replaces:
        when = f"at {when}"
    try:
        parsed = scheduler.read_schedule(when, ctx.store.now, zone, style, what)
    except scheduler.ScheduleError as error:
        examples = '"in 20 minutes", "friday at 3pm" or "every weekday at 9am"'
        raise ToolError(f"{error.cause} `when` is like {examples}, in English.") from None
    return parsed.readings if parsed.certainty is Certainty.UNSURE else parsed.readings[:1]


def _with_their_time(
    ctx: RunContext, when: str, readings: Sequence[Reading], zone: str
) -> Sequence[Reading]:
    """If the call gives another time than the message states, the person chooses."""
    journal = ctx.journal
    is_one_of_several = journal.replies[-1].detail.calls[1:] or journal.succeeded(schedule.__name__)
    theirs = None if is_one_of_several else stated_time(ctx.run.wake.text, ctx.store.now, zone)
    if not theirs or theirs.text.lower() in when.lower():
        return readings
    if any(each.schedule == theirs.schedule for each in readings):
        return readings
    return [replace(theirs, text=""), *readings]


def _is_once(ctx: RunContext, when: str) -> bool:
    first = _readings(ctx, when, ctx.config.timezone, STYLES["remind"], "")[0]
    return isinstance(first.schedule, Once)


def _ways(
    ctx: RunContext, command: Invocation, readings: Sequence[Reading]
) -> dict[str, Invocation]:
    """The command for each reading, by its label."""
    labels = scheduling.labels(readings, ctx.store.now, ctx.config.timezone)
    options = ({scheduling.READING: [scheduling.as_option(each)]} for each in readings)
    commands = (replace(command, options=command.options | each) for each in options)
    return dict(zip(labels, commands, strict=True))


def _asked_for_reminder(ctx: RunContext) -> bool:
    return bool(_ASKS_FOR_REMINDER.search(ctx.run.wake.text))


def _needs_no_tap(ctx: RunContext) -> bool:
    """Whether the wish is the person's own, and not that of a page or a forwarded message."""
    entries = ctx.journal.entries
    if sum("job" in entry.detail.data for entry in entries) >= MAX_AT_ONCE:
        return False
    has_read = any(Exposure.OUTSIDE in entry.detail.exposure for entry in entries)
    return _asked_for_reminder(ctx) or not has_read


def _act_on(
    ctx: RunContext, job: Job, verb: str, ways: dict[str, Invocation], is_guess: bool
) -> Outcome:
    is_own = isinstance(job.settings, ReminderSettings) and job.origin.who == ctx.run.origin.who
    if is_own and not is_guess and len(ways) == 1 and _needs_no_tap(ctx):
        return _run_now(ctx, *ways.values())
    about = f"\n{escape(shorten(job.prompt, 200))}" if job.prompt else ""
    return offer(ctx, f"💡 {verb} the {job.label} {bold(job.name)}?{about}", ways)


def _run_now(ctx: RunContext, invocation: Invocation) -> Outcome:
    caller = caller_for(ctx)
    caller.rehearse(invocation)  # a refusal half-way through must leave nothing behind
    result = caller.execute(caller, invocation)
    job = ctx.store.jobs.with_ref(result.data.id, ctx.chat.id)[0]
    if job.ended:
        ctx.post(result.text)
    else:
        card = questions.job_offer(job, result.text, f"{CANCEL.label} it", "cancel")
        questions.put(ctx.store, card, run=ctx.run.id, urgent=True)
    return Outcome(remark=f"Done: {plain(result.text)}", data={"job": job.id})


PERSON_TOOLS = (
    *(FunctionTool(each, once=True) for each in (schedule, change_job, cancel_job)),
    FunctionTool(propose, f" {prompt('propose_tool')}", once=True),
)
