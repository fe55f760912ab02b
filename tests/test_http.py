"""One rule for proxies and one set of certificates, for every client."""

import asyncio
import shutil
import socket
import ssl
import subprocess
from ipaddress import ip_address

import httpx
import pytest
import trustme

from adapters.cli.checks import try_token
from adapters.discord.config import DiscordConfig
from bot import certificates, http, proxies
from bot.errors import Refusal
from bot.http import proxied
from tests.rig import FakeDiscord, call, until
from tests.rig.discord import OWNER
from tests.rig.proxy import FakeProxy
from tests.world import last_result, turn

SCHEMES = ["http", "socks5", "socks5h"]


@pytest.fixture(autouse=True)
def _own_network(monkeypatch):
    """No name resolves here but two, as behind a firewall."""

    async def resolve(host):
        known = {"printer.example": "192.168.1.9", "self.example": "127.0.0.1"}
        try:
            return [ip_address(known.get(host, host))]
        except ValueError:
            raise socket.gaierror from None

    monkeypatch.setattr(proxies, "resolve", resolve)
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    certificates.tls.cache_clear()
    yield
    certificates.tls.cache_clear()


@pytest.fixture
def company_tls(tmp_path, monkeypatch):
    """A server's side of TLS, signed by an authority that only SSL_CERT_FILE names."""
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("far.example").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    return context


def far(url, secure=True):
    url = url.replace("127.0.0.1", "far.example")
    return url.replace("://", "s://") if secure else url


@pytest.mark.parametrize(
    ("variables", "url", "chosen"),
    [
        ({"https_proxy": "p:3128"}, "https://a.example", "http://p:3128"),
        ({"https_proxy": "p:3128"}, "wss://a.example", "http://p:3128"),
        ({"https_proxy": "p:3128"}, "http://a.example", None),
        ({"HTTP_PROXY": "http://u:p%40@p/ "}, "http://a.example", "http://u:p%40@p:80"),
        ({"ALL_PROXY": "socks://p"}, "https://a.example", "socks5://p:1080"),
        (
            {"all_proxy": "socks5h://[::1]:9", "http_proxy": "p"},
            "//a.example:993",
            "socks5://[::1]:9",
        ),
        *(
            ({"all_proxy": "p"}, f"http://{host}:11434", None)
            for host in ("127.0.0.1", "127.1.2.3", "LOCALHOST", "a.localhost", "[::1]", "0.0.0.0")
        ),
        *(
            ({"all_proxy": "p", "no_proxy": f"other.example, {entry}"}, "https://a.b.example", None)
            for entry in ("*", "b.example", ".b.example", "*.B.example", "a.b.example:443")
        ),
        ({"all_proxy": "p", "no_proxy": "b.example:80,,"}, "https://b.example", "http://p:80"),
        ({"all_proxy": "p", "no_proxy": "b.example"}, "https://ab.example", "http://p:80"),
        ({"all_proxy": "p", "NO_PROXY": "10.0.0.0/8"}, "http://10.1.2.3:8080", None),
    ],
)
def test_the_rule(monkeypatch, variables, url, chosen):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    proxy = proxies.proxy_for(url)
    assert (proxy and proxy.url) == chosen


@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize("secure", [True, False])
async def test_telegram_the_model_and_fetch_go_through_the_proxy(
    world, monkeypatch, company_tls, scheme, secure
):
    async with FakeProxy(scheme, "me:sesame", company_tls if secure else None) as proxy:
        monkeypatch.setenv("all_proxy", proxy.url)
        model = far(world.model.base_url, secure)
        await world.start(
            turn(call("fetch", url=f"{model}/models"), last_result),
            model={"base_url": model, "price": {"input": 0, "output": 0}, "context_window": 99_000},
            telegram={"api_url": far(world.telegram.url, secure)},
        )
        assert "owned_by" in await world.ask("Which models are there?")
        assert await try_token("telegram", world.config.platforms["telegram"])
        await world.stop()


@pytest.mark.parametrize("scheme", SCHEMES)
async def test_discord_goes_through_the_proxy(world, monkeypatch, company_tls, scheme):
    async with FakeProxy(scheme, "me:sesame", company_tls) as proxy, FakeDiscord() as discord:
        monkeypatch.setenv("https_proxy", proxy.url)
        urls = {"api_url": far(discord.api_base), "gateway_url": far(discord.gateway_url)}
        await world.start(
            lambda _: "Hello.", discord={"token": discord.token, "owners": [OWNER], **urls}
        )
        await until(lambda: discord.connected)
        await discord.dm("hi")
        await until(lambda: discord.shown("Hello."))
        assert await try_token("discord", DiscordConfig(token=discord.token, **urls))
        await world.stop()


async def test_loopback_is_never_proxied(world, monkeypatch):
    async with FakeProxy() as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        await world.start(lambda _: "Hello.")
        assert await world.ask("hi") == "Hello."
    assert not proxy.hosts


@pytest.mark.parametrize("host", ["printer.example", "self.example", "192.168.1.9"])
async def test_fetch_still_asks_about_a_private_address(world, monkeypatch, host):
    async with FakeProxy() as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        await world.start(turn(call("fetch", url=f"http://{host}/"), last_result))
        assert "private address" in await world.ask("Read it.")
    assert not proxy.hosts


@pytest.mark.parametrize("scheme", ["http", "socks5"])
@pytest.mark.parametrize("url", ["http://far.example:9", "https://far.example:9"])
async def test_a_wrong_password_names_the_proxy_and_not_the_password(monkeypatch, scheme, url):
    async with FakeProxy(scheme, "me:sesame") as proxy, http.client(5) as client:
        monkeypatch.setenv("all_proxy", proxy.url.replace("sesame", "barley"))
        with pytest.raises(
            httpx.ConnectError, match=f"127.0.0.1:{proxy.port} .all_proxy"
        ) as raised:
            await client.get(url)
    assert "barley" not in str(raised.value)


async def test_a_socks_proxy_that_hangs_is_given_up(monkeypatch):
    monkeypatch.setattr(proxied, "CONNECT_SECONDS", 0.05)
    async with FakeProxy("socks5") as proxy, http.client(60) as client:
        proxy.hangs = True
        monkeypatch.setenv("all_proxy", proxy.url)
        with pytest.raises(httpx.ConnectError, match="timed out"):
            await client.get("http://far.example:9")


@pytest.mark.parametrize("value", ["ftp://p", "http://p:port", "http://"])
async def test_a_bad_setting_is_named(world, monkeypatch, value):
    monkeypatch.setenv("https_proxy", value)
    world.settings["telegram"] = {"api_url": "https://far.example"}
    with pytest.raises(Refusal, match="https_proxy is not an address like"):
        await try_token("telegram", world.config.platforms["telegram"])


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
async def test_an_authority_made_with_openssls_defaults_is_trusted(tmp_path, monkeypatch):
    """It states no key usage, which Python's own settings require."""
    new = "openssl req -x509 -newkey rsa:2048 -nodes"
    script = (
        f"{new} -subj /CN=Office -keyout ca.key -out ca.pem && "
        f"{new} -subj /CN=Server -keyout key.pem -out own.pem -CA ca.pem -CAkey ca.key "
        "-addext subjectAltName=IP:127.0.0.1"
    )
    subprocess.run(script, shell=True, check=True, cwd=tmp_path, capture_output=True)
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "own.pem", tmp_path / "key.pem")

    async def answer(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 204 No Content\r\n\r\n")
        writer.close()

    server = await asyncio.start_server(answer, "127.0.0.1", ssl=context)
    async with server, http.client(20) as client:
        response = await client.get(f"https://127.0.0.1:{server.sockets[0].getsockname()[1]}")
    assert response.status_code == 204


async def test_an_unknown_authority_is_refused_with_advice(world, monkeypatch, company_tls):
    monkeypatch.delenv("SSL_CERT_FILE")
    world.settings["telegram"] = {"api_url": far(world.telegram.url)}
    async with FakeProxy(tls=company_tls) as proxy:
        monkeypatch.setenv("https_proxy", proxy.url)
        with pytest.raises(Refusal, match="SSL_CERT_FILE"):
            await try_token("telegram", world.config.platforms["telegram"])


@pytest.mark.parametrize("scheme", ["http", "socks5"])
async def test_another_protocol_gets_a_tunnel(monkeypatch, scheme):
    def greeting(port):
        with proxies.connect("far.example", port, 5) as connection:
            connection.sendall(b"ping\n")
            return connection.recv(10)

    async def echo(reader, writer):
        writer.write(await reader.readline())
        writer.close()

    async with FakeProxy(scheme) as proxy, await asyncio.start_server(echo, "127.0.0.1") as server:
        monkeypatch.setenv("all_proxy", proxy.url)
        assert await asyncio.to_thread(greeting, server.sockets[0].getsockname()[1]) == b"ping\n"


def test_plain_http_loads_no_certificates_and_would_trust_nobody():
    assert certificates.tls_for("https") is certificates.tls()
    context = certificates.tls_for("http")
    assert context.cert_store_stats()["x509"] == 0
    assert (context.verify_mode, context.check_hostname) == (ssl.CERT_REQUIRED, True)
