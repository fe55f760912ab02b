"""`keepat demo`: a goal, an approval and a watch, in a temporary folder."""

import asyncio
import contextlib
import sys
import tempfile
from pathlib import Path

from adapters.app.config.load import machine_zone
from adapters.app.wiring import open_bot
from adapters.async_tasks import first_completed
from adapters.cli.demo import script
from adapters.cli.prompts import ask_async
from adapters.terminal import frames
from adapters.terminal.chat.cards import NumberedButton
from adapters.terminal.chat.connection import Connection
from adapters.terminal.chat.transcript import Transcript
from adapters.terminal.chat.ui import PlainUi, can_move_cursor
from adapters.terminal.client import Client
from adapters.terminal.platform import Terminal
from adapters.terminal.server import serve
from bot.chat import Console
from bot.config import Config, Home
from bot.errors import Refusal
from bot.markup import count, plain
from scheduler import SystemClock

THINKING_SECONDS = 0.3  # at a terminal, so that each step can be followed
TIMEOUT_SECONDS = 30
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
    script.create_files(workspace)
    config = Config(
        home=home, timezone=machine_zone(), workspace=str(workspace), model=script.MODEL, notify=()
    )
    connection = Connection(lambda _: Client(str(home.data)).detach(), "terminal", str(workspace))
    tour, terminal = _Tour(connection, workspace), Terminal(home.data)
    async with (
        open_bot(config, [terminal], clock=tour.clock, models=tour.model) as bot,
        serve(home.data, terminal, bot.console),
    ):
        await first_completed(tour.listen(), tour.run(bot.console))


class _SkippingClock(SystemClock):
    """Runs in real time, and can also skip ahead."""

    recheck_seconds = 0.02  # so that timers soon notice a skip
    skipped_seconds = 0

    def now(self) -> float:
        return super().now() + self.skipped_seconds


class _Tour:
    def __init__(self, connection: Connection, workspace: Path) -> None:
        self._connection = connection
        self._workspace = workspace
        self._interactive = sys.stdin.isatty() and sys.stdout.isatty()
        self._transcript = Transcript(PlainUi(colour=can_move_cursor()))
        self._posts: asyncio.Queue[frames.ShowPost] = asyncio.Queue()
        self.clock = _SkippingClock()
        self.model = script.ScriptedModel(THINKING_SECONDS if self._interactive else 0)

    async def listen(self) -> None:
        async for frame in self._connection.frames():
            if isinstance(frame, frames.ShowPost):
                self._posts.put_nowait(frame)
                self._connection.send(frames.PostAck(frame.id))

    async def run(self, console: Console) -> None:
        self._transcript.note("The real engine, with a scripted stand-in for the model.")
        self._type("1. A goal goes on until there is proof.", f"/goal --name titles {script.GOAL}")
        await self._show_until("Goal titles done")
        await self._pause(console)

        self._type("2. What a run may not do unasked, it asks for.", script.PUBLISH_REQUEST)
        await self._show_until(script.PUBLISHED, script.NOT_PUBLISHED)
        await self._pause(console)

        watch = f"/watch --name deploy 5m {script.WATCH}"
        self._type("3. A watch is silent and free until something changes.", watch)
        await self._connection.all_acked.wait()
        await self._tick(console)
        calls = self.model.calls
        for _ in range(QUIET_TICKS):
            await self._tick(console)
        spent = count(self.model.calls - calls, "model call")
        self._transcript.note(f"The demo's clock skips an hour: {QUIET_TICKS} looks, {spent}.")
        await self._pause(console)
        self._transcript.note(f"Now {script.STATUS_FILE} changes.")
        (self._workspace / script.STATUS_FILE).write_text("live\n")
        self.clock.skipped_seconds += TICK_SECONDS
        await self._show_until(script.DEPLOYED)
        self._transcript.note("Run `keepat` to set it up with a model of your own.", "bold")

    def _type(self, heading: str, line: str) -> None:
        self._transcript.note(heading, "bold magenta")
        self._transcript.note(f"› {line}", "bold")
        self._connection.send_input(line)

    async def _show_until(self, *endings: str) -> None:
        """Show each post, up to the first that contains one of these texts."""
        text = ""
        try:
            while not any(ending in text for ending in endings):
                text = await self._show(await asyncio.wait_for(self._posts.get(), TIMEOUT_SECONDS))
        except TimeoutError:
            raise Refusal("The demo got stuck. `keepat doctor` may say why.") from None

    async def _tick(self, console: Console) -> None:
        await self._until_idle(console)
        changed = asyncio.create_task(console.changed())
        self.clock.skipped_seconds += TICK_SECONDS
        await asyncio.wait_for(changed, TIMEOUT_SECONDS)
        await self._until_idle(console)

    async def _until_idle(self, console: Console) -> None:
        while not (console.is_idle() and self._posts.empty()):
            with contextlib.suppress(TimeoutError):
                await self._show(await asyncio.wait_for(self._posts.get(), 0.01))

    async def _pause(self, console: Console) -> None:
        await self._until_idle(console)
        if self._interactive:
            await ask_async("Press Enter to go on. ")

    async def _show(self, frame: frames.ShowPost) -> str:
        self._transcript.show(frame.id, frame.post, frame.edit)
        choices = self._transcript.cards.buttons_of(frame.id)
        if not frame.edit and choices and "Approve" in choices[0].button.label:
            chosen: list[NumberedButton] = []
            while len(chosen) != 1 or chosen[0] not in choices:
                prompt = f"Choose [{choices[0].number}]: "
                typed = await ask_async(prompt) if self._interactive else ""
                chosen = self._transcript.cards.matching(typed) if typed else choices[:1]
            if not self._interactive:
                self._transcript.note(f"› {chosen[0].number}", "bold")
            self._connection.send_input(chosen[0].button.command, pressed=frame.id)
        return plain(frame.post.text)
