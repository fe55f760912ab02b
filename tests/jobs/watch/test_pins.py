"""What the agent pins, what it is asked for that, and when its report is a repeat."""

import pytest

from tests.rig import call
from tests.world import DAY, HOUR, MINUTE, SILENT, turn

TICK = 5 * MINUTE


def runs(world):
    return sum(not request.results for request in world.requests)


@pytest.mark.parametrize("link", [False, True])
async def test_a_part_that_is_pinned_after_the_whole_page_replaces_it(world, site, link):
    site.body = "<p>12:{}<p id=ci>green".format
    calls = call("watch", url=site.url), call("watch", url=site.url, select="#ci")
    await world.start(turn(*calls, SILENT))
    await world.say(f"/watch 5m {site.url * link} tell me when CI turns red")
    await world.wait(HOUR)
    assert runs(world) == 1


@pytest.mark.sandbox
@pytest.mark.parametrize("label", ["Approve", "Always"])
async def test_a_watch_starts_at_once_and_one_tap_pins_a_command_that_needs_a_login(
    world, tmp_path, monkeypatch, label
):
    monkeypatch.setenv("HOME", str(user := tmp_path / "user"))
    user.mkdir()
    (status := user / "ci").write_text("pending")
    pin = call("watch", command=f"cat {status}")
    await world.start(lambda r: "It passed." if "+passed" in r.prompt else turn(pin, SILENT)(r))
    _, card = await world.say("/watch 5m tell me when CI changes")
    assert "outside the sandbox, at each look" in card.text
    assert await world.tap(card, label) == []
    await world.restart()
    assert await world.wait(HOUR) == []
    assert len(world.requests) == 2
    assert await world.wait(DAY) == []  # the agent pins it again, and is not asked again
    status.write_text("passed")
    assert ["It passed." in post.text for post in await world.wait(TICK)] == [True]


async def test_the_same_words_on_a_second_night_are_posted(world):
    await world.start(turn("The backup failed."))
    await world.say("/watch daily 03:00 check the backup")
    assert len(await world.wait(2 * DAY)) == 2


async def test_the_same_words_about_new_evidence_are_posted(world):
    log = world.write("backup.log", "1: failed")
    await world.start(turn(call("read_file", path="backup.log"), "The backup failed."))
    await world.say("/watch 5m check the backup")
    assert await world.wait(TICK) == []
    log.write_text("1: failed\n2: failed")
    assert len(await world.wait(2 * TICK)) == 1
