"""HTTP/1.1 as bytes: the head of a request, and a response, which httptools parses."""

import re

import httptools
import httpx

MAX_HEAD_BYTES = 100 * 2**10  # also between two parts of a body
WRONG_LENGTH = "the request's headers give the wrong length for its body"

_TOKEN = rb"[-!#$%&'*+.^_`|~0-9a-zA-Z]+"
_REQUEST_LINE = re.compile(_TOKEN + rb" [!-~]+ HTTP/1\.1")
_NAME, _NOT_IN_VALUE = re.compile(_TOKEN), re.compile(rb"[\0\r\n]")
_HEAD_END = re.compile(rb"\n\r?\n")
_INTERIM_HEADS = re.compile(rb"(?:HTTP/\d\.\d 1(?!01)\d\d.*\n(?:[^\r\n].*\n)*+\r?\n)*+")


def head_of(request: httpx.Request) -> tuple[bytes, int | None]:
    """With the length that it states for the body, or None if that is sent in chunks."""
    framing = []
    lines = [b"%s %s HTTP/1.1" % (request.method.encode(), request.url.raw_path)]
    if not _REQUEST_LINE.fullmatch(lines[0]):
        raise httpx.LocalProtocolError("the request's method or path is not valid")
    for name, value in request.headers.raw:
        if not _NAME.fullmatch(name) or _NOT_IN_VALUE.search(value):
            raise httpx.LocalProtocolError(f"the header {name.decode('latin-1')!r} is not valid")
        lines.append(b"%s: %s" % (name, value))
        if (key := name.lower()) in (b"content-length", b"transfer-encoding"):
            framing.append((key, value))
    head = b"\r\n".join((*lines, b"\r\n"))
    match framing:
        case []:
            return head, 0
        case [(b"content-length", length)] if length.isdigit():
            return head, int(length)
        case [(b"transfer-encoding", b"chunked")]:
            return head, None
    raise httpx.LocalProtocolError(WRONG_LENGTH)


def _tidied(head: bytes) -> bytes:
    """Browsers accept spaces at a line's end and a length that is stated twice. The parser does
    not."""
    lines, lengths = [], set[bytes]()
    for line in filter(None, map(bytes.rstrip, head.split(b"\n"))):
        if line[:15].lower() == b"content-length:":
            lengths.update(each.strip() for each in line[15:].split(b","))
        else:
            lines.append(line)
    return b"\r\n".join((*lines, *(b"content-length: " + each for each in lengths), b"\r\n"))


class _Surplus(Exception):
    """The server has sent more than one response."""


class ResponseReader:
    """Reads one response. Interim ones, such as 103, are passed over."""

    def __init__(self, method: str) -> None:
        self.status = 0  # set once the head is whole
        self.headers: list[tuple[bytes, bytes]] = []
        self.body: list[bytes] = []  # the parts that have come, for the caller to take
        self.is_whole = False
        self.keeps_alive = False  # the connection can take another request
        self._has_body = method != "HEAD"
        self._head: bytes | None = b""  # what has come of it; None once the parser has it
        self._since_body = 0  # bytes
        self._parser = httptools.HttpResponseParser(self)
        self._parser.set_dangerous_leniencies(  # the dangers are those of a server or a proxy
            lenient_headers=True,
            lenient_version=True,
            lenient_chunked_length=True,
            lenient_optional_cr_before_lf=True,
            lenient_spaces_after_chunk_size=True,
        )

    def feed(self, data: bytes) -> None:
        if self.is_whole:
            self.keeps_alive = False
            return
        self._since_body += len(data)
        try:
            self._parse(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade) as error:
            if not self.is_whole:
                raise httpx.RemoteProtocolError(f"the answer is not valid HTTP: {error}") from None
            self.keeps_alive = False
        if self.is_whole:
            del self._parser  # it refers to this object, so only a collection would free the two
        elif self._since_body > MAX_HEAD_BYTES:
            raise httpx.RemoteProtocolError("the answer's headers are too long")

    def feed_end(self) -> None:
        """The server has closed the connection cleanly, which ends a body of no stated length."""
        self.keeps_alive = False
        if self.is_whole:
            return
        if self._head == b"":
            raise httpx.RemoteProtocolError("the server closed the connection with no answer")
        headers = httpx.Headers(self.headers)
        is_chunked = "chunked" in headers.get("transfer-encoding", "").lower()
        if not self.status or is_chunked or "content-length" in headers:
            raise httpx.RemoteProtocolError("the server closed the connection in mid-answer")
        self.is_whole = True

    def _parse(self, data: bytes) -> None:
        start = 0
        if self._head is not None:
            data = self._head + data
            if interim := _INTERIM_HEADS.match(data):
                data = self._head = data[interim.end() :]
            if not b"HTTP/".startswith(data[:5]):
                raise httpx.RemoteProtocolError("the answer is not HTTP")
            if not (end := _HEAD_END.search(data, 0, MAX_HEAD_BYTES)):
                return
            if data[9:12] == b"101":
                raise httpx.RemoteProtocolError("the server switched to another protocol")
            self._head, start = None, end.end()
            self._parser.feed_data(_tidied(data[:start]))
        self._parser.feed_data(memoryview(data)[start:])

    # What the parser calls

    def on_message_begin(self) -> None:
        if self.is_whole:
            raise _Surplus

    def on_header(self, name: bytes, value: bytes) -> None:
        if not self.status:  # the rest are trailers
            self.headers.append((name, value))

    def on_headers_complete(self) -> None:
        self.status, self.is_whole = self._parser.get_status_code(), not self._has_body

    def on_body(self, part: bytes) -> None:
        self._since_body = 0
        if self._has_body:
            self.body.append(part)

    def on_message_complete(self) -> None:
        self.is_whole, self.keeps_alive = True, self._parser.should_keep_alive()
