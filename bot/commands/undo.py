"""/undo and /goal undo: take back what runs have changed."""

from msgspec.structs import replace

from bot.chat_settings import workspace_of
from bot.commands import goals, jobs
from bot.commands.records import Args, Caller, Result
from bot.engine import job_state, run_state
from bot.engine.queue import require_room, wake
from bot.errors import Refusal
from bot.jobs.undo.target import ALL, target_of, wake_for_goal
from bot.store import Priority, Wake

THREAD = "errands"  # the stored name of the thread on which diffs and undos run


def undo(caller: Caller, args: Args) -> Result:
    store, number = caller.store, int(args.words.get("N", 0))
    row = store.changesets.find(number) if number else store.changesets.latest(caller.chat.id)
    if not row or caller.scope not in (None, row.chat):
        raise Refusal(
            "That is too old to be taken back."
            if number
            else "No run in this chat has changed files."
        )
    if job := store.jobs.find(row.job):
        caller.require_job(job)
    given = (job and job.settings.origin_workspace) or row.workspace
    is_chats_own = given == str(workspace_of(caller.config, caller.chat))
    if not (is_chats_own and caller.origin.rank.ceiling.covers(row.authority)):
        caller.require_owner("undo a run that had more rights")
    return _undo(caller, args, Wake("hand", changeset=row.id))


def undo_goal(caller: Caller, args: Args) -> Result:
    goal = goals.with_workspace(goals.find_goal(caller, args, or_latest=True))
    caller.require_job(goal)
    return _undo(caller, args, wake_for_goal(caller.store, goal))


def _undo(caller: Caller, args: Args, why: Wake) -> Result:
    why = replace(why, text=ALL if "all" in args else "")
    store, target = caller.store, target_of(caller.store, why)
    assert target
    if "yes" not in args:
        if not caller.is_interactive:
            raise Refusal("This asks first, and here nobody can answer. Add --yes.")
        return start_run(caller, "undo-preview", why, target.workspace)
    if (job := store.jobs.find(target.job)) and job.kind == "goal":
        if job.state == "active":
            job_state.pause(caller.runtime, job, f"undone by {caller.origin.name}")
        jobs.stop_runs(caller, job, "its changes were undone")
    if run := store.runs.readable(target.selection.run):
        run_state.stop(caller.runtime, run, "its changes were undone")
    store.processes.end(job=target.selection.job, run=target.selection.run)
    caller.audit(f"undid the changes of {target.title}", job.chat if job else None)
    return start_run(caller, "undo", why, target.workspace)


def start_run(caller: Caller, kind: str, why: Wake, workspace: str) -> Result:
    store, thread = caller.store, caller.store.threads.of_chat(caller.chat.id, THREAD)
    require_room(store, thread)
    run = wake(
        store, thread, kind, why, caller.origin, priority=Priority.PERSON, workspace=workspace
    )
    return Result(run=run.id)
