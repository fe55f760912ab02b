"""Pages that scripts draw, in a real Chromium."""

import asyncio
import socket

import psutil
import pytest
from aiohttp import web

from bot.readings import Aspect, View
from bot.tools.fetch import fetch
from bot.tools.grants import host_grant
from bot.tools.probe import ProbeError, read_url
from bot.tools.web import browser, chromium
from tests.rig import until

APP = "<title>Shop</title><div id=root></div><script>{}</script>"
FROM_API = "fetch('/api').then(r => r.json()).then(d => root.innerHTML = `<p class=p>${d.price}`)"


def browsers():
    return [each for each in psutil.Process().children(recursive=True) if "chrom" in each.name()]


async def test_without_chromium_it_says_how_to_get_it(context_at, website, monkeypatch):
    monkeypatch.setattr(chromium, "PROGRAMS", ())
    with pytest.raises(ProbeError, match=r"Scripts draw this page.*apt install chromium"):
        await read_url(context_at("yolo"), website.put("/", APP.format(FROM_API)))
    plain = website.put("/", "<p>Open today</p><script>count()</script>")
    assert (await read_url(context_at("yolo"), plain)).text == "Open today"


@pytest.mark.chromium
async def test_a_drawn_page_is_read_anew_though_its_own_bytes_are_the_same(context_at, website):
    ctx, url = context_at("yolo"), website.put("/", APP.format(FROM_API), ETag='"one"')
    website.put("/api", '{"price": "€40"}', "application/json")
    first = await read_url(ctx, url)
    assert first.text == (await fetch(ctx, url)).output == "Shop\n€40"
    website.put("/api", '{"price": "€35"}', "application/json")
    second = await read_url(ctx, url, View(".p", aspect=Aspect.PRICE), known=first.version)
    assert second.content.offer.number == 35
    assert not browsers()


@pytest.mark.chromium
async def test_it_waits_for_late_text_and_sees_shadow_trees_but_not_what_styles_hide(
    context_at, website
):
    script = """alert('hello'); root.textContent = 'Loading…'; setTimeout(() => {
        root.innerHTML = '<style>.x {display: none}</style><p class=x>Hidden</p><div id=host>';
        host.attachShadow({mode: 'open'}).innerHTML = '<p>Größe 5'}, 1500)"""
    url = website.put("/", APP.format(script), "text/html; charset=utf-8")
    assert (await read_url(context_at("yolo"), url)).text == "Shop\nGröße 5"


@pytest.mark.chromium
async def test_scripts_get_the_cookies_and_headers_of_their_fetch(context_at, website):
    async def serve(request):
        if "a" not in request.cookies:
            return web.Response(status=302, headers={"Location": "/", "Set-Cookie": "a=1"})
        if request.method == "POST":
            seen = f"{sorted(request.cookies)} {request.headers['X-Key']} {await request.text()}"
            return web.Response(text=seen)
        script = """document.cookie = 'b=2';
            fetch('/api', {method: 'POST', body: 'q'})
                .then(r => r.text()).then(t => root.append(t))"""
        return web.Response(text=APP.format(script), content_type="text/html")

    website.handler = serve
    reading = await read_url(context_at("yolo"), website.url, View("#root"), {"X-Key": "k"})
    assert reading.text == "['a', 'b'] k q"


@pytest.mark.chromium
@pytest.mark.parametrize("authority", ["safe", "yolo"])
async def test_scripts_reach_no_other_private_address_by_any_means(context_at, website, authority):
    """Both sockets are this test's own."""
    with (
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.socket(type=socket.SOCK_DGRAM) as udp,
    ):
        udp.bind(("127.0.0.1", 0))
        place, udp_port = f"127.0.0.1:{tcp.getsockname()[1]}", udp.getsockname()[1]
        website.put("/away", "", status=302, Location=f"http://{place}/")
        website.put("/worker.js", f"fetch('http://{place}/')", "text/javascript")
        script = f"""
            fetch('http://{place}/'); fetch('/away'); new WebSocket('ws://{place}/');
            new Worker('/worker.js'); navigator.sendBeacon('http://{place}/');
            const servers = [{{urls: 'stun:127.0.0.1:{udp_port}'}},
                {{urls: 'turn:{place}?transport=tcp', username: 'a', credential: 'b'}}];
            const peer = new RTCPeerConnection({{iceServers: servers}});
            peer.createDataChannel('a'); peer.setLocalDescription();
            document.head.innerHTML += '<link rel=preconnect href="http://{place}">';
            root.innerHTML = '<iframe src="http://{place}/"></iframe>';
            setTimeout(() => root.append('Drawn'), 1500)"""
        url = website.put("/", APP.format(script))
        ctx = context_at(authority, grants=[host_grant(url)])
        assert (await read_url(ctx, url)).text == "Shop\nDrawn"
        for receive in (tcp.accept, lambda: udp.recv(1)):
            tcp.setblocking(False), udp.setblocking(False)
            with pytest.raises(BlockingIOError):
                receive()


@pytest.mark.chromium
async def test_a_page_that_stays_blank_or_never_ends_is_refused(context_at, website, monkeypatch):
    monkeypatch.setattr(browser, "PATIENT_SECONDS", 0.2)
    with pytest.raises(ProbeError, match="blank"):
        await read_url(context_at("yolo"), website.put("/", APP.format("")))
    monkeypatch.setattr(browser, "SECONDS", 3)
    with pytest.raises(ProbeError, match="did not finish"):
        await read_url(context_at("yolo"), website.put("/", APP.format("for (;;);")))
    assert not browsers()


@pytest.mark.chromium
async def test_stopping_a_fetch_ends_the_browser(context_at, website):
    url = website.put("/", APP.format("fetch('/begun'); setTimeout(() => { for (;;); }, 100)"))
    task = asyncio.create_task(fetch(context_at("yolo"), url))
    await until(lambda: len(website.requests) == 2, 60)
    started = browsers()
    task.cancel()
    await asyncio.gather(task, return_exceptions=True)
    assert started
    await until(lambda: not any(it.is_running() and it.status() != "zombie" for it in started))


@pytest.mark.chromium
async def test_a_page_whose_data_fails_to_load_is_down(context_at, website, monkeypatch):
    monkeypatch.setattr(browser, "PATIENT_SECONDS", 0.6)
    website.put("/api", "", status=503)
    url = website.put("/", APP.format(f"root.append('Loading...'); {FROM_API}"))
    with pytest.raises(ProbeError, match="503") as raised:
        await read_url(context_at("yolo"), url)
    assert raised.value.trouble == "down"
