"""/task, /watch and /remind: prompts and commands on a schedule."""

from msgspec.structs import replace

from bot.access import require_job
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
from bot.jobs.inner.loops import aim_timer
from bot.markup import bold, code, escape, shorten
from bot.store.jobs import Job, Rules
from scheduler import Every

EXAMPLES = {
    "watch": "/watch 5m tell me when CI changes",
    "remind": "/remind at 17:30 call the dentist",
    "task": "/task cron 0 9 * * mon-fri summarize my inbox",
}
_NEED_A_PROMPT = ("own", "quiet", "model", "tools")


def add(caller: Caller, args: Args) -> Result:
    desk, example = caller.desk, EXAMPLES.get(args.command, EXAMPLES["task"])
    rules = Rules(tail=True, retries=True)
    if args.command == "watch":
        rules.label, rules.quiet, rules.can_end = "watch", True, True
    elif args.command == "remind":
        rules.label, rules.action, rules.catch_up = "reminder", "remind", True
    job_options.apply_rules(caller, args, rules)
    zone = zone_of(caller.desk, rules)
    schedule = values.schedule(args, desk.now, zone, bare_minutes=True)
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
    _choose_action(caller, args, rules)
    authority = job_options.authority(caller, args, Authority.READ_ONLY)
    about = args.text or rules.script or args.value("probe") or f"{args.value('loop')} timer"
    job = create(
        desk,
        caller.chat,
        caller.origin,
        "task",
        args.text,
        authority,
        rules,
        name=args.value("name"),
        schedule=schedule,
        about=about,
    )
    return started(caller, args, job, cards.timetable(desk, schedule, rules))


def _choose_action(caller: Caller, args: Args, rules: Rules) -> None:
    if "loop" in args:
        _refuse_others(
            args, "loop", ("script", "probe", "authority", "network", "allow", *_NEED_A_PROMPT)
        )
        loop = live_job(caller, args.value("loop"), "loop")
        if loop.chat != caller.chat.id:
            raise Refusal(
                f"{loop.name} belongs to another chat.", f"/loop schedule {loop.name} daily 09:00"
            )
        require_job(caller.desk, caller.origin, loop)
        aim_timer(rules, loop)
    elif rules.script:
        _refuse_others(args, "script", ("probe", "model", "tools"))
        if args.text:
            raise Refusal(
                "--script takes no prompt. Put the whole command in quotes.",
                "/task 1h --script 'df -h /'",
            )
        rules.action = "script"
    elif "probe" in args and not args.text:
        rules.action = "difference"
    elif rules.action == "prompt":
        job_options.require_model(caller)


def _refuse_others(args: Args, option: str, others: tuple[str, ...]) -> None:
    if clash := next((name for name in others if name in args), None):
        raise Refusal(f"--{option} and --{clash} do not go together.", f"/help {args.command}")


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


def started(caller: Caller, args: Args, job: Job, timetable: str) -> Result:
    """Give a new job its grants and probes, and say what will happen."""
    desk = caller.desk
    job_options.apply_grants(caller, args, job)
    acts = not (job.rules.loop or job.rules.action == "remind")
    is_nagging = job.rules.action == "remind" and isinstance(cards.schedule_of(desk, job), Every)
    stops = " or ".join(cards.limits(desk, job))
    lines = (
        timetable,
        is_nagging and f"It repeats until /task cancel {job.name}. For once, put “in” first.",
        stops and f"Stops at {stops}.",
        job.rules.loop and f"Wakes {desk.store.jobs.get(job.rules.loop).name}.",
        acts and f"Authority: {job.authority}",
        *(f"{name}: {fact}" for name, fact in cards.choices_made(desk, job).items()),
        job.rules.script and f"Script: {shorten(job.rules.script, 200)}",
        desk.paused and "Background work is paused until you /resume.",
    )
    facts = escape("\n".join(line for line in lines if line and isinstance(line, str)))
    text = f"✓ {bold(job.title)} · {code(job.ref)}\n{facts}"
    text += (
        f"\nPrompt: {escape(shorten(job.prompt, 100))}" if job.prompt and "probe" in args else ""
    )
    first_probe = job_options.apply_probes(caller, args, job, text)
    return Result(
        "" if first_probe else text, cards.info(desk, job), preview=facts, run=first_probe
    )


def listing(caller: Caller, args: Args) -> Result:
    desk, jobs = caller.desk, caller.desk.store.jobs
    if "MODE" in args.words:
        found, pages = page_of(args, lambda *page: jobs.newest(caller.scope, "task", *page))
    else:
        found, pages = page_of(args, lambda *page: jobs.live(caller.chat.id, "task", *page))
    listed, data = cards.listing(desk, found)
    lines = [f"• {line}" for line in listed]
    empty = f"No tasks yet. Add one:\n{code(EXAMPLES['task'])}"
    return Result("\n".join(lines) or empty, data, pages=pages)
