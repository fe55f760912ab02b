"""The card of a scheduled job, and its schedule in words."""

from bot.chat_settings import zone_of
from bot.config import Config
from bot.jobs.describe import limits, roughly, spent, state_line
from bot.jobs.recurring.settings import RecurringSettings
from bot.markup import bold, code, count, escape, shorten
from bot.sanitize import for_chat
from bot.store import Job, Store
from scheduler import Every, Once, Schedule, describe, format_time, upcoming


def in_words(store: Store, job: Job) -> str:
    schedule = store.triggers.schedule(job)
    if isinstance(schedule, Once):
        return f"once, {format_time(schedule.at, schedule.zone, store.now)}"
    return job.settings_as(RecurringSettings).describe_schedule(schedule) if schedule else ""


def _next_times(
    store: Store, schedule: Schedule, settings: RecurringSettings, zone: str
) -> list[float]:
    """The next three times at which it would really run."""
    slots = upcoming(schedule, store.now, 1500 if settings.active else 3)
    within = (at for at in slots if not settings.active or settings.active.contains(at, zone))
    return [at for at in within if not 0 < settings.until <= at][: min(settings.max_runs or 3, 3)]


def timetable(
    store: Store,
    config: Config,
    schedule: Schedule,
    settings: RecurringSettings,
    *,
    at_once: bool = False,
) -> str:
    """A schedule in words, with its zone and its next three times. It is plain text."""
    zone = zone_of(config, settings)
    moments = _next_times(store, schedule, settings, zone)
    if isinstance(schedule, Every) and schedule.seconds >= 300:
        moments = [at // 60 * 60 for at in moments]
    parts = [format_time(at, zone, store.now).rpartition(" ") for at in moments]
    times = [
        clock if number and day == parts[number - 1][0] else f"{day} {clock}"
        for number, (day, _, clock) in enumerate(parts)
    ]
    if isinstance(schedule, Once):
        wait = roughly(schedule.at - store.now)
        return f"Once: {format_time(schedule.at, zone, store.now)} ({zone}), in {wait}."
    if not times:
        return (
            f"Runs {'now only' if at_once else 'at no time soon'}: {describe(schedule)} ({zone})."
        )
    if at_once:
        return f"Runs now, then {describe(schedule)} ({zone}).\nNext: about {', '.join(times)}."
    return f"Runs {describe(schedule)} ({zone}).\nNext: {', '.join(times)}."


def choices_made(store: Store, job: Job) -> dict[str, str]:
    """The settings that a person chose, and that its schedule and limits do not show."""
    settings = job.settings_as(RecurringSettings)
    held = (row.what for row in store.grants.held_by(job.chat, job.id))
    facts = {
        "Active": str(settings.active or ""),
        "Grants": ", ".join(shorten(grant.subject or grant.kind, 60) for grant in held),
        "Model": settings.model,
        "Agent": settings.agent,
        "Options": ", ".join(flag for flag, is_set in settings.flags().items() if is_set),
    }
    return {name: fact for name, fact in facts.items() if fact}


def card_text(store: Store, config: Config, job: Job) -> str:
    settings, zone = job.settings_as(RecurringSettings), zone_of(config, job.settings)
    at, when = store.triggers.next_wake(job), in_words(store, job)
    timers = [in_words(store, timer) for timer in store.jobs.timers_of(job)]
    own = settings.own_facts()
    facts = {
        "Schedule": (when or timers) and f"{'; '.join(filter(None, [when, *timers]))} ({zone})",
        "Next": at and format_time(at, zone, store.now),
        "Checklist": own.get("checklist"),
        "Wakes": job.loop and not job.ended and store.jobs.get(job.loop).name,
        "Authority": settings.has_authority and str(job.authority),
        **choices_made(store, job),
        "Tools": settings.tools is not None and (", ".join(settings.tools) or "none"),
        "Stops at": " or ".join(limits(store, config, job)),
        "Note": for_chat(shorten(job.note, 200)),
        "Last error": shorten(job.last_error, 300),
    }
    lines = (
        f"{bold(job.title)} · {code(job.ref)}",
        code(shorten(str(own["script"]), 300))
        if "script" in own
        else escape(shorten(job.prompt, 400)),
        state_line(store, job),
        *(
            f"{name}: {escape(fact)}"
            for name, fact in facts.items()
            if fact and isinstance(fact, str)
        ),
        *(
            f"Probe: {code(shorten(probe.target, 100))}{' (blind)' if probe.blind else ''}"
            for probe in store.probes.of(job.id)
        ),
        f"{count(job.runs, 'run')} · {count(job.saved, 'model call')} saved · {spent(job)}",
        f"Started by {escape(job.origin.name)}",
    )
    return "\n".join(filter(None, lines))
