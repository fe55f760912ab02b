"""Edits a job: asks what to change, shows the difference, and applies it."""

import re
from collections.abc import Mapping

from msgspec.structs import asdict, replace

from bot.chat_settings import zone_of
from bot.commands import confirm, job_options, lookup, scheduling, values
from bot.commands.records import STEP, Args, Caller, Result
from bot.diff import line_hunks
from bot.engine import job_state
from bot.errors import Refusal
from bot.jobs.creation import checked_name, reschedule
from bot.jobs.describe import limits
from bot.jobs.inner.loops import InnerLoopSettings
from bot.jobs.probe_card import name_of
from bot.jobs.prompted.settings import AUTO_START, FollowUpSettings, LoopSettings, TaskSettings
from bot.jobs.recurring.card import in_words, timetable
from bot.jobs.recurring.settings import RecurringSettings
from bot.markup import block, bold, escape
from bot.store import Ending, Job
from scheduler import Every, Schedule, Style, format_duration, zone_in

_PARTS = {  # by button label: the option that the answer fills, and the question
    "Goal": ("prompt", "What should it do?"),
    "Schedule": ("", "When should it run? For instance: every 2 hours, weekdays at 9am"),
    "Tools": ("tools", "Which tools? For instance: shell, fetch (or all, or none)"),
    "Model": ("model", "Which model? Or: default"),
    "Limits: runs": ("max-runs", "After how many runs should it end?"),
    "Limits: cost": ("max-cost", "What is its budget, in dollars?"),
}


def edit(caller: Caller, args: Args) -> Result:
    store, job = caller.store, lookup.live_job_of(caller, args)
    caller.require_job(job)
    if isinstance(job.settings, InnerLoopSettings) and job.settings.declared:
        raise Refusal(f"{job.name} is declared in config.yaml. Change it there.")
    if not (args.text or args.schedule or args.options.keys() - {STEP, "yes", "chat", "json"}):
        return _ask_what_to_edit(caller, args, job)
    # "at 10:00" is one time, as for a new job. "10:00" alone moves the time and keeps the days.
    is_whole = (args.schedule or args.text).lower().startswith("at ")
    old = None if is_whole else store.triggers.schedule(job)
    style = Style(only_front=True, replaces=old)
    if asked := scheduling.settle(caller, args, style, zone_of(caller.config, job.settings)):
        return asked
    if job.kind == "loop" and "yes" not in args:
        with store.rehearsal():
            diff = _change(caller, args, store.jobs.get(job.id))[0]
        return confirm.ask(caller, args, f"Change {bold(job.name)}?\n{diff}", about=job) or Result()
    diff, first_probe = _change(caller, args, job)
    caller.audit(f"edited {job.name}: {'; '.join(re.findall(r'(?m)^[+] (.*)', diff))}", job.chat)
    text = f"{bold(job.title)} is changed.\n{diff}"
    return Result(text, caller.job_info(job), preview=diff, run=first_probe)


def _ask_what_to_edit(caller: Caller, args: Args, job: Job) -> Result:
    caller.require_interactive(f"/{args.command} edit {job.name} every 2h")
    if not (part := args.value(STEP)):
        options = {"", *job.settings.options, *(["prompt"] if job.settings.takes_prompt else [])}
        labels = (label for label, (option, _) in _PARTS.items() if option in options)
        parts = {label: args.with_options(asking=label) for label in labels}
        return confirm.choose(caller, f"What should change in {bold(job.name)}?", parts)
    option, question = _PARTS[part]
    typed = args.with_options(**{option: None}) if option else args.invocation
    return confirm.choose(caller, escape(question), {}, typed)


def _change(caller: Caller, args: Args, job: Job) -> tuple[str, int | None]:
    """Apply the edit. Returns the difference as Markdown, and the run that reads any new probes."""
    store, before = caller.store, _describe(caller, job)
    take_over(caller, args, job)
    if isinstance(job.settings, FollowUpSettings):
        job.settings = TaskSettings(**asdict(job.settings))
    job_options.configure(caller, args, job.settings)
    job.prompt = args.text or job.prompt
    job.authority = job_options.authority(caller, args, job.authority)
    if "name" in args:
        thread = store.threads.get(job.thread)
        job.name = thread.name = checked_name(store, store.chats.get(job.chat), args.value("name"))
        store.threads.save(thread)
    if "loop" in args:
        _move_timer(caller, job, lookup.live_job(caller, args.value("loop"), "loop"))
    times = _reschedule(caller, args, job)
    job_state.save_job(store, job)
    job_options.apply_grants(caller, args, job)
    first_probe = job_options.apply_probes(caller, args, job)
    lines = difference(before, _describe(caller, job))
    if not lines and not first_probe:
        raise Refusal("That would change nothing.")
    diff = block("\n".join(lines) or "the same probes", "diff")
    return f"{diff}\n{escape(times)}".strip(), first_probe


def _move_timer(caller: Caller, timer: Job, loop: Job) -> None:
    if loop.chat != timer.chat:
        raise Refusal("--loop moves a timer to another loop of its chat.")
    caller.require_job(loop)
    timer.loop = loop.id


def _reschedule(caller: Caller, args: Args, job: Job) -> str:
    store, settings = caller.store, job.settings_as(RecurringSettings)
    old, zone = store.triggers.schedule(job), zone_of(caller.config, settings)
    if args.schedule == "auto":
        schedule: Schedule | None = old if isinstance(old, Every) else AUTO_START
    else:
        schedule = values.schedule(caller, args, settings, bare_minutes=job.kind != "loop")
    if schedule:
        settings.check_schedule(schedule, job.name)
        if isinstance(settings, LoopSettings):
            settings.auto = args.schedule == "auto"
            _replace_template_timer(caller, job)
    elif not {"tz", "until"} & args.options.keys():
        return ""
    elif old is None or isinstance(old, Every) or "tz" not in args:
        schedule = old
    else:  # times of day stay the same in the new zone; a single run keeps its instant
        schedule = replace(old, zone=zone)
    reschedule(store, job, schedule)
    return timetable(store, caller.config, schedule, settings) if schedule else ""


def _replace_template_timer(caller: Caller, loop: Job) -> None:
    """When a loop gets its first schedule, cancel its only timer if that has no message."""
    timers, why = caller.store.jobs.timers_of(loop), f"{loop.name} has a schedule of its own now"
    if len(timers) == 1 and not timers[0].prompt and not caller.store.triggers.schedule(loop):
        job_state.finish(caller.runtime, timers[0], Ending.CANCELLED, why)


def _describe(caller: Caller, job: Job) -> list[str]:
    store, settings = caller.store, job.settings_as(RecurringSettings)
    facts = {
        "name": job.name,
        "goal" if settings.has_authority else "text": job.prompt,
        **settings.own_facts(),
        "schedule": in_words(store, job),
        "zone": zone_in(store.triggers.schedule(job), zone_of(caller.config, settings)),
        "wakes": job.loop and store.jobs.get(job.loop).name,
        "authority": job.authority,
        "workspace": caller.workspace(job).path,
        "model": settings.model or "default",
        "worker": settings.worker,
        "agent": settings.agent,
        "tools": "all" if settings.tools is None else ", ".join(settings.tools) or "none",
        "stops at": " or ".join(limits(store, caller.config, job)),
        "active": settings.active,
        "jitter": settings.jitter and format_duration(settings.jitter),
        "catch-up": "once" if settings.catch_up else "skip",
        "notify": "announce" if settings.announce else "none",
    }
    return [
        *describe_facts(caller, job, facts),
        *(f"timer: {in_words(store, timer)}" for timer in store.jobs.timers_of(job)),
        *(
            " · ".join([f"probe: {name_of(probe)}", *probe.terms])
            for probe in store.probes.of(job.id)
        ),
    ]


def take_over(caller: Caller, args: Args, job: Job) -> None:
    """An edited job has no more rights than its editor."""
    if {"max-cost", "max-tokens"} & args.options.keys() and job.origin.who != caller.origin.who:
        caller.require_owner("change someone else's budget")
    if caller.origin.rank < job.origin.rank:
        job.origin = caller.origin


def describe_facts(caller: Caller, job: Job, facts: Mapping[str, object]) -> list[str]:
    held = (row.what for row in caller.store.grants.held_by(job.chat, job.id))
    return [
        *(f"{name}: {' '.join(str(fact).split())}" for name, fact in facts.items() if fact),
        *(f"grant: {grant.kind} {grant.subject}" for grant in held),
    ]


def difference(before: list[str], after: list[str]) -> list[str]:
    return [f"{line[0]} {line[1:]}" for line in line_hunks(before, after, 0) if line[0] in "+-"]
