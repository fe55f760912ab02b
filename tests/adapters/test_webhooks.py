"""Who may post a webhook, and what becomes of it."""

import asyncio
import gzip
import hmac
import socket
from types import SimpleNamespace
from urllib.parse import urlencode

import pytest

from adapters import webhooks
from bot import http
from bot.chat import Hook, TryLater
from bot.config import WebhooksConfig
from tests.rig import until

SECRET = "a long secret"
BEARER = {"Authorization": f"Bearer {SECRET}"}
STALLED = (
    "POST /hooks/ci HTTP/1.1\r\nHost: x\r\nContent-Length: 9\r\n"
    f"Authorization: Bearer {SECRET}\r\n\r\n"
)


def signed(body):
    return {"X-Hub-Signature-256": "sha256=" + hmac.digest(SECRET.encode(), body, "sha256").hex()}


@pytest.fixture
async def server(monkeypatch, unused_tcp_port):
    monkeypatch.setattr(webhooks, "MAX_REQUESTS", 1)
    server, health, writers = SimpleNamespace(stored=[], fault=None), [], []

    async def accept(hook):
        if server.fault:
            raise server.fault
        server.stored.append(hook)
        return hook.name == "ci"

    async def post(body=b"{}", headers=BEARER, name="ci"):
        url = f"http://127.0.0.1:{unused_tcp_port}/hooks/{name}"
        return await client.post(url, content=body, headers=headers)

    async def connect(text):
        reader, writer = await asyncio.open_connection("127.0.0.1", unused_tcp_port)
        writers.append(writer)
        writer.write(text.encode())
        return reader

    server.post, server.connect = post, connect
    config = WebhooksConfig(listen=f"127.0.0.1:{unused_tcp_port}", secret=SECRET)
    serving = asyncio.create_task(webhooks.serve(config, accept, health.append))
    assert await until(lambda: health) == [""]
    async with http.client(10) as client:
        yield server
    for writer in writers:
        writer.close()
    serving.cancel()
    await asyncio.gather(serving, return_exceptions=True)


async def test_a_bearer_secret_lets_an_event_in(server):
    headers = {"Idempotency-Key": "7", "Content-Type": "application/x-www-form-urlencoded"}
    assert (await server.post(b'{"a": "1+1"}', BEARER | headers)).status_code == 202
    assert server.stored == [Hook("ci", "7", "", '{"a": "1+1"}')]


@pytest.mark.parametrize("form", [False, True])
async def test_github_is_known_by_its_signature(server, form):
    payload = '{"title": "é & co"}'
    body = (urlencode({"payload": payload}) if form else payload).encode()
    headers = {
        "Content-Type": "application/x-www-form-urlencoded" if form else "application/json",
        "X-GitHub-Delivery": "d1",
        "X-GitHub-Event": "workflow_run",
    }
    assert (await server.post(body, headers | signed(body))).status_code == 202
    assert server.stored == [Hook("ci", "d1", "workflow_run", payload)]


@pytest.mark.parametrize(
    "headers",
    [{}, {"Authorization": "Bearer"}, {"Authorization": b"Bearer \xff"}, signed(b"another body")],
)
async def test_a_wrong_secret_learns_nothing(server, headers):
    assert (await server.post(headers=headers, name="unknown")).status_code == 401
    assert not server.stored


async def test_a_body_over_the_limit_is_refused_however_it_comes(server):
    async def chunks():
        for _ in range(17):
            yield bytes(2**16)

    assert (await server.post(bytes(2**20 + 1))).status_code == 413
    assert (await server.post(chunks())).status_code == 413
    packed = await server.post(gzip.compress(bytes(2**21)), BEARER | {"Content-Encoding": "gzip"})
    assert packed.status_code == 415
    assert not server.stored
    assert (await server.post(bytes(2**20))).status_code == 202


async def test_only_a_stored_event_is_accepted(server):
    assert (await server.post(name="unknown")).status_code == 404
    server.fault = TryLater("too many wakes are queued", 12)
    busy = await server.post()
    assert (busy.status_code, busy.headers["Retry-After"]) == (429, "12")
    server.fault = OSError("the disk is full")
    assert (await server.post()).status_code == 503


async def test_slow_senders_are_bounded_and_cut_off(server, monkeypatch):
    monkeypatch.setattr(webhooks, "READ_SECONDS", 0.4)
    readers = [await server.connect(text) for text in (STALLED, STALLED, "POST /hoo")]
    lines = [await reader.readline() for reader in readers]
    assert sorted(line[9:12] for line in lines) == [b"", b"408", b"429"]
    assert (await server.post()).status_code == 202


async def test_a_connection_past_the_limit_is_closed(server, monkeypatch):
    monkeypatch.setattr(webhooks, "MAX_CONNECTIONS", 1)
    await server.connect("")
    assert await asyncio.wait_for((await server.connect("")).read(), 10) == b""


@pytest.mark.parametrize(
    ("listen", "secret", "cause"),
    [
        ("127.0.0.1:{}", "", "webhooks.secret"),
        ("127.0.0.1:{}", SECRET, "in use"),
        ("127.0.0.1", SECRET, "127.0.0.1:8787"),
    ],
)
async def test_a_listener_that_cannot_start_says_why(listen, secret, cause):
    health = []
    with socket.create_server(("127.0.0.1", 0)) as taken:
        config = WebhooksConfig(listen=listen.format(taken.getsockname()[1]), secret=secret)
        await webhooks.serve(config, lambda hook: True, health.append)
    assert [cause in trouble for trouble in health] == [True]
