"""What albums, large files and a watched config cost, beside an ordinary message in one run."""

import asyncio
import statistics
import time

from benchmarks.harness import Keepat, keepat, print_table
from tests.rig import call, until

ROUNDS = 15
IDLE_SECONDS = 10
FILE_MB = 50
GUEST = 1003


async def reply_seconds(bot: Keepat, *, beside_album: bool) -> float:
    times = []
    for number in range(ROUNDS):
        if beside_album:
            bot.telegram.say("", photo=b"%d" % number, media_group_id="one")
            await until(lambda: not bot.telegram.unconfirmed)
        await bot.rest()
        times.append(await bot.ask("hello", "ok", user=GUEST))
    return statistics.median(times)


async def reload_seconds(bot: Keepat) -> float:
    began = time.time()
    bot.configure(timezone="Asia/Tokyo")
    await until(lambda: "has changed" in bot.log.read_text())
    return time.time() - began


async def wakeups_while_idle(bot: Keepat) -> int:
    await bot.rest()
    before = bot.process.num_ctx_switches().voluntary
    await asyncio.sleep(IDLE_SECONDS)
    return int(bot.process.num_ctx_switches().voluntary - before)


async def send_file(bot: Keepat) -> tuple[float, float]:
    """How much the peak memory and the store grow, as shares of the file's size."""

    def store_mb() -> float:
        return sum(file.stat().st_size for file in bot.home.glob("keepat.db*")) / 2**20

    (bot.workspace / "big.log").write_bytes(b"line\n" * (FILE_MB * 10**6 // 5))
    bot.model.script = lambda r: "Sent." if r.results else call("send_file", path="big.log")
    memory, store = bot.peak_memory(), store_mb()
    await bot.ask("send it", "Sent.")
    assert len(bot.telegram.shown("big.log")[0].file) == FILE_MB * 10**6
    return (bot.peak_memory() - memory) / FILE_MB, (store_mb() - store) / FILE_MB


async def main() -> None:
    async with keepat(telegram={"members": [GUEST]}) as bot:
        await bot.start()
        alone = await reply_seconds(bot, beside_album=False)
        beside = await reply_seconds(bot, beside_album=True)
        await asyncio.sleep(3)
        memory, store = await send_file(bot)
        rows = [
            ("A reply while another chat's album waits, to one alone", beside / alone),
            (f"Peak memory added by sending {FILE_MB} MB, to that size", memory),
            ("The store's growth, to that size", store),
            ("Seconds from saving the config until it is in force", await reload_seconds(bot)),
            (f"Wake-ups in {IDLE_SECONDS} idle seconds", await wakeups_while_idle(bot)),
        ]
    print_table(["Measure", "Value"], rows)


if __name__ == "__main__":
    asyncio.run(main())
