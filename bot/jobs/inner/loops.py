"""Inner loops: their templates, their making, and those that the config declares."""

import hashlib

import msgspec
from msgspec import Struct

from bot.authority import Authority, Origin
from bot.chat import Address
from bot.chat_settings import DEFAULT_AGENT, chat_at, default_chat
from bot.config import Config, LoopConfig
from bot.delivery.notify import tell_owners
from bot.engine.context import Runtime
from bot.engine.job_state import finish, save_job
from bot.errors import Refusal, did_you_mean
from bot.jobs.creation import create
from bot.jobs.prompted.settings import LoopSettings
from bot.jobs.recurring.timer import TimerSettings
from bot.store import Chat, Ending, Job, Store
from scheduler import Schedule, ScheduleError, whole_schedule

INNER_LIMIT = 16  # in one chat
CONFIG = Origin(name="config.yaml")


class InnerLoopSettings(LoopSettings, kw_only=True, tag="inner-loop"):
    declared: str = ""  # a digest of its entry in the config, if it comes from there

    label = "inner loop"
    can_end = False


class Template(Struct, frozen=True):
    summary: str
    goal: str
    schedule: str = ""


TEMPLATES = {
    "consolidator": Template(
        "tidies mind.md and notes",
        "Tidy mind.md and the notes in the workspace: merge what is said twice, drop what is out "
        "of date, and keep every fact that still holds. Then tell main in a line or two what "
        "changed, with loop_send and wake=false.",
        "daily 03:00",
    ),
    "researcher": Template(
        "researches what it is handed",
        "Research each question that you are handed, without asking for more guidance. Write what "
        "you find, with its sources, to research/<topic>.md, and answer with the conclusion and "
        "that path.",
    ),
    "critic": Template(
        "reviews main's drafts",
        "Review each draft that main sends, before it goes out. Look for errors, gaps, unproven "
        "claims and unclear wording. Answer with the fixes that matter, or say that it is ready.",
    ),
    "reflector": Template(
        "writes down lessons learned",
        "Look at mind.md and at what changed lately in the workspace. Add any new lesson, with "
        "what to do differently, to reflections.md. Do not repeat one that is there.",
        "every 6h",
    ),
    "blank": Template("has no goal yet", "Do what the messages that you are sent ask for."),
}


def create_inner(
    store: Store,
    config: Config,
    chat: Chat,
    origin: Origin,
    name: str,
    goal: str,
    authority: Authority,
    settings: InnerLoopSettings,
) -> Job:
    if len(store.jobs.live_of_type(chat.id, InnerLoopSettings)) >= INNER_LIMIT:
        raise Refusal(
            f"A chat can have {INNER_LIMIT} inner loops. Remove one first.", "/loop rm NAME"
        )
    return create(store, config, chat, origin, goal, authority, settings, name=name)


def add_timer(
    store: Store,
    config: Config,
    origin: Origin,
    loop: Job,
    schedule: Schedule,
    message: str,
    settings: TimerSettings,
) -> Job:
    chat, about = store.chats.get(loop.chat), f"{loop.name.split('-')[0]} timer"
    authority = Authority.READ_ONLY
    return create(
        store,
        config,
        chat,
        origin,
        message,
        authority,
        settings,
        schedule=schedule,
        about=about,
        loop=loop.id,
    )


def declare_loops(runtime: Runtime, *, report_errors: bool = True) -> None:
    """Make the store's declared loops match the config. A changed loop keeps its history."""
    stale = {(job.chat, job.name): job.id for job in runtime.store.jobs.live_declared()}
    declared = [("", *pair) for pair in runtime.config.loops.items()]
    declared += [
        (a, *pair) for a, its in runtime.config.agents.items() for pair in its.loops.items()
    ]
    for agent, name, entry in declared:
        try:
            with runtime.store.transaction():
                for chat in _homes(runtime.store, runtime.config, agent, entry):
                    old = runtime.store.jobs.find(stale.pop((chat.id, name.lower()), None))
                    _declare(runtime, chat, agent, name, entry, old)
        except (Refusal, ScheduleError) as error:
            if report_errors:
                tell_owners(
                    runtime.store,
                    runtime.config,
                    f"The loop {name} in config.yaml was not set up. {error}",
                )
    for job in stale.values():
        finish(
            runtime,
            runtime.store.jobs.get(job),
            Ending.CANCELLED,
            "the config no longer has it in this chat",
        )


def _homes(store: Store, config: Config, agent: str, entry: LoopConfig) -> list[Chat]:
    """An agent's loops are in the chats that are bound to it."""
    if entry.chat:
        return [chat_at(store, config, Address.of(entry.chat))]
    bound = store.chats.bound_to(agent) if agent else []
    usual = default_chat(store, config)
    return [*bound, usual] if not agent or (agent == DEFAULT_AGENT and not usual.agent) else bound


def _declare(
    runtime: Runtime, chat: Chat, agent: str, name: str, entry: LoopConfig, job: Job | None
) -> None:
    digest = hashlib.sha256(msgspec.json.encode((agent, entry))).hexdigest()[:16]
    if job and job.settings_as(InnerLoopSettings).declared == digest:
        return
    wanted = (entry.template or ("" if entry.goal else name)).lower()
    if wanted and wanted not in TEMPLATES:
        raise Refusal(f"It needs a goal, or one of the templates.{did_you_mean(wanted, TEMPLATES)}")
    template = TEMPLATES.get(wanted, Template("", ""))
    goal, when = entry.goal or template.goal, entry.schedule or template.schedule
    job = job or create_inner(
        runtime.store,
        runtime.config,
        chat,
        CONFIG,
        name,
        goal,
        entry.authority,
        InnerLoopSettings(),
    )
    job.prompt, job.authority, settings = goal, entry.authority, job.settings_as(InnerLoopSettings)
    settings.agent, settings.model, settings.tools, settings.declared = (
        agent,
        entry.model,
        entry.tools,
        digest,
    )
    save_job(runtime.store, job)
    for timer in runtime.store.jobs.timers_of(job):
        if timer.origin.name == CONFIG.name and not timer.origin.who:
            finish(runtime, timer, Ending.CANCELLED, "the config changed")
    if when:
        schedule = whole_schedule(when, runtime.store.now, runtime.config.timezone)
        add_timer(
            runtime.store, runtime.config, CONFIG, job, schedule, "", TimerSettings(catch_up=True)
        )
