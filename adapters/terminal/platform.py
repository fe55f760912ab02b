"""The terminal as a platform: posts go to whichever screens are open on a chat."""

import asyncio
import hashlib
from pathlib import Path

from msgspec.structs import replace

from adapters.terminal import frames
from bot import markup
from bot.chat import (
    Address,
    Console,
    File,
    Inbox,
    Overview,
    Post,
    Rejected,
    TryLater,
    TurnProgress,
    Unreachable,
)

SEEN_SECONDS = 30  # a terminal that is suspended with Ctrl-Z takes nothing
MAX_UNREAD = 2**20  # bytes queued for a screen before it gets no more passing news


class Screen:
    """One open terminal."""

    def __init__(
        self, address: Address, folder: str, writer: asyncio.StreamWriter, console: Console
    ) -> None:
        self.address = address
        self.folder = folder
        self._writer = writer
        self._console = console
        self._board: Overview | None = None

    def refresh(self) -> None:
        if (overview := self._console.overview(self.address)) != self._board:
            self._board = overview
            self.send(frames.Board(overview))

    def send(self, frame: frames.Frame) -> None:
        transport = self._writer.transport
        if not transport.is_closing():
            transport.write(frames.encode(frame))

    @property
    def behind(self) -> bool:
        return self._writer.transport.get_write_buffer_size() > MAX_UNREAD


class Terminal:
    name = "terminal"
    file_limit = 100 * 2**20

    def __init__(self, data: Path) -> None:
        self._files = data / "files"
        self._screens: list[Screen] = []
        self._unseen: dict[tuple[Address, str], asyncio.Future[bool]] = {}

    def opened(self, screen: Screen) -> None:
        self._screens.append(screen)

    def closed(self, screen: Screen) -> None:
        self._screens.remove(screen)
        if not self._on(screen.address):
            for address, message in self._unseen:
                if address == screen.address:
                    self.settle(address, message, seen=False)

    def settle(self, address: Address, message: str, seen: bool) -> None:
        if (waiting := self._unseen.get((address, message))) and not waiting.done():
            waiting.set_result(seen)

    async def listen(self, inbox: Inbox) -> None:
        """What people type arrives through `server.serve`, which shell commands need too."""
        await asyncio.Event().wait()

    def split(self, post: Post) -> list[Post]:
        return [post]

    async def send(self, address: Address, part: Post, nonce: str) -> str:
        if part.file and self._on(address):
            saved = f"Saved as {markup.code(str(await asyncio.to_thread(self._save, part.file)))}"
            part = replace(part, text=f"{part.text}\n\n{saved}".strip(), file=None)
        await self._deliver(address, frames.Show(nonce, part))
        return nonce

    async def edit(self, address: Address, message: str, part: Post) -> None:
        await self._deliver(address, frames.Show(message, replace(part, file=None), edit=True))

    async def delete(self, address: Address, message: str) -> None:
        for screen in self._on(address):
            screen.send(frames.Delete(message))

    async def pin(self, address: Address, message: str) -> None:
        """The bottom bar is the terminal's pinned board."""

    async def show(self, address: Address, activity: TurnProgress) -> bool:
        for screen in self._on(address):
            if activity.over or not screen.behind:
                screen.send(frames.Working(activity))
        return True

    def _on(self, address: Address) -> list[Screen]:
        return [screen for screen in self._screens if screen.address == address]

    async def _deliver(self, address: Address, show: frames.Show) -> None:
        if not (screens := self._on(address)):
            raise Unreachable("no terminal is open")
        seen = self._unseen[address, show.id] = asyncio.get_running_loop().create_future()
        for screen in screens:
            if not screen.behind:
                screen.refresh()  # so that the bar is never behind the news
                screen.send(show)
        try:
            if not await asyncio.wait_for(seen, SEEN_SECONDS):
                raise Unreachable("the terminal was closed")
        except TimeoutError:
            raise TryLater("the terminal does not respond") from None
        finally:
            self._unseen.pop((address, show.id), None)

    def _save(self, file: File) -> Path:
        """The folder is named for the content, so a second try or a namesake does no harm."""
        folder = self._files / hashlib.sha256(file.content).hexdigest()[:8]
        path = folder / Path(file.name).name
        try:
            folder.mkdir(parents=True, exist_ok=True)
            path.write_bytes(file.content)
        except OSError as error:
            raise Rejected(f"{file.name} could not be saved: {error.strerror}") from error
        return path
