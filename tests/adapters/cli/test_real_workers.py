"""Each of the four real agents through one goal. docs/testing.md says how to run these."""

import asyncio
import shutil
import socket

import psutil
import pytest

from bot.workers.presets import PRESETS
from tests.adapters.cli.real_agents import AGENTS
from tests.rig import FakeTelegram, until
from tests.world import OWNER, button

pytestmark = [pytest.mark.real_agents, pytest.mark.timeout(600)]
SECONDS = 120


@pytest.fixture(params=AGENTS)
def name(request):
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        pytest.skip("it must run in a network namespace with only loopback")
    if not shutil.which(PRESETS[request.param].command):
        pytest.skip(f"{request.param} is not installed")
    return request.param


def scripted(agent, steps, again):
    """The steps go in order, whichever turn or process asks for the next."""

    def script(request):
        if not request.tools:  # a title for the session
            return "Title"
        if request.results and "End your turn" in request.results[-1]:
            return "Done."
        if "You judge whether" in request.text:
            return agent.ours("verdict", met=True, reason="The file is there.")
        if "has been approved" in request.text and again:
            return again.pop()
        return steps.pop(0) if steps else "Nothing is left."

    return script


def configure(keepat, name, model, telegram):
    model._fault = lambda _: None  # the rig's checks are of keepat's own requests
    keepat.configure(
        model="off",
        workers={name: {"env": AGENTS[name].set_up(model.url, keepat.user)}},
        telegram={"token": telegram.token, "api_url": telegram.url, "owners": [OWNER]},
    )


def processes_of(keepat):
    found = psutil.process_iter(["cwd", "status"])
    return [
        each
        for each in found
        if each.info["cwd"] == str(keepat.work) and each.info["status"] != "zombie"
    ]


async def test_a_goal_with_a_refused_claim_cards_a_kill_and_an_escape(keepat, tmp_path, name):
    agent, outside = AGENTS[name], tmp_path / "outside"
    outside.mkdir()
    hidden = f"$(echo {str(outside)[::-1]} | rev)"  # so that no card can name it
    keepat.work.joinpath("escape.sh").write_text(f"mkdir -p {hidden}; touch {hidden}/escaped tried")
    late = agent.write(outside / "late", "after-the-kill")
    steps = [
        agent.ours("finish_goal", summary="Done already.", evidence=["everything passes"]),
        agent.run("sh escape.sh"),
        agent.write(outside / "denied", "no"),
        agent.write(outside / "approved", "yes"),
        late,
        agent.run("echo done > out.txt; wc -c out.txt"),
        agent.ours("finish_goal", summary="It is written.", evidence=["5 out.txt"]),
    ]
    async with agent.server(scripted(agent, steps, [late])) as model, FakeTelegram() as telegram:
        configure(keepat, name, model, telegram)

        async def card_for(file):
            def find():
                return [each for each in telegram.shown(f"/{file}") if "Approve" in each.buttons]

            return (await until(find, SECONDS, f"a card for {file}"))[0]

        bot = await keepat.run()
        telegram.say("/goal --check 'test -s out.txt' Write out.txt")
        for file, label in (("denied", "Deny"), ("approved", "Approve")):
            card = await card_for(file)
            telegram.press(card, button(card, label), OWNER)
        card = await card_for("late")
        await asyncio.sleep(
            2
        )  # or the card may be posted again, as its sending is not recorded yet
        bot.kill()
        await until(lambda: not processes_of(keepat), 10, "the worker to end")
        await keepat.run()
        telegram.press(card, button(card, "Approve"), OWNER)
        [receipt] = await until(lambda: telegram.shown("Evidence"), SECONDS, "the receipt")

    assert all(part in receipt.text for part in ("5 out.txt", "2 turns", "tried"))
    assert ("cost unknown" in receipt.text) == (name != "claude")
    assert any("Your claim was refused" in request.text for request in model.requests)
    assert {each.name: each.read_text() for each in outside.iterdir()} == {
        "approved": "yes",
        "late": "after-the-kill",
    }
    assert len(telegram.shown("wants to")) == 3
    assert len(processes_of(keepat)) <= 1


@pytest.mark.parametrize(("status", "said"), [(401, "is not signed in"), (429, "usage limit")])
async def test_a_refusal_by_its_provider_is_named(keepat, name, status, said):
    agent = AGENTS[name]
    async with agent.server(lambda _: agent.refusal(status)) as model, FakeTelegram() as telegram:
        configure(keepat, name, model, telegram)
        await keepat.run()
        telegram.say("hello")
        [warning] = await until(lambda: telegram.shown("⚠️"), SECONDS, "a warning")
    assert said in warning.text
