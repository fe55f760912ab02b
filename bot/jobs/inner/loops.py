"""Inner loops: their templates, their making, and those that the config declares."""

import hashlib

import msgspec
from msgspec import Struct

from bot.authority import Authority, Origin
from bot.chat import Address
from bot.chat_settings import DEFAULT_AGENT, chat_at, default_chat
from bot.config import LoopConfig
from bot.delivery.enqueue import tell_owners
from bot.engine.desk import Desk
from bot.engine.job_state import changed, finish
from bot.errors import Refusal, did_you_mean
from bot.jobs.creation import create
from bot.store.chats import Chat
from bot.store.jobs import Job, Rules
from scheduler import Schedule, ScheduleError, whole_schedule

INNER = "inner loop"
INNER_LIMIT = 16  # in one chat
CONFIG = Origin(name="config.yaml")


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
    desk: Desk, chat: Chat, origin: Origin, name: str, goal: str, authority: Authority, rules: Rules
) -> Job:
    if len(desk.store.jobs.live_labelled(chat.id, "loop", INNER)) >= INNER_LIMIT:
        raise Refusal(
            f"A chat can have {INNER_LIMIT} inner loops. Remove one first.", "/loop rm NAME"
        )
    rules.label, rules.quiet, rules.catch_up = INNER, True, True
    return create(desk, chat, origin, "loop", goal, authority, rules, name=name)


def aim_timer(rules: Rules, loop: Job) -> None:
    rules.label, rules.action, rules.loop = "timer", "timer", loop.id


def add_timer(
    desk: Desk, origin: Origin, loop: Job, schedule: Schedule, message: str, rules: Rules
) -> Job:
    aim_timer(rules, loop)
    chat, about = desk.store.chats.get(loop.chat), f"{loop.name.split('-')[0]} timer"
    authority = Authority.READ_ONLY
    return create(
        desk, chat, origin, "task", message, authority, rules, schedule=schedule, about=about
    )


def declare_loops(desk: Desk) -> None:
    """Make the store's declared loops match the config. One that changes keeps its history."""
    stale = {(job.chat, job.name): job.id for job in desk.store.jobs.live_declared()}
    declared = [("", *pair) for pair in desk.config.loops.items()]
    declared += [(a, *pair) for a, its in desk.config.agents.items() for pair in its.loops.items()]
    for agent, name, entry in declared:
        try:
            with desk.store.transaction():
                for chat in _homes(desk, agent, entry):
                    old = desk.store.jobs.find(stale.pop((chat.id, name.lower()), None))
                    _declare(desk, chat, agent, name, entry, old)
        except (Refusal, ScheduleError) as error:
            if desk.background:  # and not again for each shell command
                tell_owners(desk, f"The loop {name} in config.yaml was not set up. {error}")
    for job in stale.values():
        finish(desk, desk.store.jobs.get(job), "the config no longer has it in this chat")


def _homes(desk: Desk, agent: str, entry: LoopConfig) -> list[Chat]:
    """An agent's loops are in the chats that are bound to it."""
    if entry.chat:
        return [chat_at(desk, Address.of(entry.chat))]
    bound = desk.store.chats.bound_to(agent) if agent else []
    usual = default_chat(desk)
    return [*bound, usual] if not agent or (agent == DEFAULT_AGENT and not usual.agent) else bound


def _declare(
    desk: Desk, chat: Chat, agent: str, name: str, entry: LoopConfig, job: Job | None
) -> None:
    digest = hashlib.sha256(msgspec.json.encode((agent, entry))).hexdigest()[:16]
    if job and job.rules.declared == digest:
        return
    wanted = (entry.template or ("" if entry.goal else name)).lower()
    if wanted and wanted not in TEMPLATES:
        raise Refusal(f"It needs a goal, or one of the templates.{did_you_mean(wanted, TEMPLATES)}")
    template = TEMPLATES.get(wanted, Template("", ""))
    goal, when = entry.goal or template.goal, entry.schedule or template.schedule
    job = job or create_inner(desk, chat, CONFIG, name, goal, entry.authority, Rules())
    job.prompt, job.authority, rules = goal, entry.authority, job.rules
    rules.agent, rules.model, rules.tools, rules.declared = agent, entry.model, entry.tools, digest
    changed(desk, job)
    for timer in desk.store.jobs.timers_of(job):
        if timer.origin.name == CONFIG.name and not timer.origin.who:
            finish(desk, timer, "the config changed")
    if when:
        schedule = whole_schedule(when, desk.now, desk.config.timezone)
        add_timer(desk, CONFIG, job, schedule, "", Rules(catch_up=True))
