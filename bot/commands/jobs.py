"""What can be done to any job: show, run, pause, resume, cancel and delete."""

from bot.access import require_job, require_rank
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
from bot.markup import bold, escape
from bot.store.jobs import Job
from bot.store.questions import Invocation
from bot.store.runs import Wake
from scheduler import Once


def said(caller: Caller, job: Job, text: str) -> Result:
    return Result(f"{bold(job.title)} {text}", cards.info(caller.desk, job), is_on_card=True)


def show(caller: Caller, args: Args) -> Result:
    return show_job(caller, args, job_of(caller, args))


def show_job(caller: Caller, args: Args, job: Job) -> Result:
    desk, data = caller.desk, cards.info(caller.desk, job)
    if (args.invocation.shell or job.ended) and (
        card := cards.view(desk, caller.chat, str(job.id))
    ):
        return Result(card.post.text, data)
    show_card(desk, caller.chat.id, f"job:{job.id}", thread=job.thread)
    return Result(data=data)


def run(caller: Caller, args: Args) -> Result:
    return run_job(caller, live_job_of(caller, args))


def run_job(caller: Caller, job: Job, message: str = "") -> Result:
    desk = caller.desk
    if job.kind == "goal":
        raise Refusal("A goal takes its turns by itself.", "/goal resume")
    require_job(desk, caller.origin, job)
    require_room(desk, desk.store.threads.get(job.thread))
    is_busy = any(not run.held for run in desk.store.runs.open_of(job.id))
    mark = f"{'a message from ' if message else ''}{caller.origin.name}"
    wake_job(desk, job, Wake("hand", mark, message), caller.origin)
    when = "after its current run" if is_busy else "now"
    text = f"{bold(job.title)} runs {'once you /resume' if desk.paused else when}."
    text = f"Sent. {text}" if message else text
    text += " It stays off after that." if job.state == "paused" else ""
    return Result(text, cards.info(desk, job))


def pause(caller: Caller, args: Args) -> Result:
    return pause_job(caller, live_job_of(caller, args))


def pause_job(caller: Caller, job: Job) -> Result:
    if job.state == "paused":
        return said(caller, job, "is already paused.")
    job_state.pause(caller.desk, job, f"by {caller.origin.name}")
    caller.audit(f"paused {job.name}", job.chat)
    is_running = any(run.state == "running" for run in caller.desk.store.runs.open_of(job.id))
    return said(caller, job, f"is paused.{' Its current run may finish.' if is_running else ''}")


def resume(caller: Caller, args: Args) -> Result:
    return resume_job(caller, live_job_of(caller, args))


def resume_job(caller: Caller, job: Job) -> Result:
    desk = caller.desk
    require_job(desk, caller.origin, job)
    if job.state == "active":
        return said(caller, job, "is already on.")
    if job_state.is_over_budget(job) and job.origin.who != caller.origin.who:
        require_rank(caller.origin, Rank.OWNER, "extend someone else's budget")
    job_state.resume(desk, job)
    caller.audit(f"resumed {job.name}", job.chat)
    schedule = cards.schedule_of(desk, job)
    is_ahead = schedule and not (isinstance(schedule, Once) and schedule.at <= desk.now)
    times = (
        f"\n{escape(cards.timetable(desk, schedule, job.rules))}" if schedule and is_ahead else ""
    )
    return said(caller, job, f"is resumed.{times}")


def toggle(caller: Caller, args: Args) -> Result:
    job = live_job_of(caller, args)
    return pause_job(caller, job) if job.state == "active" else resume_job(caller, job)


def cancel(caller: Caller, args: Args) -> Result:
    return cancel_job(caller, live_job_of(caller, args))


def cancel_job(caller: Caller, job: Job) -> Result:
    """A goal's turn ends with it. Another job's run may finish."""
    desk, verb = caller.desk, "cleared" if job.kind == "goal" else "cancelled"
    timers = " Its timers have ended with it." if desk.store.jobs.timers_of(job) else ""
    job_state.finish(desk, job, f"{verb} by {caller.origin.name}")
    if job.kind == "goal":
        for open_run in desk.store.runs.open_of(job.id):
            stop(desk, open_run, "the goal was cleared")
    caller.audit(f"{verb} {job.name}", job.chat)
    return said(caller, job, f"is {verb}.{timers}")


def remove(caller: Caller, args: Args) -> Result:
    desk, job = caller.desk, job_of(caller, args)
    require_job(desk, caller.origin, job)
    invocation = Invocation(f"/job rm {job.ref} --yes")
    if asked := confirm(caller, args, f"Delete the {job.label} {bold(job.name)}?", invocation, job):
        return asked
    goal = desk.store.jobs.goal_of(job.thread) if job.kind == "loop" else None
    for doomed in filter(None, (goal, job)):
        if not doomed.ended:
            job_state.finish(desk, doomed, "deleted")
        for open_run in desk.store.runs.open_of(doomed.id):
            stop(desk, open_run, "its job was deleted")
    data = cards.info(desk, job)
    if job.kind == "goal":  # its snapshot goes when it is pruned
        return Result(f"{bold(job.title)} is cleared.", data)
    for question in desk.store.questions.open_of_job(job.id):
        questions.withdraw(desk, question, "")
    desk.audit(job.chat, caller.origin, f"deleted {job.label} {job.name}", archive=job.thread)
    desk.store.jobs.remove(job)
    back = " You are talking to main again." if caller.thread.id == job.thread else ""
    return Result(f"{bold(job.title)} is deleted. /audit keeps its history.{back}", data)
