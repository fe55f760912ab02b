"""No chat waits for another, for the disk, or for a program that holds the store."""

import asyncio
import shutil
import sqlite3
import threading
from contextlib import closing

import pytest

from bot.store import syncing
from bot.store.database import backup
from tests.rig import call, until
from tests.world import HOUR, MEMBER, MINUTE, judged, running, turn


@pytest.fixture
def disk(monkeypatch):
    """While it is cleared, no sync ends."""
    (works := threading.Event()).set()
    monkeypatch.setattr(syncing, "_sync_file", lambda _: works.wait(30))
    yield works
    works.set()


@pytest.mark.sandbox
async def test_nothing_is_confirmed_run_or_sent_before_it_is_on_the_disk(world, disk):
    await world.start(running("touch ran"))
    disk.clear()
    world.telegram.say("go")
    await until(lambda: [run for run in world.store.runs.running_in(None, 1) if run.started_step])
    await asyncio.sleep(0.2)
    assert world.telegram.unconfirmed
    assert not (world.workspace / "ran").exists()
    disk.set()
    await world.rest()
    assert (world.workspace / "ran").exists()

    disk.clear()
    world.model.script, known = lambda _: "Answered.", len(world.telegram.messages)
    world.telegram.say("again")
    await until(world.store.outbox.chats_with_unsent)
    await asyncio.sleep(0.2)
    assert len(world.telegram.messages) == known
    disk.set()
    await world.rest()
    assert world.shown("Answered.")


async def test_a_reply_takes_two_syncs_and_a_crowd_shares_them(world, monkeypatch):
    syncs, users = [], range(2000, 2050)
    monkeypatch.setattr(syncing, "LAZY_SECONDS", 60)
    monkeypatch.setattr(syncing, "_sync_file", lambda _: syncs.append(threading.Event().wait(0.1)))
    await world.start(telegram={"members": [*users]})
    await world.say("hello")
    syncs.clear()
    await world.say("hello")
    assert len(syncs) == 2
    for user in users:
        world.telegram.say("hello", user=user)
    await world.rest()
    assert len(world.shown("ok")) == 52
    assert len(syncs) < 50


async def test_a_failed_sync_stops_the_bot(world, monkeypatch):
    def fail(_):
        raise OSError(5, "Input/output error")

    await world.start()
    monkeypatch.setattr(syncing, "_sync_file", fail)
    world.telegram.say("hello")
    assert "Input/output error" in await asyncio.wait_for(world.bot.engine.failure, 10)
    assert not world.shown("ok")


async def test_the_log_stays_short(world, monkeypatch):
    monkeypatch.setattr(syncing, "LAZY_SECONDS", 0.01)
    await world.start()
    world.store.set_setting("large", "x" * 2 * syncing.LOG_BYTES)
    await until(lambda: world.home.store.stat().st_size > 2 * syncing.LOG_BYTES)


async def test_a_store_that_another_program_holds_is_waited_for(world):
    await world.start()
    with closing(
        sqlite3.connect(world.home.store, isolation_level=None, check_same_thread=False)
    ) as other:
        other.execute("BEGIN IMMEDIATE")
        (release := threading.Timer(0.3, other.execute, ["COMMIT"])).start()
        assert await world.ask("hello") == "ok"
        release.join()
    assert not world.bot.engine.failure.done()


@pytest.mark.sandbox
async def test_loops_in_long_commands_hold_up_no_goal(world):
    sleep, claim = (
        turn(call("shell", command="sleep 40")),
        turn(call("finish_goal", summary="Done.")),
    )
    await world.start(
        judged(lambda request: (claim if "finish_goal" in request.tools else sleep)(request))
    )
    for number in range(16):
        world.telegram.say(f"/loop --authority read-only --name l{number} 10m sleep")
    await until(lambda: len(world.requests) == 16, 30)
    world.telegram.say("/goal --check true Finish at once")
    await until(lambda: world.shown("Evidence"), 30)


@pytest.mark.parametrize("limit", ["parallel_runs", "parallel_calls"])
async def test_one_chat_cannot_fill_a_lane(world, limit):
    release = asyncio.Event()

    async def script(request):
        if "busy" in request.prompt:
            await release.wait()
        return "Reported."

    await world.start(script, limits={limit: 8})
    for number in range(12):
        await world.say(f"/task --own --name busy{number} in 1m busy")
    await world.say("/task in 2m other", user=MEMBER)
    world.clock.advance(MINUTE)
    await until(lambda: len(world.requests) == 7)
    world.clock.advance(MINUTE)
    await until(lambda: world.shown("Reported.", MEMBER))
    assert len(world.requests) == 8
    release.set()
    await world.rest()
    assert len(world.shown("Reported.")) == 13


@pytest.mark.sandbox
async def test_a_restored_backup_asks_before_it_runs_a_one_time_script_again(world, tmp_path):
    await world.start()
    await world.say("/task in 1h --name pay --authority safe --script 'echo paid >> log'")
    await world.say("/task in 9h --name later --authority safe --script 'echo later >> log'")
    await world.say("/remind in 1h stretch")
    backup(world.home.store, tmp_path / "backup.db")
    await world.wait(2 * HOUR)
    await world.stop()
    shutil.copy(tmp_path / "backup.db", world.home.store)
    await world.start()
    assert (world.workspace / "log").read_text() == "paid\n"
    assert len(world.shown("stretch")) >= 2
    card = world.card("Resume")
    assert all(part in card.text for part in ("pay", "restored from a backup"))
    await world.restart()
    await world.tap(card, "Resume")
    await world.wait(8 * HOUR)
    assert (world.workspace / "log").read_text() == "paid\npaid\nlater\n"
