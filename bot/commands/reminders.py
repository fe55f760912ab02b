"""/reminders, /snooze, and cancelling by a few words or all at once."""

import re
from contextlib import suppress

from bot.chat import Button
from bot.commands import confirm, jobs, lookup, scheduling
from bot.commands.records import Args, Caller, Result
from bot.errors import Refusal
from bot.jobs.finding import match_job
from bot.jobs.recurring.card import in_words
from bot.jobs.recurring.reminder import SNOOZE, ReminderSettings
from bot.markup import bold, code, count, escape, shorten
from bot.store import Invocation, Job
from scheduler import Once, format_minute, is_english, is_schedule, may_hold_time

BUTTONS_SHOWN = 6

_DROPS = re.compile(r"(?is)(?:cancel|delete|remove|stop)\s+(.+)")


def listing(caller: Caller, args: Args) -> Result:
    soonest = caller.store.jobs.soonest_of_type
    found, pages = lookup.page_of(args, soonest, caller.chat.id, ReminderSettings)
    data = [caller.job_info(job) for job in found]
    if not found:
        return Result(f"No reminders. Set one:\n{code('/remind me at 6pm to call mum')}", data)
    lines = [bold("Reminders"), *(_line(caller, job) for job in found)]
    if len(found) > BUTTONS_SHOWN or pages.choices:
        return Result(
            "\n".join([*lines, f"To drop one: {code('/cancel WORDS')}"]), data, pages=pages
        )
    texts = [shorten(job.prompt, 24) for job in found]
    if len(set(texts)) < len(texts):
        texts = [f"{_when(caller, job)} {shorten(job.prompt, 14)}" for job in found]
    pairs = zip(texts, found, strict=True)
    buttons = (Button(f"Cancel: {text}", f"/job cancel {job.ref}") for text, job in pairs)
    return Result("\n".join(lines), data, tuple(buttons))


def _when(caller: Caller, job: Job) -> str:
    at = caller.store.triggers.next_wake(job)
    return format_minute(at, caller.config.timezone, caller.store.now) if at else "Paused"


def _line(caller: Caller, job: Job) -> str:
    store, when = caller.store, _when(caller, job)
    repeat = "" if isinstance(store.triggers.schedule(job), Once) else f" ({in_words(store, job)})"
    return f"• {bold(when)} {escape(shorten(job.prompt, 100) + repeat)}"


def cancel(caller: Caller, args: Args) -> Result:
    """/cancel alone drops an unfinished command. With words, it cancels the job that they mean."""
    if not args.text:
        return confirm.cancel(caller, args)
    job = match_job(caller.store, caller.chat.id, args.text)
    if isinstance(job.settings, ReminderSettings):
        return jobs.cancel(caller, job)
    return _ask_to_cancel(caller, job)


def _ask_to_cancel(caller: Caller, job: Job) -> Result:
    choices = {"Cancel it": Invocation(f"/job cancel {job.ref}")}
    question = f"Cancel the {job.label} {bold(job.name)}?"
    return confirm.choose(caller, question, choices, about=job, decline="Keep it")


def without_time(caller: Caller, args: Args) -> Result | None:
    """Deal with a /remind in which no time was found. None if the person is to be asked when."""
    if "MODE" not in args.words and (drops := _DROPS.fullmatch(args.text)):
        with suppress(Refusal):
            job = match_job(caller.store, caller.chat.id, drops[1])
            return _ask_to_cancel(caller, job)
    is_unread = may_hold_time(args.text, caller.store.now, caller.config.timezone)
    if is_unread or not is_english(args.text):
        return scheduling.ask_model(caller, args, "That names no time that I can read.")
    return None


def cancel_all(caller: Caller, args: Args) -> Result:
    if not (found := caller.store.jobs.live_of_type(caller.chat.id, ReminderSettings)):
        return Result("This chat has no reminders.")
    how_many = count(len(found), "reminder")
    if asked := confirm.ask(caller, args, f"Delete {how_many}?"):
        return asked
    for job in found:
        jobs.cancel(caller, job)
    return Result(f"Cancelled {how_many}.")


def snooze(caller: Caller, args: Args) -> Result:
    """Bring back the reminder that the message replies to, or else the latest."""
    store = caller.store
    card = store.questions.find(caller.replied)
    offered = card.choices[0].then if card and card.kind == "offer" else None
    prompt = offered.options.get("prompt") if offered else None
    if not prompt and (job := store.jobs.find(store.runs.latest_job(caller.chat.id, "remind"))):
        prompt = [job.prompt]
    if not prompt:
        raise Refusal("No reminder has come lately.", "/remind me in 10 minutes to call mum")
    when = (args.text or SNOOZE).lower().removeprefix("for ").removeprefix("until ")
    if is_schedule(f"in {when}", store.now, caller.config.timezone):
        when = f"in {when}"
    elif when.isdecimal():
        when = f"in {when}m"
    return caller.execute(caller, Invocation(f"/remind {when}", {"prompt": prompt}))
