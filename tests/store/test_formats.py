import contextlib
import sqlite3
from pathlib import Path

import pytest

from bot.chat import Hook
from bot.errors import Refusal
from bot.store.database import FORMAT, inspect
from bot.store.outbox import CardKind
from tests.store.conftest import store_at
from tests.store.make_format import JOBS, script
from tests.world import HOUR, judged

RELEASED_FORMATS = [int(dump.stem[7:]) for dump in Path(__file__).parent.glob("format_*.sql")]
each_format = pytest.mark.parametrize("format_number", RELEASED_FORMATS)


def schema_of(path):
    with contextlib.closing(store_at(path)) as store:
        return sorted(store.execute("SELECT name, sql FROM sqlite_master").fetchall())


async def press(world, kind, label):
    """On the card that was posted before the upgrade."""
    [question] = [each for each in world.store.questions.waiting(None) if each.kind == kind]
    [item] = world.store.outbox.copies(CardKind.QUESTION, question.id)
    [card] = [message for message in world.shown() if str(message.id) == item.message]
    number = [choice.label for choice in question.choices].index(label) + 1
    world.telegram.press(card, f"/choose {question.id} {number}")
    await world.rest()
    return card


@each_format
def test_an_old_store_gets_the_same_schema_as_a_new_one(old_world, tmp_path):
    assert schema_of(old_world.home.store) == schema_of(tmp_path / "new.db")


@each_format
def test_every_row_of_an_old_store_can_be_read(old_world):
    with contextlib.closing(store_at(old_world.home.store)) as store:
        tables = [table for table in vars(store).values() if hasattr(table, "record")]
        tables.remove(store.pages)  # the store in tests/upgrade has one
        tables.remove(store.received)  # new
        tables = [each for each in tables if each not in (store.changesets, store.processes)]  # new
        for table in tables:
            numbers = store.execute(f"SELECT id FROM {table.name}").fetchall()
            assert [table.get(number) for (number,) in numbers], table.name
        assert len(tables) > 10
        assert not store.execute("PRAGMA foreign_key_check").fetchall()


@each_format
@pytest.mark.sandbox
async def test_the_cards_of_an_old_store_can_be_tapped(old_world):
    world = old_world
    await world.start(judged(script))

    card = await press(world, "approval", "Approve")
    await press(world, "ask", "Yes")

    assert "Approved by" in card.text
    assert (world.workspace / "log").read_text() == "shipped\n"
    assert world.shown("Shipped.")


@each_format
@pytest.mark.sandbox
async def test_every_job_of_an_old_store_goes_on(old_world):
    world = old_world
    await world.start(judged(script))
    before = {name: (await world.job(name))["runs"] for name in (*JOBS, "oven")}
    world.write("ci.txt", "passed")
    world.write("price.txt", "12")

    await press(world, "approval", "Deny")
    await press(world, "ask", "Yes")
    assert await world.bot.console.accept(Hook("ci", "1", "push", "{}"))
    await world.wait(0.7 * HOUR)

    assert [name for name in before if (await world.job(name))["runs"] == before[name]] == []
    for text in ("Goal recipes done", "call the dentist", "the disk is fine", "+12"):
        assert world.shown(text), text
    assert not world.shown("⚠️")


def test_a_store_of_a_newer_format_is_refused_and_left_as_it_is(old_world):
    path = old_world.home.store
    with contextlib.closing(sqlite3.connect(path)) as newer:
        newer.execute(f"PRAGMA user_version = {FORMAT + 1}")
    before = path.read_bytes()

    with pytest.raises(Refusal, match=f"has format {FORMAT + 1}.*Upgrade keepat"):
        store_at(path)

    assert "Upgrade keepat" in inspect(path)
    assert path.read_bytes() == before
