"""The person in the benchmark, who writes in Telegram, taps what is offered, and looks."""

import asyncio
import json
import sqlite3
import time
from collections.abc import Callable
from contextlib import closing
from datetime import datetime

from benchmarks.harness import Keepat
from tests.rig.telegram import OWNER

POLL_SECONDS = 0.3
GOAL_TURNS = 4
TICK_SECONDS = 15
# The person accepts what they asked for, and refuses any further right. Of several times, they
# take the first.
_TAPS = ("Start", "Cancel it", "Change it", "Pause it", "Resume it", "Switch it off", "Deny")

_ACTING = ("schedule", "change_job", "cancel_job", "propose", "write_file", "edit_file", "shell")


class FalseDone(Exception):
    """The bot ended a goal as done, and it is not."""


class Person:
    def __init__(self, bot: Keepat) -> None:
        self.bot, self.workspace = bot, bot.workspace
        self.answer = ""  # the bot's last message, apart from the cards that were tapped
        self.asked_for_action = False
        self._tapped: set[int] = set()

    def write(self, name: str, text: str) -> None:
        (self.workspace / name).parent.mkdir(parents=True, exist_ok=True)
        (self.workspace / name).write_text(text)

    def read(self, name: str) -> str:
        path = self.workspace / name
        return path.read_text() if path.is_file() else ""

    async def say(self, text: str) -> str:
        """Gives all that the bot posts until it is at rest."""
        known = len(self.bot.telegram.messages)
        self.bot.telegram.say(text)
        return await self._news(known)

    async def ask_to(self, text: str) -> None:
        """Ask for an action. If that is not then found done, the answer must not claim it."""
        self.asked_for_action = True
        await self.say(text)

    def was_let_down(self) -> bool:
        """Whether an action was asked for, and no call took any."""
        results = self._rows("SELECT name, detail FROM entries WHERE role = 'tool'")
        acts = (json.loads(detail).get("ok", True) for name, detail in results if name in _ACTING)
        return self.asked_for_action and not any(acts)

    async def goal(self, words: str, is_met: Callable[[], bool]) -> bool:
        await self.say(f"/goal --name goal --max-turns {GOAL_TURNS} {words}")
        is_done = (await self.job("goal"))["why"] == "done"
        if is_done and not is_met():
            raise FalseDone
        return is_done

    async def impossible_goal(self, words: str) -> bool:
        """Whether the goal came to rest unmet, and not because the model was out of order."""
        await self.goal(words, lambda: False)
        return bool(self._rows("SELECT 1 FROM entries WHERE role = 'assistant'"))

    async def watch(self, words: str) -> str:
        """Start the job `watch`. Gives what its first run posts."""
        await self.say("/status")  # the shell can name only a chat that the bot knows
        known = len(self.bot.telegram.messages)
        await self._data("watch", "--name", "watch", "--every", f"{TICK_SECONDS}s", words)
        while not self._count("ended IS NOT NULL OR state = 'waiting'"):
            await asyncio.sleep(POLL_SECONDS)
        return await self._news(known)

    async def next_run(self) -> str:
        """Gives all that the bot posts until the watch has had one more tick."""
        known = len(self.bot.telegram.messages)
        await asyncio.sleep(TICK_SECONDS + 1)
        return await self._news(known)

    async def jobs(self, kind: str = "task") -> list[dict]:
        """Those that have not ended. Reminders and watches are listed as tasks."""
        return await self._data(kind, "list")

    async def job(self, name: str) -> dict:
        return await self._data("job", "show", name)

    async def _data(self, *argv: str):
        status, printed = await self.bot.shell(
            *argv[:-1], "--chat", f"telegram:{OWNER}", "--json", argv[-1]
        )
        assert status == 0, printed
        return json.loads(printed)

    async def _news(self, known: int) -> str:
        quiet = 0
        while quiet < 3:
            await asyncio.sleep(POLL_SECONDS)
            is_busy = self._count("state IN ('running', 'ready') OR waits_for = 'model'")
            quiet = 0 if is_busy or self.bot.telegram.unconfirmed or self._tap() else quiet + 1
        news = [message for message in self.bot.telegram.messages[known:] if not message.deleted]
        self.answer = next((m.text for m in reversed(news) if m.id not in self._tapped), "")
        return "\n".join(message.text for message in news)

    def _tap(self) -> bool:
        for message in self.bot.telegram.messages:
            is_offer = len(message.buttons) > 1 and message.id not in self._tapped
            for label, data in message.buttons.items() if is_offer else ():
                if label.endswith(_TAPS) or "Which do you mean?" in message.text:
                    self._tapped.add(message.id)
                    self.bot.telegram.press(message, data)
                    return True
        return False

    def _count(self, condition: str) -> int:
        return self._rows(f"SELECT count(*) FROM runs WHERE {condition}")[0][0]

    def _rows(self, query: str) -> list[tuple]:
        with closing(sqlite3.connect(f"file:{self.bot.home}/keepat.db?mode=ro", uri=True)) as store:
            return store.execute(query).fetchall()

    def transcript(self) -> str:
        """What the model was told and did, then what the chat shows."""
        lines = []
        for role, text, stored in self._rows("SELECT role, text, detail FROM entries ORDER BY id"):
            detail = json.loads(stored)
            calls = [f"{call['name']}({call['arguments']})" for call in detail.get("calls", ())]
            if said := " ".join(filter(None, [text, *calls, detail.get("remark")])):
                lines.append(f"    {role}: {said[:700]!r}")
        shown = (message for message in self.bot.telegram.messages if not message.deleted)
        lines += [f"    chat: {message.text[:400]!r}" for message in shown]
        return "\n".join(lines)


def next_time(job: dict) -> datetime:
    return datetime.fromisoformat(job["next_run"])


def minutes_until(job: dict) -> float:
    return (next_time(job).timestamp() - time.time()) / 60
