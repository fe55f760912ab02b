"""Puts a command's options into a job: its rules, grants and probes."""

import re
import shlex
from collections.abc import Callable
from functools import partial

from bot.access import require_rank
from bot.authority import Authority, Grant, Rank
from bot.chat_settings import DEFAULT_AGENT, workspace_of, zone_of
from bot.commands import values
from bot.commands.forms import Args, Caller
from bot.engine import questions
from bot.engine.queue import wake
from bot.errors import Refusal, did_you_mean
from bot.jobs.watch.probes import PROBE_LIMIT
from bot.markup import shorten
from bot.models.messages import ModelError
from bot.store.jobs import Job, Probe, Rules
from bot.store.runs import Priority, Wake
from bot.tools.grants import command_grant, host_grant, prefix_grant
from bot.tools.probe import check_select, is_url
from scheduler import ScheduleError, parse_at, parse_duration, parse_hours, parse_zone


def apply_rules(caller: Caller, args: Args, rules: Rules) -> None:
    if re.match(r"-\w", args.text) and (
        cut := next((n for n in ("probe", "script", "check") if n in args), "")
    ):
        whole = f"--{cut} '{args.value(cut)} {args.text.split()[0]}'"
        raise Refusal(f"--{cut} takes one word, unless the command is in quotes.", whole)
    readers: dict[str, tuple[str, Callable[[str], object]]] = {
        "tz": ("zone", parse_zone),
        "until": ("until", lambda typed: _end_time(caller, typed, zone_of(caller.desk, rules))),
        "max-runs": ("max_runs", values.positive_number),
        "max-turns": ("max_turns", values.whole_number),
        "max-cost": ("max_cost", values.budget_usd),
        "max-tokens": ("max_tokens", values.positive_number),
        "workspace": ("workspace", lambda typed: str(values.folder(caller, args, typed))),
        "model": ("model", lambda typed: "" if typed.lower() == "default" else typed),
        "agent": ("agent", partial(agent_named, caller)),
        "tools": ("tools", partial(_tools, caller)),
        "check": ("check", _command),
        "script": ("script", _command),
        "jitter": ("jitter", parse_duration),
        "active": ("active", parse_hours),
        "quiet": ("quiet", lambda _: True),
        "own": ("tail", lambda _: False),
        "notify": ("announce", lambda typed: values.one_of("announce", "none")(typed) != "none"),
        "catch-up": ("catch_up", lambda typed: values.one_of("skip", "once")(typed) == "once"),
    }
    for name, (field, read) in readers.items():
        if name in args:
            setattr(rules, field, values.option(args, name, read))
    if "max-cost" in args or "max-tokens" in args:
        rules.budgets = 1


def authority(caller: Caller, args: Args, default: Authority) -> Authority:
    if "authority" in args:
        return values.authority(caller, args.value("authority"), "--authority safe")
    return default.at_most(caller.origin.ceiling)


def require_model(caller: Caller) -> None:
    try:
        caller.desk.models.choose()
    except ModelError as error:
        raise Refusal(str(error)) from None


def agent_named(caller: Caller, typed: str) -> str:
    known = {name.lower(): name for name in (DEFAULT_AGENT, *caller.desk.config.agents)}
    name = known[values.one_of(*known)(typed)]
    if name != (caller.chat.agent or DEFAULT_AGENT):
        require_rank(caller.origin, Rank.OWNER, "choose another agent")
    return name


def _end_time(caller: Caller, typed: str, zone: str) -> float:
    try:
        return caller.desk.now + parse_duration(typed)
    except ScheduleError:
        return parse_at(typed, zone, caller.desk.now).at


def _command(typed: str) -> str:
    try:
        words = shlex.split(typed, comments=True)
    except ValueError:
        raise Refusal(
            "Its quotes do not pair up. Use one kind outside and another inside."
        ) from None
    if not words:
        raise Refusal("The command is empty.")
    return typed.strip()


def _tools(caller: Caller, typed: str) -> tuple[str, ...] | None:
    names = typed.replace(",", " ").split()
    if [name.lower() for name in names] in (["all"], ["none"]):
        return None if names[0].lower() == "all" else ()
    desk = caller.desk
    servers = {name.lower(): name for name in desk.config.mcp_servers}
    # A kind's own tools may be named, though a job gets them whatever the list says.
    own = ("note", "watch", "end_loop", "next_run", "loop_send", "finish_goal")
    known = {name: name for name in (*(tool.spec.name for tool in desk.tools), *own)} | servers
    for name in names:
        if name.lower() not in known and name.split("__")[0].lower() not in servers:
            hint = did_you_mean(name, known) or f" There are: {', '.join(known)}."
            raise Refusal(f"There is no tool named {shorten(name, 40)}.{hint}")
    return tuple(known.get(name.lower(), name) for name in names)


def apply_grants(caller: Caller, args: Args, job: Job) -> None:
    desk, origin = caller.desk, caller.origin
    workspace = workspace_of(desk, desk.store.chats.get(job.chat), job.rules)
    given = [prefix_grant(workspace, prefix) for prefix in args.options.get("allow", ())]
    given += [Grant("network")] if "network" in args else []
    if given:
        require_rank(origin, Rank.OWNER, "grant the network or a command")
    if origin.rank is Rank.OWNER:
        given += [host_grant(url) for url in args.options.get("probe", ()) if is_url(url)]
    if job.rules.script and {"script", "authority"} & args.options.keys():
        for held in desk.store.grants.held_by(job.chat, job.id):
            if held.what.kind == "command":
                desk.store.grants.remove(held)
        if job.authority is Authority.YOLO:
            given.append(command_grant(workspace, job.rules.script))
    for grant in given:
        questions.grant(desk, job.chat, job.id, grant, origin)


def apply_probes(caller: Caller, args: Args, job: Job, heading: str = "") -> int | None:
    """Pin a person's probes in place of any others. Gives the run that takes the first look."""
    desk, targets, selector = caller.desk, args.options.get("probe", []), args.value("select")
    if selector and len(targets) != 1:
        raise Refusal(
            "--select goes with one --probe.", "--probe https://example.com --select .price"
        )
    if not targets:
        return None
    if len(targets) > PROBE_LIMIT:
        raise Refusal(f"A job can have {PROBE_LIMIT} probes.")
    if selector:
        check_select(selector)
    for old in desk.store.probes.of(job.id):
        desk.store.probes.remove(old)
    for target in dict.fromkeys(map(str.strip, targets)):
        if is_url(target) and desk.services.web().is_plainly_closed(target):
            require_rank(caller.origin, Rank.OWNER, "probe a private address")
        desk.store.probes.add(Probe(job=job.id, target=target, selector=selector, by_person=True))
    job.thought_at = 0
    desk.store.jobs.save(job)
    thread = desk.store.threads.get(job.thread)
    why, origin = Wake("hand", text=heading), caller.origin
    return wake(desk, thread, "first-look", why, origin, job=job, priority=Priority.PERSON).id
