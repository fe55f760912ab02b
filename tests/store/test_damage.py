"""A corrupt file, a full disk, and rows that cannot be read."""

import asyncio
import contextlib
import re
import sqlite3

import pytest

from bot.errors import Refusal
from bot.store.database import inspect
from tests.store.make_format import script
from tests.world import HOUR, MEMBER, MINUTE, judged

PAGE = 4096


def damage(world, sql):
    with contextlib.closing(sqlite3.connect(world.home.store)) as store, store:
        assert store.execute(sql).rowcount


@pytest.mark.parametrize(
    "spoil",
    [
        lambda whole: b"This is not a store.\n" * 500,
        lambda whole: whole[: len(whole) // 2],
        lambda whole: whole[:100] + b"\xff" * (PAGE - 100) + whole[PAGE:],
    ],
    ids=["another kind of file", "cut short", "first page"],
)
async def test_a_corrupt_store_is_refused_and_left_as_it_is(old_world, spoil):
    path = old_world.home.store
    path.write_bytes(spoilt := spoil(path.read_bytes()))

    with pytest.raises(Refusal, match=r"keepat\.db.*backup"):
        await old_world.start()

    assert "backup" in inspect(path)
    assert path.read_bytes() == spoilt


async def test_damage_that_shows_only_while_starting_is_a_refusal_too(old_world):
    path = old_world.home.store
    with contextlib.closing(sqlite3.connect(path)) as store:
        roots = store.execute("SELECT rootpage FROM sqlite_master WHERE tbl_name = 'runs'")
        spoilt = bytearray(path.read_bytes())
        for (page,) in roots:
            spoilt[(page - 1) * PAGE : page * PAGE] = b"\xff" * PAGE
    path.write_bytes(spoilt)

    with pytest.raises(Refusal, match=r"keepat\.db.*malformed"):
        await old_world.start()

    assert path.read_bytes() == spoilt


async def test_a_full_disk_stops_the_bot_aloud_and_loses_nothing(world):
    await world.start(
        lambda request: "Heard " + " ".join(re.findall(r"(\d+) long", request.prompt))
    )
    await world.say("/remind in 5m stretch")
    world.store.execute(f"PRAGMA max_page_count = {world.store.value('PRAGMA page_count')}")
    for number in range(20):
        world.telegram.say(f"{number} {'long ' * 400}")

    trouble = await asyncio.wait_for(world.bot.engine.failure, 30)
    await world.stop()

    assert "disk is full" in trouble
    assert inspect(world.home.store) == ""
    await world.start()
    await world.wait(5 * MINUTE)
    heard = [int(n) for message in world.shown("Heard") for n in message.text.split()[1:]]
    assert heard == list(range(20))
    assert len(world.shown("⏰")) == 1


ODD = "'[1]'"
OF_DEPLOY = "job = (SELECT id FROM jobs WHERE name = 'deploy')"
BAD_ROWS = {
    "a job's rules": f"UPDATE jobs SET rules = {ODD} WHERE name = 'triage'",
    "a task's rules": f"UPDATE jobs SET rules = {ODD} WHERE name = 'later'",
    "a goal's progress": f"UPDATE jobs SET progress = {ODD} WHERE name = 'recipes'",
    "a job's bytes": "UPDATE jobs SET prompt = CAST(x'ff' AS TEXT) WHERE name = 'brief'",
    "a schedule": f"UPDATE triggers SET schedule = {ODD} WHERE {OF_DEPLOY}",
    "a trigger": f"UPDATE triggers SET schedule = {ODD}, event = 'startup' WHERE event <> ''",
    "a waiting run": f"UPDATE runs SET origin = {ODD} WHERE {OF_DEPLOY}",
    "a running run": f"UPDATE runs SET wake = {ODD}, state = 'running', waits_for = ''"
    " WHERE kind = 'goal'",
    "a held run": f"UPDATE runs SET origin = {ODD}, waits_for = 'cap', due = 1 WHERE {OF_DEPLOY}",
    "an entry": f"UPDATE entries SET detail = {ODD} WHERE id = 2",
    "a question": f"UPDATE questions SET choices = {ODD} WHERE {OF_DEPLOY}",
    "a letter": f"UPDATE outbox SET post = {ODD}, state = 'pending' WHERE id = 3",
    "a card": f"UPDATE outbox SET post = {ODD} WHERE card <> ''",
    "a probe": "UPDATE probes SET by_person = 'perhaps'",
    "a grant": f"UPDATE grants SET what = {ODD}",
    "a deed": "UPDATE audit SET at = 'noon' WHERE id = 1",
    "a thread": "UPDATE threads SET since = 'then' WHERE name = 'release'",
    "a setting": "INSERT INTO settings VALUES ('selected:1:', 'nonsense')",
    "a chat": "UPDATE chats SET authority = 'absolute'",
}
OF_THE_WHOLE_CHAT = ("a setting", "a chat")


@pytest.mark.parametrize("row", BAD_ROWS)
async def test_one_bad_row_takes_nothing_else_down(old_world, row, caplog):
    damage(old_world, BAD_ROWS[row])
    world = old_world
    await world.start(judged(script))

    await world.say("/remind in 20m stretch", user=MEMBER)
    await world.wait(0.5 * HOUR)
    await world.say("hello")
    answer, status = await world.ask("hello"), await world.ask("/status")

    assert world.shown("⏰ Reminder\nstretch", chat=MEMBER)
    assert await world.ask("hello", user=MEMBER) == "Here is my report."
    assert not world.bot.engine.failure.done()
    if row not in OF_THE_WHOLE_CHAT:
        assert world.shown("⏰ Reminder\ncall the dentist")
        assert "Here is my report." in answer
        assert "Jobs" in status
    caplog.clear()
