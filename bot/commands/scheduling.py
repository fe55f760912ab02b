"""Settles when a job is to run: from the words of its command, by asking, or through the model."""

import re
from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

import scheduler
from bot.chat import Button
from bot.chat_settings import workspace_of
from bot.commands import confirm, values
from bot.commands.records import Args, Caller, Result
from bot.engine.queue import require_room, wake
from bot.errors import Refusal
from bot.jobs.options import SCHEDULE
from bot.markup import code, escape, shorten
from bot.store import Invocation, Job, Priority, Wake
from scheduler import Certainty, Cron, Once, Parsed, Reading, Style, UnreadError

READING = values.READING
LABEL_SIZE = 60

_SPOKEN = re.compile(r"(?i)\A(?:to|that|about)\s+(?=\S)|(?<=\S),? (?:please|pls|thanks|thx)[.!]?\Z")
_QUESTION = re.compile(r"(?i)(?:again,? )?(?:what|how|who|whose|where|why|which|whether)\b")
_FOR_THE_MODEL = (
    "a command whose time keepat could not read. If it gives one, in any language, call `schedule`"
    " with `when` in plain English and `what` in the person's own words. If not, answer it "
    "or ask when"
)


def as_option(reading: Reading) -> str:
    return msgspec.json.encode(reading).decode()


def label(reading: Reading, now: float, zone: str) -> str:
    words = scheduler.in_full(reading, now, zone)
    return words[0].upper() + words[1:]


def labels(readings: Sequence[Reading], now: float, zone: str) -> list[str]:
    """Button labels. They are numbered if they are too long to be told apart."""
    found = [shorten(label(each, now, zone), LABEL_SIZE) for each in readings]
    is_clear = len(set(found)) == len(found)
    return found if is_clear else [f"{n}. {each}" for n, each in enumerate(found, 1)]


def settle(caller: Caller, args: Args, style: Style, zone: str = "") -> Result | None:
    """Take the schedule out of the command's text, for `values.schedule` to find.

    A result means that the command stops here, as a person or the model has been asked.
    """
    if READING not in args and args.schedule != "auto":
        # "Remind me what I did on Friday" asks for an answer, and not for a reminder.
        is_question = style.is_reminder and not args.schedule and _QUESTION.match(args.text)
        if is_question and (asked := ask_model(caller, args, "That is a question.")):
            return asked
        zone = values.option(args, "tz", scheduler.parse_zone) if "tz" in args else zone
        zone, now = zone or caller.config.timezone, caller.store.now
        style = replace(style, is_script=args.invocation.from_cli)
        try:
            parsed = _read(args, now, zone, style)
        except UnreadError as error:
            if asked := ask_model(caller, args, error.cause):
                return asked
            if not (error.guess and caller.is_interactive):
                raise
            return _ask(caller, args, [error.guess], zone, error.cause)
        if not parsed:
            return None
        if parsed.certainty is Certainty.UNSURE and caller.is_interactive:
            return _ask(caller, args, parsed.readings, zone, parsed.doubt)
        scheduler.only_reading(parsed, now, zone)
        args.options[READING] = [as_option(each) for each in reversed(parsed.readings)]
    if reading := values.reading(args):
        is_in_text = args.words.pop("SCHEDULE", None) is not None and "prompt" not in args
        args.text, args.schedule = tidy(args, reading.text) if is_in_text else args.text, ""
    return None


def tidy(args: Args, text: str) -> str:
    """After "remind me", "to call mum please" is "call mum"."""
    return _SPOKEN.sub("", text) if args.words.get("MODE") == "me" else text


def _read(args: Args, now: float, zone: str, style: Style) -> Parsed | None:
    if args.schedule:
        return scheduler.read_schedule(args.schedule, now, zone, style, args.text)
    is_open = "SCHEDULE" in args.words and not any(name in args for name in SCHEDULE)
    return scheduler.read_line(args.text, now, zone, style) if is_open else None


def _ask(
    caller: Caller, args: Args, readings: Sequence[Reading], zone: str, doubt: str = ""
) -> Result:
    now = caller.store.now
    names = labels(readings, now, zone)
    choices = {
        name: args.with_options(reading=as_option(reading))
        for name, reading in zip(names, readings, strict=True)
    }
    lines = [f"{doubt} {'Which do you mean?' if readings[1:] else 'Is this right?'}".strip()]
    for reading in readings:
        about = shorten(tidy(args, reading.text) or args.text * bool(args.schedule), 120)
        lines.append(f"• {label(reading, now, zone)}{about and ': '}{about}")
    return confirm.choose(caller, escape("\n".join(lines)), choices)


def ask_model(caller: Caller, args: Args, cause: str) -> Result | None:
    """Have the model put the schedule into English. None if there is no model to ask."""
    store, chat = caller.store, caller.chat
    thread = store.threads.of_chat(chat.id)
    if "JOB" in args.words or args.command == "heartbeat" or not caller.is_interactive:
        return None
    try:
        caller.require_model()
        caller.require_thread(thread)
    except Refusal:
        return None
    if store.runs.begun_in(thread.id):  # it would join that turn, which may lack the tool
        thread = store.threads.of_chat(chat.id, "scheduling")
    require_room(store, thread)
    options = {name: given for name, given in args.options.items() if name != "prompt"}
    words = " ".join(filter(None, (args.words.get("MODE"), args.schedule, args.text)))
    unread = Invocation(f"/{args.command}", options, folder=args.invocation.folder)
    why = Wake("person", _FOR_THE_MODEL, f"/{args.command} {words}", unread=unread)
    origin, path = replace(caller.origin, typed=True), str(workspace_of(caller.config, chat))
    run = wake(store, thread, "chat", why, origin, priority=Priority.PERSON, workspace=path)
    return Result(data={"unread": cause}, run=run.id)


def missing(caller: Caller, args: Args, example: str) -> Result:
    """Deal with a text in which no schedule was found."""
    cause = "This needs a schedule, such as: in 20 minutes, every weekday at 9am, every 2h."
    may_have_one = scheduler.may_hold_time(args.text, caller.store.now, caller.config.timezone)
    if may_have_one and (asked := ask_model(caller, args, cause)):
        return asked
    raise Refusal(cause, example)


def ask(caller: Caller, args: Args, heading: str, usual: Sequence[str], example: str) -> Result:
    """Ask when, with some usual answers as buttons."""
    caller.require_interactive(example)
    invocation = args.with_options(asking="")
    if args.text:
        options = args.options | invocation.options | {"prompt": [tidy(args, args.text)]}
        invocation = replace(invocation, line=f"/{args.command}", options=options)
    choices = {when: replace(invocation, line=f"{invocation.line} {when}") for when in usual}
    examples = ", ".join(map(code, ("friday at 3pm", "every weekday at 8:30", "every 2 hours")))
    return confirm.choose(
        caller, f"{heading}: when?\nFor instance: {examples}", choices, invocation
    )


def corrections(caller: Caller, args: Args, job: Job) -> tuple[Button, ...]:
    """Buttons for the other half of the day, where "10:30" was read on the 24-hour clock."""
    buttons = []
    for typed in args.options.get(READING, [])[:-1]:
        other = msgspec.json.decode(typed, type=Reading)
        if isinstance(other.schedule, Once):
            words = f"at {scheduler.local(other.schedule.at, other.schedule.zone):%Y-%m-%d %H:%M}"
        elif isinstance(other.schedule, Cron):
            words = scheduler.describe(other.schedule)
        else:
            continue
        text = f"Make it {scheduler.in_full(other, caller.store.now, other.schedule.zone)}"
        buttons.append(Button(text, f"/{job.kind} edit {job.ref} {words}"))
    return tuple(buttons)
