"""How long a reply takes that fetches a long PDF or a large table.

python -m benchmarks.reading [OTHER]    OTHER is the program of an installation to compare with.
"""

import asyncio
import statistics
import sys

from benchmarks.harness import PROGRAM, keepat, print_table
from benchmarks.stalls import PAGES, Site, long_pdf
from tests.rig import call
from tests.world import turn

TRIES = 3
_CELLS = "".join(f"<td>{n * 37 % 1000}.5</td>" for n in range(12))
_ROWS = (f'<tr><td><a href="/town/{n}">Town {n}</a></td>{_CELLS}</tr>' for n in range(4000))
DOCUMENTS = {
    f"A PDF of {PAGES} pages": (long_pdf(), "application/pdf"),
    "A table of 900 KB": (f"<h1>Towns</h1><table>{''.join(_ROWS)}</table>".encode(), "text/html"),
}


async def milliseconds(program: str, body: bytes, media_type: str) -> float:
    async with Site() as site, keepat(fetch={"allow": ["127.0.0.1"]}) as bot:
        bot.argv[0], site.body, site.type = program, body, media_type
        bot.model.script = turn(call("fetch", url=site.url), "Read it.")
        await bot.start()
        times = [await bot.ask("read it", "Read it.", 300) for _ in range(TRIES)]
        assert len(result := bot.model.requests[-1].results[0]) > 5000, result
        return 1000 * statistics.median(times)


async def main() -> None:
    rows = []
    for name, document in DOCUMENTS.items():
        times = [await milliseconds(program, *document) for program in (PROGRAM, *sys.argv[1:2])]
        rows.append((name, times[0], times[-1], times[-1] / times[0]))
    print_table(["", "ms", "The other, ms", "Ratio"], rows)


if __name__ == "__main__":
    asyncio.run(main())
