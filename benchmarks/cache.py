"""How much of a long thread's request a provider's cache keeps: the share that the next repeats."""

import asyncio

from rapidfuzz.distance import Prefix

from benchmarks.harness import Keepat, keepat, print_table
from tests.rig import call
from tests.world import judged, turn

MESSAGES = 30


def kept(bot: Keepat) -> float:
    before, after = bot.model.requests[-2:]
    return 100 * Prefix.similarity(before.raw, after.raw) / before.size


async def after_mind_changes(bot: Keepat) -> float:
    for number in range(MESSAGES):
        await bot.ask(f"{number}: " + "some words " * 300, "ok")
    bot.workspace.joinpath("mind.md").write_text("They like coffee.")
    await bot.ask("and now?", "ok")
    return kept(bot)


async def when_a_person_speaks_during_a_goal(bot: Keepat) -> float:
    bot.workspace.joinpath("big.txt").write_text("some words\n" * 1200)
    work = turn(*[call("read_file", path="big.txt", offset=n) for n in range(1, 8)], "Read it.")
    bot.model.script = judged(lambda r: "Fine." if "how is it" in r.prompt else work(r))
    await bot.ask("/goal --check false --max-turns 1 read big.txt", "Resume grants")
    await bot.ask("how is it going?", "Fine.")
    return kept(bot)


async def main() -> None:
    rows = []
    for case in (after_mind_changes, when_a_person_speaks_during_a_goal):
        async with keepat() as bot:
            await bot.start()
            rows.append((case.__name__.replace("_", " "), await case(bot)))
    print_table(["", "Kept, %"], rows)


if __name__ == "__main__":
    asyncio.run(main())
