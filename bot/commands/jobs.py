"""The commands for any kind of job: show, run, pause, resume, cancel and delete."""

from bot.commands import confirm, lookup
from bot.commands.records import Args, Caller, Result
from bot.delivery.enqueue import show_card
from bot.engine import job_state, questions, queue, run_state
from bot.errors import Refusal
from bot.jobs import cards
from bot.jobs.goal import recheck
from bot.jobs.recurring.card import timetable
from bot.jobs.recurring.settings import RecurringSettings
from bot.markup import bold, escape
from bot.store import CardKind, Ending, Job, Wake
from scheduler import Once


def reply_about(caller: Caller, job: Job, text: str) -> Result:
    return Result(f"{bold(job.title)} {text}", caller.job_info(job), skip_if_card_changed=True)


def show(caller: Caller, args: Args) -> Result:
    return show_job(caller, args, lookup.job_of(caller, args))


def show_job(caller: Caller, args: Args, job: Job) -> Result:
    store, data = caller.store, caller.job_info(job)
    as_text = args.invocation.from_cli or job.ended
    if as_text and (card := cards.job_card(store, caller.config, caller.chat, job.id)):
        return Result(card.post.text, data)
    show_card(store, caller.chat.id, CardKind.JOB, job.id, thread=job.thread)
    return Result(data=data)


def run(caller: Caller, job: Job, message: str = "") -> Result:
    store = caller.store
    if job.kind == "goal":
        raise Refusal("A goal takes its turns by itself.", "/goal resume")
    caller.require_job(job)
    queue.require_room(store, store.threads.get(job.thread))
    is_busy = any(not each.held for each in store.runs.open_of(job.id))
    mark = f"{'a message from ' if message else ''}{caller.origin.name}"
    queue.wake_job(store, job, Wake("hand", mark, message), caller.origin)
    when = "after its current run" if is_busy else "now"
    text = f"{bold(job.title)} runs {'once you /resume' if store.paused else when}."
    text = f"Sent. {text}" if message else text
    text += " It stays off after that." if job.state == "paused" else ""
    return Result(text, caller.job_info(job))


def pause(caller: Caller, job: Job) -> Result:
    if job.state == "paused":
        for each in caller.store.runs.open_of(job.id):
            if each.kind == recheck.KIND:
                run_state.stop(caller.runtime, each, "paused")
                return reply_about(caller, job, "is paused, and will not go on by itself.")
        return reply_about(caller, job, "is already paused.")
    job_state.pause(caller.runtime, job, f"by {caller.origin.name}")
    caller.audit(f"paused {job.name}", job.chat)
    is_running = any(each.state == "running" for each in caller.store.runs.open_of(job.id))
    note = " Its current run may finish." if is_running else ""
    return reply_about(caller, job, f"is paused.{note}")


def resume(caller: Caller, job: Job) -> Result:
    store = caller.store
    caller.require_job(job)
    if job.state == "active":
        return reply_about(caller, job, "is already on.")
    if job_state.is_over_budget(job) and job.origin.who != caller.origin.who:
        caller.require_owner("extend someone else's budget")
    job_state.resume(caller.runtime, job)
    caller.audit(f"resumed {job.name}", job.chat)
    schedule = store.triggers.schedule(job)
    if not schedule or (isinstance(schedule, Once) and schedule.at <= store.now):
        return reply_about(caller, job, "is resumed.")
    times = timetable(store, caller.config, schedule, job.settings_as(RecurringSettings))
    return reply_about(caller, job, f"is resumed.\n{escape(times)}")


def toggle(caller: Caller, job: Job) -> Result:
    return pause(caller, job) if job.state == "active" else resume(caller, job)


def cancel(caller: Caller, job: Job) -> Result:
    """A goal's current turn is stopped. Any other job's current run may finish."""
    verb = "cleared" if job.kind == "goal" else "cancelled"
    timers = " Its timers have ended with it." if caller.store.jobs.timers_of(job) else ""
    job_state.finish(caller.runtime, job, Ending.CANCELLED, f"{verb} by {caller.origin.name}")
    if job.kind == "goal":
        stop_runs(caller, job, "the goal was cleared")
    caller.audit(f"{verb} {job.name}", job.chat)
    return reply_about(caller, job, f"is {verb}.{timers}")


def stop_runs(caller: Caller, job: Job, why: str) -> None:
    for open_run in caller.store.runs.open_of(job.id):
        run_state.stop(caller.runtime, open_run, why)


def remove(caller: Caller, args: Args) -> Result:
    store, job = caller.store, lookup.job_of(caller, args)
    caller.require_job(job)
    text = f"Delete the {job.label} {bold(job.name)}?"
    if asked := confirm.ask(caller, args, text, f"/job rm {job.ref} --yes", job):
        return asked
    goal = store.jobs.goal_of(job.thread) if job.kind == "loop" else None
    for removed in filter(None, (goal, job)):
        if not removed.ended:
            job_state.finish(caller.runtime, removed, Ending.CANCELLED, "deleted")
        stop_runs(caller, removed, "its job was deleted")
    data = caller.job_info(job)
    if job.kind == "goal":  # the row stays, for its diff and undo, until it is pruned
        return Result(f"{bold(job.title)} is cleared.", data)
    for question in store.questions.open_of_job(job.id):
        questions.withdraw(store, question, "")
    store.audit(job.chat, caller.origin, f"deleted {job.label} {job.name}", archive=job.thread)
    store.jobs.remove(job)
    back = " You are talking to main again." if caller.thread.id == job.thread else ""
    return Result(f"{bold(job.title)} is deleted. /audit keeps its history.{back}", data)
