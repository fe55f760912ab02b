"""Once a day, forgets what is old: idle offers, ended jobs with their snapshots, and old rows."""

import asyncio
import contextlib
import logging
from pathlib import Path

from bot.engine import questions
from bot.engine.desk import Desk
from bot.jobs.goal.undo import snapshot_name
from bot.store.jobs import Job
from bot.store.pruning import DAY, KEPT_DAYS, prune
from bot.tools.tool import ToolError
from bot.workspace.checkpoint.snapshots import Snapshots

log = logging.getLogger(__name__)

FIRST_WAIT = 600  # seconds after a start, which has better things to do
OFFER_DAYS = 7
STRIDE = 100


async def clean_daily(desk: Desk) -> None:
    await desk.clock.sleep(FIRST_WAIT)
    while True:
        try:
            await clean_up(desk)
        except Exception:
            log.exception("Pruning broke, and is tried again tomorrow")
        await desk.clock.sleep(DAY)


async def clean_up(desk: Desk) -> None:
    while _withdraw_idle(desk):  # noqa: ASYNC110 - it yields between batches, and polls nothing
        await asyncio.sleep(0)
    while jobs := _forget_ended(desk):
        for goal in (job for job in jobs if job.kind == "goal"):
            snapshots = Snapshots(desk.home, Path(goal.rules.workspace))
            for undos in range(goal.progress.undos + 1):
                with contextlib.suppress(ToolError, OSError):  # its workspace may be gone
                    await snapshots.drop(snapshot_name(goal, undos))
        await asyncio.sleep(0)
    for _ in prune(desk.store, desk.now):
        await asyncio.sleep(0)


def _withdraw_idle(desk: Desk) -> bool:
    with desk.store.transaction():
        idle = desk.store.questions.idle_before(desk.now - OFFER_DAYS * DAY, STRIDE)
        for question in idle:
            questions.withdraw(
                desk, question, "" if question.kind == "offer" else "nobody answered"
            )
    return bool(idle)


def _forget_ended(desk: Desk) -> list[Job]:
    with desk.store.transaction():
        jobs = desk.store.jobs.ended_before(desk.now - KEPT_DAYS * DAY, STRIDE)
        for job in jobs:
            desk.store.jobs.remove(job)
    return jobs
