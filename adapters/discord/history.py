"""Hands over each chat's messages in order: first those that the gateway missed, then live ones.

One stored id says that every message up to it, in any chat, has been handed over. It stands still
while anything is unread or on its way to the inbox, so a crash can only repeat a key.
"""

import asyncio
import contextlib
import functools
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable
from typing import Any

import discord

from adapters.discord.failures import persist
from adapters.discord.incoming import Author, from_message, is_for_bot
from adapters.discord.rest import Rest
from bot.chat import Inbox, Rejected, Unreachable
from scheduler import Clock

MAX_MISSED = 1000  # the newest messages of a chat that are looked through
MAX_NEW_DMS = 20  # people in the config whose DM is looked at even if they never wrote

_SEEN = "discord.seen"
_STRIDE = 5 * 60_000 << 22  # five minutes, as a difference between two of Discord's ids
_ELSEWHERE = 0  # stands for the chats that no server lists: DMs and archived threads

Channel = discord.TextChannel | discord.VoiceChannel | discord.StageChannel | discord.Thread


class History:
    """Lasts for one gateway session."""

    def __init__(self, client: discord.Client, rest: Rest, clock: Clock, inbox: Inbox) -> None:
        assert client.user
        self._client, self._rest, self._clock, self._inbox = client, rest, clock, inbox
        self._bot = client.user.id
        self._stored = int(inbox.get_setting(_SEEN) or 0)  # 0 at the very first start
        self._newest = self._stored or 1
        self._unread = {_ELSEWHERE, *(guild.id for guild in client.guilds)}
        self._read_to: dict[int, int] = {}
        self._in_flight = 0
        self._turns: defaultdict[int, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def hear(self, message: discord.Message) -> None:
        if not is_for_bot(message, self._bot):
            self.passed(message.id)
            return
        self._in_flight += 1
        async with self._turns[message.channel.id]:
            if self._unread:
                await self._read(message.channel)
            if message.id > self._read_to.get(message.channel.id, 0):
                await self._hand_over(message, message.author)
        self._in_flight -= 1
        self._begin_at(message.id)
        self._note(message.id)

    def passed(self, event: int) -> None:
        """Something happened that needs no reading later. It is rarely worth a write."""
        self._begin_at(event)
        self._note(event, _STRIDE)

    def _begin_at(self, live: int) -> None:
        """A first start has nothing to catch up on, so its place need not wait for the reading."""
        if not (self._stored or self._in_flight or self._inbox.get_setting(_SEEN)):
            self._inbox.set_setting(_SEEN, str(live))

    def _note(self, newest: int, stride: int = 1) -> None:
        """Note an id, and store the newest if all is handed over and it is `stride` ahead."""
        self._newest = max(self._newest, newest)
        if not self._unread and not self._in_flight and self._newest >= self._stored + stride:
            self._inbox.set_setting(_SEEN, str(self._newest))
            self._stored = self._newest

    def lost(self, guild: discord.Guild) -> None:
        """A server is out of order, and has to be read when it is back."""
        self._unread.add(guild.id)
        for channel in (*guild.channels, *guild.threads):
            self._read_to.pop(channel.id, None)

    def done(self, place: int) -> None:
        self._unread.discard(place)
        self._note(0)

    async def read_server(self, guild: discord.Guild) -> None:
        for channel in (*guild.channels, *guild.threads):
            if isinstance(channel, Channel):
                last = channel.last_message_id or 0
                if self._is_new(last) and _may_read(channel):
                    async with self._turns[channel.id]:
                        await self._read(channel)
                self._looked_at(channel.id, last)
        self.done(guild.id)

    async def read_elsewhere(self, people: Iterable[int]) -> None:
        """Discord lists no DMs for a bot, so they are found by person and by known address."""
        http, guilds = self._client.http, self._client.guilds
        users = [who for who in people if not any(guild.get_role(who) for guild in guilds)]
        for user in users[:MAX_NEW_DMS]:
            await self._look_up(functools.partial(http.start_private_message, user))
        for address in self._inbox.addresses("discord"):
            chat = int(address.id)
            listed = isinstance(self._client.get_channel(chat), Channel)
            if not listed and chat not in self._read_to:
                await self._look_up(functools.partial(http.get_channel, chat))
        self.done(_ELSEWHERE)

    async def _look_up(self, find: Callable[[], Awaitable[Any]]) -> None:
        with contextlib.suppress(Rejected, Unreachable):
            found = await persist(self._clock, find)
            chat, last = int(found["id"]), int(found.get("last_message_id") or 0)
            if self._is_new(last):
                channel = await persist(self._clock, lambda: self._client.fetch_channel(chat))
                if isinstance(channel, Channel | discord.DMChannel):
                    async with self._turns[chat]:
                        await self._read(channel)
            self._looked_at(chat, last)

    def _is_new(self, message: int) -> bool:
        return 0 < self._stored < message

    def _looked_at(self, chat: int, last: int) -> None:
        self._read_to.setdefault(chat, 0)
        self._note(last)

    async def _read(self, channel: "discord.abc.MessageableChannel") -> None:
        if channel.id in self._read_to or not self._stored:
            return
        missed = []
        with contextlib.suppress(Rejected, Unreachable):
            missed = await persist(self._clock, lambda: self._missed(channel))
        for message, author in missed:
            await self._hand_over(message, author)
        self._read_to[channel.id] = missed[-1][0].id if missed else 0

    async def _missed(
        self, channel: "discord.abc.MessageableChannel"
    ) -> list[tuple[discord.Message, Author]]:
        after = discord.Object(self._stored)
        newest_first = channel.history(limit=MAX_MISSED, after=after, oldest_first=False)
        messages = [message async for message in newest_first if is_for_bot(message, self._bot)]
        authors = {message.author.id: message.author for message in messages}
        if channel.guild:
            for author in authors:  # history comes without roles
                with contextlib.suppress(discord.NotFound):
                    authors[author] = await channel.guild.fetch_member(author)
        return [(message, authors[message.author.id]) for message in reversed(messages)]

    async def _hand_over(self, message: discord.Message, author: Author) -> None:
        incoming = from_message(message, author, self._bot, self._rest)
        await persist(self._clock, lambda: self._inbox.receive(incoming), Exception)


def _may_read(channel: Channel) -> bool:
    """Asked beforehand, because Discord counts each forbidden request against the bot."""
    try:
        return channel.permissions_for(channel.guild.me).read_message_history
    except discord.ClientException:  # a thread whose channel is hidden
        return False
