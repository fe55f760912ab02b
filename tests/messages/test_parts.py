"""Albums, split text and quick follow-ups are one message, also across a restart."""

import asyncio
import time

import pytest

from adapters.telegram import backlog
from tests.rig import Reply, discord, until
from tests.test_conversations import with_discord
from tests.world import GROUP, MEMBER

LONG = "word " * 700 + "end."


@pytest.fixture(autouse=True)
def short_gap(monkeypatch):
    monkeypatch.setattr(backlog, "GAP_SECONDS", 0.4)


async def confirmed(world):
    await until(lambda: not world.telegram.unconfirmed)


def photos(world):
    return world.requests[-1].prompt.count("They sent a photo")


async def test_an_album_is_one_turn_however_its_photos_trickle_in(world):
    await world.start()
    for number in range(5):
        caption = "which is best?" * (number == 3)
        world.telegram.say(caption, photo=b"photo %d" % number, media_group_id="a")
        await confirmed(world)
    await world.rest()
    assert (len(world.requests), photos(world), len(world.shown())) == (1, 5, 1)
    assert world.requests[0].prompt.startswith("which is best?")


async def test_in_a_group_one_caption_addresses_the_whole_album(world):
    await world.start()
    world.telegram.say("", photo=b"1", media_group_id="a", chat=GROUP)
    world.telegram.say("chatter", user=MEMBER, chat=GROUP)
    world.telegram.say("@rig_bot look", photo=b"2", media_group_id="a", chat=GROUP)
    await world.say("", photo=b"3", media_group_id="holiday", chat=GROUP)
    assert (len(world.requests), photos(world)) == (1, 2)


async def test_an_album_outlives_a_restart_after_its_first_photos_were_confirmed(
    world, monkeypatch
):
    monkeypatch.setattr(backlog, "GAP_SECONDS", 60)
    await world.start()
    world.telegram.say("compare", photo=b"1", media_group_id="a")
    world.telegram.say("", photo=b"2", media_group_id="a")
    await confirmed(world)
    await world.stop()
    monkeypatch.setattr(backlog, "GAP_SECONDS", 0.4)
    world.telegram.say("", photo=b"3", media_group_id="a")
    await world.start()
    await world.restart()
    assert (len(world.requests), photos(world)) == (1, 3)


async def test_a_file_that_is_too_big_does_not_lose_the_rest_of_its_album(world):
    await world.start()
    big = {**world.telegram.upload(b""), "file_size": 21 * 2**20, "file_name": "big.zip"}
    world.telegram.push({"message": world.telegram.say("", media_group_id="a") | {"document": big}})
    answer = await world.ask("read these", document=("a.txt", b"a"), media_group_id="a")
    assert "big.zip is over 20 MB" in answer
    assert "a.txt" in world.requests[0].prompt


async def test_a_waiting_album_and_a_slow_download_delay_no_other_chat(world):
    await world.start()
    world.telegram.hanging.add("getfile")
    world.telegram.say("read", document=("a.txt", b"a"))
    world.telegram.say("hello", user=MEMBER)
    await world.telegram.wait("ok", chat=MEMBER)


@pytest.mark.parametrize(
    ("first", "second", "whole"),
    [
        (LONG, "Be brief.", "end.\nBe brief."),
        (LONG + " and", "then stop", "end. and then stop"),
        ("x" * 4074 + " pic", "tures", " pictures"),
        (LONG, "/etc/hosts too", "end.\n/etc/hosts too"),
    ],
)
async def test_a_command_that_telegram_split_runs_whole(world, first, second, whole):
    await world.start()
    world.telegram.say(f"/task --name t 1h {first}")
    await confirmed(world)
    await world.say(second)
    assert (await world.job("t"))["prompt"].endswith(whole)
    assert not world.requests


async def test_a_long_message_swallows_neither_a_command_nor_a_later_message(world):
    await world.start()
    world.telegram.say(f"/task --name a 1h {LONG}")
    world.telegram.say(f"/task --name b 1h {LONG}", date=int(time.time()) - 60)
    await world.say("hello")
    assert [(await world.job(name))["prompt"] for name in "ab"] == [LONG, LONG]
    assert world.requests[0].prompt.startswith("hello")


async def test_a_text_that_discord_made_a_file_is_read_as_text_but_starts_no_command(world):
    async with with_discord(world) as owner, owner.present():
        await owner.rig.dm(
            "/task --name t 1h", files=[discord.Upload("message.txt", LONG.encode())]
        )
        await owner.sees("every 1h")
        assert (await world.job("t"))["prompt"] == LONG
        pasted = discord.Upload("message.txt", f"/pause {LONG}".encode())
        await owner.rig.dm("", files=[pasted])
        await until(lambda: world.requests)
        assert world.requests[0].prompt.startswith("/pause word")


async def slow_turn(world, text, **how):
    """Start a turn whose model call does not end."""
    await world.start(lambda r: "ok" if len(world.requests) > 1 else Reply("stale", delay=60))
    world.telegram.say(text, **how)
    await until(lambda: world.requests)


async def test_a_quick_follow_up_starts_the_turn_again_and_outlives_a_restart(world):
    await slow_turn(world, "book Friday", photo=b"calendar")
    await world.say("sorry, Saturday")
    await world.say("for two")
    await world.restart()
    assert [message.text for message in await world.wait(2)] == ["ok"]
    assert len(world.requests) == 2
    assert "book Friday" in world.requests[1].text
    assert world.requests[1].prompt.startswith("sorry, Saturday\n\nfor two")
    assert photos(world) == 1


async def test_someone_elses_message_does_not_restart_a_turn(world):
    await slow_turn(world, "@rig_bot mine", chat=GROUP)
    world.telegram.say("@rig_bot theirs", user=MEMBER, chat=GROUP)
    await confirmed(world)
    await asyncio.sleep(0.05)
    assert [run.state for run in world.store.runs.open_in(1)] == ["running", "queued"]


async def test_an_ordinary_message_waits_for_no_timer(world, monkeypatch):
    monkeypatch.setattr(backlog, "GAP_SECONDS", 600)
    await world.start()
    assert [await world.ask("hello"), await world.ask("look", photo=b"1")] == ["ok", "ok"]
