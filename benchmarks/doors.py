"""The four ways in to a running bot. Each says one line, and times the first answer.

With `saying`, it is the first answer that has those words.
"""

import asyncio
import contextlib
import secrets
import shlex
import time
from collections.abc import AsyncIterator
from typing import Any

from adapters.terminal import client, frames
from benchmarks.harness import Keepat, keepat
from tests.rig import FakeDiscord, until
from tests.rig.discord import OWNER

SECONDS = 60
WAYS = ("telegram", "discord", "terminal", "shell")

Answer = tuple[float, str]  # seconds, and text. A refusal begins with REFUSED.
REFUSED = "⚠"


class Doors:
    def __init__(self, bot: Keepat, discord: FakeDiscord) -> None:
        self.bot, self._discord = bot, discord
        self._shown: list[tuple[float, str]] = []

    async def start(self) -> None:
        """Start the bot, and greet it by each way."""
        discord, sessions = self._discord, self._discord.identified
        await self.bot.start()
        await until(lambda: discord.identified > sessions and discord.commands, SECONDS, "Discord")
        await self._open_terminal()
        for way in WAYS:
            await getattr(self, way)("hello")

    @property
    def direct_messages(self) -> str:
        return f"discord:{self._discord.dm_channel()}"

    async def telegram(self, text: str, saying: str = "") -> Answer:
        messages, known = self.bot.telegram.messages, len(self.bot.telegram.messages)
        seconds = await self.bot.ask(text, saying)
        return seconds, next(each.text for each in messages[known:] if saying in each.text)

    async def discord(self, text: str, saying: str = "") -> Answer:
        discord, name = self._discord, text.split()[0]
        known, asked = len(discord.messages), time.time()
        if any(f"/{command['name']}" == name for command in discord.commands):
            await discord.slash(text, channel=discord.dm_channel())
        else:
            await discord.dm(text)
        answer, *_ = await until(
            lambda: [each for each in discord.messages[known:] if saying in each.text],
            SECONDS,
            text,
        )
        return answer.sent_at - asked, answer.text

    async def shell(self, text: str, saying: str = "") -> Answer:
        argv = shlex.split(text[1:]) if text.startswith("/") else ["chat", text]
        began = time.time()
        status, printed = await self.bot.shell(*argv)
        return time.time() - began, (REFUSED if status or saying not in printed else "") + printed

    async def terminal(self, text: str, saying: str = "") -> Answer:
        """From the socket on which a terminal chat talks, so without its drawing."""
        known, asked = len(self._shown), time.time()
        frames.write(self._writer, frames.Input(secrets.token_hex(8), text))
        (at, answer), *_ = await until(
            lambda: [each for each in self._shown[known:] if saying in each[1]], SECONDS, text
        )
        return at - asked, answer

    async def _open_terminal(self) -> None:
        socket = (await until(lambda: client.connect(str(self.bot.home)))).detach()
        reader, self._writer = await asyncio.open_unix_connection(
            sock=socket, limit=frames.MAX_FRAME_BYTES
        )
        frames.write(self._writer, frames.OpenChat("terminal", str(self.bot.workspace)))
        self._reading = asyncio.create_task(self._read(reader))

    async def _read(self, reader: asyncio.StreamReader) -> None:
        async for frame in frames.read(reader, frames.ToTerminal):
            if isinstance(frame, frames.ShowPost):
                frames.write(self._writer, frames.PostAck(frame.id))
                if not frame.edit:
                    self._shown.append((time.time(), frame.post.text))
        self._writer.close()


@contextlib.asynccontextmanager
async def doors_to_a_bot(**settings: Any) -> AsyncIterator[Doors]:
    """The bot is not started yet."""
    async with FakeDiscord() as discord, keepat(notify=[], **settings) as bot:
        places = {"api_url": discord.api_base, "gateway_url": discord.gateway_url}
        bot.configure(discord={"token": discord.token, "owners": [OWNER], **places})
        yield Doors(bot, discord)
