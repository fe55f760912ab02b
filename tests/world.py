"""The whole bot in this process, with a stand-in Telegram and model, and a clock to move."""

import asyncio
import contextlib
import json
import os
import subprocess
from datetime import UTC, datetime

import msgspec

from adapters.app.config.load import ConfigFile, from_file
from adapters.app.platforms import remote_platforms
from adapters.app.wiring import open_bot
from bot.config import Home
from scheduler import SystemClock
from tests.clock import ManualClock
from tests.rig import FakeModel, FakeTelegram, Reply, call

OWNER, APPROVER, MEMBER, STRANGER, GROUP = 1001, 1002, 1003, 1004, -5000
MONDAY = datetime(2027, 1, 4, 8, 0, tzinfo=UTC).timestamp()
MINUTE, HOUR, DAY = 60, 3600, 86400
SILENT = "HEARTBEAT_OK"


def turn(*replies):
    """A script that gives these replies one after another, in each turn. The last one repeats."""

    def script(request):
        reply = replies[min(len(request.results), len(replies) - 1)]
        return reply(request) if callable(reply) else reply

    return script


def verdict(met, reason="as the output shows", evidence=()):
    return call("verdict", met=met, reason=reason, evidence=list(evidence))


def running(*commands, **how):
    """A script that runs the commands in each turn, and answers with the last one's output."""
    return turn(*(call("shell", command=each, **how) for each in commands), last_result)


def last_result(request):
    return request.results[-1]


def judged(agent, judge=None):
    """A script for a goal. Unless told otherwise, the judge believes any claim."""

    def script(request):
        if "verdict" not in request.tools:
            return agent(request)
        return judge(request) if judge else verdict("<claim>" in request.text)

    return script


def costing(usd, text="ok", calls=()):
    """At the world's price of $1 for a thousand tokens."""
    return Reply(text, list(calls), tokens=(round(usd * 1000) - 1, 1))


class World:
    def __init__(self, folder):
        self.home = Home(folder / "home", folder / "home")
        self.workspace = folder / "work"
        self.workspace.mkdir()
        self.clock = ManualClock(MONDAY)
        self.telegram, self.model = FakeTelegram(), FakeModel()
        self.settings = {}
        self.more_platforms = list
        self.bot = None
        self._running = contextlib.AsyncExitStack()

    @property
    def config(self):
        people = {"owners": [OWNER], "approvers": [APPROVER], "members": [MEMBER]}
        usual = {
            "timezone": "UTC",
            "workspace": str(self.workspace),
            "model": {"name": "scripted", "base_url": self.model.base_url},
            "telegram": {"token": self.telegram.token, "api_url": self.telegram.url, **people},
            "notify": [],
        }
        for name, value in self.settings.items():
            is_section = isinstance(value, dict) and isinstance(usual.get(name), dict)
            usual[name] = usual[name] | value if is_section else value
        return from_file(msgspec.convert(usual, ConfigFile), self.home)

    @property
    def store(self):
        return self.bot.engine.store

    @property
    def requests(self):
        return self.model.requests

    async def start(self, script=None, *, priced=False, rests=True, **settings):
        self.model.script = script or self.model.script
        self.settings |= settings
        if priced:
            price = {"price": {"input": 1000, "output": 1000}}
            self.settings["model"] = self.settings.get("model", {}) | price
        config = self.config
        platforms = remote_platforms(config, SystemClock(), print)
        opening = open_bot(config, platforms + self.more_platforms(), clock=self.clock)
        self.bot = await self._running.enter_async_context(opening)
        if rests:
            await self.rest()

    async def stop(self):
        await self._running.aclose()

    async def restart(self, down=0, **settings):
        """Runs at work are cut off, as in a crash."""
        await self.stop()
        self.clock.advance(down)
        await self.start(**settings)

    async def rest(self):
        """Wait until nothing more happens without the clock or a person."""
        async with asyncio.timeout(30):
            while (
                self.telegram.unconfirmed
                or self.store.get_setting("platform:telegram.backlog")
                or not self.bot.engine.is_idle
            ):
                await asyncio.sleep(0.001)

    @contextlib.asynccontextmanager
    async def _news(self):
        known, news = len(self.telegram.messages), []
        yield news
        await self.rest()
        news += [message for message in self.telegram.messages[known:] if not message.deleted]

    async def say(self, text, **how):
        """Gives the new messages that came of it."""
        async with self._news() as news:
            self.telegram.say(text, **how)
        return news

    async def ask(self, text, **how):
        """Gives the text of all the new messages."""
        return "\n".join(message.text for message in await self.say(text, **how))

    async def tap(self, message, label, user=OWNER):
        async with self._news() as news:
            self.telegram.press(message, button(message, label), user)
        return news

    async def wait(self, seconds):
        """Let time pass, with each timer going off at its moment."""
        end = self.clock.now() + seconds
        async with self._news() as news:
            while (at := self.clock.next_timer()) is not None and at <= end:
                self.clock.advance(max(at - self.clock.now(), 0))
                await asyncio.sleep(0)
                await self.rest()
            self.clock.advance(end - self.clock.now())
        return news

    async def jump(self, seconds):
        """The machine sleeps, or its clock is set."""
        async with self._news() as news:
            self.clock.advance(seconds)
            await asyncio.sleep(0)
        return news

    async def shell(self, *argv, folder=""):
        """Gives the exit status and all that was printed."""
        outputs = [each async for each in self.bot.console.shell(argv, str(folder), False)]
        await self.rest()
        return outputs[-1].status, "\n".join(each.text for each in outputs if each.text)

    async def data(self, *argv):
        status, printed = await self.shell(*argv, "--json")
        assert status == 0, printed
        return json.loads(printed)

    async def job(self, name):
        return await self.data("job", "show", name)

    def shown(self, containing="", chat=None):
        return self.telegram.shown(containing, chat)

    def card(self, label, chat=None):
        """The newest message that has this button now."""
        return [m for m in self.shown(chat=chat) if any(label in each for each in m.buttons)][-1]

    def write(self, name, text, executable=False):
        path = self.workspace / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(0o755 if executable else 0o644)
        return path

    def sh(self, command):
        """Run a command in the workspace, as its owner would."""
        people = {
            f"GIT_{who}_{what}": "a@b"
            for who in ("AUTHOR", "COMMITTER")
            for what in ("NAME", "EMAIL")
        }
        done = subprocess.run(
            ["bash", "-ec", command],
            cwd=self.workspace,
            env=os.environ | people,
            capture_output=True,
            text=True,
            check=False,
        )
        assert not done.returncode, done.stderr
        return done.stdout


def button(message, label):
    return next(data for name, data in message.buttons.items() if label in name)
