"""Calls Discord's HTTP API, whatever state the gateway is in. A rate limit raises `TryLater`.

discord.py's own client sleeps through a rate limit, even after a message has gone out. That would
hold up the outbox's other chats, and the record that the message was sent.
"""

import contextlib
import json
import re
from collections.abc import Iterator
from typing import Any

import aiohttp
import discord
from discord.http import Route, json_or_text

from adapters.discord.connector import Connector
from adapters.discord.failures import SLOW_DOWN, BadToken, classify_errors, no_retries
from bot.chat import File, TryLater
from bot.errors import Refusal
from scheduler import Clock

TIMEOUT = aiohttp.ClientTimeout(total=120, connect=10, sock_read=30)
MAX_DOWNLOAD_BYTES = 25 * 2**20
USER_AGENT = f"DiscordBot (https://github.com/Rapptz/discord.py, {discord.__version__})"


class Rest:
    def __init__(self, token: str, clock: Clock) -> None:
        self._token, self._clock = token, clock
        self._session: aiohttp.ClientSession | None = None
        self._buckets: dict[str, str] = {}  # by route; routes in one bucket share a rate limit
        self._reset_at: dict[tuple[str, str], float] = {}  # by bucket and channel
        self.token_rejected = False  # Discord bans an address that goes on using a bad token

    async def call(
        self, route: Route, body: object = None, file: File | None = None, **query: str
    ) -> Any:
        if self.token_rejected:
            raise BadToken
        if (wait := self._reset_at.get(self._limit_key(route), 0) - self._clock.now()) > 0:
            raise TryLater(SLOW_DOWN, wait)
        headers = {"Authorization": f"Bot {self._token}"}
        try:
            with classify_errors(), _payload(body, file) as payload:
                async with self._http().request(
                    route.method, route.url, params=query, headers=headers, **payload
                ) as response:
                    self._note_rate_limit(route, response)
                    answer = await json_or_text(response)
                    if not response.ok:
                        raise discord.HTTPException(response, answer)
                    return answer
        except BadToken:
            self.token_rejected = True
            raise

    async def download(self, attachment: discord.Attachment) -> bytes:
        name = attachment.filename
        if attachment.size > MAX_DOWNLOAD_BYTES:
            raise Refusal(
                f"{name} is over {MAX_DOWNLOAD_BYTES >> 20} MB, the most that I take from Discord. "
                "Put it in the workspace, or send a link to it."
            )
        with classify_errors():
            async with self._http().get(attachment.url) as response:
                if not response.ok:
                    raise Refusal(f"Discord no longer has {name}. Send it again.")
                return await response.read()

    async def aclose(self) -> None:
        if session := self._session:
            self._session = None
            await session.close()

    def _http(self) -> aiohttp.ClientSession:
        self._session = self._session or aiohttp.ClientSession(
            connector=Connector(Route.BASE),
            headers={"User-Agent": USER_AGENT},
            timeout=TIMEOUT,
            trace_configs=[no_retries()],
        )
        return self._session

    def _limit_key(self, route: Route) -> tuple[str, str]:
        return self._buckets.get(route.key, route.key), route.major_parameters

    def _note_rate_limit(self, route: Route, response: aiohttp.ClientResponse) -> None:
        headers, now = response.headers, self._clock.now()
        if bucket := headers.get("X-RateLimit-Bucket"):
            self._buckets[route.key] = bucket
        if headers.get("X-RateLimit-Remaining") == "0":
            self._reset_at = {key: until for key, until in self._reset_at.items() if until > now}
            self._reset_at[self._limit_key(route)] = now + float(headers["X-RateLimit-Reset-After"])


@contextlib.contextmanager
def _payload(body: object, file: File | None) -> Iterator[dict[str, Any]]:
    if not file:
        yield {"json": body}
        return
    form = aiohttp.FormData(quote_fields=False)  # Discord wants the brackets as they are
    form.add_field("payload_json", json.dumps(body))
    name = re.sub(r'[\x00-\x1f\x7f"\\]', "_", file.name)  # the name goes into a header
    with file.open() as stream:
        form.add_field("files[0]", stream, filename=name)
        yield {"data": form}
