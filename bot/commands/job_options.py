"""Validates a command's options for a kind of job and applies them, to create or to edit it."""

import re
import shlex
from collections.abc import Callable
from functools import partial

from bot.addresses import is_url
from bot.authority import Authority, Grant, Rank
from bot.chat_settings import DEFAULT_AGENT, zone_of
from bot.commands import probe_options, values
from bot.commands.records import Args, Caller
from bot.commands.worker_option import worker_named
from bot.engine import questions
from bot.engine.queue import wake
from bot.errors import Refusal, did_you_mean
from bot.jobs.goal.settings import GoalSettings
from bot.jobs.options import TASK
from bot.jobs.recurring.script import ScriptSettings
from bot.jobs.watch import first_probe
from bot.markup import shorten
from bot.store import Job, JobSettings, Priority, Wake
from bot.tools.grants import command_grant, host_grant, prefix_grant
from scheduler import parse_duration, parse_hours, parse_until, parse_zone

_JOB_OPTIONS = {*TASK, "script", "loop", *GoalSettings.options}
_ONLY_FOR = {
    "script": "Only a task that was made with --script has one.",
    "loop": "--loop moves a timer to another loop of its chat.",
}


def _validate(args: Args, settings: JobSettings) -> None:
    """Refuse an option or a prompt that this kind of job does not take."""
    refused = (name for name in args.options if name in _JOB_OPTIONS - {*settings.options})
    if option := next(refused, None):
        cause = _ONLY_FOR.get(option, f"--{option} is not an option of a {settings.label}.")
        if settings.chosen_by in args:
            cause = f"--{settings.chosen_by} and --{option} do not go together."
        elif settings.chosen_by and option not in _ONLY_FOR:
            cause = f"It was made with --{settings.chosen_by}, which does not go with --{option}."
        raise Refusal(cause, f"/help {args.command}")
    if args.text and not settings.takes_prompt:
        if "script" in args:
            cause = "--script takes no prompt. Put the whole command in quotes."
            raise Refusal(cause, "/task 1h --script 'df -h /'")
        name = args.words["JOB"]
        raise Refusal(f"{name} runs with no model, so it takes no prompt. Make a new one.")


def configure(caller: Caller, args: Args, settings: JobSettings) -> None:
    split = next((name for name in ("probe", "script", "check") if name in args), "")
    if split and re.match(r"-\w", args.text):
        whole = f"--{split} '{args.value(split)} {args.text.split()[0]}'"
        raise Refusal(f"--{split} takes one word, unless the command is in quotes.", whole)
    if re.search(r"(?i)(?:^|\s)(?:--|[—–]-?)header[\s=]+\S+\s?:", args.text):
        raise Refusal("--header goes before the prompt, or the model would read its value.")
    _validate(args, settings)
    readers: dict[str, tuple[str, Callable[[str], object]]] = {
        "tz": ("zone", parse_zone),
        "until": ("until", partial(_end_time, caller, settings)),
        "max-runs": ("max_runs", values.positive_number),
        "max-turns": ("max_turns", values.whole_number),
        "max-cost": ("max_cost", values.budget_usd),
        "max-tokens": ("max_tokens", values.positive_number),
        "workspace": ("workspace", partial(values.folder, caller, args)),
        "model": ("model", lambda typed: "" if typed.lower() == "default" else typed),
        "agent": ("agent", partial(agent_named, caller)),
        "worker": ("worker", partial(worker_named, caller)),
        "tools": ("tools", partial(_tools, caller)),
        "check": ("check", _command),
        "script": ("script", _command),
        "jitter": ("jitter", parse_duration),
        "active": ("active", parse_hours),
        "quiet": ("quiet", lambda _: True),
        "own": ("own_thread", lambda _: True),
        "notify": ("announce", lambda typed: values.one_of("announce", "none")(typed) != "none"),
        "catch-up": ("catch_up", lambda typed: values.one_of("skip", "once")(typed) == "once"),
    }
    for name, (field, read) in readers.items():
        if name in args and hasattr(settings, field):  # some kinds ignore --own and --quiet
            setattr(settings, field, values.option(args, name, read))
    if "max-cost" in args or "max-tokens" in args:
        settings.budgets = 1


def authority(caller: Caller, args: Args, default: Authority) -> Authority:
    if "authority" in args:
        return values.authority(caller, args.value("authority"), "--authority safe")
    return default.at_most(caller.origin.ceiling)


def agent_named(caller: Caller, typed: str) -> str:
    known = {name.lower(): name for name in (DEFAULT_AGENT, *caller.config.agents)}
    name = known[values.one_of(*known)(typed)]
    if name != (caller.chat.agent or DEFAULT_AGENT):
        caller.require_owner("choose another agent")
    return name


def _end_time(caller: Caller, settings: JobSettings, typed: str) -> float:
    return parse_until(typed, zone_of(caller.config, settings), caller.store.now)


def _command(typed: str) -> str:
    try:
        words = shlex.split(typed, comments=True)
    except ValueError:
        cause = "Its quotes do not pair up. Use one kind outside and another inside."
        raise Refusal(cause) from None
    if not words:
        raise Refusal("The command is empty.")
    return typed.strip()


def _tools(caller: Caller, typed: str) -> tuple[str, ...] | None:
    names = typed.replace(",", " ").split()
    if [name.lower() for name in names] in (["all"], ["none"]):
        return None if names[0].lower() == "all" else ()
    servers = {name.lower(): name for name in caller.config.mcp_servers}
    # A kind's own tools may be named, though a job gets them whatever the list says.
    own = ("note", "wait", "process", "watch", "end_loop", "next_run", "loop_send", "finish_goal")
    offered = caller.runtime.tools_in(caller.chat)
    usual = [tool.spec.name for tool in offered]
    known = {name: name for name in (*usual, *own)} | servers
    for name in names:
        if name.lower() not in known and name.split("__")[0].lower() not in servers:
            hint = did_you_mean(name, known) or f" There are: {', '.join(known)}."
            raise Refusal(f"There is no tool named {shorten(name, 40)}.{hint}")
    return tuple(known.get(name.lower(), name) for name in names)


def apply_grants(caller: Caller, args: Args, job: Job) -> None:
    store, origin = caller.store, caller.origin
    workspace, prefixes = caller.workspace(job), args.options.get("allow", ())
    given = [caller.calls.result(prefix_grant, workspace, prefix) for prefix in prefixes]
    given += [Grant("network")] if "network" in args else []
    if given:
        caller.require_owner("grant the network or a command")
    if origin.rank is Rank.OWNER:
        given += [host_grant(url) for url in args.options.get("probe", ()) if is_url(url)]
    if isinstance(job.settings, ScriptSettings) and {"script", "authority"} & args.options.keys():
        for held in store.grants.held_by(job.chat, job.id):
            if held.what.kind == "command":
                store.grants.remove(held)
        if job.authority is Authority.YOLO:
            given.append(caller.calls.result(command_grant, workspace, job.settings.script))
    for grant in given:
        questions.grant(store, job.chat, job.id, grant, origin)


def apply_probes(caller: Caller, args: Args, job: Job, heading: str = "") -> int | None:
    """Replace or change the job's probes. Returns the run that first reads them, if one must."""
    store = caller.store
    if not probe_options.apply(caller, args, job):
        return None
    job.thought_at = 0
    store.jobs.save(job)
    thread = store.threads.get(job.thread)
    why, origin = Wake("hand", text=heading), caller.origin
    return wake(store, thread, first_probe.KIND, why, origin, job=job, priority=Priority.PERSON).id
