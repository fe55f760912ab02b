"""Models, MCP, search, skills, files, photos and voice, each end to end through Telegram."""

import base64
import sys
from pathlib import Path

import pytest

from tests.rig import FakeAnthropic, FakeSearch, FakeTranscriber, Reply, call
from tests.world import GROUP, HOUR, SILENT, last_result, turn

DESK = str(Path(__file__).with_name("rig") / "mcp_desk.py")


def echoing(*steps):
    return turn(*steps, last_result)


async def test_anthropic_gets_its_thinking_back_and_its_cached_tokens_are_priced_as_such(world):
    world.write("a.txt", "contents")
    first = Reply(
        calls=call("read_file", path="a.txt").calls, thinking="Let me look.", tokens=(1000, 1)
    )
    async with FakeAnthropic(turn(first, Reply("Read.", tokens=(1000, 1), cached=1000))) as claude:
        price = {"input": 1000, "output": 1000, "cached": 100}
        await world.start(
            model={
                "provider": "anthropic",
                "base_url": claude.base_url,
                "api_key": "some-key-1234",
                "price": price,
            }
        )
        assert await world.ask("read it") == "Read."
    assert b"Let me look." in claude.requests[1].raw
    assert b"cache_control" in claude.requests[1].raw
    assert not claude.rejected
    assert (await world.data("spend"))["today"]["usd"] == pytest.approx(1.102)


async def test_a_brief_and_a_watch_on_an_mcp_server(world):
    inbox = world.write("inbox", "Bob: lunch?\n")
    desk = {
        "command": sys.executable,
        "args": [DESK],
        "env": {"DESK_INBOX": str(inbox)},
        "trust": "read-only",
    }
    await world.start(echoing(call("desk__unread")), mcpServers={"desk": desk})
    await world.say("/task --max-runs 1 daily 09:00 give me a brief")
    assert "Bob: lunch?" in (await world.wait(HOUR))[0].text

    await world.say("/watch 5m --probe desk__unread")
    world.model.script = echoing(call("desk__send", to="Bob", text="yes"))
    (card,) = await world.say("answer Bob")
    assert "yes" not in inbox.read_text()
    await world.tap(card, "Approve")
    assert "+Bob: yes" in (await world.wait(HOUR))[0].text

    world.model.script = turn(SILENT)
    await world.say("@rig_bot hello", chat=GROUP)
    assert "desk__unread" not in world.requests[-1].tools


async def test_a_server_that_will_not_start_is_reported_once_and_the_chat_goes_on(world):
    await world.start(mcpServers={"gone": {"command": "no-such-program"}})
    trouble, answer = await world.say("hello")
    assert ("gone" in trouble.text, answer.text, await world.ask("again")) == (True, "ok", "ok")


async def test_search_is_offered_only_when_it_is_configured(world):
    async with FakeSearch([("Soup", "https://example.com/soup", "A recipe")]) as search:
        await world.start(echoing(call("web_search", query="soup")))
        assert "no tool named" in await world.ask("find soup")
        await world.restart(search={"provider": "searxng", "base_url": search.url})
        assert "example.com/soup" in await world.ask("find soup")


async def test_a_skill_is_listed_by_name_and_read_on_demand(world):
    world.write(
        "skills/soup/SKILL.md",
        "---\nname: soup\ndescription: How to make soup\n---\nBoil water first.\n",
    )
    await world.start(echoing(call("read_file", path="skills/soup/SKILL.md")))
    assert "Boil water first." in await world.ask("make soup")
    assert "How to make soup" in world.requests[0].text
    assert "Boil water" not in world.requests[0].text


async def test_a_photo_is_shown_to_the_model_and_one_that_it_refuses_blocks_nothing(world):
    await world.start()
    await world.say("what is this?", photo=b"\xff\xd8 a photo")
    await world.say("and its colour?")
    wanted = "data:image/jpeg;base64," + base64.b64encode(b"\xff\xd8 a photo").decode()
    assert [request.images for request in world.requests] == [[wanted]] * 2

    await world.say("/clear --yes")
    world.model.script = lambda r: (
        Reply("image input is not supported", status=400) if r.images else "ok"
    )
    assert "model that sees" in await world.ask("", photo=b"\xff\xd8 another")
    assert await world.ask("never mind") == "ok"


async def test_a_voice_note_is_transcribed_or_the_message_says_what_to_set(world):
    async with FakeTranscriber("buy some milk") as ears:
        await world.start()
        assert "transcription" in await world.ask("", voice=b"OggS")
        await world.restart(transcription={"name": "whisper-1", "base_url": ears.base_url})
        await world.say("", voice=b"OggS")
    assert "buy some milk" in world.requests[0].prompt


async def test_a_file_lands_in_the_workspace_over_no_other_and_can_be_sent_back(world):
    kept = world.write("notes.txt", "mine")
    await world.start(turn(call("send_file", path="notes-2.txt"), "Here."))
    sent, _ = await world.say("send it back", document=("../../notes.txt", b"theirs"))
    assert (kept.read_text(), sent.file) == ("mine", b"theirs")
    assert "notes-2.txt" in world.requests[0].prompt


async def test_a_file_over_the_limit_gets_a_message_that_says_what_to_do(world):
    await world.start()
    big = {"file_id": "x", "file_unique_id": "x", "file_size": 21 * 2**20, "file_name": "big.zip"}
    world.telegram.say("look", video=big | {"width": 1, "height": 1, "duration": 1})
    assert "20 MB" in (await world.telegram.wait("⚠️")).text
    assert not world.requests
