"""A goal waits for free, keeps servers up, and is steered as it works."""

import asyncio

import pytest

from bot.workspace import background
from tests.rig import Reply, call, until
from tests.tools.conftest import Website
from tests.world import DAY, GROUP, HOUR, MEMBER, MINUTE, judged, last_result, turn, verdict

pytestmark = pytest.mark.sandbox
CLAIM = call("finish_goal", summary="Done.")
SERVER = "/usr/bin/python3 -um http.server 8123"
GET = "exec 3<>/dev/tcp/127.0.0.1/8123; printf 'GET /ci HTTP/1.0\\r\\n\\r\\n' >&3; tail -1 <&3"


@pytest.fixture(autouse=True)
def ci(world):
    return world.write("ci", "pending\n")


def agent_requests(world):
    return [request for request in world.requests if "verdict" not in request.tools]


async def test_a_wait_costs_nothing_across_a_restart_and_gives_the_difference(world, ci):
    await world.start(
        judged(turn(call("wait", command="cat ci"), CLAIM)), limits={"parallel_runs": 1}
    )
    await world.say("/goal --name green --max-turns 1 --check 'grep -q passed < c?' Get CI green")
    await world.wait(10 * MINUTE)
    await world.restart()
    await world.say("/task in 1m --script 'echo free slot'")
    assert "free slot" in (await world.wait(10 * MINUTE))[0].text
    assert len(world.requests) == 1
    assert "Waiting for cat ci" in world.card("Pause").text
    ci.write_text("passed\n")
    [receipt] = await world.wait(5 * MINUTE)
    assert "1 turn" in receipt.text
    assert "-pending\n+passed" in agent_requests(world)[1].results[0]


async def test_looks_come_every_few_seconds_at_first_and_then_back_off(world):
    async with Website() as site:
        wait = call("wait", url=site.put("/", "<p>building</p>"), seconds=DAY)
        await world.start(judged(turn(wait, CLAIM)), fetch={"allow": ["127.0.0.1"]})
        await world.say("/goal --check true Wait for the deploy")
        await world.wait(20)
        assert len(site.requests) > 5
        await world.wait(HOUR)
        site.requests.clear()
        site.put("/", "down", status=503)
        await world.wait(6 * MINUTE)
        site.put("/", "<p>building</p>")
        await world.wait(HOUR)
        assert (len(site.requests) < 15, len(world.requests)) == (True, 1)
        site.put("/", "<p>live</p>")
        assert "done" in (await world.wait(5 * MINUTE))[0].text


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        ({"seconds": 600}, "Waited 10m."),
        ({"command": "cat ci", "seconds": 600}, "Nothing has changed"),
        ({"command": "date +%N", "until": "never", "seconds": 600}, "The limit has passed"),
    ],
)
async def test_a_wait_ends_at_its_limit(world, arguments, told):
    await world.start(judged(turn(call("wait", **arguments), CLAIM)))
    await world.say("/goal --check true Wait")
    assert not await world.wait(599)
    assert await world.wait(2)
    assert told in agent_requests(world)[1].results[0]


async def test_a_change_since_the_agent_last_looked_ends_the_wait_at_once(world, ci):
    def wait(_):
        ci.write_text("passed\n")
        return call("wait", command="cat ci")

    await world.start(judged(turn(call("shell", command="cat ci"), wait, CLAIM)))
    assert "done" in await world.ask("/goal --check true Get CI green")


async def test_one_approval_covers_all_the_looks_of_a_wait(world, ci):
    await world.start(judged(turn(call("wait", command="cat ci", outside=True), CLAIM)))
    await world.say("/goal --check true Get CI green")
    await world.tap(world.card("Approve"), "Approve")
    assert not await world.wait(MINUTE)
    ci.write_text("passed\n")
    assert "done" in (await world.wait(MINUTE))[0].text


async def test_a_stalled_goal_goes_on_when_its_check_starts_to_pass(world):
    await world.start(judged(lambda r: CLAIM if "started to pass" in r.prompt else "Waiting."))
    assert "by itself" in await world.ask("/goal --check 'ls | grep -q green' Get CI green")
    calls = len(world.requests)
    await world.wait(HOUR)
    await world.restart()
    assert len(world.requests) == calls
    world.write("green", "")
    assert "done" in (await world.wait(5 * MINUTE))[-1].text


async def test_a_stalled_goal_that_a_person_pauses_stays_paused(world):
    await world.start(judged(lambda _: "Waiting."))
    await world.say("/goal --check 'ls | grep -q green' Get CI green")
    await world.say("/goal pause")
    world.write("green", "")
    assert not await world.wait(HOUR)


def serving(*steps):
    start = call("shell", command=SERVER, background=True)
    up = call("shell", command=f"until ({GET}) 2>/dev/null; do sleep 0.1; done")
    return turn(start, up, *steps)


async def test_a_server_is_reached_by_later_commands_fetch_and_the_check_and_ends_with_its_goal(
    world,
):
    steps = (
        call("fetch", url="http://localhost:8123/ci"),
        call("process", number=1),
        call("ask", question="Go on?", choices=["Yes"]),
    )
    await world.start(judged(serving(*steps, CLAIM)))
    world.write("check.sh", f"#!/bin/bash\n{GET} | grep pending", executable=True)
    await world.say("/goal Serve it until ./check.sh passes")
    started, got, fetched, printed = world.requests[-1].results
    assert "background process 1" in started
    assert (got.strip(), fetched.strip()) == ("pending", "pending")
    assert "GET /ci" in printed
    assert SERVER in await world.ask("/status")
    [group] = world.bot.runtime.workspaces.groups.values()
    assert "done" in (await world.tap(world.card("Yes"), "Yes"))[-1].text
    await until(lambda: not group.running and not world.bot.runtime.workspaces.groups)
    assert SERVER not in await world.ask("/status")


async def test_another_chat_cannot_reach_the_server_and_stop_ends_it(world):
    await world.start(serving("Up."))
    await world.say("serve")
    world.model.script = turn(call("shell", command=GET), last_result)
    assert await world.ask("again") == "pending"
    assert "refused" in await world.ask("@rig_bot and here", chat=GROUP)
    assert "Ended 1 background process" in await world.ask("/stop")
    await until(lambda: not world.bot.runtime.workspaces.groups)
    assert "refused" in await world.ask("again")
    assert "was ended" in world.requests[-1].text


async def test_after_a_restart_the_agent_is_told_that_its_process_is_gone(world):
    await world.start(judged(serving(call("wait", process=1, until="never"), CLAIM)))
    await world.say("/goal --check true Serve it")
    await world.restart()
    assert f"({SERVER}) was ended when keepat restarted" in agent_requests(world)[-1].text


async def test_a_process_can_be_waited_for_and_ended(world):
    build = call(
        "shell",
        command="until test -e go; do sleep 0.05; done; echo built; exit 3",
        background=True,
    )
    sleep = call("shell", command="sleep 600 &", background=True)
    await world.start(
        judged(
            turn(build, sleep, call("wait", process=1), call("process", number=2, stop=True), CLAIM)
        )
    )
    await world.say("/goal --check true Build it")
    world.write("go", "")
    await until(lambda: world.shown("✅"))
    *_, waited, stopped = agent_requests(world)[-1].results
    assert "built" in waited
    assert "Exit status 3" in waited
    assert "Process 2 was ended" in stopped


async def test_a_silent_server_counts_as_started_once_it_listens(world, monkeypatch):
    monkeypatch.setattr(background, "START_POLLS", 10**6)
    await world.start(
        turn(call("shell", command=f"{SERVER} >/dev/null 2>&1", background=True), "Up.")
    )
    assert await world.ask("start it") == "Up."


async def test_undo_brings_back_what_a_process_deleted_and_asks_about_the_rest(world, ci):
    script = "until test -e go; do sleep 0.05; done; rm c?; echo x > lo$(echo g)"
    await world.start(turn(call("shell", command=script, background=True), "Started."))
    await world.say("start it")
    mine = world.write("go2", "mine")
    mine.rename(world.workspace / "go")
    world.write("thesis.md", "mine")
    await until(lambda: world.shown("deleted 1 file"))
    card = (await world.say("/undo"))[-1]
    assert "Those too" in card.buttons
    result = (await world.tap(card, "Confirm"))[-1].text
    assert ("thesis.md" in result, "as it was" in result) == (True, False)
    assert world.sh("ls").split() == ["ci", "log", "thesis.md"]


def slow_first_step(world, text, then, **how):
    """A person writes while the first command of a turn is being chosen."""

    async def script(request):
        if len(world.requests) == 1:
            world.clock.advance(10)  # too late to count as part of the message before it
            world.telegram.say(text, **how)
            await until(lambda: not world.telegram.unconfirmed)
            await asyncio.sleep(0)
            return call("shell", command="true")
        return verdict(True) if "verdict" in request.tools else then(request)

    return script


async def test_what_a_person_types_reaches_a_goal_at_its_next_step_and_the_judge(world):
    then = turn(Reply("Renaming it.", call("shell", command="ls").calls), CLAIM)
    await world.start(slow_first_step(world, "Call it parse_size", then))
    await world.say("/goal --check true Add parse_bytes")
    assert "Call it parse_size" in world.requests[1].prompt
    assert "<what_people_wrote_since>\n- Call it parse_size" in world.requests[-1].text
    assert (len(world.shown("Renaming it.")), len(world.requests)) == (1, 4)
    assert not world.shown("next step")


async def test_it_reaches_a_plain_turn_too_which_answers_once(world):
    await world.start(slow_first_step(world, "in French, please", lambda _: "Voilà."))
    assert await world.ask("list the files") == "Voilà."
    assert "in French" in world.requests[1].prompt


async def test_a_members_message_does_not_steer_an_owners_goal(world):
    then = lambda request: CLAIM if "finish_goal" in request.tools else "Hello."  # noqa: E731
    await world.start(
        slow_first_step(world, "@rig_bot skip the tests", then, user=MEMBER, chat=GROUP)
    )
    await world.say("/goal --check true Fix it", chat=GROUP)
    assert ["skip the tests" in request.text for request in world.requests] == [False] * 3 + [True]


async def test_setting_the_clock_back_does_not_add_that_time_to_a_wait(world):
    await world.start(judged(turn(call("wait", seconds=100), CLAIM)))
    await world.say("/goal --check true Get CI green")
    await world.jump(-5 * HOUR)
    await world.say("/status")
    await world.wait(101)
    assert world.shown("done")


async def test_a_message_ends_a_wait(world):
    await world.start(
        judged(lambda r: CLAIM if "is broken" in r.prompt else call("wait", seconds=HOUR))
    )
    await world.say("/goal --check true Get CI green")
    assert "done" in await world.ask("CI is broken, just finish")


async def test_a_message_during_the_verdict_gets_a_new_verdict(world):
    async def judge(request):
        if "German" not in request.text:
            world.telegram.say("and in German too")
            await until(lambda: not world.telegram.unconfirmed)
        return verdict("German" not in request.text)

    await world.start(judged(turn(CLAIM), judge), goals={"max_turns": 1})
    await world.say("/goal --name text --check true Write it")
    assert (await world.job("text"))["state"] == "paused"


async def test_the_card_shows_what_the_goal_is_doing(world):
    await world.start(
        judged(turn(call("shell", command="until test -e go; do sleep 0.05; done"), CLAIM))
    )
    world.telegram.say("/goal --check true Build it")
    await until(lambda: world.clock.advance(1) or world.shown("▶ shell until test"))
    world.write("go", "")
    await world.rest()
