"""The terminal as a platform: posts go to whichever screens are open on a chat."""

import asyncio
import hashlib
import shutil
from pathlib import Path

from msgspec.structs import replace

from adapters.terminal import frames
from bot import chat, markup
from bot.chat import Address, Console, File, Overview, Platform, Post, TurnProgress

ACK_TIMEOUT_SECONDS = 30  # a terminal that is suspended with Ctrl-Z sends no ack
MAX_QUEUED_BYTES = 2**20  # a screen with more queued than this is sent no posts or progress


class Screen:
    """The bot's end of one open terminal."""

    def __init__(
        self, address: Address, folder: str, writer: asyncio.StreamWriter, console: Console
    ) -> None:
        self.address = address
        self.folder = folder
        self._writer = writer
        self._console = console
        self._sent_overview: Overview | None = None

    def send_overview(self) -> None:
        if (overview := self._console.overview(self.address)) != self._sent_overview:
            self._sent_overview = overview
            self.send(frames.OverviewChanged(overview))

    def send(self, frame: frames.Frame) -> None:
        frames.write(self._writer, frame)

    @property
    def is_backlogged(self) -> bool:
        return self._writer.transport.get_write_buffer_size() > MAX_QUEUED_BYTES


class Terminal(Platform):
    """Input arrives through `server.serve`. Nothing is pinned, because there is a status bar."""

    name = "terminal"
    file_limit = 100 * 2**20

    def __init__(self, data: Path) -> None:
        self._files = data / "files"
        self._screens: list[Screen] = []
        self._pending_acks: dict[tuple[Address, str], asyncio.Future[bool]] = {}

    def add_screen(self, screen: Screen) -> None:
        self._screens.append(screen)

    def remove_screen(self, screen: Screen) -> None:
        self._screens.remove(screen)
        if not self._screens_on(screen.address):
            for address, message in self._pending_acks:
                if address == screen.address:
                    self.resolve_ack(address, message, acked=False)

    def resolve_ack(self, address: Address, message: str, acked: bool) -> None:
        if (future := self._pending_acks.get((address, message))) and not future.done():
            future.set_result(acked)

    async def send(self, address: Address, part: Post, nonce: str) -> str:
        if part.file and self._screens_on(address):
            saved = f"Saved as {markup.code(str(await asyncio.to_thread(self._save, part.file)))}"
            part = replace(part, text=f"{part.text}\n\n{saved}".strip(), file=None)
        await self._deliver(address, frames.ShowPost(nonce, part))
        return nonce

    async def edit(self, address: Address, message: str, part: Post) -> None:
        await self._deliver(address, frames.ShowPost(message, replace(part, file=None), edit=True))

    async def delete(self, address: Address, message: str) -> None:
        for screen in self._screens_on(address):
            screen.send(frames.DeletePost(message))

    async def show(self, address: Address, progress: TurnProgress) -> bool:
        for screen in self._screens_on(address):
            if progress.over or not screen.is_backlogged:
                screen.send(frames.Progress(progress))
        return True

    def _screens_on(self, address: Address) -> list[Screen]:
        return [screen for screen in self._screens if screen.address == address]

    async def _deliver(self, address: Address, frame: frames.ShowPost) -> None:
        if not (screens := self._screens_on(address)):
            raise chat.Unreachable("no terminal is open")
        acked = self._pending_acks[address, frame.id] = asyncio.get_running_loop().create_future()
        for screen in screens:
            if not screen.is_backlogged:
                screen.send_overview()  # so that the status bar is never older than the post
                screen.send(frame)
        try:
            if not await asyncio.wait_for(acked, ACK_TIMEOUT_SECONDS):
                raise chat.Unreachable("the terminal was closed")
        except TimeoutError:
            raise chat.TryLater("the terminal does not respond") from None
        finally:
            self._pending_acks.pop((address, frame.id), None)

    def _save(self, file: File) -> Path:
        """The folder is named by a hash of the file, so a retry or an equal file name is safe."""
        folder = self._files / hashlib.sha256(file.content or file.path.encode()).hexdigest()[:8]
        path = folder / Path(file.name).name
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with file.open() as stream, path.open("wb") as saved:
                shutil.copyfileobj(stream, saved)
        except OSError as error:
            raise chat.Rejected(f"{file.name} could not be saved: {error.strerror}") from error
        return path
