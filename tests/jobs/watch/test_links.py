"""Watches of a link: what they show at first, what they post, and what they keep quiet about."""

import json

import pytest

from tests.world import HOUR, MINUTE, SILENT, turn


def shop(price, stock="InStock", words="A fine kettle"):
    offer = {"price": price, "priceCurrency": "EUR", "availability": f"https://schema.org/{stock}"}
    return f"<script type=application/ld+json>{json.dumps({'offers': offer})}</script><p>{words}"


def feed(*numbers, built=0, edited=None):
    items = "".join(
        f"<item><guid>{n}</guid><title>Release {n}</title><link>/v{n}?from={built}</link>"
        f"<description>{'Withdrawn' if n == edited else 'Faster'}</description></item>"
        for n in numbers
    )
    return f"<rss><channel><lastBuildDate>{built}</lastBuildDate>{items}</channel></rss>"


async def looks(world, site, *bodies):
    """What is posted after each body, as one text."""
    told = []
    for site.body in bodies:
        told.append("\n".join(post.text for post in await world.wait(HOUR)))
    return told


async def test_a_link_is_enough(world, site):
    await world.start(model=None)
    first = await world.ask(f"/watch {site.url}")
    assert "every 1h" in first
    assert "Open today" in first
    quiet, changed = await looks(world, site, "<p>Open <!--x--> today", "<p>Closed today")
    assert not quiet
    assert changed.endswith("-Open today\n+Closed today")


@pytest.mark.parametrize(
    ("line", "facts"),
    [
        ("URL 5m", ["every 5m"]),
        ("every 5m <URL>", ["every 5m"]),
        ("URL --name tea --below 39,99 --every 2h", ["Watch tea", "every 2h", "under 39.99 EUR"]),
        ("URL Under €40", ["every 1h", "under 40 EUR"]),
        ("URL tell me when the price drops below 40 euros, every 10m", ["every 10m", "under 40"]),
        ("tell me when URL is back in stock", ["already in stock"]),
        ("--probe URL let me know once it’s over 1,200", ["over 1,200 EUR"]),
        ("URL under 40 or above 60", ["under 40 EUR or over 60 EUR"]),
        ("URL for changes", ["A fine kettle", "50 EUR"]),
        ("URL price", ["You will hear when that changes"]),
    ],
)
async def test_words_and_options_may_stand_around_the_link(world, site, line, facts):
    site.body = shop(50)
    await world.start()
    answer = await world.ask(f"/watch {line.replace('URL', site.url)}")
    assert [fact for fact in facts if fact not in answer] == []
    await world.wait(2 * HOUR)
    assert "Options go before" not in answer
    assert not world.requests


async def test_other_words_after_a_link_are_a_prompt_with_the_link_pinned(world, site):
    await world.start(turn(SILENT))
    await world.say(f"/watch {site.url} show me any mention of tea under 40 words")
    await world.wait(3 * HOUR)
    (request,) = world.requests
    assert "show me any mention of tea" in request.prompt
    assert "Open today" in request.prompt


async def test_a_line_is_posted_once_for_each_crossing_and_the_card_has_the_history(world, site):
    site.body = shop(50)
    await world.start()
    await world.say(f"/watch --name k {site.url} under 40")
    told = await looks(world, site, *map(shop, (45, 40, 39.5, 35, 35, 60)))
    await world.restart()
    told += await looks(world, site, shop(38, words="New text"), shop(37))
    assert [bool(text) for text in told] == [False, False, True, False, False, False, True, False]
    assert "now under 40 EUR: 39.50 EUR" in told[2]
    assert "▅▄▂▂▁█▂▂ now 37 EUR · lowest 35 EUR · highest 60 EUR" in await world.ask(
        "/watch show k"
    )


async def test_a_selected_number_is_compared_in_its_locale_and_a_line_can_be_moved(world, site):
    site.body = "<html lang=de><b>1.299,00 €</b>"
    await world.start()
    await world.say(f"/watch --name k {site.url} --select b --above 1300")
    assert await looks(world, site, "<html lang=de><b>1.300 €</b>") == [""]
    assert "over €1,500" in await world.ask("/watch edit k --above 1500")
    told = await looks(world, site, "<b>1.400,00 €</b>", "<b>1.500,01 €</b>")
    assert [bool(text) for text in told] == [False, True]


async def test_back_in_stock_with_no_price_is_one_plain_sentence(world, site):
    site.body = shop(0, "OutOfStock")
    await world.start()
    await world.ask(f"/watch {site.url} back in stock")
    [told] = await looks(world, site, shop(0))
    assert "It is back in stock.\n" in told


async def test_back_in_stock_is_posted_once(world, site):
    site.body = shop(0, "OutOfStock")
    await world.start()
    assert "out of stock" in await world.ask(f"/watch {site.url} back in stock")
    told = await looks(world, site, shop(9, "OutOfStock"), shop(9), shop(8), shop(8, "SoldOut"))
    assert ["back in stock" in text for text in told] == [False, True, False, False]
    assert sum(map(bool, told)) == 1


async def test_a_shop_page_can_be_narrowed_to_its_price_with_one_tap(world, site):
    site.body = shop(50)
    await world.start()
    (first,) = await world.say(f"/watch {site.url}")
    assert "45 EUR" in (await looks(world, site, shop(45)))[0]
    await world.tap(first, "Only price")
    quiet, cheaper = await looks(world, site, shop(45, words="Others bought socks"), shop(44))
    assert not quiet
    assert "44 EUR, in stock (was 45 EUR" in cheaper


async def test_a_feed_posts_each_new_or_edited_entry_and_nothing_else(world, site):
    site.body = feed(2, 1)
    await world.start()
    assert "Release 2" in await world.ask(f"/watch {site.url}")
    bodies = feed(1, 2, built=1), feed(4, 3, 2), feed(2, 1), feed(4, 3, 2, edited=3)
    reordered, new, stale, edited = await looks(world, site, *bodies)
    assert reordered == stale == ""
    assert f"Release 4\n{site.url}/v4?from=0\n• Release 3\n{site.url}/v3" in new
    assert "Release 2" not in new + edited
    assert "+Withdrawn" in edited


@pytest.mark.parametrize("joint", [" ", "<p>"])
async def test_a_change_deep_in_a_long_page_is_shown_with_its_context(world, site, joint):
    words = [f"label{n % 7} row{n}" for n in range(30_000)]
    site.body = joint.join(words)
    await world.start()
    await world.say(f"/watch {site.url}")
    words[10], words[25_000] = "first edit", "second edit"
    (post,) = await looks(world, site, joint.join(words))
    assert all(part in post for part in ("first edit", "row25000", "second edit", "row25001"))
    assert len(post) < 700


@pytest.mark.parametrize(
    "noise",
    [
        "<p>Updated Mon 4 Jan 12:{n:02}:07 UTC",
        "<p>12:{n:02}",
        "<p>Kettle, €40 · {n} people are looking",
        "<p>Request id: a{n}f{n}c",
        "<p>Visitors<p>{n}",
        "<p>Tip of the day: {tip}",
    ],
)
async def test_a_part_that_changes_at_every_look_can_be_ignored_with_one_tap(world, site, noise):
    state = ["Open"]
    site.body = lambda n: f"<h1>{state[0]}</h1>{noise.format(n=n, tip='rest ' * n)}<p>Room 12"
    await world.start()
    await world.say(f"/watch 5m {site.url}")
    await world.wait(25 * MINUTE)
    (offer,) = world.shown("changes at every look")
    state[0] = "Closed"  # between the last look and the tap
    await world.tap(offer, "Ignore this part")
    (post,) = await world.wait(HOUR)
    assert [line for line in post.text.splitlines() if line[0] in "+-"] == ["-Open", "+Closed"]


async def test_a_price_that_keeps_changing_is_not_offered_to_be_ignored(world, site):
    site.body = lambda n: f"<h1>Kettle</h1><p>Now €{n}"
    await world.start()
    await world.say(f"/watch 5m {site.url}")
    assert len(await world.wait(25 * MINUTE)) == 5


async def test_ignored_parts_are_not_changes(world, site):
    page = "<p class=ad>{0}<p>Seen {0} times<p>Last updated at {0}<p>{1}"
    site.body = page.format(1, "Open")
    await world.start()
    ignores = r"--ignore .ad --ignore '\d+ times' --ignore “Last updated”"
    await world.say(f"/watch {site.url} {ignores}")
    told = await looks(world, site, page.format(2, "Open"), page.format(3, "Shut"))
    assert told[0] == ""
    assert told[1].endswith("-Open\n+Shut")


async def test_a_headers_value_is_sent_and_never_shown(world, site):
    site.body = "<p>Hello, s3cr3t-token"
    await world.start(turn(SILENT))
    await world.say(f"/watch --name w --header 'X-Key: s3cr3t-token' {site.url} any news?")
    await world.wait(HOUR)
    for line in ("watch edit w --header 'Y: s3cr3t-2'", "watch show w", "audit", "watch history w"):
        await world.say(f"/{line}")
    assert "before the prompt" in await world.ask(f"/watch {site.url} news? --header 'Y: s3cr3t'")
    assert site.requests[-1].headers["X-Key"] == "s3cr3t-token"
    assert world.shown("X-Key, Y")
    assert not world.shown("s3cr3t")
    assert not any("s3cr3t" in request.text for request in world.requests)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--below cheap", "not a number"),
        ("--below 60 --above 40", "lower line"),
        ("--below 40", "no price"),
        ("--ignore '(a|'", "neither a selector nor a pattern"),
        ("--select '//p['", "XPath"),
        ("--header token", "a colon"),
    ],
)
async def test_a_watch_that_cannot_work_is_refused_with_the_cause(world, site, options, cause):
    await world.start()
    assert cause in await world.ask(f"/watch {site.url} {options}")
    assert not world.shown("✓")
    assert await world.data("tasks") == []


async def test_an_ignored_field_hides_no_other_line_that_has_its_name(world, site):
    data = '{{"note": "{}", "time": {}}}'
    site.body = data.format("on time", 1)
    await world.start()
    await world.say(f"/watch {site.url} --ignore time")
    quiet, late = await looks(world, site, data.format("on time", 2), data.format("not on time", 3))
    assert not quiet
    assert "not on time" in late


async def test_ignoring_a_feeds_descriptions_leaves_only_new_entries(world, site):
    site.body = feed(1)
    await world.start()
    await world.say(f"/watch {site.url} --ignore description")
    assert [*map(bool, await looks(world, site, feed(1, edited=1), feed(2, 1)))] == [False, True]
