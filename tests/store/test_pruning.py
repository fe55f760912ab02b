"""What is forgotten after a month, and what never is."""

from bot.jobs.cleanup import clean_up
from bot.store.pruning import KEPT_DAYS
from tests.rig import call
from tests.world import DAY, turn

TABLES = ("jobs", "threads", "runs", "entries", "questions", "outbox", "messages", "inbox")


def sizes(world):
    return {table: world.store.value(f"SELECT count(*) FROM {table}") for table in TABLES}


async def let_pass(world, days):
    await world.jump(days * DAY)
    await clean_up(world.store, world.bot.runtime.workspaces)
    await world.rest()


async def test_the_store_stops_growing_under_a_steady_load(world):
    await world.start()
    await world.say("/task 5d --catch-up once report")
    await world.say("/remind every 5d water the plants")
    seen = []

    for _ in range(24):
        await world.say("/task in 1m just once")
        await let_pass(world, 5)
        seen.append(sizes(world))

    assert seen[15] == seen[-1]
    assert seen[2]["runs"] < seen[-1]["runs"]


async def test_live_history_and_a_waiting_run_outlast_pruning(world):
    await world.start(turn("Hello."))
    await world.say("my name is on the door")
    world.model.script = turn(call("shell", command="echo ran >> log", outside=True), "Ran it.")
    await world.say("/loop 10m --authority safe run it")

    await let_pass(world, 3 * KEPT_DAYS)
    await world.tap(world.card("Approve"), "Approve")
    world.model.script = turn("Hello.")
    await world.say("where is it?")

    assert (world.workspace / "log").read_text() == "ran\n"
    assert "my name is on the door" in world.requests[-1].text


async def test_a_reminder_that_could_not_be_delivered_for_weeks_still_arrives(world):
    await world.start()
    await world.say("/remind in 1h renew the passport")
    world.telegram.blocked.add(world.config.platforms["telegram"].owners[0])

    await let_pass(world, 1)
    await let_pass(world, 20)
    world.telegram.unblock()
    await world.rest()

    assert world.shown("⏰ Reminder\nrenew the passport")


async def test_rows_from_a_clock_that_was_ahead_do_not_stop_pruning(world):
    await world.start()
    await world.jump(1000 * DAY)
    await world.say("hello from the future")
    await world.jump(-1000 * DAY)
    await world.say("hello")

    await let_pass(world, KEPT_DAYS + 1)

    assert sizes(world)["runs"] == 1
