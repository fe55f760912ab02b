"""What can be done to any job: show, run, pause, resume, cancel and delete."""

from bot.access import require_rank
from bot.authority import Rank
from bot.commands.confirm import confirm
from bot.commands.forms import Args, Caller, Result
from bot.commands.lookup import job_of, live_job_of
from bot.delivery.enqueue import show_card
from bot.engine import job_state, questions
from bot.engine.queue import require_room, wake_job
from bot.engine.run_state import stop
from bot.errors import Refusal
from bot.jobs import cards
from bot.jobs.recurring.card import timetable
from bot.jobs.recurring.settings import RecurringSettings
from bot.markup import bold, escape
from bot.store import CardKind, Ending, Invocation, Job, Wake
from scheduler import Once


def reply_about(caller: Caller, job: Job, text: str) -> Result:
    return Result(f"{bold(job.title)} {text}", caller.job_info(job), is_on_card=True)


def show(caller: Caller, args: Args) -> Result:
    return show_job(caller, args, job_of(caller, args))


def show_job(caller: Caller, args: Args, job: Job) -> Result:
    data = caller.job_info(job)
    if (args.invocation.from_cli or job.ended) and (
        card := cards.job_card(caller.store, caller.config, caller.chat, job.id)
    ):
        return Result(card.post.text, data)
    show_card(caller.store, caller.chat.id, CardKind.JOB, job.id, thread=job.thread)
    return Result(data=data)


def run(caller: Caller, args: Args) -> Result:
    return run_job(caller, live_job_of(caller, args))


def run_job(caller: Caller, job: Job, message: str = "") -> Result:
    store = caller.store
    if job.kind == "goal":
        raise Refusal("A goal takes its turns by itself.", "/goal resume")
    caller.require_job(job)
    require_room(store, store.threads.get(job.thread))
    is_busy = any(not run.held for run in store.runs.open_of(job.id))
    mark = f"{'a message from ' if message else ''}{caller.origin.name}"
    wake_job(store, job, Wake("hand", mark, message), caller.origin)
    when = "after its current run" if is_busy else "now"
    text = f"{bold(job.title)} runs {'once you /resume' if store.paused else when}."
    text = f"Sent. {text}" if message else text
    text += " It stays off after that." if job.state == "paused" else ""
    return Result(text, caller.job_info(job))


def pause(caller: Caller, args: Args) -> Result:
    return pause_job(caller, live_job_of(caller, args))


def pause_job(caller: Caller, job: Job) -> Result:
    if job.state == "paused":
        return reply_about(caller, job, "is already paused.")
    job_state.pause(caller.runtime, job, f"by {caller.origin.name}")
    caller.audit(f"paused {job.name}", job.chat)
    is_running = any(run.state == "running" for run in caller.store.runs.open_of(job.id))
    return reply_about(
        caller, job, f"is paused.{' Its current run may finish.' if is_running else ''}"
    )


def resume(caller: Caller, args: Args) -> Result:
    return resume_job(caller, live_job_of(caller, args))


def resume_job(caller: Caller, job: Job) -> Result:
    store = caller.store
    caller.require_job(job)
    if job.state == "active":
        return reply_about(caller, job, "is already on.")
    if job_state.is_over_budget(job) and job.origin.who != caller.origin.who:
        require_rank(caller.origin, Rank.OWNER, "extend someone else's budget")
    job_state.resume(caller.runtime, job)
    caller.audit(f"resumed {job.name}", job.chat)
    schedule = store.triggers.schedule(job)
    is_ahead = schedule and not (isinstance(schedule, Once) and schedule.at <= store.now)
    times = (
        f"\n{escape(timetable(store, caller.config, schedule, job.settings_as(RecurringSettings)))}"
        if schedule and is_ahead
        else ""
    )
    return reply_about(caller, job, f"is resumed.{times}")


def toggle(caller: Caller, args: Args) -> Result:
    job = live_job_of(caller, args)
    return pause_job(caller, job) if job.state == "active" else resume_job(caller, job)


def cancel(caller: Caller, args: Args) -> Result:
    return cancel_job(caller, live_job_of(caller, args))


def cancel_job(caller: Caller, job: Job) -> Result:
    """A goal's current turn is stopped. Any other job's current run may finish."""
    store, verb = caller.store, "cleared" if job.kind == "goal" else "cancelled"
    timers = " Its timers have ended with it." if store.jobs.timers_of(job) else ""
    job_state.finish(caller.runtime, job, Ending.CANCELLED, f"{verb} by {caller.origin.name}")
    if job.kind == "goal":
        for open_run in store.runs.open_of(job.id):
            stop(caller.runtime, open_run, "the goal was cleared")
    caller.audit(f"{verb} {job.name}", job.chat)
    return reply_about(caller, job, f"is {verb}.{timers}")


def remove(caller: Caller, args: Args) -> Result:
    store, job = caller.store, job_of(caller, args)
    caller.require_job(job)
    invocation = Invocation(f"/job rm {job.ref} --yes")
    if asked := confirm(caller, args, f"Delete the {job.label} {bold(job.name)}?", invocation, job):
        return asked
    goal = store.jobs.goal_of(job.thread) if job.kind == "loop" else None
    for removed in filter(None, (goal, job)):
        if not removed.ended:
            job_state.finish(caller.runtime, removed, Ending.CANCELLED, "deleted")
        for open_run in store.runs.open_of(removed.id):
            stop(caller.runtime, open_run, "its job was deleted")
    data = caller.job_info(job)
    if job.kind == "goal":  # its snapshot goes when it is pruned
        return Result(f"{bold(job.title)} is cleared.", data)
    for question in store.questions.open_of_job(job.id):
        questions.withdraw(store, question, "")
    store.audit(job.chat, caller.origin, f"deleted {job.label} {job.name}", archive=job.thread)
    store.jobs.remove(job)
    back = " You are talking to main again." if caller.thread.id == job.thread else ""
    return Result(f"{bold(job.title)} is deleted. /audit keeps its history.{back}", data)
