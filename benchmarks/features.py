"""Times each of the larger features by each way in, on a small input and on a large one.

Each figure is the median of three, from the line until the message that ends the work. The
repository has 100 files or 5,000, a page 10 products or 5,000, and a feed 10 entries or 1,000.
"""

import asyncio
import itertools
import json
import statistics
import sys
from collections import defaultdict
from collections.abc import Iterator

from benchmarks.checkpoints import COMMIT
from benchmarks.doors import REFUSED, WAYS, Doors, doors_to_a_bot
from benchmarks.goals import populate
from benchmarks.harness import print_table
from benchmarks.stalls import Site, shell
from tests.rig import ModelRequest, Reply, acp_agent, call
from tests.world import judged, turn

ROUNDS = 3
SIZES = {"small": (100, 10, 10), "large": (5000, 5000, 1000)}
SERVER = "python3 -m http.server --bind 127.0.0.1 0"
NUMBERS = itertools.count()
Step = tuple[str, str, str]  # the row, or "" if it is not timed; the line; words of its last answer


def agent(request: ModelRequest) -> Reply | str:
    if request.body["model"] == "worker":
        return "Answered."
    change = call("shell", command=f"sed -i '1s/^/{next(NUMBERS)}/' part0/* && echo Changed")
    if "finish_goal" in request.tools:
        return turn(change, call("finish_goal", summary="Finished it."))(request)
    if address := next((word for word in request.prompt.split() if "://" in word), ""):
        return turn(call("fetch", url=address), "Read it.")(request)
    if "server" in request.prompt:
        return turn(call("shell", command=SERVER, background=True), "It is up.")(request)
    return turn(change, "Edited.")(request) if "edit" in request.prompt else "Answered."


def shop(products: int) -> bytes:
    offer = json.dumps({"offers": {"price": 45, "priceCurrency": "EUR"}})
    items = (f"<li><a href=/{n}>Kettle {n}</a><p>It boils {n} cups.</li>" for n in range(products))
    return f'<script type="application/ld+json">{offer}</script><ul>{"".join(items)}'.encode()


def feed(entries: int) -> bytes:
    items = (f"<item><title>Post {n}</title><link>/{n}</link></item>" for n in range(entries))
    return f"<rss><channel>{''.join(items)}</channel></rss>".encode()


def steps(way: str, site: Site, size: str) -> Iterator[Step]:
    _, products, entries = SIZES[size]
    name, wait = f"job{next(NUMBERS)}", "--wait" * (way == "shell")
    remark = " and the usual things" * (entries // 20)
    yield "A reminder in English", f"/remind every other friday at 3pm buy tea{remark}", "Fri"
    yield "A turn that edits 100 files", "edit them", "Edited."
    yield "Its undo", "/undo --yes", "put back"
    yield "A goal, to its receipt", f"/goal --name {name} --check true {wait} Do it", "Evidence"
    yield "Its diff", f"/goal diff --job {name}", "part0"
    yield "", f"/goal undo --job {name} --yes", "put back"
    branch = f"/goal --branch --name {name}b --check true {wait} Do it"
    yield "A goal on its own branch", branch, "Evidence"
    yield "Its merge", f"/goal merge --job {name}b", "merged"
    yield "", "/undo --yes", "put back"
    yield "Starting a server in the background", "start the server", "It is up."
    yield "Ending it", "/stop", ""
    site.body, site.type = shop(products), "text/html"
    yield "A turn that fetches a page", f"read {site.url}", "Read it."
    yield "A watch's first look at a page", f"/watch {site.url}", "Kettle"
    yield "The same, for its price", f"/watch {site.url} under 40", "45 EUR"
    site.body, site.type = feed(entries), "application/rss+xml"
    yield "The same, at a feed", f"/watch {site.url}", "Post 0"
    yield "", "/worker rig", "rig"
    yield "A worker's turn", "hello", "Answered."
    yield "", "/worker none", "own agent"


async def prepare(doors: Doors, files: int) -> None:
    bot = doors.bot
    (sessions := bot.folder / "sessions").mkdir()
    variables = {"MODEL_URL": bot.model.base_url, "SESSIONS": str(sessions)}
    worker = {"command": sys.executable, "args": [acp_agent.__file__], "env": variables}
    bot.configure(workers={"rig": worker | {"paths": [str(sessions)]}})
    bot.model.script = judged(agent)
    populate(bot.workspace, files)
    await shell(bot, COMMIT)
    await doors.start()


async def main() -> None:
    times: defaultdict[str, defaultdict[tuple[str, str], list[float]]]
    times = defaultdict(lambda: defaultdict(list))
    for size, (files, *_) in SIZES.items():
        async with Site() as site, doors_to_a_bot(fetch={"allow": ["127.0.0.1"]}) as doors:
            await prepare(doors, files)
            for way in WAYS * ROUNDS:
                for row, line, saying in steps(way, site, size):
                    seconds, answer = await getattr(doors, way)(line, saying)
                    if answer.startswith(REFUSED):
                        raise ValueError(f"{line[:80]} failed by way of {way}: {answer}")
                    times[row][way, size].append(1000 * seconds)
                    await asyncio.sleep(0.1)
    del times[""]

    def cell(row: str, way: str) -> str:
        return " / ".join(f"{statistics.median(times[row][way, size]):,.0f}" for size in SIZES)

    rows = [(row, *(cell(row, way) for way in WAYS)) for row in times]
    print_table(["Small / large, ms", *map(str.title, WAYS)], rows)


if __name__ == "__main__":
    asyncio.run(main())
