"""How long another chat waits for a reply while the real process does each of its heaviest jobs.

That chat asks again and again for as long as the job lasts. Each row is the median and the slowest
of those replies, over the median when the bot is idle. Each figure is the median of a few tries.
"""

import argparse
import asyncio
import gc
import io
import os
import statistics
import time
from collections.abc import Awaitable, Callable

import pypdfium2
from aiohttp import web

from benchmarks import stock
from benchmarks.goals import populate
from benchmarks.harness import Keepat, keepat, percentile, print_table
from bot.store.pruning import DAY
from tests.rig import call, until
from tests.rig.server import LoopbackServer
from tests.tools.test_documents import pdf_of
from tests.world import turn

OTHER = 2000
FILES, EVENTS, ENTRIES, PAGES = 20_000, 30_000, 1_000_000, 300
Job = Callable[[], Awaitable[object]]


class Site(LoopbackServer):
    def __init__(self) -> None:
        super().__init__()
        self.body, self.type = b"", "text/html"
        self.app.router.add_get("/", self._serve)

    async def _serve(self, _: web.Request) -> web.Response:
        return web.Response(body=self.body, content_type=self.type)


def table(rows: int, shift: int) -> bytes:
    """Its labels recur, which is the worst case for a diff."""
    cells = (f"<tr><td>Item {(n * n + shift) % 7}</td><td>In stock</td></tr>" for n in range(rows))
    return f"<table>{''.join(cells)}</table>".encode()


def doing(bot: Keepat, tool: str, **arguments: object) -> Job:
    script = turn(call(tool, **arguments), "Did it.")
    bot.model.script = lambda request: "ok" if "ping" in request.prompt else script(request)
    return lambda: bot.ask("do it", "Did it.", 300)


async def shell(bot: Keepat, command: str) -> None:
    await (await asyncio.create_subprocess_shell(command, cwd=bot.workspace)).wait()


async def nothing(*_: object) -> Job:
    """This shows how much replies vary by themselves."""
    return lambda: asyncio.sleep(7)


async def diff(bot: Keepat, site: Site) -> Job:
    site.body = table(20_000, 0)
    await bot.ask(f"/watch --name big {site.url}/", "Item")
    site.body = table(20_000, 3)
    return lambda: bot.ask("/watch run big", "Item", 300)


async def page(bot: Keepat, site: Site) -> Job:
    site.body = table(80_000, 0)
    return doing(bot, "fetch", url=site.url)


def long_pdf() -> bytes:
    """It is typeset as TeX does it, with each syllable placed by itself."""
    syllables = "(a)-333(rath)12(er)-333(dull)-333(re)9(port)-333(on)-333(noth)11(ing)-333" * 3
    lines = [f"Line {n} of) Tj [{syllables}] TJ (." for n in range(45)]
    pages, saved = [") Tj 0 -14 Td (".join(lines)] * PAGES, io.BytesIO()
    pypdfium2.PdfDocument(pdf_of(*pages)).save(saved)  # this adds the index that readers need
    return saved.getvalue()


async def pdf(bot: Keepat, site: Site) -> Job:
    site.body, site.type = long_pdf(), "application/pdf"
    return doing(bot, "fetch", url=site.url)


async def file_events(bot: Keepat, _: Site) -> Job:
    populate(bot.workspace, EVENTS)
    await bot.ask("/loop new --yes sorter Sort what changes")
    await bot.ask("/trigger add file_change --loop sorter")
    await asyncio.sleep(2)

    async def touch() -> None:
        await shell(bot, "find . -type f -exec touch {} +")
        await until(
            lambda: any("file_change" in each.prompt for each in bot.model.requests[-9:]), 90
        )
        await asyncio.sleep(1)

    return touch


async def checkpoint(bot: Keepat, _: Site) -> Job:
    populate(bot.workspace, FILES)
    return doing(bot, "shell", command="touch new")


async def undo(bot: Keepat, _: Site) -> Job:
    populate(bot.workspace, FILES)
    await doing(bot, "shell", command="rm -rf *")()
    return lambda: bot.ask("/undo --yes", "as it was", 300)


async def big_file(bot: Keepat, _: Site) -> Job:
    bot.workspace.joinpath("big.bin").write_bytes(os.urandom(49_000_000))
    return doing(bot, "send_file", path="big.bin")


async def with_history(bot: Keepat, age: float = 0) -> None:
    await bot.ask("the weather is fine", "ok")
    await bot.stop()
    with stock.store_of(bot) as store:
        thread = store.threads.of_chat(store.chats.first_owned("telegram").id).id
        stock.add_history(store, thread, thread, ENTRIES, summarized=True)
        if age:
            store.execute("UPDATE entries SET at = at - ?, kept = 0", (age,))
            # That update has left a million deletions in the index, which no real store has.
            store.execute("INSERT INTO entry_search (entry_search) VALUES ('optimize')")
    await bot.start()


async def search(bot: Keepat, _: Site) -> Job:
    await with_history(bot)
    asks = doing(bot, "search_history", query="fine whether weather is the")

    async def searches() -> None:
        for _ in range(5):
            await bot.ask("/history --find weather is the")
            await asks()

    return searches


async def backup(bot: Keepat, _: Site) -> Job:
    await with_history(bot)
    return lambda: bot.shell("backup", str(bot.folder / "backup.db"))


async def pruning(bot: Keepat, _: Site) -> Job:
    """The bot is started so that it prunes soon, and not after ten minutes."""
    soon = (
        "import bot.jobs.cleanup as c; c.FIRST_WAIT = 6; from adapters.cli.main import main; main()"
    )
    bot.argv = [os.path.join(os.path.dirname(bot.argv[0]), "python"), "-c", soon, "run"]  # noqa: PTH118, PTH120
    await with_history(bot, 40 * DAY)
    began = time.time()
    return lambda: asyncio.sleep(began + 12 - time.time())


HEAVY = (diff, page, pdf, file_events, checkpoint, undo, big_file, search, backup, pruning)
JOBS = {each.__name__: each for each in (nothing, *HEAVY)}


async def replies(bot: Keepat, is_over: Callable[[int], bool]) -> list[float]:
    times: list[float] = []
    while not is_over(len(times)):
        times.append(1000 * await bot.ask("ping", "ok", user=OTHER))
        if len(times) % 10 == 0:
            await bot.ask("/clear --yes", user=OTHER)
        await asyncio.sleep(0.02)
    return times


async def measure(name: str) -> tuple[float, ...]:
    settings = {"telegram": {"members": [OTHER]}, "fetch": {"allow": ["127.0.0.1"]}}
    async with Site() as site, keepat(**settings) as bot:
        await bot.start()
        job = await JOBS[name](bot, site)
        await asyncio.to_thread(os.sync)  # or the kernel would write this process's files meanwhile
        idle = statistics.median(await replies(bot, lambda count: count == 30))
        began, task = time.time(), asyncio.ensure_future(job())
        busy = await replies(bot, lambda count: count > 0 and task.done())
        await task
        ratios = (statistics.median(busy), percentile(busy, 95), max(busy))
        return time.time() - began, len(busy), idle, *(each / idle for each in ratios)


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", help=", ".join(JOBS))
    parser.add_argument("--tries", type=int, default=3)
    options, rows = parser.parse_args(), []
    gc.disable()  # a collection in this process takes 90 ms, and would be counted as the bot's
    for name in options.jobs or JOBS:
        tries = [await measure(name) for _ in range(options.tries)]
        rows.append((name, *map(statistics.median, zip(*tries, strict=True))))
        gc.collect()
    print_table(["During", "Its time, s", "Replies", "Idle, ms", "Median", "p95", "Slowest"], rows)


if __name__ == "__main__":
    asyncio.run(main())
