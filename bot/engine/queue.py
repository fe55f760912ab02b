"""Queues runs, and limits how many may wait on a thread or follow from one cause."""

import secrets

import msgspec

from bot.authority import Origin
from bot.delivery.enqueue import warn
from bot.errors import Refusal
from bot.store import Job, Priority, Run, Store, Thread, Wake

CHAIN_LIMIT = 16  # wakes that descend from one message, tick or event
QUEUE_LIMIT = 200  # wakes that wait on one thread


def wake(
    store: Store,
    thread: Thread,
    kind: str,
    why: Wake,
    origin: Origin,
    *,
    job: Job | None = None,
    priority: Priority = Priority.BACKGROUND,
    due: float | None = None,
    slot: str = "",
    workspace: str = "",
) -> Run:
    """Queue a run. Without a `workspace`, it gets its job's or chat's when it begins."""
    run = Run(
        kind=kind,
        chat=thread.chat,
        thread=thread.id,
        job=job.id if job else None,
        wake=why,
        origin=with_cause(origin),
        slot=slot or None,
        priority=priority,
        workspace=workspace,
        created=store.now,
        due=due,
    )
    return store.runs.add(run)


def wake_job(
    store: Store, job: Job, why: Wake, origin: Origin, *, due: float | None = None, slot: str = ""
) -> Run:
    thread, kind = store.threads.get(job.thread), job.settings.run_kind
    priority = job.settings.priority
    return wake(store, thread, kind, why, origin, job=job, priority=priority, due=due, slot=slot)


def with_cause(origin: Origin) -> Origin:
    return origin if origin.cause else msgspec.structs.replace(origin, cause=secrets.token_hex(8))


def require_room(store: Store, thread: Thread) -> None:
    if store.runs.queued_count(thread.id) >= QUEUE_LIMIT:
        cause = f"{QUEUE_LIMIT} messages are already waiting for {thread.name}, which is the limit."
        raise Refusal(f"{cause} Send this one again later.")


def extend_chain(store: Store, thread: Thread, origin: Origin) -> bool:
    """Count one more wake from this cause. Past a limit, tell the chat once and return False."""
    if not store.claim_key(f"wake:{origin.cause}", times=CHAIN_LIMIT - 1):
        once = f"chain:{origin.cause}"
        notice = f"After {CHAIN_LIMIT} wakes from one cause, the chain stops at {thread.name}."
    elif store.runs.queued_count(thread.id) >= QUEUE_LIMIT:
        once = f"flood:{thread.id}:{store.now // 86400}"
        notice = f"{QUEUE_LIMIT} wakes are waiting for {thread.name}, so it gets no more for now."
    else:
        return True
    if store.claim_key(once):
        warn(store, thread.chat, notice)
    return False


def make_ready(store: Store, run: Run) -> None:
    """End a run's wait, or its delay."""
    if run.state == "waiting":
        run.state, run.waits_for = "ready", ""
    run.due = None
    store.runs.save(run)
