"""Holds the work in a restored backup that may have been done since the backup was made."""

from bot.engine import job_state, run_state
from bot.engine.context import Runtime
from bot.store import Job, Priority
from bot.store.database import BACKED_UP_AT
from scheduler import Once, format_minute


def hold_what_may_have_run(runtime: Runtime) -> None:
    """A repeating job simply goes on. A reminder is sent, since a repeat of one does no harm."""
    store = runtime.store
    if not (made := store.get_setting(BACKED_UP_AT)):
        return
    store.set_setting(BACKED_UP_AT, "")
    when = format_minute(float(made), runtime.config.timezone, store.now)
    why = f"the store was restored from a backup of {when}, and it may have run since."
    held: dict[int, Job] = {}
    for number in store.triggers.due(store.now, -1):
        if (trigger := store.triggers.readable(number)) and isinstance(trigger.schedule, Once):
            held[trigger.job] = store.jobs.get(trigger.job)
    for run in store.runs.all_open():
        if run.priority is not Priority.INSTANT and run.waits_for != "person":
            run_state.stop(runtime, run, "the store was restored from a backup")
            if job := store.jobs.readable(run.job):
                held[job.id] = job
    for job in held.values():
        if job.settings.priority is not Priority.INSTANT:
            job_state.pause_for_person(runtime, job, f"{why} Resume runs it.")
