"""A Telegram adapter on the rig, and an inbox that records what it is told."""

import asyncio

import pytest

from adapters.telegram.config import TelegramConfig
from adapters.telegram.platform import Telegram
from bot.chat import Ack, MenuItem
from tests.clock import ManualClock
from tests.rig import FakeTelegram


class RecordingInbox:
    def __init__(self):
        self.received = asyncio.Queue()
        self.whisper, self.broken, self.attempts = "", False, 0
        self.reached, self.moves, self.troubles, self.chats = [], [], [], []
        self.memory = {}
        self.items = [MenuItem("goal", "Work toward a goal", "<objective>")]

    async def synced(self):
        pass

    async def receive(self, incoming):
        self.attempts += 1
        if self.broken:
            raise OSError("the disk is full")
        self.received.put_nowait(incoming)
        return Ack(whisper=self.whisper)

    async def next(self):
        return await asyncio.wait_for(self.received.get(), 10)

    def reachable(self, address):
        self.reached.append(str(address))

    def moved(self, old, new):
        self.moves.append((str(old), str(new)))

    def health(self, platform, trouble):
        self.troubles.append(trouble)

    def addresses(self, platform):
        return self.chats

    def get_setting(self, key):
        return self.memory.get(key, "")

    def set_setting(self, key, value):
        self.memory[key] = value

    def menu(self):
        return self.items


@pytest.fixture
async def server():
    async with FakeTelegram() as server:
        yield server


@pytest.fixture
def clock():
    return ManualClock(1_800_000_000)


@pytest.fixture
async def telegram(server, clock):
    telegram = Telegram(TelegramConfig(token=server.token, api_url=server.url), clock)
    yield telegram
    await telegram.aclose()


@pytest.fixture
async def listen(telegram):
    """Starts listening, in place of any earlier listener, and gives the inbox."""
    inbox, tasks = RecordingInbox(), []

    async def stop():
        for task in tasks:
            task.cancel()
            with pytest.raises(asyncio.CancelledError):
                await task

    async def start():
        await stop()
        tasks[:] = [asyncio.create_task(telegram.listen(inbox))]
        return inbox

    yield start
    await stop()


@pytest.fixture
async def inbox(listen):
    return await listen()
