"""Each kind of job takes the same options when it is edited as when it is created."""

import pytest

CREATE = {
    "script": "/task 1h --name j {} --script 'df -h'",
    "reminder": "/remind every 1h --name j {} stretch",
    "timer": "/task 1h --name j {} --loop triage anything new?",
}
REFUSED = [
    ("script", "--model other"),
    ("script", "--tools shell"),
    ("script", "--worker none"),
    ("script", "--probe https://example.com"),
    ("reminder", "--authority yolo --network"),
    ("reminder", "--allow 'gh run view'"),
    ("reminder", "--model other"),
    ("reminder", "--script 'df -h'"),
    ("reminder", "--max-cost 2"),
    ("timer", "--authority yolo"),
    ("timer", "--quiet"),
    ("timer", "--worker none"),
]


@pytest.fixture
async def chat(world):
    await world.start()
    await world.say("/loop new triage sort the mail")
    return world


@pytest.mark.parametrize(("kind", "options"), REFUSED)
@pytest.mark.parametrize("command", ["task", "remind"])
async def test_an_edit_refuses_what_creation_refuses(chat, kind, options, command):
    option = options.split()[0]
    assert (await chat.ask(CREATE[kind].format(options))).startswith("⚠️")
    assert (await chat.ask(CREATE[kind].format(""))).startswith("✓")
    before = await chat.job("j")

    answer = await chat.ask(f"/{command} edit j {options}")
    assert answer.startswith("⚠️")
    assert option in answer
    assert await chat.job("j") == before
    assert await chat.data("grants") == []


@pytest.mark.parametrize("kind", CREATE)
async def test_what_an_edit_takes_creation_takes_too(chat, kind):
    assert (await chat.ask(CREATE[kind].format("--jitter 30s --catch-up once"))).startswith("✓")
    assert "+ jitter: 1m" in await chat.ask("/task edit j --jitter 1m")


async def test_the_edit_card_offers_only_what_the_kind_has(chat):
    await chat.say(CREATE["script"].format(""))
    (card,) = await chat.say("/task edit j")
    assert list(card.buttons) == ["Schedule", "Limits: runs", "Limits: cost", "Cancel"]
