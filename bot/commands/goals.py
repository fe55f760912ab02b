"""/goal and /subgoal: start a thread's goal, and change it."""

import re

import msgspec
from msgspec.structs import replace

from bot.authority import Authority, Rank
from bot.chat_settings import authority_of, workspace_of
from bot.commands import chat_message, confirm, grammar, job_options, jobs, lookup
from bot.commands.records import Args, Caller, Result
from bot.delivery.enqueue import show_card
from bot.engine import job_state
from bot.engine.queue import require_room, wake
from bot.errors import Refusal
from bot.jobs import cards
from bot.jobs.creation import create
from bot.jobs.goal.proof import check_files
from bot.jobs.goal.run import next_turn
from bot.jobs.goal.settings import GoalSettings
from bot.markup import bold, code, escape, shorten
from bot.store import CardKind, Job, Priority, Wake
from bot.workspace.workspace import Workspace

MAX_SUBGOALS = 20
EXAMPLE = "/goal Fix the failing tests until `make test` passes"
_UNTIL = re.compile(
    r"\buntil\s+(?:`([^`]+)`|[\"'“‘]?([^\s\"'”’]+)[\"'”’]?)\s+passes\b", re.IGNORECASE
)


def start(caller: Caller, args: Args) -> Result:
    store, thread = caller.store, caller.thread
    if not args.text:
        return status(caller, args)
    caller.require_model()
    caller.require_thread(thread)
    old = store.jobs.goal_of(thread.id)
    if old and "yes" not in args:
        confirmed = args.with_options(yes="")
        caller.rehearse(confirmed)
        if not caller.is_interactive:
            raise Refusal(f"This thread already has the goal {old.name}. Add --yes to replace it.")
        text = f"This thread already has {bold(old.title)}. Replace it with this?\n"
        text += escape(shorten(args.text, 300))
        return confirm.choose(caller, text, {"Replace": confirmed}, about=old)
    if old:
        jobs.cancel(caller, old)
    job = _create(caller, args)
    job_options.apply_grants(caller, args, job)
    chat_message.stop_waiting_runs(caller.runtime, thread)
    show_card(store, caller.chat.id, CardKind.JOB, job.id, thread=thread.id)
    next_turn(store, job)
    command = job.settings_as(GoalSettings).check
    preview = (f"Check: {code(command)}\n" if command else "") + f"Authority: {job.authority}"
    text = "Background work is paused, so it starts once you /resume." if store.paused else ""
    return Result(text, caller.job_info(job), preview=preview, job=job.id)


def _create(caller: Caller, args: Args) -> Job:
    store, config, chat = caller.store, caller.config, caller.chat
    settings = GoalSettings(max_turns=0 if "max-cost" in args else config.goals.max_turns)
    if loop := store.jobs.find(caller.thread.job):
        for name in ("agent", "model", "tools", "workspace"):
            setattr(settings, name, getattr(loop.settings, name))
    job_options.configure(caller, args, settings)
    settings.own_budget = bool(settings.max_cost) and caller.origin.rank is Rank.OWNER
    workspace = caller.runtime.workspaces.at(workspace_of(config, chat, settings))
    settings.check = settings.check or caller.calls.result(_implied_check, args.text, workspace)
    trusted = caller.calls.result(check_files, workspace, settings.check) if settings.check else {}
    authority = job_options.authority(caller, args, authority_of(config, chat))
    name, thread = args.value("name"), caller.thread
    job = create(*caller.job_context, args.text, authority, settings, name=name, thread=thread)
    job.progress.last_turn, job.progress.check_files = settings.max_turns, trusted
    store.jobs.save(job)
    return job


async def _implied_check(objective: str, workspace: Workspace) -> str:
    for found in _UNTIL.finditer(objective):
        if found[1]:
            return grammar.as_typed(found[1]).strip()
        if re.fullmatch(r"[\w./+-]{1,200}", found[2]) and await workspace.is_executable(found[2]):
            return found[2] if "/" in found[2] else f"./{found[2]}"
    return ""


def draft(caller: Caller, args: Args) -> Result:
    store, thread = caller.store, caller.thread
    options = {name: given for name, given in args.options.items() if name not in ("json", "wait")}
    invocation = replace(args.invocation, line="/goal", options=options | {"prompt": [args.text]})
    with store.rehearsal():
        caller.execute(caller, replace(invocation, options=invocation.options | {"yes": [""]}))
        workspace = find_goal(caller, args).settings.workspace
    require_room(store, thread)
    origin = replace(caller.origin, ceiling=Authority.READ_ONLY, typed=True)
    why = Wake("person", text=msgspec.json.encode(invocation).decode())
    run = wake(store, thread, "draft", why, origin, priority=Priority.PERSON, workspace=workspace)
    return Result("Looking around, to draft a plan…", run=run.id)


def find_goal(caller: Caller, args: Args, *, or_latest: bool = False) -> Job:
    named = lookup.job_named(caller, args.value("job"), "goal") if "job" in args else None
    latest = caller.store.jobs.newest(caller.chat.id, "goal", 1) if or_latest else []
    job = named or caller.store.jobs.goal_of(caller.thread.id) or next(iter(latest), None)
    if not job or (job.ended and not or_latest):
        raise Refusal("There is no goal here.", EXAMPLE)
    return job


def status(caller: Caller, args: Args) -> Result:
    if "job" not in args and not caller.store.jobs.newest(caller.chat.id, "goal", 1):
        return Result(f"There is no goal here. Start one:\n{code(EXAMPLE)}")
    return jobs.show_job(caller, args, find_goal(caller, args, or_latest=True))


def resume(caller: Caller, args: Args) -> Result:
    job = find_goal(caller, args)
    caller.require_job(job)
    if "authority" in args:
        job.authority = job_options.authority(caller, args, job.authority)
        caller.audit(f"set the authority of {job.name} to {job.authority}", job.chat)
    if args.text:
        job.progress.notes.append(f"A note from {caller.origin.name}: {args.text}")
    job_state.save_job(caller.store, job)
    if job.state == "active" and (args.text or "authority" in args):
        return jobs.reply_about(caller, job, f"goes on, with {job.authority} authority.")
    return replace(jobs.resume(caller, job), job=job.id)


def listing(caller: Caller, args: Args) -> Result:
    found, pages = lookup.page_of(args, caller.store.jobs.newest, caller.chat.id, "goal")
    lines, data = cards.listing(caller.store, caller.config, found)
    return Result("\n".join(lines) or "This chat has had no goals.", data, pages=pages)


def subgoals(caller: Caller, job: Job) -> Result:
    numbered = enumerate(job.progress.subgoals, 1)
    lines = [f"{number}. {escape(shorten(text, 300))}" for number, text in numbered]
    heading = f"{bold(job.title)} {'must also meet:' if lines else 'has no subgoals.'}"
    return Result("\n".join([heading, *lines]), job.progress.subgoals)


def _set_subgoals(caller: Caller, job: Job, wanted: list[str]) -> Result:
    caller.require_job(job)
    job.progress.subgoals = wanted
    job_state.save_job(caller.store, job)
    caller.audit(f"set the subgoals of {job.name}: {'; '.join(wanted) or 'none'}", job.chat)
    return subgoals(caller, job)


def add_subgoal(caller: Caller, args: Args) -> Result:
    job = find_goal(caller, args)
    if len(job.progress.subgoals) >= MAX_SUBGOALS:
        raise Refusal(f"A goal can have {MAX_SUBGOALS} subgoals.", "/subgoal remove 1")
    return _set_subgoals(caller, job, [*job.progress.subgoals, args.text])


def remove_subgoal(caller: Caller, args: Args) -> Result:
    job, number = find_goal(caller, args), int(args.words["N"])
    kept = [text for n, text in enumerate(job.progress.subgoals, 1) if n != number]
    if len(kept) == len(job.progress.subgoals):
        raise Refusal(f"There is no subgoal {number}; the goal has {len(kept)}.", "/subgoal list")
    return _set_subgoals(caller, job, kept)


def clear_subgoals(caller: Caller, job: Job) -> Result:
    return _set_subgoals(caller, job, [])
