"""One HTTP/1.1 connection with no proxy, which h11 speaks over asyncio.

httpx's own transport also uses h11, but through httpcore and anyio. Those more than double a
request's CPU, and loading them costs 3 MB and 50 ms.
"""

import asyncio
import asyncio.sslproto
import errno
from collections.abc import AsyncIterator
from typing import cast

import h11
import httpx

from bot.certificates import tls

MAX_HEAD_BYTES = 100 * 2**10
MAX_UNREAD_BYTES = 2**20  # past these, the server has to wait for the body's reader
LARGE_WRITE_BYTES = 2**16  # other tasks get a turn after one

asyncio.sslproto.SSLProtocol.max_size = 2**15  # each TLS connection's buffer, 256 KB by default


class DirectConnection(asyncio.Protocol):
    """It connects at its first request, to the given host and port or else to the URL's."""

    def __init__(self, host: str = "", port: int | None = None) -> None:
        self._host, self._port = host, port
        self._http = h11.Connection(h11.CLIENT, max_incomplete_event_size=MAX_HEAD_BYTES)
        self._transport: asyncio.Transport | None = None
        self._error: Exception | None = None  # that the connection was lost with
        self._unread = 0
        self._readable, self._writable = asyncio.Event(), asyncio.Event()
        self._writable.set()

    @property
    def is_reusable(self) -> bool:
        """Whether the last response was read whole, and the server has done nothing since."""
        is_untouched = self._http.trailing_data == (b"", False) and not self._error
        return self._http.our_state is h11.IDLE and is_untouched

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        timeouts = request.extensions.get("timeout", {})
        if not self._transport:
            await self._connect(request.url, timeouts.get("connect"))
        try:
            await self._send(request, timeouts.get("write"))
        except h11.LocalProtocolError as error:
            raise httpx.LocalProtocolError(str(error)) from error
        while not isinstance(head := await self._next_event(timeouts.get("read")), h11.Response):
            if head is h11.PAUSED:  # Any other event is an interim response, such as 103.
                raise httpx.RemoteProtocolError("the server switched to another protocol")
        return httpx.Response(
            head.status_code,
            headers=head.headers.raw_items(),
            stream=_Chunks(self._body(timeouts.get("read"))),
        )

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

    async def _send(self, request: httpx.Request, seconds: float | None) -> None:
        """A server that refuses a body may answer and close before it has all of it."""
        assert self._transport
        assert isinstance(request.stream, httpx.AsyncByteStream)
        target, headers = request.url.raw_path, request.headers.raw
        head = h11.Request(method=request.method, target=target, headers=headers)
        unsent = self._http.send(head)
        async for chunk in request.stream:
            if self._transport.is_closing():
                return
            if chunk:
                self._transport.write(unsent + self._http.send(h11.Data(chunk)))
                unsent = b""
            if not self._writable.is_set():
                await _wait(self._writable, seconds, httpx.WriteTimeout)
            elif len(chunk) >= LARGE_WRITE_BYTES:
                await asyncio.sleep(0)
        self._transport.write(unsent + self._http.send(h11.EndOfMessage()))

    async def _body(self, seconds: float | None) -> AsyncIterator[bytes]:
        while isinstance(event := await self._next_event(seconds), h11.Data):
            yield bytes(event.data)
        if self._http.our_state is self._http.their_state is h11.DONE:
            self._http.start_next_cycle()
            assert self._transport
            self._transport.resume_reading()  # to notice when the server closes it

    async def _next_event(self, seconds: float | None) -> object:
        assert self._transport
        try:
            while (event := self._http.next_event()) is h11.NEED_DATA:
                if self._error:
                    raise httpx.ReadError(_in_words(self._error)) from self._error
                self._unread = 0
                self._transport.resume_reading()
                self._readable.clear()
                await _wait(self._readable, seconds, httpx.ReadTimeout)
        except h11.RemoteProtocolError as error:
            is_silent = self._http.trailing_data == (b"", True) and "Closed" in str(error)
            cause = "the server closed the connection with no answer" if is_silent else str(error)
            raise httpx.RemoteProtocolError(cause) from error
        return event

    # What asyncio calls

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self._http.receive_data(data)
        self._readable.set()
        self._unread += len(data)
        if self._transport and self._unread > MAX_UNREAD_BYTES:
            self._transport.pause_reading()

    def connection_lost(self, exc: Exception | None) -> None:
        """Only a clean close may end a body that has no stated length."""
        self._error = exc
        if not exc:
            self._http.receive_data(b"")
        self._readable.set()
        self._writable.set()

    def pause_writing(self) -> None:
        self._writable.clear()

    def resume_writing(self) -> None:
        self._writable.set()


class _Chunks(httpx.AsyncByteStream):
    def __init__(self, chunks: AsyncIterator[bytes]) -> None:
        self._chunks = chunks

    def __aiter__(self) -> AsyncIterator[bytes]:
        return self._chunks


async def _wait(
    event: asyncio.Event, seconds: float | None, timed_out: type[httpx.TimeoutException]
) -> None:
    try:
        async with asyncio.timeout(seconds):
            await event.wait()
    except TimeoutError:
        raise timed_out("") from None


def _in_words(error: Exception) -> str:
    """asyncio words a failed connection as its call. If a name has several addresses, it joins
    their errors into one text, with no `errno`."""
    text = str(error)
    if f"[Errno {errno.ECONNREFUSED}]" in text:
        return "it refuses the connection"
    return "it cannot be reached" if "Connect call failed" in text else text
