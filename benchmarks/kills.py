"""Kills the real `keepat run` with -9, again and again, while it works, and counts the damage.

    python -m benchmarks.kills [KILLS] [--seed N]

Each command appends a word of its own to a file, and each answer holds one, so the files and the
chats show what was lost or repeated. A post may be doubled only if a kill fell between Telegram
taking it and keepat recording that, so only if it was that process's last post in its chat.
"""

import argparse
import asyncio
import bisect
import contextlib
import itertools
import random
import re
import sqlite3
import sys
import time
from collections import Counter, defaultdict

from benchmarks.harness import Keepat, keepat, print_table
from tests.rig import ModelRequest, Reply, call, until
from tests.rig.telegram import OWNER, Message

TALKERS = [OWNER + number for number in range(1, 5)]
GROUP = -5000  # talk in a group leaves its cards open
GOAL_SETTERS = [OWNER + number for number in range(5, 7)]
BACKLOG = 6  # people wait for some answers before they ask for more
LAST_WORDS = 0.15  # seconds after a kill in which what arrives is still the dead process's
SETTLING_SECONDS = 120
WORD = re.compile(r"\b(talk|work|ask|goal|remind|task)(\d+)x\b")


def append(word: str, **how: bool) -> Reply:
    """The pause lets a kill fall after the change and before the command's end."""
    return call(
        "shell", command=f"echo {word} >> $PWD/done.log; sleep 0.03; echo appended it", **how
    )


class Load:
    """Plays the people and the model."""

    def __init__(self, bot: Keepat, dice: random.Random) -> None:
        self.bot, self.telegram, self.dice = bot, bot.telegram, dice
        self.asked: dict[str, str] = {}  # the sort of each word
        self.unanswered: set[str] = set()
        self.shown: defaultdict[str, list[Message]] = defaultdict(list)
        self.goals: dict[int, str] = {}  # the latest in each chat
        self.unknown: set[str] = set()  # the model was told that their outcome is unknown
        self.approved: set[str] = set()
        self.denied: set[str] = set()
        self._numbers, self._read = itertools.count(1), 0
        bot.model.script = self._think

    def _think(self, request: ModelRequest) -> Reply:
        self.bot.model.requests.clear()
        reply = self._reply(request)
        reply.delay = self.dice.uniform(0, 0.04)
        return reply

    def _reply(self, request: ModelRequest) -> Reply:
        if "verdict" in request.tools:
            return call("verdict", met=True, reason="it is appended")
        if not (found := WORD.search(request.prompt)) or not request.tools:
            return Reply("HEARTBEAT_OK")
        word, sort, results = found[0], found[1], request.results
        if sort == "talk":
            return Reply(f"Answer to {word}")
        is_later_turn = "Keep at the goal" in request.prompt  # its check was cut off
        if not (results or is_later_turn):
            return append(word, outside=sort == "ask")
        if results and "outcome is unknown" in results[0]:
            self.unknown.add(word)
        if sort != "goal":
            return Reply(f"Answer to {word}")
        return call("finish_goal", summary=f"Answer to {word}")

    def ask_something(self) -> None:
        sort = self.dice.choice(("talk", "work", "work", "ask", "goal", "remind", "task"))
        word, chat = f"{sort}{next(self._numbers)}x", self.dice.choice(TALKERS)
        if sort == "goal":
            chat = self.dice.choice(GOAL_SETTERS)
            if self.goals.get(chat) in self.unanswered:
                return
            self.goals[chat] = word
        line = {
            "goal": f"/goal --check true {word}",
            "ask": f"@rig_bot {word}",
            "remind": f"/remind in 1s {word}",
            "task": f"/task in 1s --own --authority safe {word}",
        }.get(sort, word)
        self.telegram.say(line, user=chat, chat=GROUP if sort == "ask" else chat)
        self.asked[word] = sort
        self.unanswered.add(word)

    def read(self) -> None:
        """Note each new answer, and tap each new card, at times twice."""
        news, self._read = self.telegram.messages[self._read :], len(self.telegram.messages)
        for message in news:
            if list(message.buttons) == ["Resume"]:  # it was cut off too many times in a row
                self.telegram.press(message, message.buttons["Resume"])
            if not (found := WORD.search(message.text)):
                continue
            word = found[0]
            if "Approve" in message.buttons:
                is_denied = int(found[2]) % 5 == 0
                (self.denied if is_denied else self.approved).add(word)
                for _ in range(self.dice.choice((1, 1, 2))):
                    self.telegram.press(
                        message, message.buttons["Deny" if is_denied else "Approve"]
                    )
            elif _is_answer(message, word):
                self.shown[word].append(message)
                self.unanswered.discard(word)

    async def keep_up(self, seconds: float, asking: bool = True) -> None:
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0 and (asking or self.unanswered):
            self.read()
            waiting = sum(self.asked[word] not in ("remind", "task") for word in self.unanswered)
            if asking and waiting < BACKLOG:
                self.ask_something()
            await asyncio.sleep(min(left, 0.02))


def _is_answer(message: Message, word: str) -> bool:
    if word.startswith("remind"):
        return message.text.startswith("⏰")
    if word.startswith("goal"):
        return f"Goal {word} done" in message.text
    return f"Answer to {word}" in message.text and not message.silent  # a draft is silent


def query(bot: Keepat, sql: str) -> list[tuple]:
    uri = f"{(bot.home / 'keepat.db').as_uri()}?mode=ro"
    with contextlib.closing(sqlite3.connect(uri, uri=True)) as store:
        return store.execute(sql).fetchall()


async def measure(kills: int, seed: int) -> bool:
    dice, times, cut = random.Random(seed), [], Counter[str]()
    limits = {"daily_usd": None, "monthly_usd": None, "daily_tokens": None}
    model = {"context_window": 8000, "price": {"input": 1, "output": 1}}
    people = {"owners": [OWNER, *TALKERS, *GOAL_SETTERS]}
    async with keepat(limits=limits, notify=[]) as bot:
        bot.configure(model=model, telegram=people)
        load, began = Load(bot, dice), time.monotonic()
        await bot.start()
        tick = "date +%s%N >> ticks.log; sleep 0.03"
        for job in (("task", "add", "--script", tick), ("loop", "start", "look around")):
            status, said = await bot.shell(*job, "--cron", "*/3 * * * * *", "--authority", "safe")
            assert status == 0, said
        for number in range(1, kills + 1):
            await load.keep_up(dice.uniform(0, 0.6))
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
    logs = [*bot.workspace.glob("done.log"), *bot.home.glob("workspaces/*/done.log")]
    done = Counter(word for log in logs for word in log.read_text().split())
    due = {word for word, sort in load.asked.items() if sort in ("work", "goal", "task")}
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
    return not any(faults.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("kills", type=int, nargs="?", default=1000)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    sys.exit(not asyncio.run(measure(options.kills, options.seed)))


if __name__ == "__main__":
    main()
