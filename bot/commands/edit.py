"""Changing a job: asks for each part, shows the difference, and applies it."""

import difflib
import re

from bot.access import require_job, require_rank
from bot.authority import Rank
from bot.chat_settings import workspace_of, zone_of
from bot.commands import job_options, values
from bot.commands.confirm import choose, confirm, require_someone_to_ask
from bot.commands.forms import ASKING, Args, Caller, Result
from bot.commands.lookup import live_job, live_job_of
from bot.engine import job_state
from bot.errors import Refusal
from bot.jobs import cards
from bot.jobs.chat_tools import FOLLOW_UP
from bot.jobs.creation import checked_name, reschedule
from bot.markup import block, bold, escape
from bot.store.jobs import Job
from scheduler import Every, Once, Schedule, format_duration

_PARTS = {
    "Goal": ("prompt", "What should it do?"),
    "Schedule": ("", "When should it run? For instance: every 2h, daily 09:00, cron 0 8 * * mon"),
    "Tools": ("tools", "Which tools? For instance: shell, fetch (or all, or none)"),
    "Model": ("model", "Which model? Or: default"),
    "Limits: runs": ("max-runs", "After how many runs should it end?"),
    "Limits: cost": ("max-cost", "What is its budget, in dollars?"),
}


def edit(caller: Caller, args: Args) -> Result:
    desk, job = caller.desk, live_job_of(caller, args)
    require_job(desk, caller.origin, job)
    if job.rules.declared:
        raise Refusal(f"{job.name} is declared in config.yaml. Change it there.")
    if not (args.text or args.schedule or args.options.keys() - {ASKING, "yes", "chat", "json"}):
        return _ask_what_to_edit(caller, args, job)
    if job.kind == "loop" and "yes" not in args:
        with caller.desk.store.rehearsal():
            diff = _change(caller, args, desk.store.jobs.get(job.id))[0]
        return confirm(caller, args, f"Change {bold(job.name)}?\n{diff}", about=job) or Result()
    diff, first_probe = _change(caller, args, job)
    caller.audit(f"edited {job.name}: {'; '.join(re.findall(r'(?m)^[+] (.*)', diff))}", job.chat)
    return Result(f"{bold(job.title)} is changed.\n{diff}", cards.info(desk, job), run=first_probe)


def _ask_what_to_edit(caller: Caller, args: Args, job: Job) -> Result:
    require_someone_to_ask(caller, f"/{args.command} edit {job.name} every 2h")
    if not (part := args.value(ASKING)):
        parts = {label: args.again(asking=label) for label in _PARTS}
        return choose(caller, f"What should change in {bold(job.name)}?", parts)
    slot, question = _PARTS[part]
    return choose(
        caller, escape(question), {}, args.again(**{slot: None}) if slot else args.invocation
    )


def _change(caller: Caller, args: Args, job: Job) -> tuple[str, int | None]:
    """Gives the difference as Markdown, and the run that looks at new probes."""
    desk, rules, before = caller.desk, job.rules, _described(caller, job)
    if {"max-cost", "max-tokens"} & args.options.keys() and job.origin.who != caller.origin.who:
        require_rank(caller.origin, Rank.OWNER, "change someone else's budget")
    if "script" in args and not rules.script:
        raise Refusal("Only a task that was made with --script has one.")
    if args.text and rules.action in ("script", "difference"):
        raise Refusal(f"{job.name} runs with no model, so it takes no prompt. Make a new one.")
    if caller.origin.rank < job.origin.rank:  # it may now do no more than they could have it do
        job.origin = caller.origin
    job_options.apply_rules(caller, args, rules)
    job.prompt = args.text or job.prompt
    job.authority = job_options.authority(caller, args, job.authority)
    rules.label = "" if rules.label == FOLLOW_UP else rules.label  # it is the person's now
    if "name" in args:
        thread = desk.store.threads.get(job.thread)
        job.name = thread.name = checked_name(
            desk, desk.store.chats.get(job.chat), args.value("name")
        )
        desk.store.threads.save(thread)
    if "loop" in args:
        _move_timer(caller, job, live_job(caller, args.value("loop"), "loop"))
    times = _reschedule(caller, args, job)
    job_state.changed(desk, job)
    job_options.apply_grants(caller, args, job)
    first_probe = job_options.apply_probes(caller, args, job)
    lines = [line for line in difflib.ndiff(before, _described(caller, job)) if line[0] in "+-"]
    if not lines and not first_probe:
        raise Refusal("That would change nothing.")
    diff = block("\n".join(lines) or "the same probes", "diff")
    return f"{diff}\n{escape(times)}".strip(), first_probe


def _move_timer(caller: Caller, timer: Job, loop: Job) -> None:
    if not timer.rules.loop or loop.chat != timer.chat:
        raise Refusal("--loop moves a timer to another loop of its chat.")
    require_job(caller.desk, caller.origin, loop)
    timer.rules.loop = loop.id


def _reschedule(caller: Caller, args: Args, job: Job) -> str:
    desk, rules, zone = caller.desk, job.rules, zone_of(caller.desk, job.rules)
    old = cards.schedule_of(desk, job)
    if args.schedule == "auto":
        new: Schedule | None = old if isinstance(old, Every) else cards.AUTO_START
    else:
        new = values.schedule(args, desk.now, zone, bare_minutes=job.kind != "loop")
    if new and job.kind == "loop":
        _check_loops_schedule(caller, job, new)
    if new:
        rules.auto = args.schedule == "auto"
        rules.rests = job.kind == "loop"
    elif not {"tz", "until"} & args.options.keys():
        return ""
    schedule = new or cards.in_zone(old, zone)
    reschedule(desk, job, schedule)
    return cards.timetable(desk, schedule, rules) if schedule else ""


def _check_loops_schedule(caller: Caller, loop: Job, schedule: Schedule) -> None:
    if isinstance(schedule, Once):
        raise Refusal(
            "A loop repeats. For one run, add a timer.", f"/loop schedule {loop.name} in 2h"
        )
    timers = caller.desk.store.jobs.timers_of(loop)
    if len(timers) == 1 and not timers[0].prompt and not cards.schedule_of(caller.desk, loop):
        job_state.finish(caller.desk, timers[0], f"{loop.name} has a schedule of its own now")


def _described(caller: Caller, job: Job) -> list[str]:
    desk, rules = caller.desk, job.rules
    facts = {
        "name": job.name,
        "goal": job.prompt,
        "script": rules.script,
        "schedule": cards.in_words(desk, job),
        "zone": zone_of(caller.desk, rules),
        "wakes": rules.loop and desk.store.jobs.get(rules.loop).name,
        "authority": job.authority,
        "workspace": workspace_of(desk, desk.store.chats.get(job.chat), rules),
        "model": rules.model or "default",
        "agent": rules.agent,
        "tools": "all" if rules.tools is None else ", ".join(rules.tools) or "none",
        "stops at": " or ".join(cards.limits(desk, job)),
        "active": rules.active,
        "jitter": rules.jitter and format_duration(rules.jitter),
        "catch-up": "once" if rules.catch_up else "skip",
        "notify": "announce" if rules.announce else "none",
        "quiet": rules.quiet and "yes",
        "own thread": not rules.tail and "yes",
    }
    held = (row.what for row in desk.store.grants.held_by(job.chat, job.id))
    return [
        *(f"{name}: {' '.join(str(fact).split())}" for name, fact in facts.items() if fact),
        *(f"timer: {cards.in_words(desk, timer)}" for timer in desk.store.jobs.timers_of(job)),
        *(f"grant: {grant.kind} {grant.subject}" for grant in held),
        *(f"probe: {probe.target} {probe.selector}" for probe in desk.store.probes.of(job.id)),
    ]
