"""When a running bot restarts itself, and when it keeps the machine awake."""

import asyncio
import os
from unittest.mock import AsyncMock

import pytest

from adapters.app import watchdog
from adapters.app.wiring import open_bot
from adapters.terminal.platform import Terminal
from bot.chat import Address, Incoming, Person
from bot.config import Config, Home, ModelConfig
from tests.rig import FakeModel, Reply, until


@pytest.fixture
async def console(tmp_path):
    """A bot whose every turn lasts until it is stopped."""
    async with FakeModel(lambda _: Reply("late", delay=60)) as model:
        slow = ModelConfig(name="m", base_url=model.base_url)
        home = Home(tmp_path / "home", tmp_path / "home")
        config = Config(
            home=home, timezone="UTC", workspace=str(tmp_path / "w"), model=slow, notify=()
        )
        async with open_bot(config, [Terminal(home.data)]) as bot:
            yield bot.console


async def say(console, text):
    person = Person("local", "Ann")
    said = Incoming(key=text, address=Address("terminal"), person=person, text=text, private=True)
    await console.receive(said)


async def test_after_an_upgrade_it_restarts_only_once_it_is_idle(console, tmp_path):
    code, new = tmp_path / "code.py", tmp_path / "new.py"
    code.touch()
    due = asyncio.create_task(
        watchdog.until_restart_is_due(console, lambda: 10**6, code, every=0.001)
    )
    await asyncio.sleep(0)
    await say(console, "work")
    await until(lambda: not console.is_idle())
    new.touch()
    new.replace(code)
    assert not (await asyncio.wait([due], timeout=0.1))[0]
    await say(console, "/stop")
    assert "upgraded" in await due


async def test_past_its_memory_limit_it_restarts(console):
    assert "memory_mb" in await watchdog.until_restart_is_due(console, lambda: 1, every=0)


async def test_the_machine_is_kept_awake_for_as_long_as_a_run_lasts(console, tmp_path, monkeypatch):
    awake = tmp_path / "awake"
    caffeinate = tmp_path / "caffeinate"
    caffeinate.write_text(f'#!/bin/sh\ntouch {awake}; shift; "$@"; rm {awake}\n')
    caffeinate.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    keeping = asyncio.create_task(watchdog.keep_awake(console, after=0.05))
    await asyncio.sleep(0)
    await say(console, "work")
    await until(awake.exists)
    await say(console, "/stop")
    await until(lambda: not awake.exists())
    keeping.cancel()
    await asyncio.wait([keeping])


async def test_short_work_that_comes_often_does_not_keep_the_machine_awake(monkeypatch):
    class Often:
        """Busy at each change, and idle at the next check."""

        changes, is_busy = 0, False

        async def changed(self):
            await asyncio.sleep(0)
            self.changes, self.is_busy = self.changes + 1, True

        def is_idle(self):
            was_busy, self.is_busy = self.is_busy, False
            return not was_busy

    monkeypatch.setattr(watchdog, "AWAKE_POLL_SECONDS", 0)
    monkeypatch.setattr(watchdog, "_INHIBIT_COMMANDS", [["true"]])
    monkeypatch.setattr(asyncio, "create_subprocess_exec", started := AsyncMock())
    keeping = asyncio.create_task(watchdog.keep_awake(console := Often(), after=600))
    await until(lambda: console.changes > 3)
    keeping.cancel()
    await asyncio.wait([keeping])
    started.assert_not_called()
