"""Sends requests to a model's server, and turns each failure into a `ModelError`."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from typing import Any

import httpx
import msgspec
from httpx_sse import EventSource

from bot import http
from bot.config import ModelConfig
from bot.http.pool import BROKEN
from bot.models.failures import RanOn, classify, key_advice
from bot.models.inline import runs_on, while_streaming
from bot.models.messages import ModelError, ModelOutage, OnLost, OnText, Request
from bot.models.presets import host_of, is_hosted
from bot.models.wire import ErrorEvent, Wire

CONNECT_SECONDS = 10
MAX_REPLY_BYTES = 32 * 2**20  # a streamed token takes about 300
MAX_EXAMINED_CHARACTERS = 30_000  # past these, a reply is not looked at until it ends
EVENTS_BETWEEN_CHECKS = 16
MAX_ERROR_BYTES = 16 * 2**10
_JSON = {"content-type": "application/json"}


class Transport:
    def __init__(self, timeout: float) -> None:
        """`timeout` is the longest silence, before the reply or inside it."""
        self._timeout = httpx.Timeout(timeout, connect=min(timeout, CONNECT_SECONDS))
        self._client = http.client(self._timeout)

    async def stream(self, wire: Wire, request: Request, on_text: OnText, on_lost: OnLost) -> None:
        """Fill `wire.partial` with the answer to a request."""
        model, body = wire.model, msgspec.json.encode(wire.body(request))
        headers = wire.headers | _JSON
        try:
            async with self._open(
                model, "POST", wire.path, headers=headers, content=body
            ) as response:
                await _read_events(wire, request, response, on_text)
        except (ModelError, asyncio.CancelledError) as error:
            # A model that is still thinking has sent nothing yet, and is billed all the same.
            was_waiting = isinstance(
                error.__cause__ or error, httpx.ReadTimeout | asyncio.CancelledError
            )
            if wire.partial.events or was_waiting:
                on_lost(wire.lost_usage(request))
            raise

    async def fetch[T](
        self, model: ModelConfig, method: str, path: str, result_type: type[T], **options: Any
    ) -> T:
        """Make a plain request, and read its JSON as `result_type`."""
        async with self._open(model, method, path, **options) as response:
            body = b"".join([chunk async for chunk in _bounded(model, response)])
        try:
            return msgspec.json.decode(body, type=result_type)
        except msgspec.DecodeError as error:
            raise _unreadable(model, error) from error

    async def aclose(self) -> None:
        await self._client.aclose()

    @asynccontextmanager
    async def _open(
        self, model: ModelConfig, method: str, path: str, **options: Any
    ) -> AsyncIterator[httpx.Response]:
        host = host_of(model)
        if is_hosted(model) and not (model.api_key or model.headers):
            raise ModelError(f"There is no API key for {model.provider}. {key_advice(model)}")
        try:
            request = self._client.build_request(method, model.base_url + path, **options)
            try:
                response = await self._client.send(request, stream=True)
            except BROKEN:  # a server may close an idle connection just as it is used again
                response = await self._client.send(request, stream=True)
            async with aclosing(response):
                if not response.is_success:
                    body = await _error_body(response)
                    raise classify(model, response.status_code, body, response.headers)
                yield response
        except httpx.InvalidURL as error:
            raise ModelError(f"The model's base_url is not a valid address: {error}") from error
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            raise ModelOutage(f"Cannot connect to {host}: {str(error) or 'timed out'}") from error
        except httpx.TimeoutException as error:
            raise ModelOutage(f"{host} sent nothing for {self._timeout.read:g} seconds.") from error
        except httpx.RequestError as error:
            raise ModelOutage(f"The connection to {host} broke. {error}".strip()) from error


async def _read_events(
    wire: Wire, request: Request, response: httpx.Response, on_text: OnText
) -> None:
    """Reading on past the last event is what frees the connection for the next call."""
    model, partial, shown = wire.model, wire.partial, ""
    async for event in _events(model, response):
        try:
            wire.read(event)
        except ErrorEvent as error:
            raise classify(model, None, str(error)[:MAX_ERROR_BYTES], {}) from None
        except (msgspec.DecodeError, LookupError, TypeError) as error:
            raise _unreadable(model, error) from error
        partial.events += 1
        if len(partial.text) > MAX_EXAMINED_CHARACTERS:
            continue
        if shown != (shown := while_streaming(partial.text)):
            on_text(shown)
        is_due = not (partial.events % EVENTS_BETWEEN_CHECKS or partial.calls or partial.ended)
        if is_due and runs_on(partial.text, request, must_call=wire.requires_call(request)):
            if wire.to_message(request).calls:
                return
            raise RanOn(f"{model.name} did not call a tool when it had to.")
    if not partial.ended:
        raise ModelOutage(f"The reply from {host_of(model)} was cut short.")


async def _events(model: ModelConfig, response: httpx.Response) -> AsyncIterator[str]:
    """The data of each event. A reply that is not streamed is one event."""
    chunks = _bounded(model, response)
    content_type = response.headers.get("content-type", "")
    bounded = httpx.Response(200, headers={"content-type": content_type}, content=chunks)
    if "text/event-stream" in content_type:
        async for event in EventSource(bounded).aiter_sse():
            if event.data:
                yield event.data
    else:
        await bounded.aread()
        yield bounded.text


async def _bounded(model: ModelConfig, response: httpx.Response) -> AsyncIterator[bytes]:
    size = 0
    async for chunk in response.aiter_bytes():
        size += len(chunk)
        if size > MAX_REPLY_BYTES:
            raise ModelError(
                f"The reply from {host_of(model)} ran past {MAX_REPLY_BYTES >> 20} MB and was "
                "dropped. Ask for less at a time."
            )
        yield chunk


async def _error_body(response: httpx.Response) -> str:
    body = b""
    async for chunk in response.aiter_bytes():
        body += chunk
        if len(body) > MAX_ERROR_BYTES:
            break
    return body[:MAX_ERROR_BYTES].decode(errors="replace")


def _unreadable(model: ModelConfig, error: Exception) -> ModelError:
    return ModelError(
        f"{host_of(model)} did not answer like a model's API ({error}). Check provider and "
        "base_url in config.yaml; the address usually ends in /v1."
    )
