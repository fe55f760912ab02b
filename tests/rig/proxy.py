"""An HTTP or SOCKS 5 proxy that takes every name under `.example` to this machine."""

import asyncio
import base64
import struct
from contextlib import suppress
from urllib.parse import urlsplit

from bot.workspace.sandbox.proxy import relay


class FakeProxy:
    """With `tls` it also ends TLS for the plain stand-in behind it."""

    def __init__(self, scheme="http", login="", tls=None):
        self.scheme, self.login, self.tls = scheme, login, tls
        self.hosts = []
        self.hangs = False
        self._tasks = set()

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._accept, "127.0.0.1", 0)
        self.port = self._server.sockets[0].getsockname()[1]
        self.url = f"{self.scheme}://{self.login and self.login + '@'}127.0.0.1:{self.port}"
        return self

    async def __aexit__(self, *_):
        self._server.close()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _accept(self, reader, writer):
        self._tasks.add(task := asyncio.create_task(self._serve(reader, writer)))
        task.add_done_callback(lambda _: writer.close())

    async def _serve(self, reader, writer):
        if self.hangs:
            await asyncio.Event().wait()
        with suppress(OSError, EOFError):
            greet = self._http if self.scheme == "http" else self._socks
            host, port, head = await greet(reader, writer)
            self.hosts.append(host)
            if not host.endswith(".example"):
                return
            if self.tls and not head:
                await writer.start_tls(self.tls)
            server = await asyncio.open_connection("127.0.0.1", port)
            server[1].write(head)
            await relay((reader, writer), server)

    async def _http(self, reader, writer):
        head = await reader.readuntil(b"\r\n\r\n")
        if base64.b64encode(self.login.encode()) not in head:
            writer.write(b"HTTP/1.1 407 Proxy Authentication Required\r\nContent-Length: 0\r\n\r\n")
            raise EOFError
        method, target, _ = head.decode().split(maxsplit=2)
        if method == "CONNECT":
            writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
            target, head = f"//{target}", b""
        return urlsplit(target).hostname, urlsplit(target).port, head

    async def _socks(self, reader, writer):
        async def counted():
            return (await reader.readexactly((await reader.readexactly(1))[0])).decode("latin-1")

        await reader.readexactly(1)
        await counted()
        writer.write(b"\5\2" if self.login else b"\5\0")
        if self.login:
            await reader.readexactly(1)
            is_known = f"{await counted()}:{await counted()}" == self.login
            writer.write(b"\1\0" if is_known else b"\1\1")
        assert await reader.readexactly(4) == b"\5\1\0\3", "the proxy must be given the name"
        host, (port,) = await counted(), struct.unpack(">H", await reader.readexactly(2))
        writer.write(b"\5\0\0\1" + bytes(6))
        return host, port, b""
