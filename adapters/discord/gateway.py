"""One connection to Discord's gateway. It routes events to `History` and `Interactions`."""

import functools
from collections.abc import Callable
from typing import Any

import discord
from discord.http import Route

from adapters.async_tasks import BackgroundTasks
from adapters.discord import menu
from adapters.discord.connector import Connector
from adapters.discord.failures import log_failure, no_retries, retry
from adapters.discord.history import History
from adapters.discord.interactions import Interactions
from adapters.discord.rest import Rest
from bot.chat import Inbox
from scheduler import Clock

# The bot has no use for voice, and discord.py warns about each missing voice library.
discord.VoiceClient.warn_nacl = discord.VoiceClient.warn_dave = False

_HANDLED_INTERACTIONS = (
    discord.InteractionType.application_command,
    discord.InteractionType.component,
    discord.InteractionType.autocomplete,
)


class Gateway(discord.Client):
    """discord.py resumes a dropped session by itself. Each new session starts a `History`."""

    def __init__(
        self,
        rest: Rest,
        clock: Clock,
        inbox: Inbox,
        interactions: Interactions,
        people: tuple[int, ...],
        on_event: Callable[[Gateway, str], None],
    ) -> None:
        super().__init__(
            intents=discord.Intents(guilds=True, guild_messages=True, dm_messages=True),
            max_messages=None,
            guild_ready_timeout=0.05,  # a server that becomes available later is read then
            http_trace=no_retries(),
            connector=Connector(Route.BASE),
        )
        self._rest, self._clock, self._inbox = rest, clock, inbox
        self._interactions, self._people, self._on_event = interactions, people, on_event
        self._reading, self._syncing = BackgroundTasks(log_failure), BackgroundTasks(log_failure)
        self._history: History
        self._is_closing = False

    async def setup_hook(self) -> None:
        assert self.application_id
        sync = functools.partial(menu.sync, self._rest, self._inbox, self.application_id)
        self._syncing.start(retry(self._clock, sync))

    async def before_identify_hook(self, shard_id: int | None, *, initial: bool = False) -> None:
        if not initial:
            await self._clock.sleep(5)  # Discord allows one new session in that time

    async def close(self) -> None:
        self._is_closing = True
        await self._reading.aclose()
        await self._syncing.aclose()
        await super().close()

    def dispatch(self, event: str, /, *args: Any, **kwargs: Any) -> None:
        """Called for each event in the gateway's order, before the next one is read."""
        if self._is_closing:  # discord.py leaves its timer for "ready" running
            return
        match event, args:
            case "connect", _:
                self._reading.cancel()
                self._history = History(self, self._rest, self._clock, self._inbox)
            case "ready", _:
                self._reading.start(self._history.read_unlisted(self._people))
            case "guild_available", [guild]:
                self._reading.start(self._history.read_server(guild))
            case "guild_unavailable", [guild]:
                self._history.mark_unread(guild)
            case "guild_join" | "guild_remove", [guild]:
                self._history.mark_read(guild.id)
            case "message", [message]:
                self._reading.start(self._history.on_message(message))
            case "raw_message_edit", [update]:
                self._reading.start(self._history.on_edit(update.message))
            case "interaction", [interaction] if interaction.type in _HANDLED_INTERACTIONS:
                self._interactions.start(interaction)
                self._history.skip(interaction.id)
        self._on_event(self, event)
