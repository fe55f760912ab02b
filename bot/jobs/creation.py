"""Makes a job, with its name, thread and schedule."""

import re
import secrets

from bot.authority import Authority, Origin
from bot.chat_settings import workspace_of
from bot.config import Config
from bot.engine import events, job_state
from bot.errors import Refusal
from bot.markup import shorten
from bot.store import MAIN, Chat, Job, JobSettings, Store, Thread, Trigger
from scheduler import Every, Once, Schedule

JOB_LIMIT = 10_000  # live jobs in one chat
NAME_SIZE = 32
# Names that `/loop NAME` would read as something else.
RESERVED = {MAIN, "all", "auto", "list", "new", "start", "show", "run", "edit", "chat", "send"}
FILLER = set(
    """a about all an and any anything are as at be by check do does each every for from get give
    has have i if in into is it its keep let make me my of on once or our please report see send
    so tell that the then this to us watch what when whether with you your""".split()  # noqa: SIM905
)


def create(
    store: Store,
    config: Config,
    chat: Chat,
    origin: Origin,
    prompt: str,
    authority: Authority,
    settings: JobSettings,
    *,
    name: str = "",
    schedule: Schedule | None = None,
    thread: Thread | None = None,
    about: str = "",
    loop: int | None = None,
) -> Job:
    """Create a job. Without a `thread`, it gets a new one of its own.

    Without a `name`, one is made from `about`, or else from the prompt.
    """
    ref = _new_ref(store)
    if store.jobs.live_count(chat.id) >= JOB_LIMIT:
        raise Refusal(f"This chat has {JOB_LIMIT:,} jobs, which is the limit. Remove some first.")
    stem = _name_from(about or prompt) or settings.label.replace(" ", "-")
    name = checked_name(store, chat, name) if name else _free_name(store, chat, stem, ref)
    if thread or chat.folder:  # store it now, as a terminal may be reopened in another folder
        settings.workspace = str(workspace_of(config, chat, settings))
    own = thread or store.threads.add(Thread(chat=chat.id, name=name, job=0))
    job = Job(
        ref=ref,
        name=name,
        kind=settings.kind,
        loop=loop,
        chat=chat.id,
        thread=own.id,
        prompt=prompt,
        authority=authority,
        settings=settings,
        origin=Origin(
            origin.who, origin.name, origin.rank, origin.rank.ceiling, exposure=origin.exposure
        ),
        created=store.now,
    )
    store.jobs.add(job)
    if not thread:
        own.job = job.id
        store.threads.save(own)
    reschedule(store, job, schedule)
    topic = shorten(prompt or about, 200)
    store.audit(chat.id, origin, f"started {job.label} {name} ({authority}){topic and ': '}{topic}")
    data = {"job": name, "kind": job.label, "prompt": shorten(prompt, 500)}
    events.emit(store, chat.id, events.Event("task_create", name, data, origin))
    return job


def reschedule(store: Store, job: Job, schedule: Schedule | None) -> None:
    triggers = store.triggers
    if old := triggers.schedule_of(job.id):
        triggers.remove(old)
    if schedule or job.settings.until:
        trigger = triggers.add(Trigger(job=job.id, chat=job.chat, schedule=schedule))
        if old and not (isinstance(schedule, Once) and schedule.at > store.now):
            trigger.fired_at = old.fired_at
            triggers.save(trigger)
        after = None
        if old and old.next_at and isinstance(schedule, Every) and old.schedule == schedule:
            after = old.next_at - schedule.seconds  # an unchanged interval keeps its next time
        if job.state == "active":
            job_state.arm(store, trigger, after)
    job_state.save_job(store, job)


def checked_name(store: Store, chat: Chat, typed: str) -> str:
    name, example = "-".join(typed.lower().split()), "--name deploy-watch"
    if not re.fullmatch(rf"[^\W_][\w-]{{0,{NAME_SIZE - 1}}}", name):
        raise Refusal(f"A name is up to {NAME_SIZE} letters, digits, - or _.", example)
    if name in RESERVED:
        raise Refusal(f"“{name}” means something in commands, so it cannot be a name.", example)
    if store.jobs.name_is_taken(chat.id, name):
        raise Refusal(f"This chat already has a job named {name}.", example)
    return name


def _name_from(prompt: str) -> str:
    """The first few words that say what a prompt is about."""
    text = re.sub(r"\w+://(www\.|[\d.:]+)?|['’]\w*", "", prompt[:300].lower())
    found = re.findall(r"[^\W_]+", re.split(r"\buntil\b", text)[0])
    words = {word.rstrip("s"): word for word in found if word not in FILLER}
    kept = found if len(found) <= 2 else list(words.values())[:3]
    return "-".join(kept)[: NAME_SIZE - 7].strip("-")


def _free_name(store: Store, chat: Chat, stem: str, ref: str) -> str:
    names = (stem, *(f"{stem}-{number}" for number in range(2, 10)))
    free = (n for n in names if n not in RESERVED and not store.jobs.name_is_taken(chat.id, n))
    return next(free, f"{stem}-{ref[:6]}")


def _new_ref(store: Store) -> str:
    while store.jobs.with_ref(ref := secrets.token_hex(4), None):
        pass
    return ref
