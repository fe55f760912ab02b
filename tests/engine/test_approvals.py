import asyncio

import pytest

from tests.rig import Reply, call, until
from tests.world import APPROVER, DAY, GROUP, HOUR, MEMBER, STRANGER, button, turn

COMMAND = "echo ran >> log"


def outside(command=COMMAND):
    return turn(call("shell", command=command, outside=True), lambda r: f"Result: {r.results[0]}")


def times_run(world):
    return sum(len(log.read_text().splitlines()) for log in world.workspace.parent.rglob("log"))


async def test_an_approval_survives_a_restart_and_two_taps_run_it_once(world):
    await world.start(outside())
    (card,) = await world.say("go")
    assert COMMAND in card.text
    assert list(card.buttons) == ["Approve", "Always", "Deny"]
    await world.restart(down=3 * DAY)

    data = button(card, "Approve")
    world.telegram.press(card, data)
    world.telegram.press(card, data)
    await world.rest()

    assert (times_run(world), len(world.requests), card.buttons) == (1, 2, {})
    assert "Approved by User1001" in card.text
    await until(lambda: [a for a in world.telegram.tap_answers if "already" in a.get("text", "")])


async def test_a_tap_after_the_job_was_cancelled_does_nothing(world):
    await world.start(outside())
    _, card = await world.say("/loop --name l --authority safe 1m go")
    data = button(card, "Approve")
    await world.say("/loop cancel l")
    world.telegram.press(card, data)
    await world.rest()
    assert (times_run(world), card.buttons) == (0, {})


@pytest.mark.parametrize(("user", "runs"), [(STRANGER, 0), (MEMBER, 0), (APPROVER, 1)])
async def test_a_button_acts_with_the_rights_of_whoever_presses_it(world, user, runs):
    await world.start(outside())
    (card,) = await world.say("@rig_bot go", chat=GROUP)
    assert card.pinged
    await world.tap(card, "Approve", user)
    assert (times_run(world), bool(card.buttons)) == (runs, not runs)


@pytest.mark.parametrize(
    "data",
    [
        "/choose 1 1",
        "/page 1 1",
        "/choose 1 99",
        "/choose 99999999999999999999 1",
        "approve",
        "/approve",
    ],
)
async def test_a_forged_button_cannot_answer_another_chats_card(world, data):
    await world.start(outside())
    await world.say("go")
    (theirs,) = await world.say("/status", user=APPROVER)
    world.telegram.press(theirs, data, APPROVER)
    await world.rest()
    assert (times_run(world), len(world.requests)) == (0, 1)


async def test_deny_tells_the_agent_why(world):
    await world.start(outside())
    await world.say("go")
    assert "not on a Friday" in (await world.say("/deny not on a Friday"))[-1].text
    assert times_run(world) == 0


async def test_a_one_minute_loop_waits_an_hour_with_one_card_and_no_backlog(world):
    await world.start(outside())
    await world.say("/loop --name l --authority safe 1m go")
    assert await world.wait(HOUR) == []
    await world.say("/loop approve l")
    await world.wait(59)
    assert (times_run(world), len(world.shown("wants to"))) == (1, 1)


async def test_always_outlives_a_restart_for_that_command_alone_until_it_is_revoked(world):
    await world.start(outside())
    await world.tap((await world.say("go"))[0], "Always")
    await world.restart()
    await world.say("again")
    assert times_run(world) == 2

    world.model.script = outside(f"{COMMAND}; {COMMAND}")
    assert "wants to" in await world.ask("another")
    world.model.script = outside()
    (grants,) = await world.say("/grants")
    await world.tap(grants, "Revoke")
    assert not grants.buttons
    assert "wants to" in await world.ask("again")


async def test_a_jobs_grant_is_its_own(world):
    await world.start(outside())
    _, card = await world.say("/loop --authority safe 1h go")
    await world.tap(card, "Always")
    await world.wait(HOUR)
    assert times_run(world) == 2
    assert "wants to" in await world.ask("go")


async def test_a_prefix_covers_any_arguments_but_no_operator(world):
    await world.start(outside("git config --list"))
    (card,) = await world.say("go")
    await world.tap(card, "Any git config")
    for command, asks in (("git config --get a.b", False), ("git config -l; touch m", True)):
        world.model.script = outside(command)
        assert ("wants to" in await world.ask("go")) is asks


async def test_a_granted_script_that_is_then_edited_asks_again(world):
    script = world.write("deploy.sh", f"#!/bin/sh\n{COMMAND}\n", executable=True)
    await world.start(outside("./deploy.sh"))
    await world.tap((await world.say("go"))[0], "Always")
    script.write_text(f"#!/bin/sh\n{COMMAND}; {COMMAND}\n")
    assert "Changed since this was allowed: deploy.sh" in await world.ask("go")
    assert times_run(world) == 1


@pytest.mark.sandbox
@pytest.mark.parametrize("command", ["ls; touch m", "ls $(touch m)", "ls > m", "env touch m"])
async def test_read_only_is_enforced_by_the_system(world, command):
    await world.start(turn(call("shell", command=command), "tried"))
    await world.say("/authority Read only")
    assert await world.ask("go") == "tried"
    assert not (world.workspace / "m").exists()


async def test_a_write_above_the_authority_shows_its_diff(world):
    file = world.write("a.txt", "old\n")
    await world.start(
        turn(call("edit_file", path="a.txt", old="old", new="new"), "done"), authority="read-only"
    )
    (card,) = await world.say("go")
    assert "-old\n+new" in card.text
    await world.say("/approve")
    assert file.read_text() == "new\n"


async def test_a_command_too_long_for_a_card_comes_whole_in_a_file(world):
    command = f"echo {'x' * 20_000} middle {'y' * 20_000}"
    await world.start(outside(command))
    whole, card = await world.say("go")
    assert whole.file.decode() == command
    assert card.buttons


async def test_in_private_a_message_ends_the_waiting_run_and_is_answered(world):
    await world.start(lambda r: outside()(r) if r.prompt.startswith("go") else "Fine.")
    (card,) = await world.say("go")
    assert await world.ask("never mind") == "Fine."
    assert (card.buttons, "Withdrawn" in card.text) == ({}, True)
    assert "Not done" in world.requests[-1].text


async def test_in_a_group_talk_is_answered_and_the_card_stays_good(world):
    await world.start(lambda r: outside()(r) if r.prompt.endswith("go") else "Fine.")
    (card,) = await world.say("@rig_bot go", chat=GROUP)
    assert await world.ask("@rig_bot hello", chat=GROUP, user=MEMBER) == "Fine."
    assert "Result" in (await world.tap(card, "Approve", APPROVER))[0].text
    assert await world.ask("@rig_bot and now?", chat=GROUP) == "Fine."
    assert "User1002 approved for main" in await world.ask("/audit", chat=GROUP)


async def test_waiting_posts_a_card_again_and_only_the_newest_has_buttons(world):
    await world.start(outside())
    (old,) = await world.say("@rig_bot go", chat=GROUP)
    _, elsewhere = await world.say("/waiting")
    _, new = await world.say("/waiting", chat=GROUP)
    assert not old.buttons
    await world.tap(elsewhere, "Approve")
    assert (times_run(world), new.buttons, elsewhere.buttons) == (1, {}, {})


async def test_a_command_that_was_cut_off_is_not_run_again(world):
    await world.start(outside(f"{COMMAND}; sleep 600"), authority="yolo")
    world.telegram.say("go")
    await until(lambda: times_run(world))
    await world.restart()
    assert times_run(world) == 1
    assert "outcome is unknown" in world.shown("Result")[0].text


async def test_a_finished_step_is_not_repeated_after_a_crash(world):
    second_call = asyncio.Event()

    def script(request):
        if request.results and not second_call.is_set():
            second_call.set()
            return Reply("never sent", delay=600)
        return outside()(request)

    await world.start(script, authority="yolo")
    world.telegram.say("go")
    await second_call.wait()
    await world.restart()
    assert (times_run(world), len(world.shown("Result"))) == (1, 1)


async def test_a_run_that_keeps_being_cut_off_fails_instead_of_looping(world):
    await world.start(lambda _: Reply("never sent", delay=600))
    world.telegram.say("go")
    for attempt in range(1, 11):
        await until(lambda attempt=attempt: len(world.requests) == attempt)
        await world.stop()
        await world.start(rests=attempt == 10)
    assert "given up" in world.shown()[0].text


async def test_proposing_more_authority_gives_none(world):
    raises = ("propose", {"command": "/loop edit l --authority yolo --yes"})
    acts = ("shell", {"command": COMMAND, "outside": True})
    await world.start(turn(Reply(calls=[raises, acts])))
    for line in ("/loop new l work", "/loop l", "go"):
        await world.say(line)
    assert (times_run(world), (await world.job("l"))["authority"]) == (0, "safe")
