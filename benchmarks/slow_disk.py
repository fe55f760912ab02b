"""The real process on a disk whose syncs take 30 ms, as an SD card's do, beside a fast disk.

It needs a C compiler, for the library that slows the syncs down.
"""

import asyncio
import contextlib
import statistics
import subprocess
import time
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

from benchmarks import stock
from benchmarks.goals import populate
from benchmarks.harness import Keepat, keepat, print_table
from benchmarks.watches import CHATS, INTERVAL, WATCHES, Status, reply_times
from tests.rig import call, until
from tests.rig.telegram import OWNER
from tests.world import turn

SLOW_MS = 30
PEOPLE, JOBS, FILES = 200, 100, 500
ROUNDS = 5


@contextlib.asynccontextmanager
async def on_disk(sync_ms: int, **settings: Any) -> AsyncIterator[Keepat]:
    async with keepat(**settings) as bot:
        source, library = Path(__file__).with_name("slow_sync.c"), bot.folder / "slow_sync.so"
        subprocess.run(["cc", "-shared", "-fPIC", "-o", library, source, "-ldl"], check=True)
        log = str(bot.folder / "syncs")
        bot.env |= {"LD_PRELOAD": str(library), "SYNC_MS": str(sync_ms), "SYNC_LOG": log}
        await bot.start()
        await bot.ask("hello", "ok")
        yield bot


async def syncs_for_a_reply(sync_ms: int) -> float:
    async with on_disk(sync_ms) as bot:
        spans = []
        for _ in range(15):
            await asyncio.sleep(0.2)
            spans.append((asked := time.time(), asked + await bot.ask("hello", "ok")))
        syncs = [*map(float, (bot.folder / "syncs").read_text().split())]
        return statistics.median(sum(a <= at <= b for at in syncs) for a, b in spans)


async def people(sync_ms: int) -> float:
    users = range(2000, 2000 + PEOPLE)
    async with on_disk(sync_ms, telegram={"members": [*users]}) as bot:
        rounds = []
        for _ in range(ROUNDS):
            known, began = len(bot.telegram.messages), time.time()
            for user in users:
                bot.telegram.say("hello", user=user)

            def answers(known: int = known) -> list[float]:
                found = [m.changed_at for m in bot.telegram.messages[known:] if m.text == "ok"]
                return found if len(found) == PEOPLE else []

            rounds.append(max(await until(answers, 90)) - began)
            await asyncio.sleep(0.5)
        return 1000 * statistics.median(rounds)


async def jobs(sync_ms: int) -> float:
    """As in the race: how late the last of them reaches the model."""
    async with on_disk(sync_ms) as bot:
        await bot.ask("/task every 1d --name brief say hello", "brief")
        await bot.stop()
        due = time.time() + 6
        with stock.store_of(bot) as store:
            job = stock.job_named(store, "brief")
            for number in range(JOBS):
                stock.copy_job(store, job, store.chats.get(job.chat), number, due)
        known = len(bot.model.requests)
        await bot.start()
        await until(lambda: len(bot.model.requests) >= known + JOBS, 90)
        return 1000 * (bot.model.requests[known + JOBS - 1].at - due)


async def undo(sync_ms: int) -> float:
    async with on_disk(sync_ms) as bot:
        populate(bot.workspace, FILES)
        bot.model.script, rounds = turn(call("shell", command="rm -rf *"), "Ran."), []
        for _ in range(ROUNDS):
            await bot.ask("tidy up", "deleted")
            await asyncio.sleep(0.3)
            rounds.append(await bot.ask("/undo --yes", "as it was"))
        return 1000 * statistics.median(rounds)


async def under_watches() -> tuple[float, float]:
    async with Status() as page, on_disk(SLOW_MS, fetch={"allow": ["127.0.0.1"]}) as bot:
        await bot.ask(f"/watch 5m --name ci --probe {page.url}/", "green", user=OWNER)
        idle = await reply_times(bot, lambda count: count == 20)
        await bot.stop()
        first = time.time() + 20
        with stock.store_of(bot) as store:
            job, chats = stock.job_named(store, "ci"), stock.new_chats(store, CHATS)
            for n in range(WATCHES):
                stock.copy_job(store, job, chats[n % CHATS], n, first + n * INTERVAL / WATCHES)
        await bot.start()
        await until(lambda: len(page.asked) > 50, 60)
        loaded = await reply_times(bot, lambda count: count == 40)
        return statistics.median(idle), statistics.median(loaded)


async def main() -> None:
    rows: list[tuple[object, ...]] = []
    for name, measure in {
        "Syncs between a message and its answer": syncs_for_a_reply,
        f"The last answer to {PEOPLE} people at once, ms": people,
        f"The last of {JOBS} jobs due at once, ms late": jobs,
        f"Undo of {FILES} files, ms": undo,
    }.items():
        fast, slow = await measure(0), await measure(SLOW_MS)
        rows.append((name, fast, slow, slow / fast))
    print_table(["", "Fast disk", f"{SLOW_MS} ms syncs", "Ratio"], rows)
    idle, loaded = await under_watches()
    row = f"A reply with {SLOW_MS} ms syncs, ms", idle, loaded, loaded / idle
    print_table(["", "Idle", f"Under {WATCHES:,} watches", "Ratio"], [row])


if __name__ == "__main__":
    asyncio.run(main())
