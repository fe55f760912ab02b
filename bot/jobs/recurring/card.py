"""The card of a scheduled job, and its schedule in words."""

from bot.chat_settings import zone_of
from bot.config import Config
from bot.jobs.describe import limits, roughly, spent, state_line
from bot.jobs.probe_card import probe_lines
from bot.jobs.recurring.settings import RecurringSettings
from bot.markup import bold, code, count, escape, shorten
from bot.sanitize import for_chat
from bot.store import Job, Store
from scheduler import Every, Once, Schedule, describe, format_time, upcoming, zone_in


def _each_time(schedule: Once, zone: str, now: float) -> str:
    return " and ".join(format_time(at, zone, now) for at in (schedule.at, *schedule.then))


def in_words(store: Store, job: Job, zone: str = "") -> str:
    schedule = store.triggers.schedule(job)
    if isinstance(schedule, Once):
        return f"once, {_each_time(schedule, zone or schedule.zone, store.now)}"
    return job.settings_as(RecurringSettings).describe_schedule(schedule) if schedule else ""


def _next_times(schedule: Schedule, settings: RecurringSettings, zone: str, now: float) -> str:
    """List the next three times at which a job would run, given its active hours and limits."""
    slots = upcoming(schedule, now, 1500 if settings.active else 3)
    wanted = min(settings.max_runs or 3, 3)
    within = (at for at in slots if not settings.active or settings.active.contains(at, zone))
    moments = [at for at in within if not 0 < settings.until <= at][:wanted]
    if isinstance(schedule, Every) and schedule.seconds >= 300:
        moments = [at // 60 * 60 for at in moments]
    parts = [format_time(at, zone, now).rpartition(" ") for at in moments]
    return ", ".join(
        clock if number and day == parts[number - 1][0] else f"{day} {clock}"
        for number, (day, _, clock) in enumerate(parts)
    )


def timetable(
    store: Store,
    config: Config,
    schedule: Schedule,
    settings: RecurringSettings,
    *,
    at_once: bool = False,
) -> str:
    """A schedule in words, with its zone and its next three times. It is plain text."""
    zone = zone_in(schedule, zone_of(config, settings))
    if isinstance(schedule, Once):
        wait = roughly(schedule.at - store.now)
        return f"Once: {_each_time(schedule, zone, store.now)} ({zone}), in {wait}."
    when = f"{describe(schedule)} ({zone})"
    if not (times := _next_times(schedule, settings, zone, store.now)):
        return f"Runs {'now only' if at_once else 'at no time soon'}: {when}."
    if at_once:
        return f"Runs now, then {when}.\nNext: about {times}."
    return f"Runs {when}.\nNext: {times}."


def choices_made(store: Store, job: Job) -> dict[str, str]:
    """The settings that a person chose, and that the job's schedule and limits do not show."""
    settings = job.settings_as(RecurringSettings)
    held = (row.what for row in store.grants.held_by(job.chat, job.id))
    facts = {
        "Active": str(settings.active or ""),
        "Grants": ", ".join(shorten(grant.subject or grant.kind, 60) for grant in held),
        "Model": settings.model,
        "Worker": settings.worker,
        "Agent": settings.agent,
        "Options": ", ".join(flag for flag, is_set in settings.flags().items() if is_set),
    }
    return {name: fact for name, fact in facts.items() if fact}


def card_text(store: Store, config: Config, job: Job) -> str:
    settings, zone = job.settings_as(RecurringSettings), zone_of(config, job.settings)
    at, own = store.triggers.next_wake(job), settings.own_facts()
    scheduled = (job, *store.jobs.timers_of(job))
    zone = zone_in(next(filter(None, map(store.triggers.schedule, scheduled)), None), zone)
    schedules = [in_words(store, each, zone) for each in scheduled]
    is_once = len(schedules) == 1 and isinstance(store.triggers.schedule(job), Once)
    facts = {
        "Schedule": any(schedules) and f"{'; '.join(filter(None, schedules))} ({zone})",
        "Next": at and not is_once and format_time(at, zone, store.now),
        "Checklist": own.get("checklist"),
        "Wakes": job.loop and not job.ended and store.jobs.get(job.loop).name,
        "Authority": settings.has_authority and str(job.authority),
        **choices_made(store, job),
        "Tools": settings.tools is not None and (", ".join(settings.tools) or "none"),
        "Stops at": " or ".join(limits(store, config, job)),
        "Note": for_chat(shorten(job.note, 200)),
        "Last error": shorten(job.last_error, 300),
    }
    script, probes = own.get("script"), probe_lines(store, job)
    is_own = job.origin.who and store.chats.get(job.chat).owned
    lines = (
        f"{bold(job.title)} · {code(job.ref)}",
        code(shorten(str(script), 300)) if script else escape(shorten(job.prompt, 400)),
        state_line(store, job),
        *(f"{name}: {escape(str(fact))}" for name, fact in facts.items() if fact),
        *probes,
        _tally(job, store.jobs.calls_saved(job), has_probes=bool(probes)),
        "" if is_own else f"Started by {escape(job.origin.name)}",
    )
    return "\n".join(filter(None, lines))


def _tally(job: Job, saved: int, *, has_probes: bool) -> str:
    """Cost is shown only for a job that can call a model, and savings only where there are any."""
    can_spend = job.tokens or "model" in job.settings.options
    parts = (
        (job.runs or can_spend or has_probes) and count(job.runs, "run"),
        (saved or (has_probes and can_spend)) and f"{count(saved, 'model call')} saved",
        can_spend and spent(job),
    )
    return " · ".join(part for part in parts if isinstance(part, str))
