"""What checkpoints cost in the real process, in clean repositories of 100 and 20,000 files."""

import asyncio
import itertools
import statistics
import subprocess
from pathlib import Path

from benchmarks.goals import populate
from benchmarks.harness import keepat, print_table
from tests.rig import call
from tests.world import turn

SIZES = (100, 20_000)
COMMIT = """git init -q; git add .
git -c gc.auto=0 -c user.name=a -c user.email=a@b commit -qm all; git gc -q"""
ROWS = (
    "The first reply with a shell call, ms",
    "Each later one, ms",
    "The workspace, MB",
    "Its checkpoint, MB",
    "Undo of `rm -rf *`, ms",
)


def megabytes(folder: Path, links: range) -> float:
    files = (path.stat() for path in folder.rglob("*") if path.is_file())
    return sum(each.st_size for each in files if each.st_nlink in links) / 1e6


async def measure(files: int) -> list[float]:
    async with keepat() as bot:
        populate(bot.workspace, files)
        await asyncio.to_thread(
            subprocess.run, ["sh", "-ec", COMMIT], cwd=bot.workspace, check=True
        )
        numbers = itertools.count()
        bot.model.script = turn(
            lambda _: call("shell", command=f"echo {next(numbers)} > n"), "Ran."
        )
        await bot.start()
        first, *later = [1000 * await bot.ask("run it", "Ran.") for _ in range(12)]
        sizes = (
            megabytes(bot.workspace, range(1, 9)),
            megabytes(bot.home / "checkpoints", range(1, 2)),
        )
        bot.model.script = turn(call("shell", command="rm -rf *"), "Ran.")
        await bot.ask("tidy up", "deleted")
        undo = await bot.ask("/undo --yes", "as it was")
        return [first, statistics.median(later), *sizes, 1000 * undo]


async def main() -> None:
    columns = [await measure(files) for files in SIZES]
    print_table(["", *(f"{files:,} files" for files in SIZES)], zip(ROWS, *columns, strict=True))


if __name__ == "__main__":
    asyncio.run(main())
