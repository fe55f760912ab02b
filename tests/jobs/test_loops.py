import asyncio

import pytest

from tests.rig import Reply, call
from tests.world import DAY, HOUR, MINUTE, SILENT, costing, turn

START = "/loop --name deploy --authority safe"


def counting():
    def script(request):
        return request.prompt.splitlines()[0]

    return script


async def test_it_asks_for_its_authority_then_runs_at_once_and_ends_itself(world):
    await world.start(turn(call("end_loop", summary="The deploy finished."), SILENT), priced=True)
    (card,) = await world.say("/loop 10m check whether the deploy finished and tell me")
    assert list(card.buttons) == ["Read only", "Safe", "Everything", "Cancel"]
    assert all(part in card.text for part in ("every 10m", "UTC", "08:10", "08:30", "a day"))
    assert not world.requests

    started, ended = await world.tap(card, "Safe")

    assert not card.buttons
    assert "Authority: safe" in started.text
    assert "deploy-finished ended: The deploy finished." in ended.text
    assert await world.wait(HOUR) == []
    assert "cannot go on" in await world.ask("/loop resume deploy-finished")


async def test_cancel_on_the_card_starts_nothing(world):
    await world.start()
    (card,) = await world.say("/loop 10m check")
    await world.tap(card, "Cancel")
    assert await world.data("loop", "list") == []


async def test_the_interval_counts_from_the_end_of_a_run(world):
    await world.start(turn(call("ask", question="Now?", choices=["Yes"]), counting()))
    await world.say(f"{START} 10m check")
    await world.wait(25 * MINUTE)
    (first,) = await world.tap(world.card("Yes"), "Yes")
    assert first.text == "deploy\nWoken by timer (every 10m) · run 1"

    assert await world.wait(10 * MINUTE - 1) == []
    assert len(await world.wait(1)) == 1


async def test_a_cron_loop_waits_for_its_first_time_and_stops_at_its_run_limit(world):
    await world.start(counting())
    await world.say(f"{START} --max-runs 2 cron 0 9 * * mon-fri give me a brief")
    assert not world.requests
    *briefs, end = await world.wait(5 * DAY)
    assert [brief.text[-5:] for brief in briefs] == ["run 1", "run 2"]
    assert "limit of 2 runs" in end.text


async def test_it_ends_at_its_end_time(world):
    await world.start(turn(SILENT))
    await world.say(f"{START} --until 08:45 30m check")
    assert "end time" in (await world.wait(45 * MINUTE))[0].text
    assert len(world.requests) == 2


async def test_an_auto_loop_picks_its_wait_within_bounds(world):
    await world.start(turn(call("next_run", after="5s"), call("next_run", after="3h"), SILENT))
    await world.say(f"{START} auto follow the release")
    assert "from 1m to 1d" in world.requests[1].results[0]
    assert (await world.job("deploy"))["next_run"] == "2027-01-04T11:00:00Z"


async def test_three_failed_runs_stop_it_with_one_alert_and_one_card(world):
    await world.start(lambda _: Reply("bad key", status=401))
    _, alert = await world.say(f"{START} 10m check")
    (card,) = await world.wait(DAY)
    assert "failed" in alert.text
    assert "3 runs in a row failed" in card.text
    assert len(world.requests) == 3


async def test_pausing_lets_a_run_finish_and_drops_one_that_waits(world):
    release = asyncio.Event()

    async def script(request):
        if "run 1" in request.prompt:
            world.telegram.say("/loop pause deploy")
            await world.telegram.wait("is paused")
            return "finished all the same"
        release.set()
        return call("ask", question="Now?", choices=["Yes"])

    await world.start(script)
    assert "finished all the same" in await world.ask(f"{START} 10m check")
    await world.say("/loop on deploy")
    (card,) = await world.wait(10 * MINUTE)
    await world.say("/loop off DEPLOY")
    assert release.is_set()
    assert not card.buttons


async def test_resuming_extends_the_budget_by_its_first_amount(world):
    await world.start(lambda _: costing(0.25, SILENT), priced=True)
    await world.say(f"{START} --max-cost 0.50 10m check")
    await world.wait(DAY)
    assert len(world.requests) == 2
    await world.tap(world.card("Resume"), "Resume")
    await world.wait(DAY)
    assert len(world.requests) == 4


async def test_a_chat_can_be_pointed_at_a_loop_and_a_reply_reaches_it(world):
    await world.start(lambda r: "green" if "Woken" in r.prompt else f"saw {'green' in r.text}")
    *_, report = await world.say(f"{START} 1h check")
    assert await world.ask("and?") == "saw False"
    assert await world.ask("and?", reply_to=report) == "deploy\nsaw True"
    await world.say("/loop deploy")
    assert await world.ask("and?") == "deploy\nsaw True"
    await world.say("/main")
    assert await world.ask("and?") == "saw False"


async def test_looking_at_it_does_not_move_it(world):
    await world.start(turn(SILENT))
    await world.say(f"{START} 2h check")
    await world.wait(HOUR)
    assert "deploy · idle · every 2h · in 1h" in await world.ask("/loops")
    for line in ("/loop show deploy", "/status", "/loop list"):
        await world.say(line)
    assert (await world.job("deploy"))["next_run"] == "2027-01-04T10:00:00Z"


async def test_edit_shows_the_difference_and_waits_for_a_yes(world):
    await world.start(turn(SILENT))
    await world.say(f"{START} 2h check")
    (card,) = await world.say("/loop edit deploy --tools fetch every 3h check the staging server")
    assert all(
        line in card.text
        for line in ("- schedule: every 2h", "+ schedule: every 3h", "+ tools: fetch")
    )
    assert (await world.job("deploy"))["prompt"] == "check"

    await world.tap(card, "Confirm")
    await world.wait(3 * HOUR)

    assert "staging" in world.requests[-1].prompt
    assert "shell" not in world.requests[-1].tools


async def test_edit_and_schedule_ask_for_each_part(world):
    await world.start(counting())
    await world.say("/loop new notes Keep notes")
    await world.say("/loop edit notes")
    await world.tap(world.card("Goal"), "Goal")
    await world.say("--Keep better notes")
    await world.tap(world.card("Confirm"), "Confirm")
    assert (await world.job("notes"))["prompt"] == "--Keep better notes"

    await world.say("/loop schedule notes")
    assert "Example" in await world.ask("every 5 bananas")
    await world.say("every 1h")
    await world.say("3 things to tidy")
    (report,) = await world.wait(HOUR)
    assert report.text == "notes\nWoken by timer (every 1h) · run 1"
    assert "3 things to tidy" in world.requests[0].prompt


async def test_rm_asks_and_keeps_the_history_in_the_audit_log(world):
    await world.start(turn("all is green"))
    await world.say(f"{START} 1h check")
    await world.say("/loop schedule deploy daily 09:00")
    await world.say("/loop rm deploy")
    await world.tap(world.card("Confirm"), "Confirm")

    assert await world.wait(DAY) == []
    assert "no loop named" in await world.ask("/loop show deploy")
    deed = (await world.data("audit"))[0]
    assert "all is green" in await world.ask(f"/audit show {deed['id']}")


@pytest.mark.parametrize(
    ("line", "tools"),
    [("10m", {"end_loop", "watch", "note"}), ("auto", {"end_loop", "next_run", "watch", "note"})],
)
async def test_a_run_is_offered_only_the_tools_that_it_can_use(world, line, tools):
    await world.start(turn(SILENT))
    await world.say("hi")
    await world.say(f"{START} {line} check")
    person, loop = (set(request.tools) for request in world.requests)
    assert person - loop == {"schedule", "change_job", "cancel_job", "propose"}
    assert loop - person == tools | {"loop_send"}
