"""/task, /watch and /remind: add and list prompts, scripts and reminders on a schedule."""

import re

from bot.authority import Authority
from bot.commands import confirm, job_options, lookup, reminders, scheduling, values
from bot.commands.records import STEP, Args, Caller, Result
from bot.errors import Refusal
from bot.jobs import cards, creation, describe, on_schedule
from bot.jobs.probe_card import without_login
from bot.jobs.prompted.settings import PromptSettings, TaskSettings, WatchSettings
from bot.jobs.recurring.card import choices_made, timetable
from bot.jobs.recurring.reminder import ReminderSettings
from bot.jobs.recurring.script import ScriptSettings
from bot.jobs.recurring.settings import RecurringSettings
from bot.jobs.recurring.timer import TimerSettings
from bot.jobs.watch.difference import ProbeTaskSettings, ProbeWatchSettings
from bot.markup import bold, code, escape, shorten
from bot.store import Job
from scheduler import Every, Once, Style

EXAMPLES = {
    "watch": "/watch 5m tell me when CI changes",
    "remind": "/remind me tomorrow at 9 to call the dentist",
    "task": "/task every weekday at 9am summarize my inbox",
}
USUAL_TIMES = {
    "watch": ("every 1h", "daily 09:00", "every 5m"),
    "remind": ("in 20m", "in 1h", "tomorrow 09:00"),
    "task": ("every 1h", "daily 09:00", "in 20m"),
}
STYLES = {"remind": Style(is_reminder=True), "watch": Style(only_repeats=True, usual=Every(3600))}


def add(caller: Caller, args: Args) -> Result:
    if asked := scheduling.settle(caller, args, STYLES.get(args.command, Style())):
        return asked
    example, settings = EXAMPLES.get(args.command, EXAMPLES["task"]), _settings_class(args)()
    job_options.configure(caller, args, settings)
    if not (when := values.schedule(caller, args, settings, bare_minutes=True)):
        return _without_schedule(caller, args, example)
    if not (args.text or {"script", "probe", "loop"} & args.options.keys()):
        if STEP not in args and not (args.command == "remind" and caller.is_interactive):
            raise Refusal("After the schedule, say what to do.", example)
        question = (
            f"{_heading(args)}: what should it {'say' if args.command == 'remind' else 'do'}?"
        )
        return confirm.choose(caller, question, {}, args.with_options(prompt=None))
    name, target = args.value("name"), args.value("loop")
    elsewhere = "/loop schedule {} daily 09:00"
    loop = lookup.loop_in_chat(caller, target, elsewhere).id if "loop" in args else None
    if isinstance(settings, PromptSettings):
        caller.require_model(args.value("worker"))
    authority = job_options.authority(caller, args, Authority.READ_ONLY)
    about = (
        args.text or args.value("script") or without_login(args.value("probe")) or f"{target} timer"
    )
    required = (*caller.job_context, args.text, authority, settings)
    job = creation.create(*required, name=name, schedule=when, about=about, loop=loop)
    # A watch's first look is at its probes, or else it is a run of its prompt.
    at_once = type(settings) is WatchSettings and not ("probe" in args or isinstance(when, Once))
    at_once &= not (isinstance(when, Every) and when.start)
    if at_once:
        on_schedule.start(caller.store, job, when)
    times = timetable(caller.store, caller.config, when, settings, at_once=at_once)
    return finish_creation(caller, args, job, times)


def _settings_class(args: Args) -> type[RecurringSettings]:
    if args.command == "remind":
        return ReminderSettings
    if "loop" in args or "script" in args:
        return TimerSettings if "loop" in args else ScriptSettings
    if "probe" in args and not args.text:
        return ProbeWatchSettings if args.command == "watch" else ProbeTaskSettings
    return WatchSettings if args.command == "watch" else TaskSettings


def _heading(args: Args) -> str:
    noun = {"remind": "reminder", "loop": "timer", "cron": "task"}.get(args.command, args.command)
    return bold(f"New {noun}")


def _without_schedule(caller: Caller, args: Args, example: str) -> Result:
    if args.text and not (args.command == "remind" and caller.is_interactive):
        return scheduling.missing(caller, args, example)
    if args.text and (handled := reminders.without_time(caller, args)):
        return handled
    usual = USUAL_TIMES.get(args.command, USUAL_TIMES["task"])
    return scheduling.ask(caller, args, _heading(args), usual, example)


def finish_creation(caller: Caller, args: Args, job: Job, times: str) -> Result:
    """Give a new job its grants and probes, and describe it to the person."""
    store, settings = caller.store, job.settings_as(RecurringSettings)
    job_options.apply_grants(caller, args, job)
    is_reminder = isinstance(settings, ReminderSettings)
    is_bare = not re.search("(?i)every|ly", args.invocation.line) and args.invocation.from_cli
    repeats = is_reminder and is_bare and isinstance(store.triggers.schedule(job), Every)
    stops = " or ".join(describe.limits(store, caller.config, job))
    lines = (
        times,
        repeats and f"It repeats until /cancel {job.name}. For once, put “in” first.",
        stops and f"Stops at {stops}.",
        job.loop and f"Wakes {store.jobs.get(job.loop).name}.",
        settings.has_authority and f"Authority: {job.authority}",
        *(f"{name}: {fact}" for name, fact in choices_made(store, job).items()),
        isinstance(settings, ScriptSettings) and f"Script: {shorten(settings.script, 200)}",
        store.paused and "Background work is paused until you /resume.",
    )
    facts = escape("\n".join(line for line in lines if line and isinstance(line, str)))
    text = f"✓ {bold(job.title)} · {code(job.ref)}\n{facts}"
    if is_reminder:
        text += f"\nText: {escape(shorten(job.prompt, 200))}"
    if job.prompt and "probe" in args:
        text += f"\nPrompt: {escape(shorten(job.prompt, 100))}"
    first_probe = job_options.apply_probes(caller, args, job, text)
    text, buttons = ("", ()) if first_probe else (text, scheduling.corrections(caller, args, job))
    return Result(text, caller.job_info(job), buttons, preview=facts, run=first_probe)


def listing(caller: Caller, args: Args) -> Result:
    if "MODE" in args.words:
        found, pages = lookup.page_of(args, caller.store.jobs.newest, caller.scope, "task")
    else:
        found, pages = lookup.page_of(args, caller.store.jobs.live, caller.chat.id, "task")
    listed, data = cards.listing(caller.store, caller.config, found)
    empty = f"No tasks yet. Add one:\n{code(EXAMPLES['task'])}"
    return Result("\n".join(f"• {line}" for line in listed) or empty, data, pages=pages)
