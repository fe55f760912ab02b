"""A goal's own cost in the real process, in a workspace of 100 files and in one of 50,000.

In each turn the scripted agent writes a file and claims to be done. The check passes and the
judge says no, so every turn pays for the check, the quotes, the list of changes and the diff.
"""

import asyncio
import itertools
import statistics
import time
from pathlib import Path

from benchmarks.harness import keepat, print_table
from tests.rig import ModelRequest, Reply, call, until

SIZES = (100, 50_000)
TURNS = 10
FOLDER_SIZE = 100


def populate(workspace: Path, files: int) -> None:
    for number in range(files):
        folder = workspace / f"part{number // FOLDER_SIZE}"
        folder.mkdir(exist_ok=True)
        (folder / f"{number}.txt").write_text(f"This is file {number}.\n" * 50)


class Agent:
    def __init__(self) -> None:
        self.began: list[float] = []  # each turn's first request

    def __call__(self, request: ModelRequest) -> Reply | str:
        if "verdict" in request.tools:
            return call("verdict", met=False, reason="There is more to do.", evidence=[])
        if not request.results:
            self.began.append(request.at)
            work = ("write_file", {"path": "notes.txt", "content": f"turn {len(self.began)}"})
            return Reply(calls=[work, ("read_file", {"path": "part0/0.txt"})])
        if len(request.results) == 2:
            return call("finish_goal", summary="Done.", evidence=["This is file 0."])
        return "Done."


async def measure(files: int) -> list[float]:
    async with keepat() as bot:
        populate(bot.workspace, files)
        bot.model.script = agent = Agent()
        await bot.start()
        asked = time.time()
        bot.telegram.say(f"/goal --check true --max-turns {TURNS + 1} Tidy the notes")
        await until(lambda: len(agent.began) > TURNS, 300, "the goal's turns")
        judged = sum("verdict" in request.tools for request in bot.model.requests)
        if judged < TURNS:
            raise ValueError(f"Only {judged} of {TURNS} turns reached the judge.")
        turn = statistics.median(b - a for a, b in itertools.pairwise(agent.began))
        return [1000 * (agent.began[0] - asked), 1000 * turn, bot.peak_memory()]


async def main() -> None:
    rows = ("Start, with the first checkpoint, ms", "A whole turn, ms", "The bot's peak memory, MB")
    small, large = [await measure(files) for files in SIZES]
    print_table(
        ["", *(f"{files:,} files" for files in SIZES), "Ratio"],
        ((row, a, b, f"{b / a:.1f}x") for row, a, b in zip(rows, small, large, strict=True)),
    )


if __name__ == "__main__":
    asyncio.run(main())
