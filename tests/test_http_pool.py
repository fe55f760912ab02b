"""The pool and its direct connections, against servers that send exact bytes."""

import asyncio
import contextlib
import socket
import ssl
import struct

import httpx
import pytest
import trustme
from aiohttp import web

from bot import certificates, http
from bot.http import direct, pool
from tests.rig import until
from tests.rig.server import LoopbackServer

OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"

CHUNKED = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"


class Server:
    """Calls `answer(server, writer)` for each request's head. It reads no request's body."""

    def __init__(self, answer):
        self.answer, self.writers, self.requests, self.closed = answer, [], 0, 0

    async def serve(self, reader, writer):
        self.writers.append(writer)
        with contextlib.suppress(asyncio.IncompleteReadError, OSError):
            while await reader.readuntil(b"\r\n\r\n"):
                self.requests += 1
                await self.answer(self, writer)
        self.closed += 1


@contextlib.asynccontextmanager
async def serving(answer, tls=None, timeout=20):
    server = Server(sending(answer) if isinstance(answer, bytes) else answer)
    listener = await asyncio.start_server(server.serve, "127.0.0.1", ssl=tls)
    server.port = listener.sockets[0].getsockname()[1]
    server.url = f"http://127.0.0.1:{server.port}/"
    try:
        async with http.client(timeout) as client:
            yield server, client
    finally:
        listener.close()
        for writer in server.writers:
            writer.transport.abort()


def sending(data, then=lambda writer: None):
    async def answer(_, writer):
        writer.write(data)
        await writer.drain()
        then(writer)

    return answer


def byte_by_byte(data):
    async def answer(_, writer):
        for byte in data:
            writer.write(bytes([byte]))
            for _ in range(3):
                await asyncio.sleep(0)

    return answer


def close(writer):
    writer.close()


def reset(writer):
    linger = struct.pack("ii", 1, 0)
    writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger)
    writer.transport.abort()


async def hang(*_):
    await asyncio.Event().wait()


@pytest.mark.parametrize(
    ("answer", "connections"),
    [
        (OK, 1),
        (CHUNKED + b"1\r\no\r\n1\r\nk\r\n0\r\n\r\n", 1),
        (b"HTTP/1.1 103 Early Hints\r\nLink: </a.css>\r\n\r\n" + OK, 1),
        (OK.replace(b"OK\r\n", b"OK\r\nConnection: close\r\n"), 3),
        (OK.replace(b"2\r\n", b"2\r\nServer: x\r\ncontent-length:2 \r\n"), 1),
        (OK.replace(b"2\r\n", b"2, 2\r\n"), 1),
        (OK.replace(b"\r\n", b"\n"), 1),
        (OK.replace(b"OK\r\n", b"OK\r\nFolded: a\r\n b\r\nEmpty:\r\nOdd: \x01\xff\r\n"), 1),
        (CHUNKED + b"2 \r\nok\r\n0\r\nTrailer: x\r\n\r\n", 1),
        (byte_by_byte(b"HTTP/1.1 100 Continue\r\n\r\n" + CHUNKED + b"2\r\nok\r\n0\r\n\r\n"), 1),
        (b"HTTP/1.1 103 X\r\nConnection: close\r\n\r\n" + OK.replace(b"2\r\n", b"2, 2\r\n"), 1),
        (CHUNKED.replace(b"chunked", b"chunked\t") + b"2\r\nok\r\n0\r\n\r\n", 1),
        (OK.replace(b"1.1", b"1.2"), 1),
        (OK + b"more than its length", 3),
        (OK + OK.replace(b"ok", b"no"), 3),
        (sending(b"HTTP/1.0 200 OK\n\nok", close), 3),
    ],
)
async def test_a_connection_is_reused_only_after_a_clean_answer(answer, connections):
    async with serving(answer) as (server, client):
        assert [(await client.get(server.url)).text for _ in range(3)] == ["ok"] * 3
        assert len(server.writers) == connections


@pytest.mark.parametrize("farewell", [b"", b"HTTP/1.1 408 Timeout\r\nContent-Length: 0\r\n\r\n"])
async def test_a_connection_that_was_closed_while_idle_is_left(farewell):
    async with serving(OK) as (server, client):
        await client.post(server.url)
        server.writers[0].write(farewell)
        server.writers[0].write_eof()
        await until(lambda: server.closed)
        assert (await client.post(server.url)).text == "ok"


async def test_only_a_get_is_sent_again_when_a_kept_connection_breaks():
    async def every_other(server, writer):
        writer.write(OK) if server.requests % 2 else writer.close()

    async with serving(every_other) as (server, client):
        assert [(await client.get(server.url)).text for _ in range(2)] == ["ok", "ok"]
        with pytest.raises(httpx.RemoteProtocolError, match="with no answer"):
            await client.post(server.url)
        assert server.requests == 4


@pytest.mark.parametrize(
    ("answer", "error"),
    [
        (sending(OK[:-1], close), httpx.RemoteProtocolError),
        (sending(b"HTTP/1.0 200 OK\r\n\r\nthe first half", reset), httpx.ReadError),
        (b"SSH-2.0-OpenSSH\r\n", httpx.RemoteProtocolError),
        (b"HTTP/1.1 200 OK\r\nEndless: " + b"x" * 200_000, httpx.RemoteProtocolError),
        (CHUNKED + b"2\r\nok\r\n0\r\nEndless: " + b"x" * 600_000, httpx.RemoteProtocolError),
        (sending(CHUNKED + b"2\r\nok\r\n", close), httpx.RemoteProtocolError),
        (sending(b"HTTP/1.0 200 OK\r\nServer: x\r\n", close), httpx.RemoteProtocolError),
        (OK.replace(b"2\r\n", b"2\r\nContent-Length: 1\r\n"), httpx.RemoteProtocolError),
    ],
    ids=["short", "reset", "not http", "head", "trailer", "no last chunk", "no body", "lengths"],
)
async def test_part_of_an_answer_is_never_taken_for_all_of_it(answer, error):
    async with serving(answer) as (server, client):
        with pytest.raises(error):
            await client.get(server.url)


@pytest.mark.parametrize(
    ("answer", "size", "error"),
    [
        (hang, 0, httpx.ReadTimeout),
        (OK[:-1], 0, httpx.ReadTimeout),
        (hang, 2**25, httpx.WriteTimeout),
    ],
)
async def test_silence_is_a_timeout(answer, size, error):
    async with serving(answer, timeout=httpx.Timeout(0.05, connect=20)) as (server, client):
        with pytest.raises(error):
            await client.post(server.url, content=bytes(size))


async def test_a_refusal_in_the_middle_of_an_upload_is_read():
    async def endless():
        while True:
            yield bytes(2**16)

    refusal = b"HTTP/1.1 413 Too Large\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"

    async def refuse(_, writer):
        writer.write(refusal)
        writer.write_eof()
        await hang()

    async with serving(refuse) as (server, client):
        assert (await client.post(server.url, content=endless())).status_code == 413


async def test_a_body_that_nobody_reads_holds_the_server_back():
    size = 64 * direct.MAX_UNREAD_BYTES
    answer = b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % size + bytes(size)
    async with serving(answer) as (server, client), client.stream("GET", server.url) as response:
        for _ in range(1000):
            await asyncio.sleep(0)
        assert server.writers[0].transport.get_write_buffer_size() > size / 2
        assert len(await response.aread()) == size


async def test_an_abandoned_request_closes_its_connection():
    async with serving(OK[:-1]) as (server, client):
        async with client.stream("GET", server.url):
            pass
        waiting = asyncio.create_task(client.get(server.url))
        await until(lambda: server.requests == 2)
        waiting.cancel()
        await until(lambda: server.closed == 2)
        assert len(server.writers) == 2


async def test_few_connections_are_kept_and_none_for_long(monkeypatch):
    async with serving(OK) as (server, client):
        await asyncio.gather(*(client.get(server.url) for _ in range(50)))
        await until(lambda: len(server.writers) - server.closed == pool.MAX_IDLE_CONNECTIONS)
        monkeypatch.setattr(pool, "IDLE_SECONDS", 0)
        await client.get(server.url)
        await until(lambda: len(server.writers) - server.closed == 1)
        assert len(server.writers) == 51


@pytest.mark.parametrize(("method", "status"), [("HEAD", 200), ("GET", 304), ("GET", 204)])
async def test_no_body_is_awaited_where_none_can_come(method, status):
    head = b"HTTP/1.1 %d X\r\nContent-Length: 9\r\nETag: a \r\n\r\n" % status
    async with serving(head) as (server, client):
        for _ in range(2):
            response = await client.request(method, server.url)
            assert (response.content, response.headers["etag"]) == (b"", "a")


async def test_a_body_of_unknown_length_arrives_whole():
    async def parts():
        for part in (b"one ", b"", b"x" * 70_000):
            yield part

    async def echo(request):
        return web.Response(body=await request.read())

    server = LoopbackServer()
    server.app.router.add_post("/", echo)
    async with server, http.client(20) as client:
        assert (await client.post(server.url, content=parts())).content == b"one " + b"x" * 70_000


@pytest.mark.parametrize(
    ("method", "header"),
    [
        ("GET", {"a": "b\r\nc: d"}),
        ("GET", {"a": "b\nc: d"}),
        ("GET", {"c: d\r\na": "b"}),
        ("GET / HTTP/1.1\r\nc:", {}),
    ],
)
async def test_a_header_cannot_add_another(method, header):
    async with serving(OK) as (server, client):
        with pytest.raises(httpx.LocalProtocolError):
            await client.request(method, server.url, headers=header)
        assert not server.requests


@pytest.mark.parametrize(
    ("header", "body"),
    [
        ({"Content-Length": "5"}, b""),
        ({"Content-Length": "1"}, b"more"),
        ({"Content-Length": "-1"}, b""),
        ({"Transfer-Encoding": "identity"}, b""),
    ],
)
async def test_a_wrong_length_is_refused_and_spoils_no_later_request(header, body):
    async with serving(OK) as (server, client):
        with pytest.raises(httpx.LocalProtocolError, match="wrong length"):
            await client.request("GET", server.url, headers=header, content=body)
        assert ((await client.get(server.url)).text, server.requests) == ("ok", 1)


async def test_a_switch_to_another_protocol_is_an_error():
    async with serving(b"HTTP/1.1 101 Switching Protocols\r\n\r\nbinary") as (server, client):
        with pytest.raises(httpx.RemoteProtocolError, match="another protocol"):
            await client.get(server.url, headers={"Connection": "upgrade", "Upgrade": "websocket"})


@pytest.mark.parametrize("addresses", [1, 2])
async def test_a_closed_port_is_named_in_words(addresses, monkeypatch):
    with socket.socket() as first, socket.socket() as second:
        found = []
        for unused in (first, second)[:addresses]:
            unused.bind(("127.0.0.1", 0))
            found.append((socket.AF_INET, socket.SOCK_STREAM, 0, "", unused.getsockname()))
        monkeypatch.setattr(socket, "getaddrinfo", lambda *_: found)
        async with http.client(20) as client:
            with pytest.raises(httpx.ConnectError, match=r"^it refuses the connection$"):
                await client.get("http://localhost")


@pytest.fixture
def own_tls(tmp_path, monkeypatch):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("own.example").configure_cert(context)
    context.set_alpn_protocols(["http/1.1"])
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    certificates.tls.cache_clear()
    yield context
    certificates.tls.cache_clear()


async def test_at_a_given_address_the_certificate_must_be_the_names(own_tls):
    size = 3 * direct.MAX_UNREAD_BYTES
    answer = sending(b"HTTP/1.0 200 OK\r\n\r\n" + bytes(size), close)
    async with serving(answer, own_tls) as (server, client):
        there = {"address": ("127.0.0.1", server.port)}
        assert len((await client.get("https://own.example", extensions=there)).content) == size
        with pytest.raises(httpx.ConnectError, match=r"not trusted \(Hostname mismatch"):
            await client.get("https://other.example", extensions=there)


@pytest.mark.parametrize(("for_http", "protocol"), [(True, "http/1.1"), (False, None)])
async def test_only_a_handshake_for_http_names_it(own_tls, for_http, protocol):
    async with serving(OK, own_tls) as (server, _):
        context = certificates.tls(for_http=for_http)
        _, writer = await asyncio.open_connection(
            "127.0.0.1", server.port, ssl=context, server_hostname="own.example"
        )
        assert writer.get_extra_info("ssl_object").selected_alpn_protocol() == protocol
        writer.transport.abort()
