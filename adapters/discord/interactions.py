"""Responds to slash commands and taps within Discord's deadlines."""

import asyncio
import contextlib
import enum
import logging

import discord
from discord.http import Route

from adapters.async_tasks import BackgroundTasks
from adapters.discord import failures, menu
from adapters.discord.incoming import from_interaction
from adapters.discord.parts import EPHEMERAL, NO_EMBEDS, DiscordPart, Json, split
from adapters.discord.rest import Rest
from bot.chat import Ack, Address, Inbox, Incoming, Post, Rejected, Unreachable
from bot.markup import escape
from scheduler import Clock

log = logging.getLogger(__name__)

DEFER_SECONDS = 1.5  # Discord waits 3 seconds for the first response
GIVE_UP_SECONDS = 14 * 60  # an interaction's token lives for 15 minutes
_THINKING_KEY = "discord.thinking"
_CALLBACK = "/interactions/{webhook_id}/{webhook_token}/callback"
_FOLLOW_UP = "/webhooks/{webhook_id}/{webhook_token}"
_ORIGINAL = f"{_FOLLOW_UP}/messages/@original"


class Callback(enum.IntEnum):
    MESSAGE = 4
    THINKING = 5
    DEFERRED = 6  # acknowledges a tap, and shows nothing
    AUTOCOMPLETE = 8


class Response:
    """One interaction's response. The first method to take the lock decides its type."""

    def __init__(self, rest: Rest, interaction: discord.Interaction) -> None:
        self._rest = rest
        self._interaction = interaction
        self._lock = asyncio.Lock()
        self.webhook = f"{interaction.application_id}/{interaction.token}"
        self.sent_type: Callback | None = None
        self.finished = asyncio.Event()

    @property
    def will_think(self) -> bool:
        """Whether deferring it now would show "thinking…" in the chat."""
        return self.sent_type is None and not self._interaction.message

    async def defer(self) -> None:
        async with self._lock:
            if self.sent_type is None:
                await self.callback(Callback.THINKING if self.will_think else Callback.DEFERRED)

    async def whisper(self, text: str) -> None:
        body = split(Post(escape(text)))[0].body() | {"flags": EPHEMERAL | NO_EMBEDS}
        async with self._lock:
            thinking = self.sent_type is Callback.THINKING and not self.finished.is_set()
            self.finished.set()
            if self.sent_type is None:
                await self.callback(Callback.MESSAGE, body)
                return
            # A follow-up would replace "thinking…" and be public, so that is edited first.
            if thinking:
                await self._rest.call(_route("PATCH", _ORIGINAL, self.webhook), {"content": "…"})
            try:
                await self._rest.call(_route("POST", _FOLLOW_UP, self.webhook), body)
            finally:
                if thinking:
                    await self._rest.call(_route("DELETE", _ORIGINAL, self.webhook))

    async def answer(self, part: DiscordPart, body: Json) -> str | None:
        """Send a part as the response and return its id, or None if it must be a plain message."""
        async with self._lock:
            if self.finished.is_set():
                return None
            message = None
            with contextlib.suppress(Rejected, Unreachable):
                if self.sent_type is None:
                    sent = await self.callback(Callback.MESSAGE, body | {"flags": part.flags}, part)
                    message = sent.get("resource", {}).get("message")
                    route = _route("GET", _ORIGINAL, self.webhook)
                    message = message or await self._rest.call(route)
                elif self._can_edit_into(part):
                    route = _route("PATCH", _ORIGINAL, self.webhook)
                    message = await self._rest.call(route, body | {"flags": NO_EMBEDS}, part.file)
            self.finished.set()
            return str(message["id"]) if message else None

    async def callback(
        self, kind: Callback, data: Json | None = None, part: DiscordPart | None = None
    ) -> Json:
        # Set before the call: if the reply is lost, the next try edits and does not send twice.
        self.sent_type = kind
        route = _route("POST", _CALLBACK, f"{self._interaction.id}/{self._interaction.token}")
        body = {"type": kind} | ({"data": data} if data else {})
        file = part.file if part else None
        return await self._rest.call(route, body, file, with_response="true") or {}

    def _can_edit_into(self, part: DiscordPart) -> bool:
        # After DEFERRED the original is the card that was tapped. An edit pings nobody.
        return self.sent_type is Callback.MESSAGE or (
            self.sent_type is Callback.THINKING and not part.mentions
        )


class Interactions:
    """The interactions that still wait for their response. They outlive a gateway session."""

    def __init__(self, rest: Rest, clock: Clock, inbox: Inbox, tasks: BackgroundTasks) -> None:
        self._rest, self._clock, self._inbox, self._tasks = rest, clock, inbox, tasks
        self._open: dict[tuple[Address, str], Response] = {}
        self._thinking = set(inbox.get_setting(_THINKING_KEY).split())
        for webhook in self._thinking:  # left behind by the last process
            tasks.start(self._stop_thinking(webhook))

    def open_response(self, address: Address, key: str) -> Response | None:
        return self._open.get((address, key))

    def start(self, interaction: discord.Interaction) -> None:
        self._tasks.start(self._handle(interaction))

    async def _handle(self, interaction: discord.Interaction) -> None:
        incoming, response = from_interaction(interaction), Response(self._rest, interaction)
        if interaction.type is discord.InteractionType.autocomplete:
            choices = menu.choices(self._inbox, incoming)
            await response.callback(Callback.AUTOCOMPLETE, {"choices": choices})
            return
        self._open[incoming.address, incoming.key] = response
        deadlines = self._tasks.start(self._keep_deadlines(response))
        try:
            ack = await self._receive(incoming)
            if ack.whisper:
                await response.whisper(ack.whisper)
            elif ack.answered:
                await response.finished.wait()
            elif incoming.pressed:
                await response.defer()
            else:
                await response.whisper("OK")
        finally:
            deadlines.cancel()
            self._open.pop((incoming.address, incoming.key), None)
            if response.webhook in self._thinking:
                self._tasks.start(self._stop_thinking(response.webhook))

    async def _receive(self, incoming: Incoming) -> Ack:
        try:
            return await self._inbox.receive(incoming)
        except Exception:
            log.exception("A command from Discord could not be stored.")
            return Ack(whisper="I could not save that, so nothing was done. Try again.")

    async def _keep_deadlines(self, response: Response) -> None:
        await self._clock.sleep(DEFER_SECONDS)
        self._tasks.start(self._defer(response))
        await self._clock.sleep(GIVE_UP_SECONDS)
        response.finished.set()

    async def _defer(self, response: Response) -> None:
        if response.will_think:
            self._thinking.add(response.webhook)
        await response.defer()
        if response.webhook in self._thinking:
            self._inbox.set_setting(_THINKING_KEY, " ".join(self._thinking))

    async def _stop_thinking(self, webhook: str) -> None:
        """Delete the "thinking…" message, unless an answer has replaced it."""

        async def delete_if_empty() -> None:
            message = await self._rest.call(_route("GET", _ORIGINAL, webhook))
            if not message["content"] and not message["attachments"]:
                await self._rest.call(_route("DELETE", _ORIGINAL, webhook))

        with contextlib.suppress(Rejected, Unreachable):
            await failures.retry(self._clock, delete_if_empty)
        self._thinking.discard(webhook)
        self._inbox.set_setting(_THINKING_KEY, " ".join(self._thinking))


def _route(method: str, path: str, id_and_token: str) -> Route:
    webhook_id, token = id_and_token.split("/")
    return Route(method, path, webhook_id=webhook_id, webhook_token=token)
