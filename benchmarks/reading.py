"""How long a reply takes that fetches a long PDF or a large table.

python -m benchmarks.reading [OTHER]    OTHER is the program of an installation to compare with.

The programs take turns, since a shared machine's speed drifts. A first read starts the process
that parses, and the next one finds it running.
"""

import asyncio
import statistics
import sys

from benchmarks.harness import PROGRAM, keepat, print_table
from benchmarks.stalls import PAGES, Site, long_pdf
from tests.rig import call
from tests.world import turn

TRIES, READS = 7, ("first", "next")
_CELLS = "".join(f"<td>{n * 37 % 1000}.5</td>" for n in range(12))
_ROWS = (f'<tr><td><a href="/town/{n}">Town {n}</a></td>{_CELLS}</tr>' for n in range(4000))
DOCUMENTS = {
    f"A PDF of {PAGES} pages": (long_pdf(), "application/pdf"),
    "A table of 900 KB": (f"<h1>Towns</h1><table>{''.join(_ROWS)}</table>".encode(), "text/html"),
}


async def milliseconds(program: str, body: bytes, media_type: str) -> list[float]:
    async with Site() as site, keepat(fetch={"allow": ["127.0.0.1"]}) as bot:
        bot.argv[0], site.body, site.type = program, body, media_type
        bot.model.script = turn(call("fetch", url=site.url), "Read it.")
        await bot.start()
        times = [1000 * await bot.ask("read it", "Read it.", 300) for _ in READS]
        assert len(result := bot.model.requests[-1].results[0]) > 5000, result
        return times


async def main() -> None:
    rows, programs = [], (PROGRAM, *sys.argv[1:2])
    for name, document in DOCUMENTS.items():
        tries = [[await milliseconds(each, *document) for each in programs] for _ in range(TRIES)]
        for number, read in enumerate(READS):
            ours, other = (
                statistics.median(each[who][number] for each in tries) for who in (0, -1)
            )
            rows.append((name, read, ours, other, other / ours))
    print_table(["", "Read", "ms", "The other, ms", "Ratio"], rows)


if __name__ == "__main__":
    asyncio.run(main())
