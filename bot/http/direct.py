"""One HTTP/1.1 connection with no proxy, over asyncio.

httpx's own transport goes through httpcore, anyio and h11. Those take several times a request's
CPU, and loading them costs 3 MB and 50 ms.
"""

import asyncio
import asyncio.sslproto
import errno
from collections.abc import AsyncIterator
from typing import cast

import httpx

from bot.certificates import tls
from bot.http.messages import WRONG_LENGTH, ResponseReader, head_of
from bot.pacing import note_work

MAX_UNREAD_BYTES = 2**20  # past these, the server has to wait for the body's reader
LARGE_WRITE_BYTES = 2**16  # other tasks get a turn after one

asyncio.sslproto.SSLProtocol.max_size = 2**15  # each TLS connection's buffer, 256 KB by default


class DirectConnection(asyncio.Protocol):
    """It connects at its first request, to the given host and port or else to the URL's."""

    def __init__(self, host: str = "", port: int | None = None) -> None:
        self._host, self._port = host, port
        self._transport: asyncio.Transport | None = None
        self._response: ResponseReader  # to the latest request
        self._error: httpx.TransportError | None = None  # after which nothing more is read
        self._is_sent = self._is_full = False  # the request; the buffer of what is to be sent
        self._unread = 0
        self._waiter: asyncio.Future[bool] | None = None

    @property
    def is_reusable(self) -> bool:
        """Whether the last exchange is whole, and the server has done nothing since."""
        response = self._response
        return self._is_sent and response.keeps_alive and not (response.body or self._error)

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        timeouts = request.extensions.get("timeout", {})
        self._response = response = ResponseReader(request.method)
        if not self._transport:
            await self._connect(request.url, timeouts.get("connect"))
        self._is_sent = await self._send(request, timeouts.get("write"))
        while not response.status:
            await self._read(timeouts.get("read"))
        body = _Chunks(self._body(response, timeouts.get("read")))
        return httpx.Response(response.status, headers=response.headers, stream=body)

    async def aclose(self) -> None:
        if self._transport:
            self._transport.abort()

    async def _connect(self, url: httpx.URL, seconds: float | None) -> None:
        name, is_tls = url.raw_host.decode(), url.scheme == "https"
        context = tls() if is_tls else None
        try:
            async with asyncio.timeout(seconds):
                await asyncio.get_running_loop().create_connection(
                    lambda: self,
                    self._host or name,
                    self._port or url.port or (443 if is_tls else 80),
                    ssl=context,
                    server_hostname=name if is_tls else None,
                    happy_eyeballs_delay=None if self._host else 0.25,
                )
        except TimeoutError as error:
            raise httpx.ConnectTimeout("") from error
        except (OSError, OverflowError, UnicodeError) as error:
            raise httpx.ConnectError(_in_words(error)) from error

    async def _send(self, request: httpx.Request, seconds: float | None) -> bool:
        """Whether all was sent. A server that refuses a body may answer and close before then."""
        assert self._transport
        assert isinstance(request.stream, httpx.AsyncByteStream)
        unsent, left = head_of(request)
        is_chunked = left is None
        async for chunk in request.stream:
            if self._transport.is_closing():
                return False
            if left is not None and (left := left - len(chunk)) < 0:
                break
            if chunk:
                framed = b"%x\r\n%s\r\n" % (len(chunk), chunk) if is_chunked else chunk
                self._transport.write(unsent + framed)
                unsent = b""
            while self._is_full:
                await self._wait(seconds, httpx.WriteTimeout)
            if len(chunk) >= LARGE_WRITE_BYTES:
                await asyncio.sleep(0)
        if left:  # the server would take a part of the next request for this one's, or the reverse
            raise httpx.LocalProtocolError(WRONG_LENGTH)
        self._transport.write(unsent + b"0\r\n\r\n" * is_chunked)
        return True

    async def _body(self, response: ResponseReader, seconds: float | None) -> AsyncIterator[bytes]:
        while response.body or not response.is_whole:
            if parts := response.body:
                response.body = []
                yield b"".join(parts)
            else:
                await self._read(seconds)
        self._resume_reading()  # to notice when the server closes the connection

    async def _read(self, seconds: float | None) -> None:
        if self._error:
            raise self._error
        self._resume_reading()
        await self._wait(seconds, httpx.ReadTimeout)

    def _resume_reading(self) -> None:
        assert self._transport
        self._unread = 0
        self._transport.resume_reading()

    async def _wait(self, seconds: float | None, timed_out: type[httpx.TimeoutException]) -> None:
        """Until the next call from asyncio."""
        loop = asyncio.get_running_loop()
        self._waiter = loop.create_future()
        timer = None if seconds is None else loop.call_later(seconds, self._wake, False)
        try:
            if not await self._waiter:
                raise timed_out("")
        finally:
            if timer:
                timer.cancel()

    def _wake(self, is_in_time: bool = True) -> None:
        if self._waiter and not self._waiter.done():
            self._waiter.set_result(is_in_time)

    # What asyncio calls

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        assert self._transport
        note_work()
        self._unread += len(data)
        if self._unread > MAX_UNREAD_BYTES:
            self._transport.pause_reading()
        try:
            self._response.feed(data)
        except httpx.RemoteProtocolError as error:
            self._error = error
            self._transport.abort()
        self._wake()

    def connection_lost(self, exc: Exception | None) -> None:
        if exc:
            self._error = httpx.ReadError(_in_words(exc))
            self._error.__cause__ = exc
        elif not self._error:
            try:
                self._response.feed_end()
            except httpx.RemoteProtocolError as error:
                self._error = error
        self.resume_writing()

    def pause_writing(self) -> None:
        self._is_full = True

    def resume_writing(self) -> None:
        self._is_full = False
        self._wake()


class _Chunks(httpx.AsyncByteStream):
    def __init__(self, chunks: AsyncIterator[bytes]) -> None:
        self._chunks = chunks

    def __aiter__(self) -> AsyncIterator[bytes]:
        return self._chunks


def _in_words(error: Exception) -> str:
    """asyncio words a failed connection as its call. If a name has several addresses, it joins
    their errors into one text, with no `errno`."""
    text = str(error)
    if f"[Errno {errno.ECONNREFUSED}]" in text:
        return "it refuses the connection"
    return "it cannot be reached" if "Connect call failed" in text else text
