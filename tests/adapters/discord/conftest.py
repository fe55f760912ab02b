"""The adapter between the fake Discord and an inbox that only records."""

import asyncio

import pytest

from adapters.discord.config import DiscordConfig
from bot.chat import Ack, Address, MenuItem
from tests.clock import ManualClock
from tests.rig import FakeDiscord, until
from tests.rig.discord import CHANNEL, OWNER, TEAM_ROLE


class RecordingInbox:
    def __init__(self):
        self.received, self.troubles, self.reopened, self.writes = [], [], [], []
        self.stored = {}
        self.commands = [MenuItem("loop", "Loops", "10m check it"), MenuItem("status", "Now", "")]
        self.lines = []
        self.receipt = Ack()
        self.before = None  # awaited before a message is stored

    async def receive(self, incoming):
        if self.before:
            await self.before(incoming)
        self.received.append(incoming)
        return self.receipt

    def reachable(self, address):
        self.reopened.append(address)

    def health(self, platform, trouble):
        self.troubles.append(trouble)

    def addresses(self, platform):
        return list(dict.fromkeys(incoming.address for incoming in self.received))

    def get_setting(self, key):
        return self.stored.get(key, "")

    def set_setting(self, key, value):
        self.writes.append(key)
        self.stored[key] = value

    def menu(self):
        return self.commands

    def suggest(self, address, person, line):
        return [known for known in self.lines if known.startswith(line)]


class Bot:
    """One store, and a process that can be stopped and started again."""

    def __init__(self, discord):
        self.discord, self.inbox, self.clock = discord, RecordingInbox(), ManualClock(1.8e9)
        self.announced = []
        self.listening = None
        self.token = discord.token
        self.platform = self._platform()

    def _platform(self):
        config = DiscordConfig(
            token=self.token,
            owners=(OWNER,),
            members=(TEAM_ROLE,),
            api_url=self.discord.api_base,
            gateway_url=self.discord.gateway_url,
        )
        return config.connect(self.clock, self.announced.append)

    def launch(self):
        self.listening = asyncio.create_task(self.platform.listen(self.inbox))

    async def start(self):
        known = len(self.inbox.troubles)
        self.launch()
        await until(lambda: len(self.inbox.troubles) > known, what="the gateway")
        await until(lambda: {"discord.seen", "discord.commands"} <= self.inbox.stored.keys())

    async def stop(self):
        if self.listening:
            self.listening.cancel()
            await asyncio.wait([self.listening])
        await self.platform.aclose()
        await until(lambda: not self.discord.connected)
        self.platform = self._platform()

    async def restart(self):
        await self.stop()
        await self.start()

    async def heard(self, count=1):
        await until(lambda: len(self.inbox.received) >= count, what=f"message {count}")
        return self.inbox.received[count - 1]

    @property
    def texts(self):
        return [incoming.text for incoming in self.inbox.received]

    async def wait_out(self, seconds):
        """Move the clock on once the adapter waits for that long or less."""
        await until(lambda: (self.clock.next_timer() or 1e18) <= self.clock.now() + seconds)
        self.clock.advance(seconds)

    async def send(self, post, channel=CHANNEL, nonce=None):
        """Send each part of a post, and return the last as Discord shows it."""
        address = Address("discord", str(channel))
        for part in self.platform.split(post):
            sent = await self.platform.send(address, part, nonce or f"n{len(self.discord.calls)}")
        return next(message for message in self.discord.messages if str(message.id) == sent)


@pytest.fixture
async def discord():
    async with FakeDiscord() as server:
        yield server


@pytest.fixture
async def stopped(discord):
    bot = Bot(discord)
    yield bot
    await bot.stop()


@pytest.fixture
async def bot(stopped):
    await stopped.start()
    return stopped
