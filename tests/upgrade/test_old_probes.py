"""A probe that the release pinned reports real changes, and the upgrade is not one."""

import pytest

from tests.world import MINUTE

pytestmark = pytest.mark.sandbox

# By job: a file, a text in it, what that changes to, and a text that stays the same.
BARE = {
    "queue": ("work/queue.txt", "3 parcels", "4 parcels", "waiting"),
    "rain": ("work/rain.txt", "dry", "pouring", "umbrella"),
    "shop": ("pages/shop.html", "12 left", "11 left", "Boils"),
    "price": ("pages/shop.html", "25.00", "19.00", "for two"),
    "build": ("pages/build.json", "queued", "started", "Zoë"),
    "lint": ("pages/build.json", "pending", "green", "false"),
    "news": ("pages/news.xml", "Lids are back", "Lids are gone", "We have opened"),
}
PROMPTED = {"ci": "CI has changed.", "tests": "The tests have changed."}


def edit(old, name, before, after):
    path = old.folder / name
    path.write_text(path.read_text().replace(before, after))


def differing_lines(message):
    return "\n".join(line for line in message.text.splitlines() if line.startswith(("-", "+")))


async def test_with_nothing_changed_no_probe_posts_or_wakes_the_model(world, upgraded):
    await world.wait(MINUTE)
    assert await world.wait(9 * MINUTE) == []
    assert not world.requests
    for name in (*BARE, *PROMPTED):
        saved = upgraded.facts["jobs"][name]["model_calls_saved"]
        assert (await world.job(name))["model_calls_saved"] == saved + 1, name


@pytest.mark.parametrize("name", BARE)
async def test_a_change_during_the_upgrade_is_posted_and_nothing_else(world, old, name):
    file, before, after, same = BARE[name]
    edit(old, file, before, after)
    await old.start()
    await world.wait(10 * MINUTE)

    [post] = [each for each in old.news(after) if name in each.text.partition("\n")[0]]
    assert before in differing_lines(post)
    assert after in differing_lines(post)
    assert same not in differing_lines(post)
    assert not world.requests


async def test_a_change_outside_the_selected_part_is_not_posted(world, upgraded):
    for name in ("shop", "build"):
        edit(upgraded, *BARE[name][:3])
    await world.wait(10 * MINUTE)
    runs = {name: (await world.job(name))["runs"] for name in ("shop", "price", "build", "lint")}
    assert runs == {"shop": 1, "price": 0, "build": 1, "lint": 0}


@pytest.mark.parametrize("name", PROMPTED)
async def test_a_change_during_the_upgrade_wakes_a_watchs_model(world, old, name):
    """A person pinned the probe of `ci`, and the agent pinned that of `tests`."""
    edit(old, f"work/{name}.txt", "running", "passed")
    await old.start()
    await world.wait(10 * MINUTE)
    [request] = world.requests
    assert "-running\n+passed" in request.prompt
    assert old.news(PROMPTED[name])


async def test_a_change_after_a_quiet_look_is_posted(world, upgraded):
    await world.wait(10 * MINUTE)
    for file, before, after, _ in BARE.values():
        edit(upgraded, file, before, after)
    await world.wait(15 * MINUTE)
    assert [name for name in BARE if (await world.job(name))["runs"] != 1] == []
    assert [after for _, _, after, _ in BARE.values() if not upgraded.news(after)] == []
