"""Mail and calendars as probes."""

import pytest

from tests.rig import call
from tests.rig.dovecot import Dovecot, letter
from tests.rig.ics import event, ics
from tests.tools.conftest import Website
from tests.world import DAY, GROUP, HOUR, MINUTE, SILENT, turn

BANK = "Bank <info@mybank.com>"


@pytest.fixture
def dovecot():
    with Dovecot() as server:
        yield server


async def posts(world, seconds):
    return "\n".join(each.text for each in await world.wait(seconds))


@pytest.mark.dovecot
async def test_only_a_new_message_that_matches_fires(world, dovecot):
    old = [dovecot.deliver(letter(f"Old {n}", sender=BANK)) for n in range(8)]
    await world.start(mail=dovecot.settings)
    assert "Old 7" in await world.ask("/watch --name bank --probe 'mail from:mybank.com' 5m")
    old[7].unlink()
    old[6].rename(f"{old[6]}S")
    dovecot.deliver(letter("Lunch?"))
    assert await posts(world, 11 * MINUTE) == ""
    for _ in range(2):  # the second has the same words as the first
        dovecot.deliver(letter("Your card", "It is on its way.", BANK))
        await world.restart()
        news = await posts(world, 11 * MINUTE)
        assert news.count(f"{BANK}: Your card") == news.count("It is on its way.") == 1
    assert not world.requests


@pytest.mark.dovecot
async def test_a_pinned_search_is_free_until_it_matches_and_an_outage_loses_nothing(world, dovecot):
    pin = turn(call("watch", command='mail {"query": "invoice"}'), SILENT)
    await world.start(
        lambda r: "It came." if "Invoice 7" in r.prompt else pin(r), mail=dovecot.settings
    )
    await world.ask("/watch 5m tell me when an invoice arrives")
    await world.wait(6 * MINUTE)
    calls = len(world.requests)
    assert (await posts(world, 20 * MINUTE), len(world.requests)) == ("", calls)
    dovecot.stop()
    assert (await posts(world, HOUR)).count("refused the connection") == 1
    dovecot.deliver(letter("Invoice 7"))
    dovecot.start()
    assert (await posts(world, HOUR)).count("It came.") == 1


async def test_a_chat_that_may_not_read_the_mail_cannot_watch_it(world):
    await world.start(mail={"user": "ada", "password": "unused", "host": "127.0.0.1", "port": 1})
    assert "may not read the mail" in await world.ask("/watch --probe mail 5m", chat=GROUP)


async def test_a_calendar_fires_for_a_change_and_not_for_what_has_passed(world):
    def publish(*events):
        return website.put("/basic.ics", ics(*events), "text/calendar")

    gym = event("Gym", "DTSTART:20270104T180000Z")
    at_9, at_10 = (event("Dentist", f"DTSTART:20270107T{hour}0000Z") for hour in ("09", "10"))
    async with Website() as website:
        await world.start(calendars={"work": {"url": publish(gym, at_9)}})
        assert "Dentist" in await world.ask("/watch --probe 'calendar work 7 days' 6h")
        assert await posts(world, DAY) == ""
        for now, was, moved in (("10", "09", at_10), ("09", "10", at_9), ("10", "09", at_10)):
            publish(gym, moved)
            news = await posts(world, 6 * HOUR)
            assert f"• Thu 2027-01-07 {now}:00 | Dentist" in news
            assert f"No longer: Thu 2027-01-07 {was}:00 | Dentist" in news
