"""An edited message is read, or the person is told why it changed nothing."""

from tests.rig import until
from tests.test_conversations import with_discord
from tests.world import GROUP, STRANGER


async def sent(world, text, **how):
    message = world.telegram.say(text, **how)
    await world.rest()
    return message


async def edit(world, message, text):
    known = len(world.telegram.messages)
    world.telegram.edit(message, text)
    await world.rest()
    return world.telegram.messages[known:]


async def test_each_real_edit_reaches_the_agent_once(world):
    await world.start()
    message = await sent(world, "a table for five")
    for text in ("a table for five", "a table for seven", "a table for seven", "a table for five"):
        await edit(world, message, text)
    assert len(world.requests) == 3
    assert (
        "edited an earlier message. It now reads:]\na table for seven" in world.requests[1].prompt
    )


async def test_an_edited_reminder_replaces_the_first(world):
    await world.start()
    message = await sent(world, "Remind me at 17:00 call Ann")
    await edit(world, message, "/remind at 25:00 call Ann")
    assert "T17:00" in (await world.data("tasks"))[0]["next_run"]
    [answer] = await edit(world, message, "remind me at 19:00 call Ann")
    [reminder] = await world.data("tasks")
    assert "T19:00" in reminder["next_run"]
    assert "replaces the earlier reminder" in answer.text


async def test_a_command_that_was_refused_runs_once_it_is_corrected(world):
    await world.start()
    message = await sent(world, "/authorty read-only")
    [answer] = await edit(world, message, "/authority read-only")
    assert "authority is read-only" in answer.text


async def test_a_command_that_has_run_asks_before_it_runs_again(world):
    await world.start()
    [card] = await edit(world, await sent(world, "/authority read-only"), "/authority yolo")
    assert (await world.data("authority"))["authority"] == "read-only"
    await world.tap(card, "Run it")
    assert (await world.data("authority"))["authority"] == "yolo"


async def test_the_edit_of_a_command_that_made_a_job_offers_to_change_that_job(world):
    await world.start()
    message = await sent(world, "/task daily 09:00 count to five")
    [card] = await edit(world, message, "/task daily 09:00 count to seven")
    for asked in await world.tap(card, "Change it"):
        if "Confirm" in asked.buttons:
            await world.tap(asked, "Confirm")
    assert [job["prompt"] for job in await world.data("tasks")] == ["count to seven"]


async def test_a_moving_location_and_edits_that_are_not_for_the_bot_cost_nothing(world):
    await world.start()
    live = await sent(world, "", location={"latitude": 1, "longitude": 2, "live_period": 900})
    world.telegram.push({"edited_message": live | {"location": {"latitude": 3, "longitude": 4}}})
    assert not await edit(world, await sent(world, "lunch?", chat=GROUP), "dinner?")
    assert not await edit(world, await sent(world, "hi", user=STRANGER), "hello")
    assert len(world.requests) == 1


async def test_discord_reads_an_edit_but_not_a_links_preview(world):
    async with with_discord(world) as owner, owner.present():
        message = await owner.rig.dm("five")
        await owner.sees("ok")
        await owner.rig.edit(message)
        await owner.rig.edit(message, "seven")
        await until(lambda: len(world.requests) == 2)
        assert "It now reads:]\nseven" in world.requests[1].prompt
