"""A site that is down is news, told once. One that blocks or is blank has not changed."""

import pytest

from tests.rig import call
from tests.world import HOUR, MINUTE, SILENT, turn

TICK = 5 * MINUTE


@pytest.fixture
async def watching(world, site):
    await world.start()
    await world.say(f"/watch --name w 5m {site.url}")


async def test_a_failure_is_tried_again_at_once(world, site, watching):
    site.status = lambda n: 503 if n % 2 == 0 else 200
    assert await world.wait(3 * TICK) == []
    assert len(site.requests) == 7


@pytest.mark.parametrize("status", [503, 404])
async def test_an_outage_and_its_end_are_each_told_once_and_hide_no_change(
    world, site, watching, status
):
    site.status = status
    (alert,) = await world.wait(TICK)
    assert "down" in alert.text
    assert str(status) in alert.text
    await world.restart()
    assert await world.wait(11 * TICK) == []
    assert "(down)" in await world.ask("/watch show w")
    site.status, site.body = 200, "<p>Closed today"
    relief, change = await world.wait(HOUR)
    assert "back up, after 1h" in relief.text
    assert "+Closed today" in change.text


@pytest.mark.parametrize(
    ("status", "body"), [(403, "<p>Request {}"), (200, "<title>Just a moment...</title><p>Ray {}")]
)
async def test_a_block_with_a_new_id_each_time_is_one_alert(world, site, watching, status, body):
    site.status, site.body = status, body.format
    (alert,) = await world.wait(HOUR)
    assert "cannot see" in alert.text


async def test_a_page_that_is_blank_at_every_other_look_is_one_alert(world, site, watching):
    posts = []
    for site.body in ["", "<p>Open today"] * 6:
        posts += await world.wait(TICK)
    assert ["blank" in post.text for post in posts] == [True]


async def test_a_site_that_flaps_is_not_told_of_at_each_look(world, site, watching):
    posts = []
    for site.status in [503, 200] * 6:
        posts += await world.wait(TICK)
    assert len(posts) == 3
    assert len(await world.wait(HOUR)) == 1


async def test_a_host_is_left_alone_for_as_long_as_it_asks(world, site, watching):
    await world.say(f"/watch 1m {site.url}/other")
    site.status, site.headers = 429, {"Retry-After": "1800"}
    site.requests.clear()
    await world.wait(30 * MINUTE)
    assert len(site.requests) == 1
    site.status, site.headers = 200, {}
    assert await world.wait(MINUTE) == []
    assert {request.path for request in site.requests[1:]} == {"/", "/other"}


@pytest.mark.parametrize("asks", [True, False])
async def test_a_prompt_gets_an_outage_and_the_chat_hears_once_either_way(world, site, asks):
    def script(request):
        if "<probe>" not in request.prompt:
            return turn(call("watch", url=site.url), SILENT)(request)
        probe = request.prompt.partition("<probe>")[2]
        return SILENT if not asks else "Back." if "back up" in probe else f"Down: {'503' in probe}"

    await world.start(script)
    await world.say("/watch 5m tell me as soon as my site is down")
    site.status = 503
    (alert,) = await world.wait(2 * TICK)
    site.status = 200
    (relief,) = await world.wait(HOUR)
    assert ("Down: True" if asks else "503") in alert.text
    assert ("Back." if asks else "back up") in relief.text
    assert sum(not request.results for request in world.requests) == 3


async def test_a_prompt_can_wait_for_a_site_that_is_down_from_the_start(world, site):
    site.status = 502
    await world.start(lambda request: "It is up." if "Open today" in request.prompt else SILENT)
    assert "502" in await world.ask(f"/watch 5m {site.url} tell me when it is up")
    assert await world.wait(HOUR) == []
    site.status = 200
    assert ["It is up." in post.text for post in await world.wait(HOUR)] == [True]


async def test_a_page_that_is_not_there_yet_can_be_waited_for(world, site):
    site.status, site.body = 404, "<p>Error {}".format
    await world.start()
    assert "is not there" in await world.ask(f"/watch 5m {site.url}")
    assert await world.wait(HOUR) == []
    site.status, site.body = 200, "<p>Results"
    assert "+Results" in (await world.wait(TICK))[0].text
