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
from bot.jobs.goal.check import check_files
from bot.jobs.goal.implied_check import implied_check
from bot.jobs.goal.run import next_turn
from bot.jobs.goal.settings import Branch, GoalSettings
from bot.markup import bold, code, escape, shorten
from bot.store import CardKind, Invocation, Job, Priority, Wake
from bot.workspace.workspace import Workspace

MAX_SUBGOALS = 20
_VERBS = {
    "cancel",
    "clear",
    "diff",
    "discard",
    "end",
    "merge",
    "pause",
    "show",
    "status",
    "stop",
    "undo",
}
_FILLER = {
    "it",
    "that",
    "this",
    "now",
    "please",
    "the",
    "goal",
    "for",
    "working",
    "on",
    "right",
    "me",
}
EXAMPLE = "/goal Fix the failing tests until `make test` passes"


def start(caller: Caller, args: Args) -> Result:
    store, thread = caller.store, caller.thread
    if not args.text:
        return status(caller, args)
    if meant := _meant_command(caller, args):
        return caller.execute(caller, meant)
    caller.require_model(args.value("worker"))
    old = None if "branch" in args else store.jobs.goal_of(thread.id)
    if "branch" not in args:
        caller.require_thread(thread)
        if "yes" not in args and (asked := _ask_if_busy(caller, args, old)):
            return asked
    if old:
        jobs.cancel(caller, old)
    job = _create(caller, args)
    chat_message.stop_waiting_runs(caller.runtime, store.threads.get(job.thread))
    show_card(store, caller.chat.id, CardKind.JOB, job.id, thread=job.thread)
    next_turn(store, job)
    command = job.settings_as(GoalSettings).check
    preview = (f"Check: {code(command)}\n" if command else "") + f"Authority: {job.authority}"
    text = "Background work is paused, so it starts once you /resume." if store.paused else ""
    return Result(text, caller.job_info(job), preview=preview, job=job.id)


def _meant_command(caller: Caller, args: Args) -> Invocation | None:
    """The command that a text such as "stop it" or "pause NAME" means. None for an objective."""
    verb, *rest = re.findall(r"[\w'’-]+", args.text[:200].lower()) or [""]
    if verb not in _VERBS or not re.match(rf"(?i)/\S+\s+{verb}\b", args.invocation.line):
        return None
    rest = [word for word in rest if word not in _FILLER]
    if len(rest) > 1 or (rest and not caller.store.jobs.named(rest[0], caller.chat.id)):
        return None
    return replace(
        args.invocation,
        line=f"/goal {verb}",
        options=args.options | ({"job": rest} if rest else {}),
    )


def _ask_if_busy(caller: Caller, args: Args, old: Job | None) -> Result | None:
    """If a goal has this thread or this repository, offer the new one a branch of its own."""
    store, confirmed = caller.store, args.with_options(yes="")
    if not (old or (caller.is_interactive and store.jobs.live(None, "goal", 1))):
        return None
    with store.rehearsal():
        path = store.jobs.get(caller.execute(caller, confirmed).job or 0).settings.workspace
    if old and not caller.is_interactive:
        cause = f"This thread already has the goal {old.name}. Add --yes to replace it"
        raise Refusal(f"{cause}, or --branch to run beside it.")
    busy = old or store.jobs.goal_in(path)
    can_branch = busy and caller.calls.result(_is_repository, caller.runtime.workspaces.at(path))
    choices = {"Own branch": args.with_options(branch="")} if can_branch else {}
    beside = " Or run this beside it, on a branch of its own?" * bool(can_branch)
    if old:
        text = f"This thread already has {bold(old.title)}. Replace it with this?{beside}"
    elif can_branch:
        text = "Another goal is at work in this repository. Give this one a branch of its own?"
    else:
        return None
    choices["Replace" if old else "Start here"] = confirmed
    return confirm.choose(caller, f"{text}\n{escape(shorten(args.text, 300))}", choices, about=old)


async def _is_repository(workspace: Workspace) -> bool:
    return bool(await workspace.repository.commit_of())


def _create(caller: Caller, args: Args) -> Job:
    store, config, chat = caller.store, caller.config, caller.chat
    settings = GoalSettings(max_turns=0 if "max-cost" in args else config.goals.max_turns)
    if parent := store.jobs.find(caller.thread.job):
        for name in ("agent", "model", "worker", "tools"):
            setattr(settings, name, getattr(parent.settings, name))
        settings.workspace = parent.settings.origin_workspace
    job_options.configure(caller, args, settings)
    settings.own_budget = bool(settings.max_cost) and caller.origin.rank is Rank.OWNER
    settings.workspace = str(workspace_of(config, chat, settings))
    workspace = caller.runtime.workspaces.at(settings.workspace)
    settings.check = settings.check or grammar.as_typed(
        caller.calls.result(implied_check, args.text, workspace)
    )
    trusted = caller.calls.result(check_files, workspace, settings.check) if settings.check else {}
    authority = job_options.authority(caller, args, authority_of(config, chat))
    name, thread = args.value("name"), None if "branch" in args else caller.thread
    job = create(*caller.job_context, args.text, authority, settings, name=name, thread=thread)
    job.progress.last_turn, job.progress.check_files = settings.max_turns, trusted
    job_options.apply_grants(caller, args, job)
    if "branch" in args:
        if not authority.covers(Authority.SAFE):
            raise Refusal("A read-only goal changes nothing, so it needs no branch.")
        into, taken = caller.calls.result(_branches, workspace)
        name = f"keepat/{job.name}" + (f"-{job.ref[:6]}" if f"keepat/{job.name}" in taken else "")
        settings.branch = Branch(name=name, checkout=settings.workspace, into=into)
        settings.workspace = str(config.home.data / "worktrees" / f"{job.name}-{job.ref}")
    store.jobs.save(job)
    return job


async def _branches(workspace: Workspace) -> tuple[str, list[str]]:
    """The branch that is checked out, and the names of the `keepat/*` branches."""
    if not await _is_repository(workspace):
        cause = (
            "--branch needs the top folder of a git repository that has a commit, and "
            f"{workspace.path} is none."
        )
        raise Refusal(cause, "/goal --branch --workspace ~/code/site OBJECTIVE")
    names = await workspace.repository.git(
        "branch", "--list", "--format=%(refname:short)", "keepat/*"
    )
    return await workspace.repository.branch(), names.split()


def draft(caller: Caller, args: Args) -> Result:
    store, thread = caller.store, caller.thread
    options = {name: given for name, given in args.options.items() if name not in ("json", "wait")}
    invocation = replace(args.invocation, line="/goal", options=options | {"prompt": [args.text]})
    with store.rehearsal():
        caller.execute(caller, replace(invocation, options=invocation.options | {"yes": [""]}))
        workspace = store.jobs.newest(caller.chat.id, "goal", 1)[0].settings.origin_workspace
    require_room(store, thread)
    origin = replace(caller.origin, ceiling=Authority.READ_ONLY, typed=True)
    why = Wake("person", text=msgspec.json.encode(invocation).decode())
    run = wake(store, thread, "draft", why, origin, priority=Priority.PERSON, workspace=workspace)
    return Result("Looking around, to draft a plan…", run=run.id)


def find_goal(
    caller: Caller, args: Args, *, or_latest: bool = False, on_branch: bool = False
) -> Job:
    """The goal that --job names, or this thread's, or one on a branch, or the chat's newest.

    `or_latest` allows an ended goal. `on_branch` prefers the goals whose branch is still open.
    """
    jobs, chat = caller.store.jobs, caller.chat.id
    if "job" in args:
        found = [lookup.job_named(caller, args.value("job"), "goal")]
    else:
        recent, own = jobs.newest(chat, "goal", 20), jobs.goal_of(caller.thread.id)
        branches = [(goal, goal.settings_as(GoalSettings).branch) for goal in recent]
        beside = [
            goal
            for goal, branch in branches
            if branch and not branch.closed and (on_branch or not goal.ended)
        ]
        found = [own] if own and not (on_branch and beside) else beside or recent[:1]
    if len(found) > 1:
        names = ", ".join(goal.name for goal in found)
        raise Refusal(
            f"Which goal? There are {names}.", f"{args.invocation.line} --job {found[0].name}"
        )
    if not found or (found[0].ended and not or_latest):
        raise Refusal("There is no goal here.", EXAMPLE)
    return found[0]


def with_workspace(goal: Job) -> Job:
    if (branch := goal.settings_as(GoalSettings).branch) and branch.closed:
        raise Refusal(f"The branch of {goal.name} was {branch.closed}.")
    return goal


def status(caller: Caller, args: Args) -> Result:
    if "job" not in args and not caller.store.jobs.newest(caller.chat.id, "goal", 1):
        return Result(f"There is no goal here. Start one:\n{code(EXAMPLE)}")
    if (
        "job" not in args
        and not caller.store.jobs.goal_of(caller.thread.id)
        and len(caller.store.jobs.live(caller.chat.id, "goal", 2)) > 1
    ):
        return listing(caller, args)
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
