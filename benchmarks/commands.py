"""Times every command by each way in, on an empty store and on a large one.

The large one has 10,000 jobs, all in the chats that are measured, and 1,000,000 entries, half of
them in those chats' own histories. The two bots take turns, and each figure is the best of its
rounds. A full page of a list takes longer to show than "Nothing"; `--small 1000` fills the pages on
both sides, and so leaves only the effect of the store's size.
"""

import argparse
import asyncio
import contextlib
import statistics
import subprocess
import time
from collections import defaultdict
from collections.abc import AsyncIterator
from pathlib import Path

from benchmarks import stock
from benchmarks.doors import REFUSED, WAYS, Doors, doors_to_a_bot
from benchmarks.harness import PROGRAM, Keepat, print_table
from bot.commands.table import TABLE
from tests.rig import ModelRequest, Reply, call

JOBS, ENTRIES_EACH = 10_000, 100
# Buttons, and commands that need something to have happened first. `features` times an undo.
LEFT_OUT = {"accept", "choose", "page", "snooze", "undo", "new"}

# In an order that leaves the chat as it found it.
LINES = """\
hello
/help
/start
/status
/status pin
/waiting
/cancel
/daemon status
/pause
/resume
/spend
/spend daily 5
/history
/history --find needle
/context
/compaction
/authority safe
/model
/agent
/workspace
/worker
/settings
/timezone
/audit
/loop new helper Help out
/loops
/loop show helper
/loop edit helper --yes Help more
/loop schedule helper daily 09:00 what is new
/loop chat helper
/main
/loop send helper needs-approval
/deny
/loop send helper needs-approval
/approve --always
/grants
/grants revoke all
/trigger add inbox --loop helper
/triggers
/trigger off inbox
/trigger rm inbox --yes
/loop pause helper
/loop resume helper
/loop history helper
/loop rm helper --yes
/loop cron 0 0 1 1 * --name yearly --authority safe plan the year
/loop cancel yearly
/task in 1d --name chore tidy up
/tasks
/task list all
/task edit chore --yes in 2d
/task toggle chore
/job show chore
/task rm chore --yes
/watch 1d --name ci tell me when CI changes
/job cancel ci
/remind in 1d --name tea make tea
/reminders
/job rm tea --yes
/heartbeat enable
/heartbeat
/heartbeat checklist Is the site up
/heartbeat disable
/goal --name site Mend the site
/goal status
/goal list
/subgoal add the tests pass
/subgoal list
/goal diff
/stop
/goal clear --yes
/chat hello
/compact""".splitlines()
# It comes last of all, since it empties the history that the others are measured against.
CLEAR = "/clear --yes"


def script(request: ModelRequest) -> Reply | str:
    if "finish_goal" in request.tools:
        return call("ask", question="Which site?")
    if "needs-approval" in request.prompt and not request.results:
        return call("shell", command="true", outside=True)
    return "ok"


@contextlib.asynccontextmanager
async def running(jobs: int) -> AsyncIterator[Doors]:
    async with doors_to_a_bot() as doors:
        (bot := doors.bot).model.script = script
        await doors.start()
        if jobs:
            await doors.telegram("/task daily 09:00 --name stock-task summarize my inbox")
            await doors.telegram("/loop daily 09:00 --name stock-loop --authority safe brief me")
            for name in ("stock-task", "stock-loop"):
                await bot.shell("job", "run", name)
            await bot.rest()
            await bot.stop()
            fill(bot, jobs, doors.direct_messages)
            await doors.start()
        yield doors


def fill(bot: Keepat, jobs: int, direct_messages: str) -> None:
    with stock.store_of(bot) as store:
        task, loop = (stock.job_named(store, name) for name in ("stock-task", "stock-loop"))
        chats = [store.chats.get(task.chat), *map(store.chats.at, (direct_messages, "terminal"))]
        mains = [store.threads.of_chat(chat.id).id for chat in chats]
        for number in range(jobs):
            like, chat = task if number % 10 else loop, chats[number % len(chats)]
            job = stock.copy_job(store, like, chat, number, time.time() + 86400 + number)
            stock.add_history(store, mains[0], job.thread, ENTRIES_EACH // 2, summarized=False)
        for main in mains:
            entries = jobs * ENTRIES_EACH // 2 // len(mains)
            stock.add_history(store, main, main, entries, summarized=True)


async def timed(doors: Doors, way: str, line: str) -> float:
    await doors.bot.rest()
    seconds, answer = await getattr(doors, way)(line)
    if answer.startswith(REFUSED):
        raise ValueError(f"{line} was refused by way of {way}: {answer}")
    await doors.bot.rest()
    return 1000 * seconds


async def restart(bot: Keepat) -> float:
    await bot.stop()
    began = time.time()
    await bot.start()
    await bot.ask("hello", "ok")
    return 1000 * (time.time() - began)


def bare_python() -> float:
    began = time.time()
    subprocess.run([Path(PROGRAM).with_name("python"), "-c", "pass"], check=True)
    return 1000 * (time.time() - began)


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--all", action="store_true", help="print each command's figures")
    parser.add_argument("--small", type=int, default=0, help="jobs in the other store")
    arguments = parser.parse_args()
    tried = {line.split()[0].removeprefix("/") for line in (*LINES, CLEAR)} | LEFT_OUT
    if missed := [command.names[0] for command in TABLE if tried.isdisjoint(command.names)]:
        print(f"Not timed, since LINES lacks them: {', '.join(missed)}")

    samples: defaultdict[tuple[str, str], tuple[list, list]] = defaultdict(lambda: ([], []))
    bare = []
    async with running(arguments.small) as empty, running(JOBS) as large:
        pairs = [(way, line) for way in WAYS for line in LINES] * arguments.rounds
        for way, line in pairs + [(way, CLEAR) for way in WAYS]:
            for doors, times in zip((empty, large), samples[way, line], strict=True):
                times.append(await timed(doors, way, line))
            if way == "shell":
                bare.append(bare_python())
        for _ in range(arguments.rounds):
            for doors, times in zip((empty, large), samples["start-up", "hello"], strict=True):
                times.append(await restart(doors.bot))
    report({key: (min(a), min(b)) for key, (a, b) in samples.items()}, bare, arguments)


def report(
    best: dict[tuple[str, str], tuple[float, float]], bare: list[float], asked: argparse.Namespace
) -> None:
    rows = [(way, line, a, b, b / a) for (way, line), (a, b) in best.items()]
    rows.sort(key=lambda row: -row[-1])
    shown = [row for at, row in enumerate(rows) if asked.all or at < 8 or row[-1] > 2]
    shown += [row for row in rows if row[1] == "hello" and row not in shown]
    print_table(["Way", "Line", "Small, ms", "Large, ms", "Ratio"], shown)

    summary = []
    for way in WAYS:
        empty, large, ratios = zip(*(row[2:] for row in rows if row[0] == way), strict=True)
        medians = map(statistics.median, (empty, large, ratios))
        summary.append((way, len(ratios), *medians, max(ratios)))
    print_table(["Way", "Lines", "Median small, ms", "Large, ms", "Median ratio", "Worst"], summary)

    # The best of as many tries as each command had.
    apart = len(bare) // asked.rounds
    python = statistics.median(min(bare[at::apart]) for at in range(apart))
    shell = summary[-1][3]
    print(f"A shell command takes {shell / python:.1f}x a bare `python -c pass` ({python:.0f} ms).")


if __name__ == "__main__":
    asyncio.run(main())
