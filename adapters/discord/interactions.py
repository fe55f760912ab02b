"""Responds to slash commands and taps within Discord's deadlines."""

import asyncio
import contextlib
import enum
import functools
import logging

import discord
from discord.http import Route

from adapters.discord import menu
from adapters.discord.failures import persist
from adapters.discord.incoming import from_interaction
from adapters.discord.parts import EPHEMERAL, NO_EMBEDS, Json, Part, split
from adapters.discord.rest import Rest
from adapters.discord.tasks import Tasks
from bot.chat import Ack, Address, Inbox, Incoming, Post, Rejected, Unreachable
from bot.markup import escape
from scheduler import Clock

log = logging.getLogger(__name__)

DEFER_AFTER = 1.5  # Discord waits 3 seconds for the first response
GIVE_UP_AFTER = 14 * 60  # an interaction's token lives for 15 minutes
_THINKING = "discord.thinking"


class Callback(enum.IntEnum):
    MESSAGE = 4
    THINKING = 5
    QUIET = 6
    CHOICES = 8


class Response:
    """One interaction's response. Whoever holds the lock first decides what it is."""

    def __init__(self, rest: Rest, interaction: discord.Interaction) -> None:
        self._rest = rest
        self._interaction = interaction
        self._lock = asyncio.Lock()
        self.hook = f"{interaction.application_id}/{interaction.token}"
        self.first: Callback | None = None
        self.over = asyncio.Event()

    @property
    def will_think(self) -> bool:
        """Whether deferring it now would show "thinking…" in the chat."""
        return self.first is None and not self._interaction.message

    async def defer(self) -> None:
        async with self._lock:
            if self.first is None:
                await self.begin(Callback.QUIET if self._interaction.message else Callback.THINKING)

    async def whisper(self, text: str) -> None:
        body = split(Post(escape(text)))[0].body() | {"flags": EPHEMERAL | NO_EMBEDS}
        async with self._lock:
            thinking = self.first is Callback.THINKING and not self.over.is_set()
            self.over.set()
            if self.first is None:
                await self.begin(Callback.MESSAGE, body)
                return
            # A follow-up to "thinking…" would take its place, for all to see.
            if thinking:
                await self._rest.call(_original("PATCH", self.hook), {"content": "…"})
            try:
                await self._rest.call(_webhook("POST", self.hook), body)
            finally:
                if thinking:
                    await self._rest.call(_original("DELETE", self.hook))

    async def answer(self, part: Part, body: Json) -> str | None:
        """Make a part the response and return its id, or None if it cannot be that."""
        async with self._lock:
            if self.over.is_set():
                return None
            message = None
            with contextlib.suppress(Rejected, Unreachable):
                if self.first is None:
                    made = await self.begin(Callback.MESSAGE, body | {"flags": part.flags}, part)
                    message = made.get("resource", {}).get("message")
                    message = message or await self._rest.call(_original("GET", self.hook))
                elif self._can_become(part):
                    route = _original("PATCH", self.hook)
                    message = await self._rest.call(route, body | {"flags": NO_EMBEDS}, part.file)
            self.over.set()
            return str(message["id"]) if message else None

    async def begin(
        self, kind: Callback, data: Json | None = None, part: Part | None = None
    ) -> Json:
        # Noted beforehand: if Discord's reply is lost, the next try edits and does not double.
        self.first = kind
        route = Route(
            "POST",
            "/interactions/{webhook_id}/{webhook_token}/callback",
            webhook_id=self._interaction.id,
            webhook_token=self._interaction.token,
        )
        body = {"type": kind} | ({"data": data} if data else {})
        file = part.file if part else None
        return await self._rest.call(route, body, file, with_response="true") or {}

    def _can_become(self, part: Part) -> bool:
        # After QUIET the original is the card that was tapped; and an edit pings nobody.
        return self.first is Callback.MESSAGE or (
            self.first is Callback.THINKING and not part.mentions
        )


class Interactions:
    """The interactions that still wait for their response. They outlive a gateway session."""

    def __init__(self, rest: Rest, clock: Clock, inbox: Inbox, tasks: Tasks) -> None:
        self._rest, self._clock, self._inbox, self._tasks = rest, clock, inbox, tasks
        self._open: dict[tuple[Address, str], Response] = {}
        self._thinking = set(inbox.get_setting(_THINKING).split())
        for hook in self._thinking:  # left behind by the last process
            tasks.start(self._stop_thinking(hook))

    def awaiting(self, address: Address, key: str) -> Response | None:
        return self._open.get((address, key))

    def start(self, interaction: discord.Interaction) -> None:
        self._tasks.start(self._handle(interaction))

    async def _handle(self, interaction: discord.Interaction) -> None:
        incoming, response = from_interaction(interaction), Response(self._rest, interaction)
        if interaction.type is discord.InteractionType.autocomplete:
            await response.begin(Callback.CHOICES, {"choices": menu.choices(self._inbox, incoming)})
            return
        self._open[incoming.address, incoming.key] = response
        deadlines = self._tasks.start(self._keep_deadlines(response))
        try:
            receipt = await self._receive(incoming)
            if receipt.whisper:
                await response.whisper(receipt.whisper)
            elif receipt.answered:
                await response.over.wait()
            elif incoming.pressed:
                await response.defer()
            else:
                await response.whisper("OK")
        finally:
            deadlines.cancel()
            self._open.pop((incoming.address, incoming.key), None)
            if response.hook in self._thinking:
                self._tasks.start(self._stop_thinking(response.hook))

    async def _receive(self, incoming: Incoming) -> Ack:
        try:
            return await self._inbox.receive(incoming)
        except Exception:
            log.exception("A command from Discord could not be stored.")
            return Ack(whisper="I could not save that, so nothing was done. Try again.")

    async def _keep_deadlines(self, response: Response) -> None:
        await self._clock.sleep(DEFER_AFTER)
        self._tasks.start(self._defer(response))
        await self._clock.sleep(GIVE_UP_AFTER)
        response.over.set()

    async def _defer(self, response: Response) -> None:
        if response.will_think:
            self._thinking.add(response.hook)
        await response.defer()
        if response.hook in self._thinking:
            self._inbox.set_setting(_THINKING, " ".join(self._thinking))

    async def _stop_thinking(self, hook: str) -> None:
        """Take "thinking…" away, unless an answer has replaced it."""

        async def withdraw() -> None:
            message = await self._rest.call(_original("GET", hook))
            if not message["content"] and not message["attachments"]:
                await self._rest.call(_original("DELETE", hook))

        with contextlib.suppress(Rejected, Unreachable):
            await persist(self._clock, withdraw)
        self._thinking.discard(hook)
        self._inbox.set_setting(_THINKING, " ".join(self._thinking))


def _webhook(method: str, hook: str, tail: str = "") -> Route:
    application, token = hook.split("/")
    path = "/webhooks/{webhook_id}/{webhook_token}" + tail
    return Route(method, path, webhook_id=application, webhook_token=token)


_original = functools.partial(_webhook, tail="/messages/@original")
