"""/task, /watch and /remind: prompts and commands on a schedule."""

from msgspec.structs import replace

from bot.authority import Authority
from bot.chat_settings import zone_of
from bot.commands import job_options, values
from bot.commands.confirm import choose, require_someone_to_ask
from bot.commands.forms import ASKING, Args, Caller, Result
from bot.commands.help_text import SCHEDULES
from bot.commands.lookup import live_job, page_of
from bot.errors import Refusal
from bot.jobs import cards
from bot.jobs.creation import create
from bot.jobs.describe import limits
from bot.jobs.prompted.settings import PromptSettings, TaskSettings, WatchSettings
from bot.jobs.recurring.card import choices_made, timetable
from bot.jobs.recurring.reminder import ReminderSettings
from bot.jobs.recurring.script import ScriptSettings
from bot.jobs.recurring.settings import RecurringSettings
from bot.jobs.recurring.timer import TimerSettings
from bot.jobs.watch.difference import ProbeTaskSettings, ProbeWatchSettings
from bot.markup import bold, code, escape, shorten
from bot.store import Job
from scheduler import Every

EXAMPLES = {
    "watch": "/watch 5m tell me when CI changes",
    "remind": "/remind at 17:30 call the dentist",
    "task": "/task cron 0 9 * * mon-fri summarize my inbox",
}


def add(caller: Caller, args: Args) -> Result:
    store, example = caller.store, EXAMPLES.get(args.command, EXAMPLES["task"])
    settings = _kind(args)()
    job_options.configure(caller, args, settings)
    zone = zone_of(caller.config, settings)
    schedule = values.schedule(args, store.now, zone, bare_minutes=True)
    has_work = args.text or {"script", "probe", "loop"} & args.options.keys()
    if not schedule:
        if args.text:
            raise Refusal(
                "This needs a schedule before its text: 10m, daily 09:00, at 17:30…", example
            )
        return ask_when(caller, args, example)
    if not has_work:
        if ASKING not in args:
            raise Refusal("After the schedule, say what to do.", example)
        return choose(caller, f"{_heading(args)}: what should it do?", {}, args.again(prompt=None))
    loop = _loop_to_wake(caller, args) if "loop" in args else None
    if isinstance(settings, PromptSettings):
        job_options.require_model(caller)
    authority = job_options.authority(caller, args, Authority.READ_ONLY)
    about = (
        args.text or args.value("script") or args.value("probe") or f"{args.value('loop')} timer"
    )
    job = create(
        store,
        caller.config,
        caller.chat,
        caller.origin,
        args.text,
        authority,
        settings,
        name=args.value("name"),
        schedule=schedule,
        about=about,
        loop=loop,
    )
    return started(caller, args, job, timetable(store, caller.config, schedule, settings))


def _kind(args: Args) -> type[RecurringSettings]:
    if args.command == "remind":
        return ReminderSettings
    if "loop" in args or "script" in args:
        return TimerSettings if "loop" in args else ScriptSettings
    if "probe" in args and not args.text:
        return ProbeWatchSettings if args.command == "watch" else ProbeTaskSettings
    return WatchSettings if args.command == "watch" else TaskSettings


def _loop_to_wake(caller: Caller, args: Args) -> int:
    loop = live_job(caller, args.value("loop"), "loop")
    if loop.chat != caller.chat.id:
        example = f"/loop schedule {loop.name} daily 09:00"
        raise Refusal(f"{loop.name} belongs to another chat.", example)
    caller.require_job(loop)
    return loop.id


def _heading(args: Args) -> str:
    noun = {"remind": "reminder", "loop": "timer", "cron": "task"}.get(args.command, args.command)
    return bold(f"New {noun}")


def ask_when(caller: Caller, args: Args, example: str) -> Result:
    require_someone_to_ask(caller, example)
    invocation = args.again(asking="")
    usual = ("every 1h", "daily 09:00", "every 5m" if args.command == "watch" else "in 20m")
    choices = {when: replace(invocation, line=f"{invocation.line} {when}") for when in usual}
    question = f"{_heading(args)}: when?\nFor instance: {', '.join(map(code, SCHEDULES))}"
    return choose(caller, question, choices, invocation)


def started(caller: Caller, args: Args, job: Job, times: str) -> Result:
    """Give a new job its grants and probes, and say what will happen."""
    store, settings = caller.store, job.settings_as(RecurringSettings)
    job_options.apply_grants(caller, args, job)
    repeats = isinstance(settings, ReminderSettings) and isinstance(
        store.triggers.schedule(job), Every
    )
    stops = " or ".join(limits(store, caller.config, job))
    lines = (
        times,
        repeats and f"It repeats until /task cancel {job.name}. For once, put “in” first.",
        stops and f"Stops at {stops}.",
        job.loop and f"Wakes {store.jobs.get(job.loop).name}.",
        settings.has_authority and f"Authority: {job.authority}",
        *(f"{name}: {fact}" for name, fact in choices_made(store, job).items()),
        isinstance(settings, ScriptSettings) and f"Script: {shorten(settings.script, 200)}",
        store.paused and "Background work is paused until you /resume.",
    )
    facts = escape("\n".join(line for line in lines if line and isinstance(line, str)))
    text = f"✓ {bold(job.title)} · {code(job.ref)}\n{facts}"
    text += (
        f"\nPrompt: {escape(shorten(job.prompt, 100))}" if job.prompt and "probe" in args else ""
    )
    first_probe = job_options.apply_probes(caller, args, job, text)
    return Result("" if first_probe else text, caller.job_info(job), preview=facts, run=first_probe)


def listing(caller: Caller, args: Args) -> Result:
    jobs = caller.store.jobs
    if "MODE" in args.words:
        found, pages = page_of(args, lambda *page: jobs.newest(caller.scope, "task", *page))
    else:
        found, pages = page_of(args, lambda *page: jobs.live(caller.chat.id, "task", *page))
    listed, data = cards.listing(caller.store, caller.config, found)
    lines = [f"• {line}" for line in listed]
    empty = f"No tasks yet. Add one:\n{code(EXAMPLES['task'])}"
    return Result("\n".join(lines) or empty, data, pages=pages)
