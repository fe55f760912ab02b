"""Runs 200 mixed jobs through weeks of simulated time, and shows memory and the store's size.

    python -m benchmarks.month [DAYS]

The bot is the real one, in this process. The clock, the platform, the model and the shell are the
simulation's. Each day also brings messages, goals and one-time tasks, and new jobs for old.
"""

import argparse
import asyncio
import contextlib
import gc
import itertools
import tempfile
from pathlib import Path

import psutil

from benchmarks.harness import print_table
from bot.models.messages import Request
from tests.simulation.files import SharedFiles
from tests.simulation.outside import PROOF
from tests.simulation.simulation import Simulation
from tests.world import DAY

JOBS = 200
EVERY_DAYS = 10
KINDS = (
    "/loop 12h --authority safe see to the queue",
    "/loop cron 0 8 * * * --authority safe give me a brief",
    "/task daily 09:00 summarize my inbox",
    "/task 1d --own --jitter 30s keep the log",
    "/task 12h --script report",
    "/remind daily 17:30 water the plants",
    "/watch 6h --probe probe tell me of changes",
    "/watch 6h --probe probe",
)
DAILY = (
    *["how is it going?"] * 5,
    "/goal --check check get it done",
    "/task in 1h just once",
    "/remind in 2h stretch",
    "/status",
)
TABLES = ("jobs", "runs", "entries", "outbox", "questions", "spend")


class Lenient:
    """Stands for the referee, whose memory of everything would be what is measured."""

    def __init__(self) -> None:
        self.files = SharedFiles()

    def require(self, holds: bool, promise: str, detail: str) -> None:
        if not holds:
            raise SystemExit(f"{promise}: {detail}")

    def __getattr__(self, name: str):
        return lambda *_, **__: contextlib.nullcontext()


def think(request: Request) -> tuple[str, list]:
    tools = [tool.name for tool in request.tools]
    if "verdict" in tools:
        return "", [("verdict", {"met": True, "reason": "it passes"})]
    if tools and request.messages[-1].role == "user":
        return "", [("shell", {"command": "look"})]
    if "finish_goal" in tools:
        return "", [("finish_goal", {"summary": "done", "evidence": [PROOF]})]
    return f"Report {hash(request.messages[-2:][0].text)}. {'All is well. ' * 30}", []


def figures(sim: Simulation, day: int) -> list[object]:
    store = sim.bot.engine.store
    gc.collect()
    return [
        day,
        store.value("SELECT max(id) FROM runs"),
        psutil.Process().memory_info().rss / 2**20,
        len(gc.get_objects()),
        store.value("PRAGMA page_count") * store.value("PRAGMA page_size") / 2**20,
        *(store.value(f"SELECT count(*) FROM {table}") for table in TABLES),
    ]


async def measure(folder: Path, days: int) -> None:
    limits = {"daily_tokens": None}
    sim, rows = Simulation(folder, 0, lambda _: Lenient(), limits=limits), []
    sim.wire.calm, sim.model.think = True, think
    numbers = itertools.count()

    async def add_job() -> None:
        number = next(numbers)
        command, rest = KINDS[number % len(KINDS)].split(" ", 1)
        await sim.say(f"{command} --name job-{number} {rest}")
        if number >= JOBS:
            await sim.say(f"/job cancel job-{number - JOBS}")

    async with sim.running():
        for _ in range(JOBS):
            await add_job()
        for day in range(1, days + 1):
            await add_job()
            for line in DAILY:
                await sim.say(line)
            sim.shell.sight = f"as of week {day // 7}"
            await sim.wait(DAY)
            sim.delivered.clear()
            cards = (
                shown for shown in sim.chats.shown.values() if shown.post and shown.post.buttons
            )
            sim.chats.shown = {shown.id: shown for shown in cards if "Snooze" in repr(shown.post)}
            if day % EVERY_DAYS == 0:
                rows.append(figures(sim, day))
    header = ("Day", "Runs so far", "Memory, MB", "Objects", "Store, MB")
    print_table((*header, *(f"{table.title()} kept" for table in TABLES)), rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("days", type=int, nargs="?", default=60)
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(measure(Path(folder), parser.parse_args().days))


if __name__ == "__main__":
    main()
