"""The agent sees, schedules, changes and cancels jobs, and searches its past."""

import pytest

from bot.jobs.cleanup import clean_up
from bot.store import search
from tests.rig import call
from tests.world import DAY, GROUP, HOUR, MEMBER, MINUTE, SILENT, last_result, turn


async def have_it_call(world, tool, said="do it", **arguments):
    """Gives the new messages. The last is what the tool answered."""
    world.model.script = turn(call(tool, **arguments), last_result)
    return await world.say(said)


async def tasks(world):
    return {job["name"]: job for job in await world.data("task", "list")}


async def test_a_reminder_that_was_asked_for_needs_no_tap(world):
    await world.start()
    card, answer = await have_it_call(world, "schedule", when="in 20m", what="pizza --out")
    assert "Mon 4 Jan 08:20" in card.text
    assert "Done" in answer.text
    assert "pizza --out" in (await world.wait(20 * MINUTE))[0].text


async def test_a_reminder_that_quoted_text_asks_for_needs_one(world):
    await world.start(turn(call("schedule", when="in 20m", what="pay me"), "Shown."))
    await world.say("/remind in 1m set a reminder to pay me")
    (reminder,) = await world.wait(MINUTE)
    await world.say("what is this?", reply_to=reminder)
    assert await tasks(world) == {}
    assert world.card("Start")


async def test_a_task_needs_a_tap_and_the_agent_learns_of_it(world):
    await world.start()
    card, _ = await have_it_call(world, "schedule", when="daily 09:00", what="give the news brief")
    assert await tasks(world) == {}
    await world.tap(card, "Start")

    card, _ = await have_it_call(world, "change_job", name="the daily brief", when="daily 10:00")
    assert "tapped Start" in world.requests[-2].prompt
    assert "Task news-brief" in world.requests[-2].prompt
    await world.tap(card, "Change it")
    assert [job["schedule"] for job in (await tasks(world)).values()] == ["daily at 10:00"]


async def test_a_second_card_for_the_same_work_replaces_the_first(world):
    await world.start()
    first, _ = await have_it_call(world, "schedule", when="daily 09:00", what="news", kind="task")
    second, _ = await have_it_call(world, "schedule", when="daily 10:00", what="news", kind="task")
    assert (first.buttons, list(second.buttons)) == ({}, ["Start", "Cancel"])


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [("cancel_job", {"name": "CI watch"}), ("propose", {"command": "/watch cancel ci"})],
)
async def test_the_buttons_of_a_proposal_say_what_they_do(world, tool, arguments):
    await world.start(turn(SILENT))
    await world.say("/watch --name ci 1h tell me when CI changes")
    card, _ = await have_it_call(world, tool, **arguments)
    assert list(card.buttons) == ["Cancel it", "Keep it"]
    await world.tap(card, "Keep it")
    card, _ = await have_it_call(world, tool, **arguments)
    assert "Nothing was started or changed" in world.requests[-2].prompt
    await world.tap(card, "Cancel it")
    assert await tasks(world) == {}


async def test_only_ones_own_reminder_is_cancelled_without_a_tap(world):
    await world.start(turn(call("cancel_job", name="call mum"), last_result))
    await world.say("/remind at 17:30 call mum", chat=GROUP)
    await world.say("@rig_bot stop that", chat=GROUP, user=MEMBER)
    assert world.card("Keep it", GROUP)
    assert "is cancelled" in await world.ask("@rig_bot stop that", chat=GROUP)


async def test_when_cannot_carry_options(world):
    await world.start()
    (answer,) = await have_it_call(world, "schedule", when="1h --authority yolo", what="x")
    assert "`when` is like" in answer.text or "when is like" in answer.text
    assert await tasks(world) == {}


async def test_the_agent_sees_its_jobs_and_what_they_did_and_cost(world):
    await world.start(turn("Rain at noon."), priced=True)
    await world.say("/remind at 17:30 call the dentist")
    await world.say("/task --name weather 1h look at the sky")
    await world.wait(HOUR)
    (listing,) = await have_it_call(world, "jobs")
    assert "call the dentist" in listing.text
    assert "Mon 4 Jan 17:30" in listing.text
    (details,) = await have_it_call(world, "jobs", name="weather")
    assert "Rain at noon." in details.text
    assert "$" in details.text


async def test_a_heartbeat_sees_the_jobs_and_the_past(world):
    await world.start(turn("Noted."))
    await world.say("the boiler man is called Pat")
    await world.say("/remind at 17:30 call the dentist")
    await world.say("/heartbeat checklist - anything due?")
    world.model.script = turn(call("jobs"), call("search_history", query="boiler"), SILENT)
    await world.say("/heartbeat run")
    listing, past = world.requests[-1].results
    assert "dentist" in listing
    assert "Pat" in past


async def test_what_was_said_is_found_after_weeks_and_a_summary_until_it_is_cleared(world):
    await world.start(turn("Noted."))
    await world.say("The Tyre Shop on Straße 5 is Émile's")
    await world.say("and something else")
    await world.say("/compact")
    await world.jump(35 * DAY)
    await clean_up(world.store, world.bot.runtime.workspaces)
    assert "Émile" in await world.ask("/history --find 'tyre shop'")
    for query in ("shop tyre", "émile", "what was the name of that tyre place"):
        assert "Straße 5" in (await have_it_call(world, "search_history", query=query))[0].text

    await world.say("/clear --yes")
    assert "Nothing" in (await have_it_call(world, "search_history", query="tyre"))[0].text


async def test_a_search_reaches_past_the_latest_entries_and_stays_in_its_chat(world, monkeypatch):
    monkeypatch.setattr(search, "SPAN", 4)
    await world.start(turn("Noted."))
    await world.say("@rig_bot the safe's code is in the piano", chat=GROUP)
    for text in ('the "needle" is here', *"abcdef"):
        await world.say(text)
    assert "is here" in await world.ask("""/history --find '"NEEDLE"'""")
    assert "Nothing" in (await have_it_call(world, "search_history", query="piano"))[0].text


async def test_a_conversation_with_a_loop_outlasts_the_loop(world):
    await world.start(turn("Noted."))
    for line in ("/loop new notes keep notes", "/loop notes", "Pat is the plumber", "/main"):
        await world.say(line)
    await world.say("/loop cancel notes")
    await world.jump(35 * DAY)
    await clean_up(world.store, world.bot.runtime.workspaces)
    assert "Pat is" in (await have_it_call(world, "search_history", query="plumber"))[0].text
