"""The people and the model that keep the bot at work while `benchmarks.kills` kills it.

Each request has a word of its own. Its command appends that word to a file, and its answer holds
it, so the files and the chats show what was lost or repeated.
"""

import asyncio
import itertools
import random
import re
import sys
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

from benchmarks.harness import Keepat
from tests.rig import FakeDiscord, ModelRequest, Reply, acp_agent, call
from tests.rig.discord import OWNER as DISCORD_OWNER
from tests.rig.telegram import OWNER

GROUP = -5000  # talk in a group leaves its cards open
TALKERS = [OWNER + number for number in range(1, 5)]
GOAL_SETTERS, WAITER, UNDOER, WITH_WORKER = [OWNER + 5, OWNER + 6], OWNER + 7, OWNER + 8, OWNER + 9
# Each sort of request, with the people who make it. Nobody asks again before the answer.
PEOPLE = {
    **dict.fromkeys(("talk", "work", "ask", "remind", "task"), TALKERS),
    "goal": GOAL_SETTERS,
    "wait": [WAITER],
    "undo": [UNDOER],
    "worker": [WITH_WORKER],
    "discord": [DISCORD_OWNER],
}
WORD = re.compile(rf"\b({'|'.join(PEOPLE)})(\d+)x\b")
APPEND = "echo {} >> $PWD/done.log; sleep 0.03; echo appended it"  # a kill can fall in the pause
KEPT_FILES = {f"kept/{n}": f"text {n}" for n in range(20)}  # deleted and brought back, each time


class Load:
    def __init__(self, bot: Keepat, discord: FakeDiscord, dice: random.Random) -> None:
        self.bot, self.telegram, self.discord, self.dice = bot, bot.telegram, discord, dice
        self.asked: dict[str, str] = {}  # the sort of each word
        self.unanswered: set[str] = set()
        self.shown: defaultdict[str, list[Any]] = defaultdict(list)
        self.unknown: set[str] = set()  # the model was told that their outcome is unknown
        self.approved: set[str] = set()
        self.denied: set[str] = set()
        self.not_restored: list[str] = []
        self._latest: dict[int, str] = {}  # each person's
        self._undo_asked = ""
        self._numbers, self._read = itertools.count(1), [0, 0]
        self._folders = {who: bot.folder / f"work-{who}" for who in (WAITER, UNDOER, WITH_WORKER)}
        bot.model.script = self._think

    def settings(self) -> dict[str, Any]:
        (sessions := self.bot.folder / "sessions").mkdir()
        variables = {"MODEL_URL": self.bot.model.base_url, "SESSIONS": str(sessions)}
        worker = {"command": sys.executable, "args": [acp_agent.__file__], "env": variables}
        places = {"api_url": self.discord.api_base, "gateway_url": self.discord.gateway_url}
        return {
            "workers": {"rig": worker | {"paths": [str(sessions)]}},
            "telegram": {"owners": [OWNER, *TALKERS, *GOAL_SETTERS, *self._folders]},
            "discord": {"token": self.discord.token, "owners": [DISCORD_OWNER], **places},
        }

    async def prepare(self) -> None:
        for who, folder in self._folders.items():
            folder.mkdir()
            await self.bot.ask(f"/workspace {folder}", user=who)
        (self._folders[UNDOER] / "kept").mkdir()
        for name, text in KEPT_FILES.items():
            (self._folders[UNDOER] / name).write_text(text)
        await self.bot.ask("/worker rig", user=WITH_WORKER)
        await self.discord.dm("/status")
        await self.discord.wait("", 60)

    def _think(self, request: ModelRequest) -> Reply:
        self.bot.model.requests.clear()
        is_worker = request.body["model"] == "worker"
        reply = self._as_worker(request) if is_worker else self._reply(request)
        reply.delay = self.dice.uniform(0, 0.04)
        return reply

    def _as_worker(self, request: ModelRequest) -> Reply:
        word = [*WORD.finditer(request.text)][-1][0]
        if "process was restarted" in request.prompt:
            self.unknown.add(word)
        elif not request.results:
            return call("bash", command=APPEND.format(word))
        return Reply(f"Answer to {word}")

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
            return self._first_call(word, sort)
        if results and "outcome is unknown" in results[0]:
            self.unknown.add(word)
        if sort in ("goal", "wait"):
            return call("finish_goal", summary=f"Answer to {word}")
        return Reply(f"Answer to {word}")

    def _first_call(self, word: str, sort: str) -> Reply:
        if sort == "wait":
            signal = self._folders[WAITER] / f"{word}.signal"
            asyncio.get_running_loop().call_later(1, signal.write_text, word)
            return call("wait", command=f"cat {signal.name} || true", until=word)
        if sort == "undo":
            return call("shell", command=f"echo {word} > mark; rm -r kept; sleep 0.03")
        return call("shell", command=APPEND.format(word), outside=sort == "ask")

    async def _ask_something(self) -> None:
        sort = self.dice.choice([*PEOPLE, "work"])
        word, who = f"{sort}{next(self._numbers)}x", self.dice.choice(PEOPLE[sort])
        if self._latest.get(who) in self.unanswered:
            return
        self._latest[who], self.asked[word] = word, sort
        self.unanswered.add(word)
        line = {
            "goal": f"/goal --check true {word}",
            "wait": f"/goal --check 'grep -q {word} {word}.signal' {word}",
            "ask": f"@rig_bot {word}",
            "remind": f"/remind in 1s {word}",
            "task": f"/task in 1s --own --authority safe {word}",
        }.get(sort, word)
        if sort == "discord":
            await self.discord.dm(line)
        else:
            self.telegram.say(line, user=who, chat=GROUP if sort == "ask" else who)

    def read(self) -> None:
        """Note each new answer, and tap each new card, at times twice."""
        chats = self.telegram.messages, self.discord.messages
        news = [
            each for known, chat in zip(self._read, chats, strict=True) for each in chat[known:]
        ]
        self._read = [*map(len, chats)]
        for message in news:
            if list(message.buttons) == ["Resume"]:  # it was cut off too many times in a row
                self.telegram.press(message, message.buttons["Resume"])
            if getattr(message, "chat", 0) == UNDOER:
                self._read_undo(message)
            elif not (found := WORD.search(message.text)):
                continue
            elif "Approve" in message.buttons:
                is_denied = int(found[2]) % 5 == 0
                (self.denied if is_denied else self.approved).add(found[0])
                for _ in range(self.dice.choice((1, 1, 2))):
                    self.telegram.press(
                        message, message.buttons["Deny" if is_denied else "Approve"]
                    )
            elif _is_answer(message, found[0], found[1]):
                self.shown[found[0]].append(message)
                self.unanswered.discard(found[0])

    def last_posts(self, word: str) -> list[str]:
        """The end of the chat in which a request went unanswered."""
        chats = {post.chat for post in self.telegram.shown(word)}
        chats |= {who for who, latest in self._latest.items() if latest == word}
        return [post.text for post in self.telegram.messages if post.chat in chats][-5:]

    def _read_undo(self, message: Any) -> None:
        """Once the files are deleted it asks for an undo, and then it looks at what came back."""
        word, folder = self._latest.get(UNDOER, ""), self._folders[UNDOER]
        if _is_answer(message, word, "undo") and self._undo_asked != word:
            self._undo_asked = word
            if _files_in(folder) == KEPT_FILES:  # the kill came before the command
                self.unanswered.discard(word)
            else:
                self.telegram.say("/undo --yes", user=UNDOER)
        elif message.text.startswith("↩") and word in message.text and word in self.unanswered:
            self.not_restored += [word] * (_files_in(folder) != KEPT_FILES)
            self.unanswered.discard(word)

    async def keep_up(self, seconds: float, asking: bool = True) -> None:
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0 and (asking or self.unanswered):
            self.read()
            if asking:
                await self._ask_something()
            await asyncio.sleep(min(left, 0.02))


def _files_in(folder: Path) -> dict[str, str]:
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_text() for path in files}


def _is_answer(message: Any, word: str, sort: str) -> bool:
    if sort == "remind":
        return message.text.startswith("⏰")
    if sort in ("goal", "wait"):
        return f"Goal {word} done" in message.text
    return f"Answer to {word}" in message.text and not message.silent  # progress is silent
