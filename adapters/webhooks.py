"""Takes `POST /hooks/NAME`, and answers 202 only once the event is stored."""

import asyncio
import hmac
import logging
import math
from collections.abc import Awaitable, Callable
from contextlib import closing
from urllib.parse import parse_qs, urlsplit

from aiohttp import web

from adapters.notify import signature
from bot.chat import Hook, TryLater
from bot.config import WebhooksConfig

log = logging.getLogger(__name__)

MAX_BODY_BYTES = 2**20
MAX_REQUESTS = 32  # requests whose bodies are being read at once
MAX_CONNECTIONS = 128
READ_SECONDS = 10  # for the headers, and again for the body; GitHub itself gives up after ten
MAX_HEADER_CHARACTERS = 256
RETRY_SECONDS = 30


async def serve(
    config: WebhooksConfig, accept: Callable[[Hook], Awaitable[bool]], health: Callable[[str], None]
) -> None:
    """Listen until cancelled. If listening is impossible, tell `health` why and return."""
    if not config.secret.strip():
        return health("Webhooks are off: set webhooks.secret, or anyone could wake a loop.")
    if not (address := _host_and_port(config.listen)):
        return health(f"Webhooks are off: “{config.listen}” is not like 127.0.0.1:8787.")
    app = web.Application(client_max_size=MAX_BODY_BYTES)
    handler = _Handler(config.secret, accept)
    app.router.add_post("/hooks/{name}", handler.handle)
    # A compressed body stays as it is: a small one could unpack to any size.
    runner = web.AppRunner(app, access_log=None, auto_decompress=False, shutdown_timeout=1)
    await runner.setup()
    try:
        assert runner.server
        handlers, connections = runner.server, set[_Connection]()
        server = await asyncio.get_running_loop().create_server(
            lambda: _Connection(handlers(), connections), *address
        )
    except OSError as failure:
        health(f"Webhooks are off: cannot listen on {config.listen}: {failure.strerror}.")
    else:
        with closing(server):
            health("")
            await asyncio.Event().wait()
    finally:
        await runner.cleanup()


def _host_and_port(listen: str) -> tuple[str, int] | None:
    """With no host, only this machine can connect."""
    typed = listen.strip()
    try:
        parts = urlsplit(f"//:{typed}" if typed.isdecimal() else f"//{typed}")
        return (parts.hostname or "127.0.0.1", parts.port) if parts.port else None
    except ValueError:
        return None


class _Connection(asyncio.Protocol):
    """Bounds how many connections are open and for how long, which aiohttp leaves to a proxy."""

    def __init__(self, handler: asyncio.Protocol, open_connections: set[_Connection]) -> None:
        self._handler, self._open = handler, open_connections
        self._deadline: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        if len(self._open) >= MAX_CONNECTIONS:
            transport.close()
            return
        self._open.add(self)
        self._deadline = asyncio.get_running_loop().call_later(2 * READ_SECONDS, transport.close)
        self._handler.connection_made(transport)

    def data_received(self, data: bytes) -> None:
        self._handler.data_received(data)

    def connection_lost(self, exc: Exception | None) -> None:
        if self._deadline:
            self._deadline.cancel()
            self._open.discard(self)
            self._handler.connection_lost(exc)


class _Handler:
    def __init__(self, secret: str, accept: Callable[[Hook], Awaitable[bool]]) -> None:
        self._secret, self._accept = secret, accept
        self._reading = asyncio.Semaphore(MAX_REQUESTS)

    async def handle(self, request: web.Request) -> web.Response:
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        bearer = scheme.lower() == "bearer" and _equal_secret(token.strip(), self._secret)
        signed = request.headers.get("X-Hub-Signature-256", "")
        if not (bearer or signed):
            return _unauthorized()
        if self._reading.locked():
            return _reply(429, "Too many requests at once.", retry=1)
        try:
            if (request.content_length or 0) > MAX_BODY_BYTES:
                raise web.HTTPRequestEntityTooLarge(MAX_BODY_BYTES, request.content_length or 0)
            async with self._reading, asyncio.timeout(READ_SECONDS):
                body = await request.read()
        except web.HTTPRequestEntityTooLarge:
            return _reply(413, f"A body is at most {MAX_BODY_BYTES:,} bytes.")
        except TimeoutError, ConnectionError:
            return _reply(408, f"The body did not arrive within {READ_SECONDS} s.")
        if not (bearer or _equal_secret(signed, signature(self._secret, body))):
            return _unauthorized()
        if request.headers.get("Content-Encoding", "identity").lower() != "identity":
            return _reply(415, "Send the body uncompressed.")
        return await self._store(_hook(request, body))

    async def _store(self, hook: Hook) -> web.Response:
        if max(map(len, (hook.name, hook.delivery, hook.event))) > MAX_HEADER_CHARACTERS:
            return _reply(400, f"A name or id is at most {MAX_HEADER_CHARACTERS} characters.")
        try:
            accepted = await self._accept(hook)
        except TryLater as full:
            return _reply(429, str(full), retry=full.after or RETRY_SECONDS)
        except Exception:
            log.exception("A webhook could not be stored")
            return _reply(503, "The event could not be stored.", retry=RETRY_SECONDS)
        return _reply(202, "Accepted.") if accepted else _reply(404, "No trigger takes that name.")


def _equal_secret(given: str, wanted: str) -> bool:
    return hmac.compare_digest(given.encode(errors="surrogateescape"), wanted.encode())


def _hook(request: web.Request, body: bytes) -> Hook:
    def header(name: str) -> str:
        return request.headers.get(name, "").encode(errors="replace").decode()

    text = body.decode(errors="replace")
    # GitHub's form has the JSON in one field. `curl -d` gives any body this content type.
    if request.content_type == "application/x-www-form-urlencoded" and text.startswith("payload="):
        text = parse_qs(text, keep_blank_values=True)["payload"][0]
    delivery = header("X-GitHub-Delivery") or header("Idempotency-Key")
    return Hook(request.match_info["name"], delivery, header("X-GitHub-Event"), text)


def _unauthorized() -> web.Response:
    response = _reply(401, "Send the secret as a bearer token, or sign with X-Hub-Signature-256.")
    response.headers["WWW-Authenticate"] = "Bearer"
    return response


def _reply(status: int, text: str, retry: float = 0) -> web.Response:
    headers = {"Retry-After": str(math.ceil(retry))} if retry else {}
    response = web.Response(status=status, text=text + "\n", headers=headers)
    response.force_close()  # one request to a connection, so that its deadline cuts off no other
    return response
