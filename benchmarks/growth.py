"""Time and memory in the real process, at a usual size and at ten times it.

Linear growth is a ratio of 10 or less. Memory is the peak of the bot's own process.
"""

import asyncio
import statistics
import time
from collections.abc import Awaitable, Callable

from aiohttp import web

from benchmarks import stock
from benchmarks.harness import Keepat, keepat, print_table
from bot.chat import Post
from bot.store.outbox import OutboxItem
from tests.rig import Reply, call, until
from tests.rig.server import LoopbackServer

TRIES = 5
SENTENCE = "The harbour master counted boat {} in before the tide turned, and wrote it down. "


async def reply_time(bot: Keepat) -> float:
    return statistics.median([await bot.ask("hello", "ok") for _ in range(TRIES)])


async def with_one_call(bot: Keepat, tool_call: Reply, expected: str) -> float:
    """A reply for which the agent first makes this call."""

    def script(request):
        return ("ok" if expected in request.results[0] else "") if request.results else tool_call

    bot.model.script = script
    await bot.start()
    await bot.ask("hello", "ok")  # what is imported on first use
    return await reply_time(bot)


async def history(bot: Keepat, entries: int) -> float:
    """All of it is in the context, and so in each request."""
    await bot.start()
    await bot.ask("hello", "ok")
    await bot.stop()
    with stock.store_of(bot) as store:
        main = store.threads.of_chat(store.chats.first_owned("telegram").id).id
        stock.add_history(store, main, main, entries, summarized=False)
    await bot.start()
    seconds = await reply_time(bot)
    if len(bot.model.requests[-1].messages) < entries:
        raise ValueError("The history was summarized, so this did not measure its size.")
    return seconds


async def tool_output(bot: Keepat, kilobytes: int) -> float:
    command = f"yes '{SENTENCE}' | head -c {kilobytes}000"
    return await with_one_call(bot, call("shell", command=command), "harbour")


async def page(bot: Keepat, kilobytes: int) -> float:
    sentences = map(SENTENCE.format, range(kilobytes * 1000 // len(SENTENCE)))
    article = "".join(f"<p>{sentence}</p>" for sentence in sentences)

    async def serve(_: web.Request) -> web.Response:
        html = f"<html><body><article>{article}</article></body></html>"
        return web.Response(text=html, content_type="text/html")

    site = LoopbackServer()
    site.app.router.add_get("/", serve)
    async with site:
        return await with_one_call(bot, call("fetch", url=site.url), "harbour")


async def backlog(bot: Keepat, posts: int) -> float:
    """From the first of them to the last, after an outage."""
    with stock.store_of(bot) as store:
        chats = stock.new_chats(store, 10)
        for number in range(posts):
            post, chat = Post(SENTENCE.format(number)), chats[number % len(chats)]
            store.outbox.add(OutboxItem(chat=chat.id, post=post, created=time.time()))
    await bot.start()
    sent = bot.telegram.messages
    await until(lambda: len(sent) >= posts, 300, "the backlog")
    return sent[-1].sent_at - sent[0].sent_at


CASES = (
    ("History, entries", history, 300),
    ("Tool output, KB", tool_output, 300),
    ("A fetched page, KB", page, 200),
    ("The outbox's backlog, posts", backlog, 300),
)


async def measure(case: Callable[[Keepat, int], Awaitable[float]], size: int) -> list[float]:
    async with keepat(fetch={"allow": ["127.0.0.1"]}, model={"context_window": 200_000}) as bot:
        return [1000 * await case(bot, size), bot.peak_memory()]


async def main() -> None:
    rows = []
    for name, case, size in CASES:
        (ms, mb), (ms_10, mb_10) = await measure(case, size), await measure(case, 10 * size)
        rows.append((name, size, ms, ms_10, f"{ms_10 / ms:.1f}x", mb, mb_10, f"{mb_10 / mb:.1f}x"))
    print_table(["", "Usual", "ms", "At 10x", "Ratio", "MB", "At 10x", "Ratio"], rows)


if __name__ == "__main__":
    asyncio.run(main())
