"""Pages are read as a browser reads them, and prices as a person does."""

import json
from urllib.parse import urljoin

import pytest
from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st

from bot.pages import article, fingerprint
from bot.pages.extract import for_probe
from bot.pages.html import parse
from bot.pages.ignored import is_selector, masked
from bot.pages.numbers import find_number
from bot.pages.page import Page
from bot.readings import Aspect, Offer, View
from bot.tools.fetch import fetch
from bot.tools.probe import ProbeError, read_url

PRICE, STOCK = View(aspect=Aspect.PRICE), View(aspect=Aspect.STOCK)
FEED = '<?xml version="1.0"?><rss><channel><item><title>{}</title></item></channel></rss>'


def extract(body, view=View(), media_type="text/html"):
    body = body.encode() if isinstance(body, str) else body
    return for_probe(Page("http://shop.test/a/", 200, body, {"content-type": media_type}), view)


def text_of(*arguments):
    found = extract(*arguments)
    assert not found.problem
    return found.content.text


def json_ld(data):
    return f'<script type="application/ld+json">{json.dumps(data)}</script><h1>Kettle</h1>'


@pytest.mark.parametrize(
    ("body", "media_type", "text"),
    [
        ("<p>朱镕基 價格".encode("gbk"), "text/html; charset=gb2312", "朱镕基 價格"),
        (f"<!--{'x' * 5000}--><meta charset=koi8-r><p>Да".encode("koi8-r"), "text/html", "Да"),
        ("<p>“5 €”".encode("cp1252"), "text/html; charset=iso-8859-1", "“5 €”"),
        ("<p>Größe".encode("utf-16"), "text/html; charset=utf-8", "Größe"),
        ("<p>①髙".encode("cp932"), "text/html; charset=Shift_JIS", "①髙"),
        (FEED.format("Привет").encode("cp1251"), "text/xml; charset=windows-1251", "Привет"),
        (FEED.format("Café").encode("utf-16"), "application/xml", "Café"),
        ("<html><body>a</body></html><p>after the end", "text/html", "a\nafter the end"),
        ("<table>first<tr><td>a<td>b</table><b><p>c</b>d", "text/html", "first\na b\ncd"),
        ("<p>a\0b<!-->c<svg><title>icon</title></svg>", "text/html", "abc"),
        ("<div>" * 5000 + "deep", "text/html", "deep"),
    ],
    ids=range(11),
)
def test_encodings_and_broken_markup(body, media_type, text):
    assert text_of(body, View(), media_type) == text


@pytest.mark.parametrize(
    ("select", "text"),
    [
        ("table > tbody > tr > td.n", "7"),
        ("table > tr > td.n", "7"),
        ("//table/tr/td[2]", "7"),
        ("/html/body/table/tbody/tr/td[1]", "Lids"),
        ("xpath://a/@href", "/v2.zip"),
        ("count(//td)", "2"),
        ("td:contains('Lids') + td", "7"),
        ("meta[name=version]", "2.1"),
    ],
)
def test_selectors(select, text):
    page = (
        "<meta name=version content=2.1><table><tr><td>Lids<td class=n>7</table><a href=/v2.zip>x"
    )
    assert text_of(page, View(select)) == text


def test_json_served_as_html_is_json():
    assert text_of('{"run": {"state": "<b>up</b>"}}', View("run.state")) == "<b>up</b>"


def test_ignoring_by_selector_field_pattern_and_words():
    page = "<p>Kettle</p><p class=ad>Buy <b>socks</b></p><time>12:00</time>"
    assert text_of(page, View(ignore=(".ad", "//time", "b"))) == "Kettle"
    data = '{"meta": {"at": 1}, "jobs": [{"at": 2, "status": "ok"}]}'
    assert 'at"' not in text_of(data, View(ignore=("at",)))
    assert '"at": 2' in text_of(data, View(ignore=("meta.at",)))
    assert not any(map(is_selector, ("Last updated", r"\d+ views", "/ago$/", "Updated:")))
    text = "Last  updated 12:00\nKettle, 31 views\nUpdates"
    assert masked(text, ["last updated", r"\d+ views"]) == "Kettle, \nUpdates"


@pytest.mark.parametrize(
    ("text", "language", "number"),
    [
        ("$1,299.50", "", 1299.5),
        ("1.299,50 €", "", 1299.5),
        ("1\u202f299,50\xa0€", "fr", 1299.5),
        ("CHF 1’299.50", "", 1299.5),
        ("₹1,23,456", "", 123456),
        ("1.299 €", "", 1299),
        ("1,299 €", "de", 1.299),
        ("£1.299", "en", 1.299),
        ("$ 1.299", "es-CL", 1299),
        ("¥1,299", "ja", 1299),
        ("１，２９９円", "ja", 1299),
        ("٣٩٫٩٩", "ar", 39.99),
        ("39,- kr", "", 39),
        ("39€99", "fr", 39.99),
        ("R$ 39,9", "", 39.9),
        ("0,125", "", 0.125),
        ("$.99", "", 0.99),
        ("−3.5 °C", "", -3.5),
        ("12.5k stars", "", 12500),
        ("2 for €40", "", 40),
        ("Was $50.00, now $39.00", "", 39),
        ("10-12 days", "", 10),
        ("version 1.2.3", "", None),
        ("free", "", None),
    ],
)
def test_a_number_is_read_however_it_is_written(text, language, number):
    assert find_number(text, language).number == number


@pytest.mark.parametrize(
    "price",
    [
        "<del>€59,00</del> <ins>€39,99</ins>",
        "€39<sup>99</sup>",
        "$<b>39</b>.<span class=a-price-fraction>99</span>",
    ],
)
def test_a_selected_price_is_the_one_to_pay(price):
    view = View(".p", aspect=Aspect.PRICE)
    assert extract(f"<p class=p>{price}</p>", view).content.offer.number == 39.99


@pytest.mark.parametrize(
    "page",
    [
        json_ld({"@type": "Product", "offers": {"price": "39.9", "priceCurrency": "EUR"}}),
        json_ld({"@graph": [{"offers": [{"lowPrice": "39,90", "priceCurrency": "EUR"}]}]}),
        json_ld(
            {
                "offers": {
                    "priceCurrency": "EUR",
                    "priceSpecification": [
                        {"price": 9, "priceType": "https://schema.org/ListPrice"},
                        {"price": 39.9},
                    ],
                },
                "isRelatedTo": {"offers": {"price": 5}},
            }
        ),
        "<script type=ld+json>{</script><b itemprop=price>39,90 <i itemprop=priceCurrency>EUR",
        "<meta property=og:price:amount content=39.90><meta name=og:price:currency content=EUR>",
    ],
    ids=range(5),
)
def test_a_price_is_found_in_structured_data(page):
    assert extract(page, PRICE).content.offer == Offer(39.9, "EUR")


def test_of_several_offers_the_cheapest_in_stock_counts():
    states = {10: "OutOfStock", 20: "InStock", 30: "InStock"}
    offers = [{"price": n, "availability": f"https://schema.org/{it}"} for n, it in states.items()]
    assert extract(json_ld({"offers": offers}), STOCK).content.offer == Offer(20, "", True)


@pytest.mark.parametrize(
    ("words", "in_stock"),
    [
        ("Only 3 left in stock", True),
        ("Sold out<button>Add to cart", False),
        ("Nicht lieferbar", False),
    ],
)
def test_stock_is_read_from_words_without_structured_data(words, in_stock):
    assert extract(f"<h1>Kettle</h1>{words}", STOCK).content.offer.in_stock is in_stock


@pytest.mark.parametrize(
    ("page", "view", "cause"),
    [
        ("<p>A kettle", PRICE, "no price"),
        ("<p>A kettle", STOCK, "in stock"),
        ("<p>Ask us", View("p", aspect=Aspect.PRICE), "no number"),
        ("<title>Shop</title><body> ", View(), "blank"),
        ("<title>Just a moment...</title><p>Ray ID 8f3a", View(), "robots"),
    ],
)
def test_what_cannot_be_seen_is_a_problem(page, view, cause):
    assert cause in extract(page, view).problem


@pytest.mark.parametrize(
    ("page", "is_needed"),
    [
        ("<div id=root></div><script src=/app.js></script>", True),
        ("<nav>Home</nav><p>Loading…</p><script>go()</script>", True),
        ("<h1>Shop</h1><p id=cost></p><script>cost.textContent = 4</script>", True),
        ("<p>All systems are up</p><script>var nonce = 1</script>", False),
        ("<div id=root><p>Drawn on the server</p></div><script src=/app.js></script>", False),
        ("<div id=root></div>", False),
    ],
)
def test_only_a_page_that_scripts_draw_needs_a_browser(page, is_needed):
    assert extract(page).needs_browser is is_needed


def test_a_skeleton_ignores_nonces_but_no_price_and_is_not_trusted_if_it_hides_text():
    page = '<script nonce="{0}">n={0}</script><!--{0}--><input value="{0}"><img src="/a?{0}"><p>A'
    one, two = (fingerprint.skeleton(page.format(n).encode()) for n in (1, 2))
    assert one == two
    assert extract(page.format(1)).has_skeleton
    cheap, dear = (json_ld({"offers": {"price": n}}).encode() for n in (1, 2))
    assert fingerprint.skeleton(cheap) != fingerprint.skeleton(dear)
    assert not extract('<a title="<script>">one</a><p>two<script></script>').has_skeleton
    assert not extract('<a href="/v1">a</a>', View("//a/@href")).has_skeleton


async def test_cookies_last_through_redirects_and_refreshes_of_one_fetch(context_at, website):
    async def gated(request):
        if "a" not in request.cookies:
            return web.Response(status=302, headers={"Location": "/", "Set-Cookie": "a=1"})
        if request.path == "/":
            page = "<meta http-equiv=Refresh content=\"0; URL='/in'\">One moment"
            return web.Response(text=page, content_type="text/html", headers={"Set-Cookie": "b=2"})
        return web.Response(text=f"Cookies: {sorted(request.cookies)}")

    website.handler = gated
    assert (await fetch(context_at("yolo"), website.url)).output == "Cookies: ['a', 'b']"
    assert (await read_url(context_at("yolo"), website.url)).text == "Cookies: ['a', 'b']"
    assert len(website.requests) == 6


@pytest.mark.parametrize(
    "tag",
    [
        "<meta http-equiv=refresh content=5>",
        "<meta http-equiv=refresh content='600;url=/out'>",
        "<noscript><meta http-equiv=refresh content='0;url=/out'></noscript>",
    ],
)
async def test_a_refresh_that_is_no_redirect_is_not_followed(context_at, website, tag):
    assert (await read_url(context_at("yolo"), website.put("/", f"{tag}<p>Here"))).text == "Here"


async def test_headers_stay_with_their_site_and_out_of_the_reading(
    context_at, website, other_website
):
    headers = {"Authorization": "Bearer t0ps3cret"}
    echo = website.put("/echo", "<p>Your token is t0ps3cret")
    assert "t0ps3cret" not in (await read_url(context_at("yolo"), echo, View(), headers)).text
    away = website.put("/", "", status=302, Location=other_website.put("/", "<p>Hello"))
    await read_url(context_at("yolo"), away, View(), headers)
    assert all(each.headers["Authorization"] == "Bearer t0ps3cret" for each in website.requests)
    assert "Authorization" not in other_website.requests[0].headers


@pytest.mark.parametrize(
    ("wait", "seconds"), [("120", 120), ("Mon, 04 Jan 2027 08:05:00 GMT", 300), ("soon", 0)]
)
async def test_retry_after_is_read_as_seconds_or_a_date(context_at, website, wait, seconds):
    url = website.put("/", "", status=429, Retry_After=wait, Date="Mon, 04 Jan 2027 08:00:00 GMT")
    with pytest.raises(ProbeError) as raised:
        await read_url(context_at("yolo"), url)
    assert raised.value.retry_after == seconds


LONG = "<p>" + "A kettle that boils water, and whose maker has long been available to all. " * 20


@pytest.mark.parametrize(
    ("words", "in_stock"),
    [
        ("<p>Image Unavailable<p>List unavailable.<p>Add to Basket", True),
        ("<p>Not available for pickup<p>In stock", True),
        ("<p>This item is unavailable<p>Add to cart", False),
        ("<p>Blue kettle: currently unavailable<p>Add to cart", False),
        ("<p>The kettle is no longer available", False),
        ("<p>Available now", True),
        ("<p>Financing available", None),
        ("<div id=availability>In Stock.</div><h2>Others</h2><p>Sold out", True),
        ("<div id=outOfStock hidden>Sold out</div><div id=stock>3 left</div>", True),
    ],
)
def test_on_a_long_page_only_what_is_said_of_the_item_is_its_stock(words, in_stock):
    assert extract(LONG + words, STOCK).content.offer.in_stock is in_stock


def test_without_structured_data_the_price_is_in_the_element_whose_id_names_it():
    page = """<p id=cart-price>$5.00<p hidden><b id=price1>$1.00</b></p><p id=listPrice>$40.00
        <p class=price>$7.00<p id=price2>$0.00<p id=corePrice><b>$29.99</b><i>29.99</i>"""
    assert extract(page, PRICE).content.offer == Offer(29.99, "$")


def test_a_page_that_has_its_price_only_under_a_class_is_refused_with_a_selector_to_try():
    page = "<p class='price md:price'>Prices<p class='big our-price'>Price: £4.45"
    assert "--select .price gives £4.45" in extract(page.replace("our-", ""), PRICE).problem
    assert "--select .our-price gives £4.45" in extract(page, PRICE).problem
    assert extract(page, View(".our-price", aspect=Aspect.PRICE)).content.offer.number == 4.45


@pytest.mark.parametrize(
    ("body", "text"),
    [
        ("<a>Sofas</a><a><b>Chairs</b></a>", "Sofas Chairs"),
        ("<b>$111.99</b><s>$141.99</s><i>21% Off</i>", "$111.99 $141.99 21% Off"),
        ("1.08<b>45</b> <b>W</b>ord[<a>edit</a>] $<b>1</b><b>2</b>", "1.0845 Word[edit] $12"),
    ],
)
def test_what_styles_set_apart_is_not_run_together(body, text):
    assert text_of(body) == text


@given(
    st.sampled_from(["https://a.example/b/c?d#e", "HTTP://me@a.example:81", "http://[::1]/x/"]),
    st.text("/ab.?#=;:%é-", max_size=9).map("/{}".format),
)
def test_a_link_is_resolved_as_by_the_standard_library(base, href):
    try:
        expected = f"[x]({urljoin(base, href)})"
    except ValueError:
        expected = "x"
    assert article.for_model(parse(f'<a href="{href}">x</a>'), base) == expected
