"""Wakes the loops whose triggers listen for an event."""

import fnmatch
import secrets
from collections.abc import Iterator, Mapping

import msgspec
from msgspec.structs import replace
lazy import jmespath

from bot.authority import Authority, Origin
from bot.chat import Hook, TryLater
from bot.engine.queue import extend_chain, require_room, wake_job, with_cause
from bot.errors import Refusal
from bot.markup import tagged
from bot.store import Job, Run, Store, Trigger, Wake

EVENTS = (
    *("startup", "chat", "inbox", "outbox", "file_change", "timer"),
    *("tool_call", "task_create", "task_complete", "llm_call", "logs"),
)
BATCH_SIZE = 200_000  # characters of events that one wake gathers
LONGEST_DEBOUNCE = 10  # times the trigger's debounce, so a steady stream still wakes the loop


class Event(msgspec.Struct, frozen=True):
    type: str
    subject: str  # what `--match` is tried against
    data: Mapping[str, object] | str
    origin: Origin = Origin()
    thread: int = 0  # the thread that caused it, which it does not wake
    body: str = ""  # a webhook's, which `--where` is tried against in place of the data

    @property
    def text(self) -> str:
        data = self.data if isinstance(self.data, str) else msgspec.json.encode(self.data).decode()
        return tagged({f'event type="{self.type}"': data})


def _listeners(store: Store, chat: int | None, event: Event) -> Iterator[tuple[Trigger, Job]]:
    """The triggers, in one chat or in all, that an event would fire."""
    for trigger in store.triggers.listening(event.type, chat):
        if trigger.enabled and matches(trigger, event.subject):
            job = store.jobs.get(trigger.job)
            if job.state == "active" and job.thread != event.thread:
                yield trigger, job


def matches(trigger: Trigger, subject: str) -> bool:
    # `*` also matches `/`, so it can replace `**/`, which matches zero or more folders.
    pattern = trigger.match.casefold().replace("**/", "*")
    return not pattern or fnmatch.fnmatchcase(subject.casefold(), pattern)


def emit(store: Store, chat: int | None, event: Event) -> None:
    for trigger, job in _listeners(store, chat, event):
        if _meets(trigger, event):
            fire(store, trigger, job, event)


def _meets(trigger: Trigger, event: Event) -> bool:
    """Whether the trigger's JMESPath gives a true value. Data that it does not fit gives none."""
    if not trigger.condition:
        return True
    try:
        data = msgspec.json.decode(event.body.removeprefix("\ufeff")) if event.body else event.data
        found = jmespath.search(trigger.condition, data)
    except ValueError, TypeError, RecursionError, msgspec.DecodeError:
        return False
    return bool(found) or (found == 0 and found is not False)


def take_hook(store: Store, hook: Hook) -> bool:
    """Return False if no loop listens. If one's queue is full, raise `TryLater` and wake none."""
    key = f"hook:{hook.name}:{hook.delivery or secrets.token_hex(8)}"
    if store.has_key(key):
        return True
    about = f"webhook: {hook.name}" + (hook.event and f"\nevent: {hook.event}")
    origin = Origin(name=f"webhook {hook.name}", ceiling=Authority.SAFE)
    event = Event("inbox", hook.name, f"{about}\n{hook.body}", origin, body=hook.body)
    found = list(_listeners(store, None, event))
    for trigger, job in (pair for pair in found if _meets(pair[0], event)):
        try:
            require_room(store, store.threads.get(job.thread))
        except Refusal as full:
            raise TryLater(str(full)) from None
        store.claim_key(key)
        fire(store, trigger, job, event)
    return bool(found)


def fire(store: Store, trigger: Trigger, job: Job, event: Event) -> None:
    origin = with_cause(replace(event.origin, typed=False))
    delay, text = trigger.debounce or trigger.batch, store.clean(event.text)
    gathers = delay or trigger.event == "file_change"
    waiting = store.runs.last_queued(job.thread, trigger.id) if gathers else None
    if waiting and len(waiting.wake.text) < BATCH_SIZE:
        _gather(store, trigger, waiting, text, origin)
    elif extend_chain(store, store.threads.get(job.thread), origin):
        why = Wake("event", f"trigger ({event.type})", text, trigger=trigger.id)
        wake_job(store, job, why, origin, due=store.now + delay if delay else None)


def _gather(store: Store, trigger: Trigger, run: Run, text: str, origin: Origin) -> None:
    """Add an event to a wake that has not begun. It keeps the lower of the two origins' rights."""
    if text not in run.wake.text or trigger.event != "file_change":
        run.wake = replace(run.wake, text=f"{run.wake.text}\n{text}")
    rank, ceiling = min(run.origin.rank, origin.rank), run.origin.ceiling.at_most(origin.ceiling)
    exposure = run.origin.exposure | origin.exposure
    run.origin = replace(run.origin, rank=rank, ceiling=ceiling, exposure=exposure)
    if trigger.debounce:
        latest = run.created + LONGEST_DEBOUNCE * trigger.debounce
        run.due = min(store.now + trigger.debounce, latest)
    store.runs.save(run)
