"""Kills the real `keepat run` with -9, again and again, while it works, and counts the damage.

    python -m benchmarks.kills [KILLS] [--seed N]

The work is talk, commands, approvals, goals, waits, undos, a worker's turns and Discord messages.
A post may be doubled only if a kill fell between Telegram taking it and keepat recording that, so
only if it was that process's last post in its chat.
"""

import argparse
import asyncio
import bisect
import contextlib
import random
import re
import sqlite3
import sys
import time
from collections import Counter

from benchmarks.harness import Keepat, keepat, print_table
from benchmarks.kill_load import Load
from tests.rig import FakeDiscord, until

LAST_WORDS = 0.15  # seconds after a kill in which what arrives is still the dead process's
SETTLING_SECONDS = 120


def query(bot: Keepat, sql: str) -> list[tuple]:
    uri = f"{(bot.home / 'keepat.db').as_uri()}?mode=ro"
    with contextlib.closing(sqlite3.connect(uri, uri=True)) as store:
        return store.execute(sql).fetchall()


async def measure(kills: int, seed: int) -> bool:
    dice, times, cut = random.Random(seed), [], Counter[str]()
    limits = {"daily_usd": None, "monthly_usd": None, "daily_tokens": None}
    model = {"context_window": 8000, "price": {"input": 1, "output": 1}}
    async with FakeDiscord() as discord, keepat(limits=limits, notify=[]) as bot:
        load, began = Load(bot, discord, dice), time.monotonic()
        bot.configure(model=model, **load.settings())
        await bot.start()
        await until(lambda: discord.commands, 60, "Discord")
        await load.prepare()
        tick = "date +%s%N >> ticks.log; sleep 0.03"
        for job in (("task", "add", "--script", tick), ("loop", "start", "look around")):
            status, said = await bot.shell(*job, "--cron", "*/3 * * * * *", "--authority", "safe")
            assert status == 0, said
        for number in range(1, kills + 1):
            await load.keep_up(dice.uniform(0, 0.6 if number % 5 else 2))
            times.append(time.time())
            await bot.kill(children=dice.random() < 0.5)
            cut.update(_in_flight(bot))
            bot.telegram.calls.clear()
            if number % 50 == 0:
                print(f"{number} kills, {len(load.asked)} requests", file=sys.stderr, flush=True)
            if number < kills and dice.random() < 0.1:  # the next one falls while it starts
                bot.launch()
                await asyncio.sleep(dice.uniform(0.2, 0.6))
                continue
            await bot.start()
        await load.keep_up(SETTLING_SECONDS, asking=False)
        await bot.shell("pause")
        await until(lambda: not _in_flight(bot), SETTLING_SECONDS, "the last runs")
        load.read()
        await bot.stop()
        return _report(load, times, cut, time.monotonic() - began)


def _in_flight(bot: Keepat) -> list[str]:
    [counts] = query(
        bot,
        "SELECT count(*), total(started_step <> ''),"
        " (SELECT count(*) FROM outbox WHERE state IN ('pending', 'stale'))"
        " FROM runs WHERE state = 'running'",
    )
    found = [name for name, count in zip(("run", "command", "post"), counts, strict=True) if count]
    return [*found, "any"] if found else []


def _report(load: Load, kills: list[float], cut: Counter[str], seconds: float) -> bool:
    bot = load.bot
    logs = [*bot.folder.glob("work*/done.log"), *bot.home.glob("workspaces/*/done.log")]
    done = Counter(word for log in logs for word in log.read_text().split())
    due = {
        word
        for word, sort in load.asked.items()
        if sort in ("work", "goal", "task", "worker", "discord")
    }
    doubles = [earlier for copies in load.shown.values() for earlier in copies[:-1]]

    last_posts = {
        (post.chat, bisect.bisect(kills, post.sent_at - LAST_WORDS)): post.id
        for post in bot.telegram.messages
    }
    ticks = len((bot.workspace / "ticks.log").read_text().split())
    [(tick_runs,)] = query(bot, "SELECT sum(runs) FROM jobs WHERE settings LIKE '%ticks.log%'")
    log = "".join(path.read_text() for path in bot.home.rglob("*.log"))
    faults = {
        "Messages lost": sorted(load.unanswered),
        "Commands repeated": [word for word, count in done.items() if count > 1]
        + ["script"] * (ticks - tick_runs),
        "Commands not run, and the agent not told": sorted(
            (due | load.approved) - done.keys() - load.unknown
        ),
        "Commands run without approval": [
            word for word in done if word.startswith("ask") and word not in load.approved
        ],
        "Answers doubled without cause": [
            post.text for post in doubles if post.id not in last_posts.values()
        ],
        "Undos that left a file wrong": load.not_restored,
        "Requests that the model rejected": bot.model.rejected,
        "Errors of keepat's own": re.findall(r"(?s)Traceback.{0,1500}", log),
        "Faults in the store": [f for (f,) in query(bot, "PRAGMA integrity_check") if f != "ok"],
    }
    rows = {
        "Kills": len(kills),
        "with work in flight": cut["any"],
        "with a run at work": cut["run"],
        "with a changing command at work": cut["command"],
        "with a post unsent": cut["post"],
        "Messages, goals, tasks and reminders": len(load.asked),
        **{
            f"of them {name}": sum(each == sort for each in load.asked.values())
            for sort, name in (
                ("discord", "in Discord"),
                ("undo", "undos"),
                ("wait", "waiting goals"),
                ("worker", "a worker's"),
            )
        },
        "Cards approved and denied": f"{len(load.approved)} and {len(load.denied)}",
        "Commands run": done.total() + ticks,
        "Cut off, and the agent told so": len(load.unknown),
        "Answers doubled by a kill just after the post": len(doubles),
        **{name: len(found) for name, found in faults.items()},
        "Minutes": seconds / 60,
    }
    print_table(("", "keepat"), rows.items())
    for name, found in faults.items():
        if found:
            print(f"{name}:", *found[:10], sep="\n  ")
    for word in faults["Messages lost"][:3]:
        print(f"Said of {word}:", *load.last_posts(word), sep="\n  ")
    return not any(faults.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("kills", type=int, nargs="?", default=1000)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    sys.exit(not asyncio.run(measure(options.kills, options.seed)))


if __name__ == "__main__":
    main()
