"""Once a day, deletes what is old: unanswered offers, ended jobs, rows and checkpoints."""

import asyncio
import itertools
import logging
import time

from bot.engine import questions
from bot.jobs.goal.branch import drop_worktree
from bot.store import Job, Store
from bot.store.pruning import DAY, KEPT_DAYS, prune
from bot.workspace.workspace import Workspaces

log = logging.getLogger(__name__)

FIRST_WAIT = 600  # seconds after a start, so that it does not slow the start down
OFFER_DAYS = 7
BATCH_SIZE = 100
QUICK_BATCHES = 40  # a usual day's pruning is over within these
# Between later batches. A reply takes many passes of the event loop, and must not meet one in each.
PAUSE_SECONDS = 0.005


async def clean_daily(store: Store, workspaces: Workspaces) -> None:
    await store.clock.sleep(FIRST_WAIT)
    while True:
        try:
            await clean_up(store, workspaces)
        except Exception:
            log.exception("Pruning broke, and is tried again tomorrow")
        await store.clock.sleep(DAY)


async def clean_up(store: Store, workspaces: Workspaces) -> None:
    batches = itertools.count()

    async def pause() -> None:
        if next(batches) < QUICK_BATCHES:
            await asyncio.sleep(0)
        else:
            await store.shorten_log()
            await asyncio.sleep(PAUSE_SECONDS)

    while _withdraw_idle(store):
        await pause()
    while jobs := _delete_ended(store):
        for goal in (job for job in jobs if job.kind == "goal"):
            await drop_worktree(workspaces, goal)
        await pause()
    for _ in prune(store, store.now):
        await pause()
    with store.transaction():
        with_snapshots = [goal.settings.workspace for goal in store.jobs.goals_with_snapshots()]
    await workspaces.prune(time.time(), with_snapshots)


def _withdraw_idle(store: Store) -> bool:
    with store.transaction():
        idle = store.questions.unanswered_before(store.now - OFFER_DAYS * DAY, BATCH_SIZE)
        for question in idle:
            why = "" if question.kind == "offer" else "nobody answered"
            questions.withdraw(store, question, why)
    return bool(idle)


def _delete_ended(store: Store) -> list[Job]:
    with store.transaction():
        jobs = store.jobs.ended_before(store.now - KEPT_DAYS * DAY, BATCH_SIZE)
        for job in jobs:
            store.entries.move_kept(job.thread, store.threads.of_chat(job.chat).id)
            store.jobs.remove(job)
    return jobs
