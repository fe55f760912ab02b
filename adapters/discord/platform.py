"""Discord as a `Platform`."""

import asyncio
import contextlib
import functools
from typing import Any

import discord
import yarl
from discord.gateway import DiscordWebSocket
from discord.http import Route

from adapters.async_tasks import BackgroundTasks
from adapters.discord import failures
from adapters.discord.gateway import Gateway
from adapters.discord.history import Channel, may_read
from adapters.discord.interactions import Interactions
from adapters.discord.parts import DiscordPart, Json, split
from adapters.discord.rest import Rest
from bot import chat
from bot.chat import Address, File, Inbox, Platform, Post, TurnProgress
from bot.config import Announce, PlatformConfig
from scheduler import Clock

PERMISSIONS = {
    "View Channels": 1 << 10,
    "Send Messages": 1 << 11,
    "Attach Files": 1 << 15,
    "Read Message History": 1 << 16,
    "Send Messages in Threads": 1 << 38,
    "Pin Messages": 1 << 51,
}
_FATAL_CLOSE_CODES = {
    4010: "an invalid shard",
    4011: "the bot is in too many servers for one connection",
    4012: "an outdated version of the gateway",
    4013: "invalid intents",
    4014: "intents that the application may not use",
}
# After any of these a chat that was closed to the bot may be open.
_ACCESS_EVENTS = {
    "guild_available",
    "guild_join",
    "guild_channel_update",
    "guild_role_update",
    "member_update",
    "thread_join",
    "thread_update",
}
_ROLES_WAIT_SECONDS = 3  # how long a post with mentions waits, at start, to learn the roles


class Discord(Platform):
    name = "discord"
    file_limit = 10 * 2**20

    def __init__(
        self, config: PlatformConfig, gateway_url: str, clock: Clock, announce: Announce
    ) -> None:
        # discord.py takes its two addresses in no other way.
        Route.BASE = config.api_url.rstrip("/")
        DiscordWebSocket.DEFAULT_GATEWAY = yarl.URL(gateway_url)
        self._config, self._clock, self._announce = config, clock, announce
        self._token = config.token.strip().removeprefix("Bot ")
        self._rest = Rest(self._token, clock)
        self._tasks = BackgroundTasks(failures.log_failure)
        self._interactions: Interactions | None = None
        self._gateway: Gateway | None = None  # the last one that became ready; it knows the roles
        self._ready = asyncio.Event()
        self._unreachable: set[Address] = set()

    async def listen(self, inbox: Inbox) -> None:
        self._interactions = Interactions(self._rest, self._clock, inbox, self._tasks)
        connect = functools.partial(self._connect, inbox, self._interactions)
        async with contextlib.aclosing(self._tasks):
            inbox.health(self.name, await failures.retry(self._clock, connect, Exception))

    async def aclose(self) -> None:
        await self._tasks.aclose()
        await self._rest.aclose()

    def split(self, post: Post) -> list[DiscordPart]:
        return split(post)

    async def send(self, address: Address, part: DiscordPart, nonce: str) -> str:
        body = await self._body(address, part)
        response = self._interactions and self._interactions.open_response(address, part.answers)
        if response and (answer := await response.answer(part, body)):
            return answer
        body |= {"flags": part.flags, "nonce": nonce, "enforce_nonce": True}
        if part.reply_to and self._may_reply(address):
            body["message_reference"] = {"message_id": part.reply_to, "fail_if_not_exists": False}
        try:
            sent = await self._call(_route("POST", address, "/messages"), body, part.file)
        except failures.Forbidden as error:
            if part.file:
                raise chat.Rejected(_missing("Attach Files")) from error
            self._unreachable.add(address)
            raise chat.Unreachable(
                _missing("Send Messages (or Send Messages in Threads)")
            ) from error
        return str(sent["id"])

    async def edit(self, address: Address, message: str, part: DiscordPart) -> None:
        route = _route("PATCH", address, "/messages/{message}", message)
        await self._call(route, await self._body(address, part), part.file)

    async def delete(self, address: Address, message: str) -> None:
        await self._call(_route("DELETE", address, "/messages/{message}", message))

    async def pin(self, address: Address, message: str) -> None:
        try:
            await self._call(_route("PUT", address, "/messages/pins/{message}", message))
        except failures.Forbidden as error:
            raise chat.Rejected(_missing("Pin Messages")) from error

    async def show(self, address: Address, progress: TurnProgress) -> bool:
        if not progress.over:  # "typing" cannot be ended: it stops at a message, or in 10 seconds
            await self._call(_route("POST", address, "/typing"))
        return False

    async def _connect(self, inbox: Inbox, interactions: Interactions) -> str:
        """Stay connected. Raise if a new connection may help; else return what is wrong."""
        config = self._config
        people = (*config.owners, *config.approvers, *config.members)
        on_event = functools.partial(self._on_event, inbox)
        gateway = Gateway(self._rest, self._clock, inbox, interactions, people, on_event)
        try:
            with failures.classify_errors():
                async with gateway:
                    await gateway.start(self._token, reconnect=False)
        except discord.ConnectionClosed as closed:
            if why := _FATAL_CLOSE_CODES.get(closed.code):
                return (
                    f"Discord closed the connection for good ({closed.code}: {why}). "
                    "Check the application in the Developer Portal, upgrade keepat, and restart it."
                )
            if closed.code != 4004:
                raise chat.TryLater(f"Discord closed the connection ({closed.code}).") from closed
        except failures.BadToken:
            pass
        else:
            raise chat.TryLater("Discord closed the connection.")
        self._rest.token_rejected = True
        return str(failures.BadToken())

    def _on_event(self, inbox: Inbox, gateway: Gateway, event: str) -> None:
        if event == "ready":
            self._gateway = gateway
            if not self._ready.is_set():
                self._ready.set()
                inbox.health(self.name, "")
                if not gateway.guilds:
                    self._announce(_invitation(gateway.application_id))
        while event in _ACCESS_EVENTS and self._unreachable:
            inbox.reachable(self._unreachable.pop())

    def _may_reply(self, address: Address) -> bool:
        """Discord refuses a reply from a bot that may not read the channel's history."""
        channel = self._gateway and self._gateway.get_channel(int(address.id))
        return not isinstance(channel, Channel) or may_read(channel)

    async def _body(self, address: Address, part: DiscordPart) -> Json:
        if part.file and part.file.size > self.file_limit:
            raise chat.Rejected(f"{part.file.name} is over Discord's {self.file_limit >> 20} MB.")
        if not part.mentions:
            return part.body()
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._ready.wait(), _ROLES_WAIT_SECONDS)
        guilds = self._gateway.guilds if self._gateway else ()
        users, roles = [], []
        for who in part.mentions:
            server = next((guild for guild in guilds if guild.get_role(int(who))), None)
            if server is None:
                users.append(who)
            elif server.get_channel_or_thread(int(address.id)) and int(who) != server.id:
                roles.append(who)  # never another server's role, or @everyone (the server's id)
        return part.body(users, roles)

    async def _call(self, route: Route, body: Json | None = None, file: File | None = None) -> Any:
        address = Address(self.name, str(route.channel_id))
        try:
            try:
                return await self._rest.call(route, body, file)
            except failures.Archived:
                await self._rest.call(_route("PATCH", address), {"archived": False})
                return await self._rest.call(route, body, file)
        except chat.Unreachable:
            self._unreachable.add(address)
            raise


def _route(method: str, address: Address, path: str = "", message: str = "") -> Route:
    return Route(method, "/channels/{channel_id}" + path, channel_id=address.id, message=message)


def _missing(permission: str) -> str:
    return f"Discord: the bot needs the {permission} permission in this channel."


def _invitation(application: int | None) -> str:
    return (
        "The Discord bot is in no server yet. Add it to one: https://discord.com/oauth2/authorize"
        f"?client_id={application}&scope=bot+applications.commands"
        f"&permissions={sum(PERMISSIONS.values())}"
    )
