"""Delivers each chat's messages to the inbox in order: first the missed ones, then live ones.

One stored id, the cursor, says that every message up to it, in any chat, has been delivered. It
does not advance while anything is unread or on its way, so a crash can only repeat a key.
"""

import asyncio
import contextlib
import functools
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable
from typing import Any

import discord

from adapters.discord.failures import retry
from adapters.discord.incoming import Author, from_message, is_for_bot
from adapters.discord.rest import Rest
from bot.chat import Inbox, Rejected, Unreachable
from scheduler import Clock

MAX_MISSED_MESSAGES = 1000  # only this many of a chat's newest messages are read
MAX_NEW_DMS = 20  # people in the config whose DM is checked even if they never wrote

_CURSOR_KEY = "discord.seen"
_SKIP_STRIDE = 5 * 60_000 << 22  # five minutes, as a difference between two of Discord's ids
_UNLISTED = 0  # a server id for the chats that no server lists: DMs, archived threads

Channel = discord.TextChannel | discord.VoiceChannel | discord.StageChannel | discord.Thread


class History:
    """Catches up on missed messages and keeps the cursor, for one gateway session."""

    def __init__(self, client: discord.Client, rest: Rest, clock: Clock, inbox: Inbox) -> None:
        assert client.user
        self._client, self._rest, self._clock, self._inbox = client, rest, clock, inbox
        self._bot_id = client.user.id
        self._cursor = int(inbox.get_setting(_CURSOR_KEY) or 0)  # 0 at the very first start
        self._newest = self._cursor or 1
        self._unread_guilds = {_UNLISTED, *(guild.id for guild in client.guilds)}
        self._read_to: dict[int, int] = {}
        self._in_flight = 0
        self._chat_locks: defaultdict[int, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def on_message(self, message: discord.Message) -> None:
        if not is_for_bot(message, self._bot_id):
            self.skip(message.id)
            return
        self._in_flight += 1
        async with self._chat_locks[message.channel.id]:
            if self._unread_guilds:
                await self._catch_up(message.channel)
            if message.id > self._read_to.get(message.channel.id, 0):
                await self._deliver(message, message.author)
        self._in_flight -= 1
        self._init_cursor(message.id)
        self._advance(message.id)

    async def on_edit(self, message: discord.Message) -> None:
        """Discord also reports a link's preview as an edit, but gives that no time."""
        if message.edited_at and is_for_bot(message, self._bot_id):
            async with self._chat_locks[message.channel.id]:
                await self._deliver(message, message.author, edited=True)

    def skip(self, event_id: int) -> None:
        """Note an event that needs no reading later. The cursor is stored only now and then."""
        self._init_cursor(event_id)
        self._advance(event_id, _SKIP_STRIDE)

    def _init_cursor(self, live_id: int) -> None:
        """A first start has nothing to catch up on, so it stores a cursor without waiting."""
        if not (self._cursor or self._in_flight or self._inbox.get_setting(_CURSOR_KEY)):
            self._inbox.set_setting(_CURSOR_KEY, str(live_id))

    def _advance(self, newest: int, stride: int = 1) -> None:
        """Note an id. Store the newest if all is delivered and it is `stride` past the cursor."""
        self._newest = max(self._newest, newest)
        caught_up = not (self._unread_guilds or self._in_flight)
        if caught_up and self._newest >= self._cursor + stride:
            self._inbox.set_setting(_CURSOR_KEY, str(self._newest))
            self._cursor = self._newest

    def mark_unread(self, guild: discord.Guild) -> None:
        """Note that a server is unavailable, and has to be read again when it returns."""
        self._unread_guilds.add(guild.id)
        for channel in (*guild.channels, *guild.threads):
            self._read_to.pop(channel.id, None)

    def mark_read(self, guild_id: int) -> None:
        self._unread_guilds.discard(guild_id)
        self._advance(0)

    async def read_server(self, guild: discord.Guild) -> None:
        for channel in (*guild.channels, *guild.threads):
            if isinstance(channel, Channel):
                last = channel.last_message_id or 0
                if self._is_new(last) and may_read(channel):
                    async with self._chat_locks[channel.id]:
                        await self._catch_up(channel)
                self._mark_checked(channel.id, last)
        self.mark_read(guild.id)

    async def read_unlisted(self, people: Iterable[int]) -> None:
        """Discord lists no DMs for a bot, so they are found by person and by known address."""
        http, guilds = self._client.http, self._client.guilds
        users = [who for who in people if not any(guild.get_role(who) for guild in guilds)]
        for user in users[:MAX_NEW_DMS]:
            await self._read_unlisted_chat(functools.partial(http.start_private_message, user))
        for address in self._inbox.addresses("discord"):
            chat = int(address.id)
            listed = isinstance(self._client.get_channel(chat), Channel)
            if not listed and chat not in self._read_to:
                await self._read_unlisted_chat(functools.partial(http.get_channel, chat))
        self.mark_read(_UNLISTED)

    async def _read_unlisted_chat(self, find: Callable[[], Awaitable[Any]]) -> None:
        with contextlib.suppress(Rejected, Unreachable):
            found = await retry(self._clock, find)
            chat, last = int(found["id"]), int(found.get("last_message_id") or 0)
            if self._is_new(last):
                channel = await retry(self._clock, lambda: self._client.fetch_channel(chat))
                if isinstance(channel, Channel | discord.DMChannel):
                    async with self._chat_locks[chat]:
                        await self._catch_up(channel)
            self._mark_checked(chat, last)

    def _is_new(self, message: int) -> bool:
        return 0 < self._cursor < message

    def _mark_checked(self, chat: int, last: int) -> None:
        self._read_to.setdefault(chat, 0)
        self._advance(last)

    async def _catch_up(self, channel: discord.abc.MessageableChannel) -> None:
        if channel.id in self._read_to or not self._cursor:
            return
        missed = []
        with contextlib.suppress(Rejected, Unreachable):
            missed = await retry(self._clock, lambda: self._missed(channel))
        for message, author in missed:
            await self._deliver(message, author)
        self._read_to[channel.id] = missed[-1][0].id if missed else 0

    async def _missed(
        self, channel: discord.abc.MessageableChannel
    ) -> list[tuple[discord.Message, Author]]:
        after = discord.Object(self._cursor)
        newest_first = channel.history(limit=MAX_MISSED_MESSAGES, after=after, oldest_first=False)
        messages = [message async for message in newest_first if is_for_bot(message, self._bot_id)]
        authors = {message.author.id: message.author for message in messages}
        if channel.guild:
            for author in authors:  # history comes without roles
                with contextlib.suppress(discord.NotFound):
                    authors[author] = await channel.guild.fetch_member(author)
        return [(message, authors[message.author.id]) for message in reversed(messages)]

    async def _deliver(
        self, message: discord.Message, author: Author, edited: bool = False
    ) -> None:
        incoming = from_message(message, author, self._bot_id, self._rest, edited=edited)
        await retry(self._clock, lambda: self._inbox.receive(incoming), Exception)


def may_read(channel: Channel) -> bool:
    """Check before asking, because Discord counts each forbidden request against the bot."""
    try:
        return channel.permissions_for(channel.guild.me).read_message_history
    except discord.ClientException:  # a thread whose channel is hidden
        return False
