"""/stop, /pause and /resume: stop a thread's run, or hold all background work."""

from bot.commands.lookup import addressed, thread_named
from bot.commands.records import Args, Caller, Result
from bot.delivery.enqueue import invalidate_boards
from bot.engine import job_state, run_state
from bot.markup import bold, escape
from bot.store import PAUSED


def stop(caller: Caller, args: Args) -> Result:
    store, who = caller.store, caller.origin.name
    name = args.value("loop") or args.words.get("JOB", "")
    thread = thread_named(caller, name) if name else addressed(caller)
    runs = store.runs.begun_in(thread.id) or store.runs.open_in(thread.id)[:1]
    goal = store.jobs.goal_of(thread.id)
    was_looking = bool(thread.job and store.probes.stop_look(thread.job))
    lines = [f"Stopped {bold(thread.name)}."] if runs or was_looking else []
    if goal and goal.state == "active":
        job_state.pause(caller.runtime, goal, f"stopped by {who}")
        lines.append(f"{bold(goal.title)} is paused until /goal resume.")
    for run in runs:
        run_state.stop(caller.runtime, run, f"stopped by {who}")
    if ended := store.processes.end(thread=thread.id):
        lines.append(f"Ended {ended} background process{'es' * (ended > 1)}.")
    if lines:
        caller.audit(f"stopped {thread.name}", thread.chat)
        return Result(" ".join(lines), {"stopped": len(runs)})
    others = [store.threads.get(run.thread).name for run in store.runs.running_in(thread.chat, 3)]
    hint = "".join(f"\nTo stop {escape(name)}: /stop {escape(name)}" for name in others)
    return Result(f"Nothing is running on {bold(thread.name)}.{hint}", {"stopped": 0})


def set_paused(caller: Caller, args: Args, *, paused: bool = True) -> Result:
    caller.store.set_setting(PAUSED, "yes" if paused else "")
    caller.audit(f"{'paused' if paused else 'resumed'} all background work")
    invalidate_boards(caller.store, caller.chat.id)
    held = "All background work, reminders too, is paused until /resume."
    return Result(held if paused else "Background work is resumed.", {"paused": paused})


def resume(caller: Caller, args: Args) -> Result:
    if caller.store.paused:
        return set_paused(caller, args, paused=False)
    goal = caller.store.jobs.goal_of(caller.thread.id)
    hint = f" For {bold(goal.title)}, use /goal resume." if goal and goal.state == "paused" else ""
    return Result(f"Background work is not paused.{hint}", {"paused": False})
