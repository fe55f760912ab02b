"""History, people, grants and spending are as the release left them."""

import pytest

from tests.rig import call
from tests.upgrade.surroundings import QUESTION, granted_calls, outside, results, spending
from tests.world import GROUP, MINUTE, OWNER, STRANGER, turn


def within(new, old):
    """`new`, without the keys that the release did not give."""
    if isinstance(old, dict):
        return {key: within(new[key], value) for key, value in old.items()}
    if isinstance(old, list):
        return [within(*pair) for pair in zip(new, old, strict=True)]
    return new


async def answer_to(world, wanted):
    world.model.script = turn(wanted, results)
    [message] = await world.say("Do it again.")
    return message


async def test_history_holds_every_entry(world, upgraded):
    def said(entries):
        return [(each["role"], each["at"], each["text"]) for each in entries]

    history = await world.data("history", "--chat", f"telegram:{OWNER}")
    assert said(history) == said(upgraded.facts["history"])


async def test_history_finds_what_was_said_and_what_was_summarized(world, upgraded):
    assert "is called Marigold" in await world.ask("/history --find boat")
    assert "number 4711" in await world.ask("/history --find locker")


async def test_the_model_is_sent_the_summary_the_later_talk_and_the_memory(world, upgraded):
    await world.say("What do you know about me?")
    [request] = world.requests
    known = ("Biscuit", "Marigold", "A fine name for a boat.", "deployed now", "likes tea")
    assert [text for text in known if text not in request.text] == []
    assert "4711" not in request.text


async def test_a_reply_to_a_loops_post_reaches_that_loop(world, upgraded):
    await world.say("Any date?", reply_to=upgraded.sent("loop's post"))
    request = upgraded.asked("Any date?")[0]
    assert "follow the launch" in request.text
    assert "Marigold" not in request.text


async def test_a_chat_keeps_its_authority(world, upgraded):
    await world.say("/goal clear --yes", chat=GROUP, thread=QUESTION)
    world.model.script = turn(call("write_file", path="new.txt", content="x"), results)
    [card] = await world.say("@rig_bot write it", chat=GROUP, thread=QUESTION)
    assert "Approve" in "".join(card.buttons)
    assert not list(upgraded.folder.rglob("new.txt"))


async def test_the_audit_log_holds_what_was_done(world, upgraded):
    assert "set the daily cap to $20.00" in await world.ask("/audit")


async def test_whoever_paired_is_still_the_only_owner(world, upgraded):
    for user, amount in ((OWNER, 30), (STRANGER, 40)):
        await world.say(f"/spend daily {amount}", user=user)
    assert (await world.data("spend"))["caps"]["daily"] == 30


async def test_every_grant_is_listed_under_its_number(world, upgraded):
    grants = upgraded.facts["grants"]
    assert within(await world.data("grants"), grants) == grants


@pytest.mark.parametrize(
    ("kind", "result"),
    [
        pytest.param("network", "connected", marks=pytest.mark.sandbox),
        ("command", "deployed now"),
        ("prefix", "reported weekly --short"),
        ("host", "a note from the server"),
        ("write", "list.txt"),
    ],
)
async def test_a_chats_grant_covers_what_it_was_given_for(world, upgraded, kind, result):
    answer = await answer_to(world, granted_calls(upgraded.folder, upgraded.pages)[kind])
    assert answer.text.startswith("Result:")
    assert result in answer.text


async def test_a_prefix_covers_other_arguments(world, upgraded):
    answer = await answer_to(world, outside("./report.sh weekly --long"))
    assert "reported weekly --long" in answer.text


@pytest.mark.parametrize("command", ["./deploy.sh later", "./report.sh monthly"])
async def test_a_command_that_the_chat_was_not_granted_asks(world, upgraded, command):
    assert (await answer_to(world, outside(command))).buttons


async def test_a_host_that_was_not_granted_asks(world, upgraded):
    assert (await answer_to(world, call("fetch", url=f"{upgraded.mirror.url}/note.txt"))).buttons


async def test_a_granted_script_that_has_been_edited_asks(world, upgraded):
    world.write("deploy.sh", "#!/bin/sh\necho something else\n", executable=True)
    assert (await answer_to(world, outside("./deploy.sh now"))).buttons


@pytest.mark.parametrize(
    ("job", "result"),
    [
        ("weekly", "reported monthly"),
        ("root", "deployed nightly"),
    ],
)
async def test_a_jobs_grant_covers_its_runs(world, upgraded, job, result):
    news = await world.say(f"/task run {job}")
    assert result in news[-1].text
    assert not news[-1].buttons


@pytest.mark.sandbox
async def test_a_network_grant_reaches_this_machine_once_the_config_allows_it(world, upgraded):
    assert "refused" in await world.ask("/task run online")
    await world.restart(fetch={"allow": ["127.0.0.1"]})
    assert "connected" in await world.ask("/task run online")


async def test_spending_and_caps_are_the_same(world, upgraded):
    spend = upgraded.facts["spend"]
    assert within(await world.data("spend"), spend) == spend


@pytest.mark.sandbox
@pytest.mark.parametrize(("usd", "runs"), [(13, 1), (15, 0)])
async def test_what_was_spent_counts_towards_the_cap_that_was_set(world, upgraded, usd, runs):
    """The release spent $6 under a cap of $20. The config's cap is $5."""
    usual, world.model.script = world.model.script, lambda _: spending(usd)
    await world.say("Write a longer report.")
    world.model.script = usual
    await world.wait(15 * MINUTE)
    assert (await world.job("short"))["runs"] == runs
