"""A saved config takes effect while the bot runs, and a broken one leaves the old in force."""

import asyncio
import json
import socket
import sys

import pytest

from adapters.app import reload
from adapters.app.config import watch
from adapters.app.config.watch import saves
from tests.adapters.cli.test_setup import SERVER
from tests.jobs.watch.conftest import Site
from tests.rig import FakeDiscord, FakeModel, Reply, call, discord, until
from tests.world import HOUR, MEMBER, OWNER, STRANGER, costing, turn


class ConfigFile:
    def __init__(self, world):
        self.world, self.path, self.announced = world, world.home.config_file, []
        telegram = {"token": world.telegram.token, "api_url": world.telegram.url}
        self.settings = {
            "timezone": "UTC",
            "workspace": str(world.workspace),
            "model": {"name": "scripted", "base_url": world.model.base_url},
            "telegram": telegram | {"owners": [OWNER], "members": [MEMBER]},
            "notify": [],
        }

    async def start(self, script=None, **more):
        await self.world.start(script, **more)
        self.path.write_text(json.dumps(self.settings))
        self.reloader = reload.Reloader(self.world.bot, {}, self.announced.append)

    async def save(self, text=None, **changes):
        for name, value in changes.items():
            old = self.settings.get(name)
            self.settings[name] = old | value if isinstance(old, dict) and value else value
        self.path.write_text(json.dumps(self.settings) if text is None else text)
        await self.reloader.reload()


@pytest.fixture
def file(world):
    return ConfigFile(world)


async def test_people_are_added_and_removed(world, file):
    await file.start()
    await file.save(telegram={"members": [STRANGER]})
    assert await world.ask("hello", user=STRANGER) == "ok"
    assert "private" in await world.ask("hello", user=MEMBER)


async def test_a_new_model_takes_a_waiting_turn_and_its_key_is_redacted(world, file):
    await file.start(turn(Reply(status=503)))
    await world.say("hello")
    async with FakeModel() as other:
        other.script = turn("my key is sk-the-new-key")
        await file.save(model={"base_url": other.base_url, "api_key": "sk-the-new-key"})
        assert "[redacted]" in (await world.telegram.wait("my key is")).text


async def test_a_raised_cap_releases_held_work(world, file):
    await file.start(turn(costing(1, "brief")), priced=True, limits={"daily_usd": 0.5})
    await world.say("hello")
    await world.say("/task in 1m work")
    await world.wait(60)
    assert len(world.requests) == 1
    await file.save(limits={"daily_usd": 50})
    await until(lambda: len(world.requests) == 2)


async def test_a_run_at_work_is_not_disturbed(world, file):
    waits = call("shell", command="touch began; until [ -e go ]; do sleep 0.01; done; echo fine")
    await file.start(turn(waits, lambda request: request.results[0]), authority="yolo")
    world.telegram.say("go")
    await until((world.workspace / "began").exists)
    await file.save(authority="yolo", sandbox={"env": ["X"]}, fetch={"allow": ["a.example"]})
    world.write("go", "")
    await world.telegram.wait("fine")


async def test_tools_servers_and_loops_follow_the_config(world, file):
    await file.start()
    await file.save(
        mcpServers={"clock": {"command": sys.executable, "args": ["-c", SERVER]}},
        search={"provider": "searxng", "base_url": world.model.base_url},
        loops={"critic": {}, "triage": {"goal": "sort"}},
    )
    await world.say("hello")
    assert {"clock__now", "web_search"} <= set(world.requests[-1].tools)
    assert "triage" in await world.ask("/loops")
    await file.save(mcpServers={}, search=None, loops={})
    await world.say("hello")
    assert not {"clock__now", "web_search"} & set(world.requests[-1].tools)
    assert "triage" not in await world.ask("/loops")


async def test_a_watch_follows_each_change_to_the_allowed_addresses(world, file):
    async with Site() as site:
        await file.start()
        await file.save(fetch={"allow": ["127.0.0.1"]})
        await world.say(f"/watch 1m {site.url}")
        await world.say("/grants revoke all")  # an owner's link comes with a grant
        await world.wait(60)
        await file.save(fetch={"allow": []})
        (card,) = await world.wait(60)
        assert ("private address" in card.text, len(site.requests)) == (True, 2)


async def test_a_platform_is_added_paired_and_removed(world, file):
    await file.start()
    async with FakeDiscord() as rig:
        urls = {"api_url": rig.api_base, "gateway_url": rig.gateway_url}
        await file.save(discord={"token": rig.token, **urls})
        await until(lambda: rig.identified and rig.commands)
        await rig.dm(file.announced[-1].rpartition(": ")[2], user=discord.OWNER)
        await rig.wait("you are the owner")
        await file.save(discord={"token": ""})
        await until(lambda: not rig.connected)
    assert await world.ask("hello") == "ok"


async def test_the_webhook_listener_starts_and_stops(world, file, unused_tcp_port):
    def is_listening():
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", unused_tcp_port)) == 0

    await file.start()
    await file.save(webhooks={"listen": f"127.0.0.1:{unused_tcp_port}", "secret": "s" * 20})
    await until(is_listening)
    await file.save(webhooks={})
    assert not is_listening()


@pytest.mark.parametrize(
    ("text", "cause"), [("limits: {daily: 3}", "daily_usd"), ("a: [", "line"), ("", "empty")]
)
async def test_a_broken_config_is_reported_once_and_the_old_one_stays(world, file, text, cause):
    await file.start()
    for _ in range(2):
        await file.save(text)
    assert await world.ask("hello", user=MEMBER)
    [report] = world.shown("old settings stay")
    assert cause in report.text
    assert "old settings stay" in await world.ask("/status")
    await file.save()
    await world.telegram.wait("is in force")
    assert "old settings" not in await world.ask("/status")


async def test_the_later_of_the_command_and_the_config_sets_the_zone(world, file):
    await file.start()
    await world.say("/timezone asia/tokyo")
    await file.save(quiet_hours="22:00-07:00")
    assert "Asia/Tokyo" in await world.ask("/timezone")
    await file.save(timezone="Europe/Paris")
    await world.say("/remind at 10:00 tea")
    assert (await world.wait(HOUR))[0].text.endswith("tea")
    await file.save(timezone="UTC")
    assert "UTC" in await world.ask("/timezone")


def replace_it(path):
    path.with_name("new").write_text("b")
    path.with_name("new").replace(path)


@pytest.mark.parametrize("polls", [False, True])
@pytest.mark.parametrize("linked", [False, True])
async def test_each_way_to_save_is_noticed_and_the_stores_writes_are_not(
    tmp_path, monkeypatch, polls, linked
):
    monkeypatch.setattr(watch, "SETTLE_SECONDS", 0.01)
    monkeypatch.setattr(watch, "POLL_SECONDS", 0.01)
    monkeypatch.setattr(watch, "HAS_INOTIFY", watch.HAS_INOTIFY and not polls)
    path = real = tmp_path / "config.yaml"
    if linked:
        (real := tmp_path / "dotfiles/keepat.yaml").parent.mkdir()
        path.symlink_to(real)
    real.write_text("a")
    changes = saves(path)
    await anext(changes)
    for save in (lambda p: p.write_text("longer"), replace_it, replace_it, lambda p: p.unlink()):
        waiting = asyncio.ensure_future(anext(changes))
        (tmp_path / "keepat.db").write_text("busy")
        await asyncio.sleep(0.05)
        assert not waiting.done()
        save(real)
        await asyncio.wait_for(waiting, 10)
    real.write_text("back")
    await asyncio.wait_for(anext(changes), 10)
    await changes.aclose()
