"""Queues runs, and keeps chains of them and floods within bounds."""

import secrets

import msgspec

from bot.authority import Origin
from bot.chat_settings import workspace_of
from bot.delivery.enqueue import warn
from bot.engine.desk import Desk
from bot.errors import Refusal
from bot.store.chats import Thread
from bot.store.jobs import Job
from bot.store.runs import Priority, Run, Wake

CHAIN_LIMIT = 16  # wakes that descend from one message, tick or event
QUEUE_LIMIT = 200  # wakes that wait on one thread


def wake(
    desk: Desk,
    thread: Thread,
    kind: str,
    why: Wake,
    origin: Origin,
    *,
    job: Job | None = None,
    priority: Priority = Priority.BACKGROUND,
    due: float | None = None,
    slot: str | None = None,
    workspace: str = "",
) -> Run:
    origin = with_cause(origin)
    chat = desk.store.chats.get(thread.chat)
    return desk.store.runs.add(
        Run(
            kind=kind,
            chat=chat.id,
            thread=thread.id,
            job=job.id if job else None,
            wake=why,
            origin=origin,
            slot=slot,
            priority=priority,
            workspace=workspace or str(workspace_of(desk, chat, job.rules if job else None)),
            created=desk.now,
            due=due,
        )
    )


def wake_job(
    desk: Desk,
    job: Job,
    why: Wake,
    origin: Origin,
    *,
    due: float | None = None,
    slot: str | None = None,
) -> Run:
    thread, kind = desk.store.threads.get(job.thread), job.rules.action
    priority = desk.kinds[kind].priority
    return wake(desk, thread, kind, why, origin, job=job, priority=priority, due=due, slot=slot)


def with_cause(origin: Origin) -> Origin:
    return origin if origin.cause else msgspec.structs.replace(origin, cause=secrets.token_hex(8))


def require_room(desk: Desk, thread: Thread) -> None:
    if desk.store.runs.queued_count(thread.id) >= QUEUE_LIMIT:
        raise Refusal(
            f"{QUEUE_LIMIT} messages are already waiting for {thread.name}, which is the limit. "
            "Send this one again later."
        )


def extend_chain(desk: Desk, thread: Thread, origin: Origin) -> bool:
    """Whether one more wake may follow from this origin. If not, the chat is told once."""
    # The count is kept in the inbox, because run logs are too short to hold it.
    places = (f"wake:{origin.cause}:{number}" for number in range(1, CHAIN_LIMIT))
    if not any(desk.store.claim_key(place, desk.now) for place in places):
        once = f"chain:{origin.cause}"
        notice = f"After {CHAIN_LIMIT} wakes from one cause, the chain stops at {thread.name}."
    elif desk.store.runs.queued_count(thread.id) >= QUEUE_LIMIT:
        once = f"flood:{thread.id}:{desk.now // 86400}"
        notice = f"{QUEUE_LIMIT} wakes are waiting for {thread.name}, so it gets no more for now."
    else:
        return True
    if desk.store.claim_key(once, desk.now):
        warn(desk, thread.chat, notice)
    return False


def make_ready(desk: Desk, run: Run) -> None:
    """End a run's wait, or its delay."""
    if run.state == "waiting":
        run.state, run.waits_for = "ready", ""
    run.due = None
    desk.store.runs.save(run)
