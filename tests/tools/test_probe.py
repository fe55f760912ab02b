"""Probes change only when the thing does, and say when they are blind."""

import socket
import subprocess
from dataclasses import replace

import pytest

from bot.addresses import is_url
from bot.authority import Authority
from bot.errors import Refusal
from bot.pages import aspects
from bot.pages.extract import from_text
from bot.pages.selectors import check_select
from bot.readings import View
from bot.tools import probe as probe_module
from bot.tools.gate import Gate, NeedsApproval
from bot.tools.grants import prefix_grant
from bot.tools.probe import ProbeError

SHOP = """<html><head><title>Kettle</title><meta name=csrf content={nonce}>
<style nonce={nonce}>#a{nonce} {{}}</style><script>var n = "{nonce}"</script></head>
<body><!-- {nonce} --><input type=hidden value={nonce}><p hidden>{nonce}</p>
<article><p>A fine <!-- -->kettle.</p></article>
<aside>Now <span class=price>{price}</span> only</aside></body></html>"""
FEED = """<?xml version="1.0"?><rss version="2.0"><channel><title>Releases</title>
<lastBuildDate>{built}</lastBuildDate>{items}</channel></rss>"""


async def read_probe(ctx, target, select=""):
    read = probe_module.read_url if is_url(target) else probe_module.read_command
    return (await read(ctx, target, View(select))).text


@pytest.fixture
def see(context_at, website):
    async def seeing(body, media_type="text/html", select="", status=200):
        return await read_probe(
            context_at("yolo"), website.put("/", body, media_type, status), select
        )

    return seeing


async def test_a_page_is_its_visible_text_sidebar_included(see):
    first = await see(SHOP.format(nonce=1, price="€40"))
    assert first == "Kettle\nA fine kettle.\nNow €40 only"
    assert await see(SHOP.format(nonce=2, price="€40")) == first
    assert await see(SHOP.format(nonce=3, price="€35")) != first
    assert await see(SHOP.format(nonce=4, price="€35"), select="aside .price") == "€35"


async def test_a_deeply_nested_page_is_seen_to_its_end(see):
    assert await see("<div>" * 600 + "deep" + "</div>" * 600 + "end") == "deep\nend"


async def test_json_is_compared_by_value_and_by_line(see):
    first = await see('{"b": [1], "a": "up"}', "application/json")
    assert await see('{ "a":"up",\n"b":[1] }', "application/json") == first
    assert ' "a": "up",' in first.splitlines()
    status = '{"run": {"state": "queued", "conclusion": null}, "failed": []}'
    for select, text in {"run.state": "queued", "run.conclusion": "null", "failed": "[]"}.items():
        assert await see(status, "application/json", select) == text


async def test_a_feed_is_its_entries(see):
    one, two = (f"<item><title>v{n}</title><pubDate>day {n}</pubDate></item>" for n in "12")
    first = await see(FEED.format(built="Mon", items=one), "application/rss+xml")
    assert await see(FEED.format(built="Tue", items=one), "application/rss+xml") == first
    newer = FEED.format(built="Tue", items=two + one)
    assert "v2" in await see(newer, "application/rss+xml")
    assert await see(newer, "application/rss+xml", "item > pubDate") == "day 2\nday 1"


async def test_a_change_past_the_bound_or_in_a_binary_file_is_noticed(see, monkeypatch):
    monkeypatch.setattr(aspects, "MAX_CHARACTERS", 1000)
    one, other = [from_text("line\n" * 2000 + end, View()).content.text for end in "ab"]
    assert one != other
    assert len(one) < 1100
    assert await see(b"\0a", "image/png") != await see(b"\0b", "image/png")


async def test_a_missing_page_is_seen_but_an_outage_is_blind(see, context_at):
    assert await see("gone", status=404) == "HTTP status 404"
    for status in (403, 429, 503):
        with pytest.raises(ProbeError, match=str(status)):
            await see("later", status=status)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(ProbeError, match="Cannot fetch"):
            await read_probe(context_at("yolo"), f"http://127.0.0.1:{closed.getsockname()[1]}")


@pytest.mark.parametrize(
    ("body", "media_type", "select"),
    [
        ("<p>sold out", "text/html", ".price"),
        ("<p>log in", "text/html", "jobs[0].state"),
        ('{"a": 1}', "application/json", "b.c"),
        ('{"a": 1}', "application/json", ".price"),
    ],
)
async def test_a_selection_that_finds_nothing_is_blind(see, body, media_type, select):
    with pytest.raises(ProbeError):
        await see(body, media_type, select)


def test_a_selection_is_css_or_jmespath():
    check_select("#main > .price")
    check_select("jobs[?state=='failed'].name")
    with pytest.raises(Refusal, match="neither"):
        check_select("a[[")


async def test_a_private_address_asks(context_at, website):
    with pytest.raises(NeedsApproval):
        await read_probe(context_at(), website.url)


@pytest.mark.sandbox
@pytest.mark.git
async def test_a_git_repository_changes_with_a_commit(context_at, folders):
    def git(*arguments):
        who = ("-c", "user.name=A", "-c", "user.email=a@example.com")
        subprocess.run(["git", *who, *arguments], cwd=folders.workspace, check=True)

    git("init", "-q")
    git("commit", "-qm", "one", "--allow-empty")
    probe = "git status --short; git log --format=%s"
    assert await read_probe(context_at(), probe) == await read_probe(context_at(), probe) == "one"
    git("commit", "-qm", "two", "--allow-empty")
    assert await read_probe(context_at(), probe) == "two\none"


@pytest.mark.sandbox
async def test_a_command_only_looks_unless_it_is_granted(context_at, folders):
    marks = []
    ctx = replace(context_at(), gate=Gate(Authority.SAFE, before_change=lambda: marks.append(1)))
    assert (await read_probe(ctx, "touch m")).startswith("exit status 1\n")
    assert not marks
    granted = context_at("read-only", grants=[await prefix_grant(context_at().workspace, "cat")])
    assert await read_probe(granted, "cat ../.ssh/key") == "the user's secret"


async def test_a_failing_command_is_seen_and_its_json_can_be_selected(context_at):
    command = """echo '[warn] old' >&2; echo '{"ci": "red"}'; exit 8"""
    assert await read_probe(context_at("yolo"), command, "ci") == "exit status 8\nred"


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("no-such-program", "cannot run"),
        ("echo 'fatal: Could not resolve host: example.com'; exit 1", "resolve host"),
        ("sleep 9", "timed out"),
    ],
)
async def test_a_command_that_cannot_see_is_blind(context_at, monkeypatch, command, cause):
    if cause == "timed out":
        monkeypatch.setattr(probe_module, "COMMAND_SECONDS", 0.1)
    with pytest.raises(ProbeError, match=cause):
        await read_probe(context_at("yolo"), command)
