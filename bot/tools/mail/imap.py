"""Connects and signs in to an IMAP server, and sends it commands (RFC 3501).

imaplib blocks, cannot be cancelled, and takes one non-ASCII word in a search at most.
"""

import asyncio
import re
import secrets
import socket
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from bot import certificates, proxies
from bot.addresses import host_and_port
from bot.config import MailConfig
from bot.markup import shorten
from bot.tools.mail import providers
from bot.tools.tool import ToolError

CONNECT_SECONDS = 20
SECONDS = 120  # for all that is done on one connection
TLS_PORT, PLAIN_PORT, BRIDGE_PORT = 993, 143, 1143
MAX_LINE_BYTES = 20_000_000  # a search's result is one line
MAX_REPLY_BYTES = 80_000_000

Word = bytes | str  # of a command: bytes are the protocol's own words, and a str is any text
Value = bytes | list["Value"]

_TOKEN = re.compile(rb'[()]|"(?:\\.|[^"\\])*"|(?:[^\s()"\[]|\[[^\]]*\]?)+')
_LITERAL = re.compile(rb"\{(\d{1,10})\}\r?\n\Z")


class Rejected(ToolError):
    """The server answered NO or BAD. `said` has its own words."""

    def __init__(self, said: str) -> None:
        super().__init__(f"The mail server refused: {said}")
        self.said = said


class Connection:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer
        self._room = MAX_REPLY_BYTES

    async def greeting(self) -> None:
        if not (line := await self._reader.readuntil()).startswith(b"* OK"):
            raise ConnectionError(f"it is not ready for IMAP, and said: {_words(line)}")

    async def command(self, *words: Word) -> list[list[Value]]:
        """Return the untagged responses, each without its `*`."""
        self._room = MAX_REPLY_BYTES
        # Nobody can guess it, and so slip in its answer while the line is not yet encrypted.
        pending = tag = b"K%06X" % secrets.randbits(24)
        responses: list[list[Value]] = []
        for word in words:
            # No space follows an opening parenthesis or precedes a closing one.
            pending += b"" if pending.endswith(b"(") or word == b")" else b" "
            if isinstance(word, bytes):
                pending += word
            elif word.isascii() and word.isprintable():
                pending += b'"%s"' % re.sub(rb'(["\\])', rb"\\\1", word.encode())
            else:
                self._writer.write(b"%s{%d}\r\n" % (pending, len(word.encode())))
                responses += await self._responses(tag, is_unfinished=True)
                self._writer.write(word.encode())
                pending = b""
        self._writer.write(pending + b"\r\n")
        return responses + await self._responses(tag)

    async def capabilities(self) -> list[Value]:
        return [word for response in await self.command(b"CAPABILITY") for word in response]

    async def start_tls(self, host: str) -> None:
        try:
            await self.command(b"STARTTLS")
        except Rejected:
            raise ConnectionError("it offers no encryption, so no password was sent") from None
        context = await asyncio.to_thread(certificates.tls, for_http=False)
        await self._writer.start_tls(context, server_hostname=host)

    def close(self) -> None:
        if not self._writer.is_closing():
            self._writer.write(b"K0 LOGOUT\r\n")
        self._writer.transport.abort()

    async def _responses(self, tag: bytes, is_unfinished: bool = False) -> list[list[Value]]:
        """Read until the command ends, or the server asks for the rest of an unfinished one."""
        responses, ends = [], (tag + b" ", *[b"+"] * is_unfinished)
        while not (line := await self._line()).startswith(ends):
            if line.upper().startswith(b"* BYE"):
                raise ConnectionError(f"it hung up, and said: {_words(line[5:])}")
            responses.append((await self._values(line))[1:])
        if line.startswith(tag) and not line.upper().startswith(tag + b" OK"):
            raise Rejected(_words(line.split(maxsplit=2)[-1]))
        return responses

    async def _values(self, line: bytes) -> list[Value]:
        """Parse a response that starts with this line. Parentheses give nested lists."""
        if line.upper().startswith(b"* SEARCH"):  # it can be long, and holds only numbers
            return [*line.split()]
        lists: list[list[Value]] = [[]]
        while True:
            literal = _LITERAL.search(line)
            for token in _TOKEN.findall(line[: literal.start()] if literal else line):
                if token == b"(":
                    lists.append([])
                    lists[-2].append(lists[-1])
                elif token == b")":
                    lists = lists[:-1] or lists
                else:
                    is_quoted = token.startswith(b'"')
                    lists[-1].append(re.sub(rb"\\(.)", rb"\1", token[1:-1]) if is_quoted else token)
            if not literal:
                return lists[0]
            self._spend(int(literal[1]))
            lists[-1].append(await self._reader.readexactly(int(literal[1])))
            line = await self._line()

    async def _line(self) -> bytes:
        self._spend(len(line := await self._reader.readuntil()))
        return line

    def _spend(self, size: int) -> None:
        self._room -= size
        if self._room < 0:
            raise ConnectionError(f"it sent over {MAX_REPLY_BYTES // 10**6} MB")


@asynccontextmanager
async def signed_in(account: MailConfig) -> AsyncIterator[Connection]:
    """Any failure of the network, also within the block, becomes a `ToolError` that names it."""
    port = account.port or (TLS_PORT if account.security in ("auto", "tls") else PLAIN_PORT)
    opened: list[Connection] = []
    try:
        async with asyncio.timeout(CONNECT_SECONDS) as deadline:
            connection = await _connect(account, port, opened)
            await _sign_in(connection, account)
            deadline.reschedule(asyncio.get_running_loop().time() + SECONDS)
            yield connection
    except (OSError, EOFError, UnicodeError, asyncio.LimitOverrunError) as error:
        where = host_and_port(account.host, port)
        raise ToolError(f"The mail server {where} cannot be read: {_explain(error)}.") from None
    finally:
        for each in opened:
            each.close()


async def _connect(account: MailConfig, port: int, opened: list[Connection]) -> Connection:
    host, security = account.host, account.security

    async def dial(*, with_tls: bool) -> Connection:
        opened.append(Connection(*await _open(host, port, with_tls=with_tls)))
        await opened[-1].greeting()
        return opened[-1]

    if security == "tls" or (security == "auto" and port == TLS_PORT):
        return await dial(with_tls=True)
    if security == "auto" and port not in (PLAIN_PORT, BRIDGE_PORT):
        try:
            return await dial(with_tls=True)
        except ssl.SSLCertVerificationError:
            raise
        except ssl.SSLError, ConnectionResetError:  # it greets in plain text
            pass
    connection = await dial(with_tls=False)
    if security == "auto" and proxies.is_loopback(host):
        # A bridge has a certificate of its own making, and nobody can listen in on loopback.
        security = "starttls" if b"LOGINDISABLED" in await connection.capabilities() else "plain"
    if security != "plain":
        await connection.start_tls(host)
    return connection


async def _open(
    host: str, port: int, *, with_tls: bool
) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
    context = await asyncio.to_thread(certificates.tls, for_http=False) if with_tls else None
    name = host if with_tls else None
    if proxy := proxies.proxy_for(f"//{host_and_port(host, port)}"):
        tunnel = await proxies.tunnel(proxy, host, port)
        return await asyncio.open_connection(
            sock=tunnel, ssl=context, server_hostname=name, limit=MAX_LINE_BYTES
        )
    return await asyncio.open_connection(
        host, port, ssl=context, limit=MAX_LINE_BYTES, happy_eyeballs_delay=0.25
    )


async def _sign_in(connection: Connection, account: MailConfig) -> None:
    try:
        await connection.command(b"LOGIN", account.user, account.password)
    except Rejected as error:
        said = error.said.replace(account.password, "…").rstrip(".")
        if "[UNAVAILABLE]" in said:  # RFC 5530: the password may well be right
            raise ConnectionError(f"it is out of service, and said: {said}") from None
        advice = providers.advice_for(account.host, account.port)
        cause = f"The mail server {account.host} did not accept the user name or password ({said})."
        raise ToolError(f"{cause} {advice}") from None
    if b"ID" in await connection.capabilities():  # NetEase opens no folder for a nameless client
        with suppress(Rejected):
            await connection.command(b'ID ("name" "keepat")')


def _explain(error: Exception) -> str:
    match error:
        case TimeoutError():
            return "it did not answer in time"
        case socket.gaierror() | UnicodeError():
            return "its name was not found"
        case ConnectionRefusedError():
            return "it refused the connection. Check that it is running, and the port"
        case ssl.SSLCertVerificationError():
            why = error.verify_message.rstrip(".")
            return f"its certificate is not trusted ({why}). SSL_CERT_FILE can name your own"
        case ssl.SSLError():
            return "it does not speak TLS on this port. Check the port and `security`"
        case EOFError() | ConnectionResetError():
            return "it closed the connection"
    return str(error).rstrip(".")


def _words(line: bytes) -> str:
    return shorten(line.decode(errors="replace"), 200)
