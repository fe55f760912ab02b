"""/timezone, /new, /settings, /spend over time, and help and cards that fit a phone."""

import pytest

from tests.rig import Reply, until
from tests.world import DAY, GROUP, HOUR, MEMBER, costing, turn


async def test_the_zone_is_set_by_an_owner_and_outlives_a_restart(world):
    await world.start()
    assert "Only an owner" in await world.ask("/timezone Asia/Tokyo", user=MEMBER)
    assert "/timezone Asia/Tokyo" in await world.ask("/timezone Asia/Tokio")
    assert "Asia/Tokyo, where it is Mon 17:00" in await world.ask("/timezone asia/tokyo")
    await world.restart()
    await world.say("/remind at 18:00 tea")
    assert len(await world.wait(HOUR)) == 1
    assert "UTC, where it is Mon 09:00" in await world.ask("/timezone default")


async def test_a_city_names_a_zone_and_a_button_moves_the_repeating_jobs_to_it(world):
    await world.start()
    await world.say("/remind --name pills daily 21:00 pills")
    [answer] = await world.say("/timezone New York")
    await world.tap(answer, "Move to America/New_York")
    assert (await world.job("pills"))["next_run"].endswith("21:00:00-05:00")


async def test_a_new_conversation_forgets_the_old_one_which_history_keeps(world):
    await world.start()
    await world.say("my tyre shop is Kwik")
    await world.say("/remind in 1h tea")
    assert "new conversation" in await world.ask("/new")
    await world.say("hello")
    assert "Kwik" not in world.requests[-1].text
    assert "Kwik" in await world.ask("/history --find tyre")
    assert len(await world.data("tasks")) == 1
    assert await world.ask("/new start over") == "ok"
    assert "hello" not in world.requests[-1].text


async def test_a_new_conversation_ends_the_turn_under_way(world):
    await world.start(turn(Reply("stale", delay=60)))
    world.telegram.say("think hard")
    await until(lambda: world.requests)
    assert "new conversation" in await world.ask("/new")


async def test_settings_are_shown_and_changed_by_taps(world):
    await world.start(fallback=[{"name": "small", "base_url": world.model.base_url}])
    [card] = await world.say("/settings")
    assert all(each in card.text for each in ("scripted", "safe", "UTC", "$5.00 a day"))
    for setting, choice in (("Authority", "read-only"), ("Model", "small")):
        [choices] = await world.tap(card, setting)
        await world.tap(choices, choice)
        assert f"{setting}: {choice}" in await world.ask("/settings")
    assert not (await world.say("/authority", user=MEMBER))[0].buttons


async def test_spend_by_day_job_and_person(world):
    await world.start(turn(costing(0.25)), priced=True)
    await world.say("hello")
    await world.jump(10 * DAY)
    await world.say("/task --name brief in 1m go", user=MEMBER, chat=GROUP)
    await world.wait(DAY)
    await world.say("hello")
    [today] = await world.say("/spend")
    assert "Last 7 days: $0.50\nLast 30 days: $0.75" in today.text
    [month] = await world.tap(today, "30 days")
    rows = ("Mon 04 Jan · $0.25", "brief · $0.25", "conversation · $0.50", "User1003 · $0.25")
    assert all(row in month.text for row in rows)
    for words in ("7", "7d", "week", "last 7 days", "by person"):
        assert "last 7 days\n$0.50" in await world.ask(f"/spend {words}")
    in_group = await world.ask("/spend 30", user=MEMBER, chat=GROUP)
    assert "User1001" not in in_group
    assert "conversation" not in in_group
    for words in ("0", "1000", "daily", "weekly 5"):
        assert "Example: /spend 7" in await world.ask(f"/spend {words}")


@pytest.mark.parametrize("name", ["remind", "task", "watch", "loop", "goal"])
async def test_help_fits_a_phone_and_has_the_rest_behind_a_button(world, name):
    await world.start()
    [brief] = await world.say(f"/help {name}")
    assert len(brief.text.splitlines()) <= 15
    whole = "\n".join(each.text for each in await world.tap(brief, "All"))
    assert "its name, instead of" in whole
    assert ("approve" in whole or "--authority" in whole) == (name != "remind")


async def test_a_reminders_card_has_nothing_about_models(world):
    await world.start()
    await world.say("/remind --name tea in 1h tea")
    [card] = await world.say("/remind show tea")
    assert len(card.text.splitlines()) == 3
    await world.tap(card, "Cancel")
    assert await world.data("tasks") == []
