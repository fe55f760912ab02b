"""Fetching, from servers that the tests run on loopback."""

import asyncio
import gzip
import socket
from ipaddress import ip_address

import pytest

from bot.addresses import is_public
from bot.config import FetchConfig
from bot.tools import download
from bot.tools.fetch import fetch
from bot.tools.gate import NeedsApproval
from bot.tools.grants import host_grant
from bot.tools.tool import ToolError
from bot.tools.web import visit

PDF = b"""%PDF-1.4
1 0 obj <</Type/Catalog/Pages 2 0 R>> endobj
2 0 obj <</Type/Pages/Kids[3 0 R]/Count 1>> endobj
3 0 obj <</Type/Page/Parent 2 0 R/MediaBox[0 0 99 99]/Contents 4 0 R
/Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>>> endobj
4 0 obj <</Length 28>> stream
BT /F 9 Tf (Total: 42) Tj ET
endstream endobj
trailer <</Root 1 0 R>>
startxref
0
%%EOF"""
ATOM = """<?xml version="1.0"?><feed xmlns="http://www.w3.org/2005/Atom"><title>News</title>
<entry><title>v2</title><summary type="html">&lt;b&gt;Faster&lt;/b&gt;</summary></entry></feed>"""


@pytest.mark.parametrize(
    ("body", "media_type", "text"),
    [
        ("<p>Café <b>open</b><script>x()</script>", "text/html", "Café open"),
        ("<p>Café".encode("latin-1"), "text/html; charset=latin-1", "Café"),
        ("<meta charset=koi8-r><p>Да".encode("koi8-r"), "text/html", "Да"),
        ("a <b>", "text/plain; charset=nonsense", "a <b>"),
        ('{"a": 1}', "application/json", '{"a": 1}'),
        (ATOM, "text/xml", "News\n\nv2\nFaster"),
        (PDF, "application/octet-stream", "Total: 42"),
        ("", "text/html", ""),
    ],
    ids=range(8),
)
async def test_each_kind_comes_back_as_text(context_at, website, body, media_type, text):
    assert (await fetch(context_at("yolo"), website.put("/", body, media_type))).output == text


async def test_an_article_comes_without_its_menu(context_at, website):
    story = "".join(f"<p>Paragraph {n} tells of the harbour and its boats.</p>" for n in range(60))
    url = website.put("/", f"<html><body><nav>Log in</nav><article>{story}</article></body></html>")
    text = (await fetch(context_at("yolo"), url)).output
    assert "Paragraph 59" in text
    assert "Log in" not in text


async def test_an_error_status_is_keepats_remark(context_at, website):
    outcome = await fetch(context_at("yolo"), website.url)
    assert (outcome.output, outcome.remark, outcome.ok) == (
        "no such page",
        "HTTP status 404.",
        False,
    )


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "2130706433", "[::ffff:127.0.0.1]"])
async def test_loopback_asks_before_anything_is_sent(context_at, website, host):
    with pytest.raises(NeedsApproval, match="private address"):
        await fetch(context_at(), website.url.replace("127.0.0.1", host))
    assert not website.requests


@pytest.mark.parametrize(
    "address", ["::ffff:127.0.0.1", "64:ff9b::7f00:1", "2002:7f00:1::", "::7f00:1"]
)
def test_loopback_wrapped_in_ipv6_is_not_public(address):
    assert not is_public(ip_address(address))


async def test_the_config_a_grant_or_an_approval_opens_a_private_address(context_at, website):
    url = website.put("/", "hello")
    with pytest.raises(NeedsApproval) as asked:
        await fetch(context_at(), url)
    listed = ("127.0.0.1", "127.0.0.0/8", website.url.removeprefix("http://"))
    contexts = [context_at(fetch=FetchConfig(allow=(entry,))) for entry in listed]
    for ctx in (
        *contexts,
        context_at(grants=[host_grant(url)]),
        context_at(approved=[asked.value.need]),
    ):
        assert (await fetch(ctx, url)).output == "hello"


async def test_a_redirect_is_checked_too(context_at, website, other_website):
    inner = other_website.put("/", "private")
    url = website.put("/", "", status=302, Location=inner)
    with pytest.raises(NeedsApproval) as asked:
        await fetch(context_at(grants=[host_grant(url)]), url)
    assert asked.value.need.always == host_grant(inner)
    assert not other_website.requests
    ctx = context_at(grants=[host_grant(url)], approved=[asked.value.need])
    assert (await fetch(ctx, url)).output == "private"


async def test_a_name_is_looked_up_once_and_still_sent_as_the_host(
    context_at, website, monkeypatch
):
    lookups, resolve = [], socket.getaddrinfo

    def answer(host, *rest):
        lookups.append(host)
        return resolve("127.0.0.1", *rest)

    monkeypatch.setattr(socket, "getaddrinfo", answer)
    url = website.put("/", "hello").replace("127.0.0.1", "me:pw@shop.test")
    assert (await fetch(context_at(fetch=FetchConfig(allow=("shop.test",))), url)).ok
    assert lookups == ["shop.test"]
    assert website.requests[0].host.startswith("shop.test:")
    assert website.requests[0].headers["Authorization"] == "Basic bWU6cHc="


async def test_what_cannot_be_fetched_says_why(context_at, website, folders, monkeypatch):
    monkeypatch.setattr(download, "MAX_BYTES", 100_000)
    causes = {
        website.put("/bomb", gzip.compress(b"a" * 10**7), Content_Encoding="gzip"): "limit",
        website.put("/big", b"a" * 200_000): "limit",
        website.put("/round", "", status=301, Location="/round"): "redirects",
        website.put(
            "/out", "", status=301, Location=f"file://{folders.user}/.ssh/key"
        ): "only http",
        website.put("/image", b"\x89PNG\0", "image/png"): "not text",
        website.put("/pdf", b"%PDF-1.4 torn", "application/pdf"): "PDF",
        "http://": "not a web address",
        "http://localhost:port": "port",
    }
    for url, cause in causes.items():
        with pytest.raises(ToolError, match=cause):
            await fetch(context_at("yolo"), url)
    packed = website.put("/small", gzip.compress(b"fine"), Content_Encoding="gzip")
    assert (await fetch(context_at("yolo"), packed)).output == "fine"


async def test_a_server_that_never_answers_times_out(context_at, monkeypatch):
    monkeypatch.setattr(visit, "TIMEOUT_SECONDS", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as mute, pytest.raises(ToolError, match="no whole"):
        await fetch(context_at("yolo"), f"http://127.0.0.1:{mute.getsockname()[1]}")


async def test_connections_are_reused_and_cookies_are_not(context_at, website):
    url = website.put("/", "hello", "text/plain", Set_Cookie="session=1")
    for _ in range(3):
        await asyncio.gather(fetch(context_at("yolo"), url), fetch(context_at("yolo"), url))
    assert len(website.peers) <= 2
    assert not any(request.cookies for request in website.requests)
