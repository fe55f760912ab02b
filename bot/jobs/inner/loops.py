"""Creates inner loops and their timers, from a command, a template or the config."""

import hashlib
from functools import partial

import msgspec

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


class Template(msgspec.Struct, frozen=True):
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
        cause = f"A chat can have {INNER_LIMIT} inner loops. Remove one first."
        raise Refusal(cause, "/loop rm NAME")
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
    create_timer = partial(create, schedule=schedule, about=about, loop=loop.id)
    return create_timer(store, config, chat, origin, message, Authority.READ_ONLY, settings)


def declare_loops(runtime: Runtime, *, report_errors: bool = True) -> None:
    """Make the store's declared loops match the config. A changed loop keeps its history."""
    store, config = runtime.store, runtime.config
    stale = {(job.chat, job.name): job.id for job in store.jobs.live_declared()}
    declared = [("", *pair) for pair in config.loops.items()]
    for agent, section in config.agents.items():
        declared += [(agent, *pair) for pair in section.loops.items()]
    for agent, name, entry in declared:
        try:
            with store.transaction():
                for chat in _chats_of(store, config, agent, entry):
                    old = store.jobs.find(stale.pop((chat.id, name.lower()), None))
                    _declare(runtime, chat, agent, name, entry, old)
        except (Refusal, ScheduleError) as error:
            if report_errors:
                problem = f"The loop {name} in config.yaml was not set up. {error}"
                tell_owners(store, config, problem)
    for job in map(store.jobs.get, stale.values()):
        finish(runtime, job, Ending.CANCELLED, "the config no longer has it in this chat")


def _chats_of(store: Store, config: Config, agent: str, entry: LoopConfig) -> list[Chat]:
    """The chats that get a declared loop. An agent's loops go to the chats that are bound to it."""
    if entry.chat:
        return [chat_at(store, config, Address.of(entry.chat))]
    bound = store.chats.bound_to(agent) if agent else []
    usual = default_chat(store, config)
    return [*bound, usual] if not agent or (agent == DEFAULT_AGENT and not usual.agent) else bound


def _declare(
    runtime: Runtime, chat: Chat, agent: str, name: str, entry: LoopConfig, job: Job | None
) -> None:
    store, config = runtime.store, runtime.config
    settings = job.settings_as(InnerLoopSettings) if job else InnerLoopSettings()
    digest = hashlib.sha256(msgspec.json.encode((agent, entry))).hexdigest()[:16]
    if settings.declared == digest:
        return
    wanted = (entry.template or ("" if entry.goal else name)).lower()
    if wanted and wanted not in TEMPLATES:
        raise Refusal(f"It needs a goal, or one of the templates.{did_you_mean(wanted, TEMPLATES)}")
    template = TEMPLATES.get(wanted, Template("", ""))
    goal, when = entry.goal or template.goal, entry.schedule or template.schedule
    job = job or create_inner(store, config, chat, CONFIG, name, goal, entry.authority, settings)
    job.prompt, job.authority, settings.declared = goal, entry.authority, digest
    settings.agent, settings.model, settings.tools = agent, entry.model, entry.tools
    save_job(store, job)
    for timer in store.jobs.timers_of(job):
        if timer.origin.name == CONFIG.name and not timer.origin.who:
            finish(runtime, timer, Ending.CANCELLED, "the config changed")
    if when:
        schedule = whole_schedule(when, store.now, config.timezone)
        add_timer(store, config, CONFIG, job, schedule, "", TimerSettings(catch_up=True))
