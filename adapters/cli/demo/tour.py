"""`keepat demo`: a goal, an approval and a watch, in a temporary folder."""

import asyncio
import contextlib
import sys
import tempfile
from pathlib import Path

from adapters.app.config.load import machine_zone
from adapters.app.wiring import open_bot
from adapters.cli.demo import stand_in
from adapters.cli.demo.clock import LeapingClock
from adapters.cli.prompts import ask_meanwhile
from adapters.terminal import frames
from adapters.terminal.chat.cards import Choice
from adapters.terminal.chat.connection import Connection
from adapters.terminal.chat.keyboard import PlainKeyboard, can_draw
from adapters.terminal.chat.transcript import Transcript
from adapters.terminal.client import Client
from adapters.terminal.first_completed import first
from adapters.terminal.platform import Terminal
from adapters.terminal.server import serve
from bot.chat import Console
from bot.config import Config, Home
from bot.errors import Refusal
from bot.markup import count, plain

THINKING_SECONDS = 0.3  # at a terminal, so that each step can be followed
STEP_SECONDS = 30
TICK_SECONDS, QUIET_TICKS = 300, 12


def main(arguments: list[str]) -> int:
    if arguments:
        raise Refusal("keepat demo takes no options.", "keepat demo")
    with tempfile.TemporaryDirectory(prefix="keepat-demo-") as folder:
        asyncio.run(_play(Path(folder).resolve()))
    return 0


async def _play(folder: Path) -> None:
    home, workspace = Home(folder / "home", folder / "home"), folder / "kitchen"
    home.data.mkdir()
    stand_in.furnish(workspace)
    config = Config(
        home=home,
        timezone=machine_zone(),
        workspace=str(workspace),
        model=stand_in.MODEL,
        notify=(),
    )
    link = Connection(lambda _: Client(str(home.data)).detach(), "terminal", str(workspace))
    tour, terminal = _Tour(link, workspace), Terminal(home.data)
    async with (
        open_bot(config, [terminal], clock=tour.clock, models=tour.model) as bot,
        serve(home.data, terminal, bot.console),
    ):
        await first(tour.listen(), tour.guide(bot.console))


class _Tour:
    def __init__(self, link: Connection, workspace: Path) -> None:
        self._link = link
        self._workspace = workspace
        self._attended = sys.stdin.isatty() and sys.stdout.isatty()
        self._screen = Transcript(PlainKeyboard(colour=can_draw()))
        self._posts: asyncio.Queue[frames.Show] = asyncio.Queue()
        self.clock = LeapingClock()
        self.model = stand_in.StandIn(THINKING_SECONDS if self._attended else 0)

    async def listen(self) -> None:
        async for frame in self._link.frames():
            if isinstance(frame, frames.Show):
                self._posts.put_nowait(frame)
                self._link.send(frames.Seen(frame.id))

    async def guide(self, bot: Console) -> None:
        self._screen.note("The real engine, with a scripted stand-in for the model.")
        self._type(
            "1. A goal goes on until there is proof.", f"/goal --name titles {stand_in.GOAL}"
        )
        await self._follow("Goal titles done")
        await self._pause(bot)

        self._type("2. What a run may not do unasked, it asks for.", stand_in.ERRAND)
        await self._follow("ublished")
        await self._pause(bot)

        watch = f"/watch --name deploy 5m {stand_in.WATCH}"
        self._type("3. A watch is silent and free until something changes.", watch)
        await self._link.settled.wait()
        await self._tick(bot)
        calls = self.model.calls
        for _ in range(QUIET_TICKS):
            await self._tick(bot)
        spent = count(self.model.calls - calls, "model call")
        self._screen.note(f"The demo's clock skips an hour: {QUIET_TICKS} looks, {spent}.")
        await self._pause(bot)
        self._screen.note(f"Now {stand_in.STATUS} changes.")
        (self._workspace / stand_in.STATUS).write_text("live\n")
        self.clock.leap(TICK_SECONDS)
        await self._follow("The deploy is live")
        self._screen.note("Run `keepat` to set it up with a model of your own.", "bold")

    def _type(self, heading: str, line: str) -> None:
        self._screen.note(heading, "bold magenta")
        self._screen.note(f"› {line}", "bold")
        self._link.say(line)

    async def _follow(self, last_words: str) -> None:
        """Show each post up to the one with these words."""
        try:
            while last_words not in await self._show(await self._next()):
                pass
        except TimeoutError:
            raise Refusal("The demo got stuck. `keepat doctor` may say why.") from None

    async def _next(self) -> frames.Show:
        return await asyncio.wait_for(self._posts.get(), STEP_SECONDS)

    async def _tick(self, bot: Console) -> None:
        await self._rest(bot)
        changed = asyncio.create_task(bot.changed())
        self.clock.leap(TICK_SECONDS)
        await asyncio.wait_for(changed, STEP_SECONDS)
        await self._rest(bot)

    async def _rest(self, bot: Console) -> None:
        while not (bot.is_idle() and self._posts.empty()):
            with contextlib.suppress(TimeoutError):
                await self._show(await asyncio.wait_for(self._posts.get(), 0.01))

    async def _pause(self, bot: Console) -> None:
        await self._rest(bot)
        if self._attended:
            await ask_meanwhile("Press Enter to go on. ")

    async def _show(self, shown: frames.Show) -> str:
        self._screen.show(shown.id, shown.post, shown.edit)
        choices = self._screen.cards.of(shown.id)
        if not shown.edit and choices and "Approve" in choices[0].button.label:
            chosen: list[Choice] = []
            while len(chosen) != 1 or chosen[0] not in choices:
                typed = (
                    await ask_meanwhile(f"Choose [{choices[0].number}]: ") if self._attended else ""
                )
                chosen = self._screen.cards.meant(typed) if typed else choices[:1]
            if not self._attended:
                self._screen.note(f"› {chosen[0].number}", "bold")
            self._link.say(chosen[0].button.command, pressed=shown.id)
        return plain(shown.post.text)
