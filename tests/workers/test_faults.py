"""A worker that is missing, signed out, at its limit, hung or talking nonsense."""

import pytest

from adapters.cli.workers import check_workers
from tests.rig import call, until
from tests.world import DAY, HOUR, turn

pytestmark = pytest.mark.sandbox


async def test_a_missing_worker_is_refused_with_the_way_to_get_it(world, monkeypatch):
    monkeypatch.setenv("PATH", "/usr/bin:/bin")
    await world.start(workers={"mine": {"command": "no-such-agent"}})
    assert "npm install -g @agentclientprotocol/codex-acp" in await world.ask(
        "/goal --worker codex Fix it"
    )
    assert "no-such-agent was not found" in await world.ask("/worker mine")
    await world.restart(model=None)
    assert "no-such-agent was not found" in await world.ask("hello")


@pytest.mark.parametrize("word", ["off", "default", "none"])
async def test_a_word_for_no_worker_does_not_stand_in_for_a_model(world, word):
    await world.start(model=None)
    assert "No model" in await world.ask(f"/goal --worker {word} Fix it")


async def test_a_refusal_does_not_give_what_was_typed_as_its_example(world, monkeypatch):
    monkeypatch.setenv("PATH", "/usr/bin:/bin")
    await world.start()
    refusal = await world.ask("/goal --worker claude Fix it")
    assert "npm install" in refusal
    assert "Example" not in refusal


async def test_a_signed_out_worker_says_so(world, with_worker, agents):
    await with_worker(None, env={"SIGNED_OUT": "1"})
    assert "rig is not signed in" in await world.ask("hello")
    assert not agents()


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        ({"how": "exit"}, "ended with exit status 3. It said: out of luck"),
        ({"how": "babble"}, "does not speak the Agent Client Protocol"),
        ({"how": "hang"}, "gave no answer for 1 s"),
        (
            {
                "how": "error",
                "code": -32603,
                "message": "Internal error",
                "data": {"details": "bad"},
            },
            "failed: bad",
        ),
    ],
)
async def test_a_broken_worker_gives_a_clear_message_and_leaves_no_process(
    world, with_worker, agents, monkeypatch, fault, said
):
    monkeypatch.setattr("bot.workers.session.SILENT_SECONDS", 1 if fault["how"] == "hang" else 60)
    await with_worker(turn(call("fault", **fault)))
    assert said in await world.ask("hello")
    assert not agents()
    world.model.script = lambda _: "Back."
    assert await world.ask("hello") == "Back."


@pytest.mark.parametrize(
    ("script", "said"),
    [
        ("echo Usage: agent; sleep 60", "printed “Usage: agent”"),
        ("sleep 60", "no answer"),
        ("cat", "Method not found"),
    ],
)
async def test_a_program_that_is_no_agent(world, monkeypatch, script, said):
    monkeypatch.setattr("bot.workers.session.START_SECONDS", 2)
    await world.start(model=None, workers={"odd": {"command": "sh", "args": ["-c", script]}})
    assert said in await world.ask("hello")


async def test_a_usage_limit_is_waited_out_and_told_once(world, with_worker, agents):
    limit = call("fault", how="error", code=-32603, message="You've hit your limit · resets 3pm")
    await with_worker(lambda _: limit)
    await world.say("/task in 1m report")
    [told] = await world.wait(4 * 60)
    assert "usage limit" in told.text
    assert "resets 3pm" in told.text
    assert not agents()
    for _ in range(3):
        assert not await world.jump(DAY)
    world.model.script = lambda _: "The report."
    assert "The report." in (await world.wait(HOUR))[-1].text


@pytest.mark.parametrize("loads", [True, False])
async def test_after_a_restart_it_is_told_where_things_stand(world, with_worker, agents, loads):
    steps = turn(
        call("bash", command="echo first-step-done"), call("bash", command="touch began; sleep 60")
    )
    await with_worker(
        lambda request: "Resumed." if "restarted" in request.prompt else steps(request), loads=loads
    )
    world.telegram.say("do two things")
    await until((world.workspace / "began").exists, 20)
    await world.restart()
    assert world.shown("Resumed.")
    assert all(part in world.requests[-1].text for part in ("do two things", "first-step-done"))
    assert not agents()
    await world.say("/undo --yes")
    assert not (world.workspace / "began").exists()


@pytest.mark.parametrize("damage", ["exit", "hang"])
async def test_a_session_that_breaks_its_worker_is_replaced(
    world, with_worker, agents, tmp_path, monkeypatch, damage
):
    monkeypatch.setattr("bot.workers.session.START_SECONDS", 5)
    await with_worker(lambda request: f"Prompt of {len(request.prompt)} characters.")
    await world.say("my name is Ada")
    [session] = (tmp_path / "sessions").iterdir()
    session.write_text(damage)
    assert "Prompt of" in await world.ask("who am I?")
    assert all(part in world.requests[-1].prompt for part in ("my name is Ada", "who am I?"))
    await world.say("and again?")
    assert "my name is Ada" not in world.requests[-1].prompt  # the new session was loaded
    await until(lambda: not agents())


def test_doctor_finds_an_agent_that_lacks_its_adapter(tmp_path, monkeypatch, world):
    (tmp_path / "claude").touch(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:/usr/bin:/bin")
    world.settings["workers"] = {"gone": {"command": "no-such-agent"}}
    gone, claude = check_workers(world.config)
    assert (gone.level, claude.level) == ("fail", "note")
    assert "npm install -g @agentclientprotocol/claude-agent-acp" in claude.detail
