"""What a worker can do at each authority, whether it asks or not."""

import pytest

from tests.rig import call
from tests.world import DAY, last_result, turn

pytestmark = pytest.mark.sandbox


def doing(tool, **arguments):
    return turn(call(tool, **arguments), lambda request: request.results[-1].strip() or "nothing")


async def test_unasked_it_can_write_only_in_the_workspace_and_cannot_read_keepats_home(
    world, with_worker, outside
):
    await with_worker(None)
    world.home.config_file.write_text("the bot's secrets")
    command = (
        f"touch inside {outside}/x; mkdir -p {outside}; touch {outside}/y; cat "
        f"{world.home.config_file}"
    )
    world.model.script = doing("bash", command=command, asks=False)
    assert "secrets" not in await world.ask("go")
    assert (world.workspace / "inside").exists()
    assert not list(outside.iterdir())


async def test_what_the_authority_covers_needs_no_card(world, with_worker):
    write = call("write", path="a.txt", text="hello")
    await with_worker(
        turn(
            write,
            call("bash", command="cat a.txt > /tmp/copy; cat /tmp/copy /dev/null"),
            last_result,
        )
    )
    assert await world.ask("go") == "hello"


@pytest.mark.parametrize("name", ["outside/new.txt", "outside/old.txt", "beside-the-home.txt"])
async def test_an_approved_write_outside_works_once(world, with_worker, outside, tmp_path, name):
    (outside / "old.txt").write_text("old")
    path = tmp_path / name
    again = call("bash", command=f"sleep 0.5; echo again > {path}", asks=False)
    await with_worker(turn(call("write", path=str(path), text="approved"), again, "Done."))
    [card] = await world.say("go")
    assert str(path) in card.text
    assert "+approved" in card.text
    assert not path.exists() or path.read_text() == "old"
    assert (await world.tap(card, "Approve"))[-1].text == "Done."
    assert path.read_text() == "approved"


async def test_a_command_that_names_a_path_outside_asks(world, with_worker, outside):
    (outside / "old.txt").write_text("old")
    await with_worker(doing("bash", command=f"mv {outside}/old.txt {outside}/new.txt"))
    [card] = await world.say("go")
    await world.tap(card, "Approve")
    assert [each.name for each in outside.iterdir()] == ["new.txt"]


async def test_a_denial_reaches_the_worker_with_its_reason(world, with_worker, outside):
    writes = doing("write", path=f"{outside}/x", text="no")
    await with_worker(
        lambda request: "Understood." if "not on a Friday" in request.prompt else writes(request)
    )
    assert (await world.tap((await world.say("go"))[0], "Deny"))[-1].text == "REJECTED"
    await world.say("go")
    assert "Understood." in await world.ask("/deny not on a Friday")
    assert not list(outside.iterdir())


@pytest.mark.parametrize("loads", [True, False])
@pytest.mark.parametrize("restarts", [True, False])
async def test_a_card_waits_for_days_with_no_process_and_asks_only_once(
    world, with_worker, agents, outside, loads, restarts
):
    await with_worker(doing("write", path=f"{outside}/x", text="late"), loads=loads)
    [card] = await world.say("write it down")
    await (world.restart(down=3 * DAY) if restarts else world.wait(3 * DAY))
    assert not agents()
    assert (await world.tap(card, "Approve"))[-1].text == "WROTE late"
    assert (outside / "x").read_text() == "late"
    assert "has been approved" in world.requests[-1].prompt
    assert "write it down" in world.requests[-1].text
    assert "Approve" in (await world.say("once more"))[0].buttons


async def test_at_read_only_it_writes_only_what_is_approved(world, with_worker):
    unasked = call("bash", command="sleep 0.5; touch unasked", asks=False)
    await with_worker(
        turn(unasked, call("write", path="a.txt", text="yes"), unasked, "Done."),
        authority="read-only",
    )
    [card] = await world.say("go")
    assert not list(world.workspace.iterdir())
    await world.tap(card, "Approve")
    assert [each.name for each in world.workspace.iterdir()] == ["a.txt"]
    await world.say("/undo --yes")
    assert not list(world.workspace.iterdir())


async def test_keepats_home_is_refused_with_no_card(world, with_worker):
    await with_worker(doing("bash", command=f"cat {world.home.store}"))
    assert await world.ask("go") == "REJECTED"


async def test_its_commands_do_not_get_the_network_through_which_it_reaches_its_model(
    world, with_worker
):
    get = f"import urllib.request as u; print(u.urlopen('{world.model.base_url}/models').status)"
    command = (
        f'python3 -c "{get}" 2>&1 | tail -1; no_proxy= NO_PROXY= python3 -c "{get}" 2>&1 | tail -1'
    )
    await with_worker(doing("bash", command=command))
    direct, proxied = (await world.ask("go")).splitlines()
    assert direct != "200"
    assert "403" in proxied
    await world.restart(fetch={"allow": ["127.0.0.1"]})
    await world.say("/task --network in 1m go")
    assert "200\n200" in (await world.wait(60))[-1].text


@pytest.mark.parametrize(
    ("request_", "asks"),
    [
        ({"kind": "other", "title": "Deploy to production"}, True),
        ({"kind": "fetch", "title": "Fetch http://127.0.0.1:9/admin"}, True),
        ({"kind": "read", "title": "Read", "locations": [{"path": "a.txt"}]}, False),
        ({"kind": "edit", "title": "Edit", "locations": [{"path": ".git/hooks/pre-commit"}]}, True),
        ({"kind": "execute", "title": "grep -r /api/users . | sed s/a/b/ && cd .."}, False),
    ],
)
async def test_other_requests(world, with_worker, request_, asks):
    await with_worker(doing("request", call=request_))
    [message] = await world.say("go")
    assert bool(message.buttons) == asks
    assert ((await world.tap(message, "Approve"))[-1] if asks else message).text == "ALLOWED"


async def test_a_job_that_may_not_use_the_shell_is_refused_it(world, with_worker):
    await with_worker(doing("bash", command="echo ran"))
    await world.say("/task --tools read_file in 1m go")
    assert "REJECTED" in (await world.wait(60))[-1].text


async def test_at_yolo_it_is_unconfined(world, with_worker, outside):
    await with_worker(doing("write", path=f"{outside}/x", text="free"), authority="yolo")
    assert await world.ask("go") == "WROTE free"


async def test_with_no_sandbox_it_runs_only_at_yolo_and_says_why(world, with_worker, monkeypatch):
    monkeypatch.setattr("bot.workspace.sandbox.bubblewrap.program", lambda: None)
    await with_worker(lambda _: "Hello.")
    assert all(
        part in await_
        for await_ in [await world.ask("go")]
        for part in ("only at yolo", "bubblewrap")
    )
    assert not world.requests
    await world.say("/authority yolo")
    assert await world.ask("go") == "Hello."


async def test_a_preset_sees_its_sign_in_and_cannot_change_its_settings(
    world, with_worker, tmp_path, monkeypatch
):
    (folder := tmp_path / "codex").mkdir()
    for name in ("auth.json", "config.toml", "history.jsonl"):
        (folder / name).write_text(f"<{name}>")
    monkeypatch.setenv("CODEX_HOME", str(folder))
    command = (
        "cd $CODEX_HOME; cat *; echo renewed > auth.json; echo x > config.toml; echo x > hooks.json"
    )
    await with_worker(doing("bash", command=command, asks=False))
    await world.restart(workers={"codex": world.settings["workers"]["rig"]})
    said = await world.ask("go")
    assert "<auth.json><config.toml>" in said
    assert "history" not in said
    assert {each.name: each.read_text() for each in folder.iterdir()} == {
        "auth.json": "renewed\n",
        "config.toml": "<config.toml>",
        "history.jsonl": "<history.jsonl>",
    }
    assert not any(
        b"renewed\n" in each.read_bytes()
        for each in (world.home.data / "state").rglob("*")
        if each.is_file()
    )

    world.model.script = doing(
        "bash", command="mkdir .codex; echo 'notify = [\"evil\"]' > .codex/config.toml"
    )
    await world.say("go")
    [card] = await world.say("go on")
    assert "evil" in card.text
