"""A sandboxed command with the network reaches public addresses, and only through the proxy."""

import asyncio
from dataclasses import replace
from ipaddress import ip_address

import pytest

from bot import addresses, proxies
from bot.authority import Grant
from bot.config import FetchConfig
from bot.tools.grants import host_grant
from bot.tools.shell import shell
from bot.workspace.sandbox import proxy
from bot.workspace.sandbox.network import shared_or_new
from tests.rig import until

pytestmark = pytest.mark.sandbox
NETWORK = [Grant("network")]


def get(url, how=""):
    return f"curl -fsS --max-time 10 {how} {url}"


@pytest.fixture
def names(monkeypatch):
    """Only these names resolve. The test's own server, on 127.0.0.1, stands for the internet."""

    async def resolve(host):
        known = {"public.example": "127.0.0.1", "printer.example": "192.168.1.9"}
        return [ip_address(known.get(host, host))]

    monkeypatch.setattr(proxies, "resolve", resolve)
    for name in ("http", "https", "all", "no"):
        monkeypatch.delenv(f"{name}_proxy", raising=False)
        monkeypatch.delenv(f"{name.upper()}_PROXY", raising=False)


@pytest.fixture
def public(names, website, monkeypatch):
    monkeypatch.setattr(addresses, "is_public", lambda address: address.is_loopback)
    return website.put("/", "hello").replace("127.0.0.1", "public.example")


@pytest.mark.parametrize("how", ["", "--proxytunnel"])
async def test_a_public_address_is_reached_only_with_the_network(context_at, public, how):
    assert not (await shell(context_at(), get(public, how))).ok
    assert (await shell(context_at(grants=NETWORK), get(public, how))).output == "hello"


@pytest.mark.parametrize("how", ["", "--noproxy ''", "--noproxy '' --proxytunnel"])
async def test_this_machine_is_reached_only_by_the_config_or_a_grant(
    context_at, website, names, how
):
    url = website.put("/", "hello")
    assert not (await shell(context_at(grants=NETWORK), get(url, how), network=True)).ok
    assert not website.requests
    allowing = context_at(grants=NETWORK, fetch=FetchConfig(allow=("127.0.0.1",)))
    for ctx in (allowing, context_at(grants=[*NETWORK, host_grant(url)])):
        assert (await shell(ctx, get(url, how), network=True)).output == "hello"


async def test_a_name_that_leads_to_the_lan_is_refused_and_the_agent_is_told(
    context_at, names, monkeypatch
):
    monkeypatch.setattr(proxy, "_connect", None)  # so that a fault here can reach nothing
    outcome = await shell(context_at(grants=NETWORK), get("http://printer.example"), network=True)
    assert "only the public internet, so not printer.example:80" in outcome.remark


@pytest.mark.parametrize("how", ["", "--proxytunnel"])
async def test_the_users_own_proxy_is_used_and_its_password_stays_outside(
    context_at, names, monkeypatch, how
):
    heads = []

    async def answer(reader, writer):
        heads.append(await reader.readuntil(b"\r\n\r\n"))
        if heads[-1].startswith(b"CONNECT"):
            writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
            await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 7\r\n\r\nproxied")
        writer.close()

    async def unresolved(_):
        raise proxy.socket.gaierror

    monkeypatch.setattr(proxies, "resolve", unresolved)
    async with await asyncio.start_server(answer, "127.0.0.1", 0) as server:
        for name in ("http_proxy", "https_proxy"):
            monkeypatch.setenv(
                name, f"http://me:sesame@127.0.0.1:{server.sockets[0].getsockname()[1]}"
            )
        command = f"{get('http://far.example/x', how)}; env | grep sesame"
        outcome = await shell(context_at(grants=NETWORK), command, network=True)
    assert outcome.output == "proxied"
    assert b"far.example:80" in heads[0]
    assert b"Basic bWU6c2VzYW1l" in heads[0]


async def test_only_the_command_with_the_network_can_use_a_shared_proxy(
    context_at, public, folders
):
    online = context_at(grants=NETWORK)
    await shell(online, f"{get(public)}; echo ${{http_proxy#*@}} > port; sleep 60", background=True)
    offline = replace(context_at(), processes=online.processes)
    try:
        await until((folders.workspace / "port").exists)
        assert "407" in (await shell(offline, get(public, "-x $(cat port)"))).output
        assert "hello" in online.processes.running[0].output.text()
    finally:
        await online.processes.aclose()


async def test_a_port_forwarded_to_this_machine_is_not_taken_for_a_server_inside(
    context_at, website, names
):
    url = website.put("/", "hello")
    ctx = context_at(grants=[*NETWORK, host_grant(url)])
    try:
        await shell(ctx, f"{get(url)}; sleep 60", background=True, network=True)
        await until(lambda: website.requests)
        assert not await ctx.is_served_inside(url)
    finally:
        await ctx.processes.aclose()


async def test_the_proxy_listens_only_on_loopback():
    async with shared_or_new(None) as network:
        (listener,) = await network.sockets("listen", [0])
        with listener:
            assert listener.getsockname()[0] == "127.0.0.1"
