"""The four ways in to a running bot. Each says one line, and times the first answer."""

import asyncio
import secrets
import shlex
import time

from adapters.terminal import client, frames
from benchmarks.harness import Keepat
from tests.rig import FakeDiscord, until

SECONDS = 60

Answer = tuple[float, str]  # seconds, and text. A refusal begins with REFUSED.
REFUSED = "⚠"


class Doors:
    def __init__(self, bot: Keepat, discord: FakeDiscord) -> None:
        self.bot, self._discord = bot, discord
        self._shown: list[tuple[float, str]] = []

    async def telegram(self, text: str) -> Answer:
        known = len(self.bot.telegram.messages)
        return await self.bot.ask(text), self.bot.telegram.messages[known].text

    async def discord(self, text: str) -> Answer:
        discord, name = self._discord, text.split()[0].removeprefix("/")
        known, asked = len(discord.messages), time.time()
        if any(command["name"] == name for command in discord.commands):
            await discord.slash(text, channel=discord.dm_channel())
        else:
            await discord.dm(text)
        answer, *_ = await until(lambda: discord.messages[known:], SECONDS, text)
        return answer.sent_at - asked, answer.text

    async def shell(self, text: str) -> Answer:
        argv = shlex.split(text[1:]) if text.startswith("/") else ["chat", text]
        began = time.time()
        status, printed = await self.bot.shell(*argv)
        return time.time() - began, (REFUSED if status else "") + printed

    async def terminal(self, text: str) -> Answer:
        """From the socket on which a terminal chat talks, so without its drawing."""
        known, asked = len(self._shown), time.time()
        frames.write(self._writer, frames.Input(secrets.token_hex(8), text))
        (at, answer), *_ = await until(lambda: self._shown[known:], SECONDS, text)
        return at - asked, answer

    async def open_terminal(self) -> None:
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
