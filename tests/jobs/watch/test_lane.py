"""Looks have a lane of their own, and one that finds nothing costs no run and no write."""

import asyncio

import psutil

from bot import child_process
from bot.tools import probe_slots
from tests.rig import until
from tests.world import DAY, HOUR, MINUTE

TICK = 5 * MINUTE


async def test_a_look_that_finds_nothing_writes_and_parses_nothing(world, site, monkeypatch):
    site.body = "<script>var nonce = {}</script><p>Open today".format
    await world.start()
    await world.say(f"/watch --name w 1m {site.url}")
    monkeypatch.setattr(child_process, "call", None)
    written = world.store.version
    await world.wait(9 * MINUTE)
    assert (len(site.requests), world.store.version) == (10, written)
    shown = await world.job("w")
    assert (shown["model_calls_saved"], shown["next_run"][11:16]) == (9, "08:10")
    await world.restart()
    assert await world.job("w") == shown
    assert len(site.requests) == 10


async def test_quiet_looks_read_their_probe_once_until_something_is_written(world, site):
    await world.start()
    await world.say(f"/watch --name w 1m {site.url}")
    await world.wait(MINUTE)
    world.store._connection.set_trace_callback((statements := []).append)
    await world.wait(HOUR)
    assert not [each for each in statements if "FROM probes" in each or "FROM grants" in each]
    await world.say("/watch edit w --header 'X-Key: new' --yes")
    await world.wait(2 * MINUTE)
    assert site.requests[-1].headers["X-Key"] == "new"
    site.body = "<p>Closed"
    assert len(await world.wait(HOUR)) == 1


async def test_a_crash_that_loses_the_deferred_times_loses_no_change(world, site, monkeypatch):
    await world.start()
    await world.say(f"/watch 1m {site.url}")
    await world.wait(5 * MINUTE)
    monkeypatch.setattr(world.store.triggers, "write_deferred", lambda *_: None)
    site.body = "<p>Closed"
    await world.restart()
    await world.wait(HOUR)
    assert len(world.shown("+Closed")) == 1


async def test_a_rare_look_is_written_at_once_so_that_it_never_seems_missed(
    world, site, monkeypatch
):
    await world.start()
    await world.say(f"/watch daily 09:00 {site.url}")
    await world.wait(HOUR)
    monkeypatch.setattr(world.store.triggers, "write_deferred", lambda *_: None)
    await world.restart(down=6 * HOUR)
    assert not world.shown("missed")
    assert len(site.requests) == 2


async def test_a_page_with_an_etag_is_asked_for_only_if_it_has_changed(world, site):
    site.headers = {"ETag": '"one"'}
    await world.start()
    await world.say(f"/watch 5m {site.url}")
    await world.restart()
    assert await world.wait(TICK) == []
    assert site.requests[-1].headers["If-None-Match"] == '"one"'
    site.body, site.headers = "<p>Closed", {"ETag": '"two"'}
    assert len(await world.wait(2 * TICK)) == 1
    assert site.requests[-1].headers["If-None-Match"] == '"two"'


async def test_48_watches_on_a_host_that_hangs_stop_nothing_else(world, site, other_site):
    await world.start(lambda _: "Good morning")
    for number in range(48):
        await world.shell("watch", "5m", f"{site.url}/{number}", "--name", f"w{number}")
    await world.say(f"/watch 5m {other_site.url}")
    await world.say("/task 5m greet me")
    site.may_answer.clear()
    other_site.body = "<p>Closed"
    world.clock.advance(TICK)
    await until(lambda: world.shown("+Closed") and world.shown("Good morning"))
    assert site.most_in_flight == probe_slots.AT_A_HOST
    site.may_answer.set()
    await world.rest()
    assert len(site.requests) == 96


async def test_stop_ends_a_look_with_its_child_process(world, site):
    await world.start()
    await world.say(f"/watch --name w 5m {site.url} --ignore '(a+)+b'")
    site.body = "a" * 60
    world.clock.advance(TICK)

    def busy():
        return [each for each in psutil.Process().children() if each.cpu_times().user > 0.7]

    await until(busy, 30)
    assert "Stopped" in await world.ask("/stop w")
    await until(lambda: not busy())


async def test_looks_wait_for_resume_and_for_their_jitter(world, site):
    await world.start()
    await world.say(f"/watch --jitter 1m 1h {site.url}")
    await world.say("/pause")
    await world.wait(DAY)
    assert len(site.requests) == 1
    await world.say("/resume")
    await asyncio.sleep(0)
    await world.wait(MINUTE)
    assert len(site.requests) in (2, 3)
