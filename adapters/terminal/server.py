"""Serves shells and terminals on the home's socket. Whoever can open it is an owner."""

import asyncio
import contextlib
import logging
import os
import socket
from collections.abc import AsyncIterator, Callable, Coroutine
from pathlib import Path

from msgspec.structs import replace

from adapters.terminal import client, frames
from adapters.terminal.platform import Screen, Terminal
from adapters.terminal.text import harmless
from bot.chat import Address, Button, Console, Incoming, Output, Person

log = logging.getLogger(__name__)

BOARD_SECONDS = 0.1  # between two looks at a store that keeps changing
UNANSWERED = 1  # an exit status


class Server:
    """Who is connected, for a bot that stays only while somebody needs it."""

    def __init__(self) -> None:
        self.clients: set[asyncio.Task[None]] = set()
        self.visited = asyncio.Event()
        self.empty = asyncio.Event()
        self.asked_to_leave = asyncio.Event()
        self.open = True


@contextlib.asynccontextmanager
async def serve(
    data: Path, terminal: Terminal, console: Console, role: frames.HostMode = "foreground"
) -> AsyncIterator[Server]:
    """Only the holder of the home's lock may call this: it replaces any socket that it finds."""
    server, path = Server(), data / client.NAME

    def admit(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if not server.open:
            writer.close()
            return
        writer.write(frames.encode(frames.Hello(role, os.getpid())))
        guest = asyncio.create_task(_Guest(writer, terminal, console, server).attend(reader))
        guest.add_done_callback(see_out)
        server.clients.add(guest)
        server.visited.set()
        server.empty.clear()

    def see_out(guest: asyncio.Task[None]) -> None:
        server.clients.remove(guest)
        if not server.clients:
            server.empty.set()

    path.unlink(missing_ok=True)
    listener = socket.socket(socket.AF_UNIX)
    client.at_socket(str(data), listener.bind)
    path.chmod(0o600)
    unix_server = await asyncio.start_unix_server(admit, sock=listener, limit=frames.LARGEST)
    try:
        yield server
    finally:
        server.open = False
        unix_server.close()
        path.unlink(missing_ok=True)
        for guest in server.clients:
            guest.cancel()
        await asyncio.gather(*server.clients, return_exceptions=True)


class _Guest:
    """One connection."""

    def __init__(
        self, writer: asyncio.StreamWriter, terminal: Terminal, console: Console, server: Server
    ) -> None:
        self._writer = writer
        self._terminal = terminal
        self._console = console
        self._door = server
        self._screen: Screen | None = None
        self._errand: asyncio.Task[None] | None = None
        self._choices: asyncio.Queue[Button | None] = asyncio.Queue()

    async def attend(self, reader: asyncio.StreamReader) -> None:
        try:
            async for frame in frames.read(reader, frames.ToBot):
                await self._handle(frame)
        except Exception:
            log.exception("A connection to the socket failed")
        finally:
            self._close_screen()
            self._writer.close()
            if self._errand:
                self._errand.cancel()
                await asyncio.wait([self._errand])

    async def _handle(self, frame: frames.ToBot) -> None:
        match frame, self._screen:
            case frames.Leave(), _:
                self._door.asked_to_leave.set()
            case frames.Shell() as command, _:
                self._begin(lambda: self._shell(command))
            case frames.Choose(button), _:
                self._choices.put_nowait(button)
            case frames.Done(), _:
                self._send(frames.Left(self._console.has_work()))
            case frames.Open(address, folder), _:
                self._open(Screen(Address.of(address), folder, self._writer, self._console))
            case frames.Say() as said, Screen() as screen:
                await self._say(screen, said)
            case frames.Seen(message), Screen() as screen:
                self._terminal.settle(screen.address, message, seen=True)
            case frames.Suggest(typed), Screen() as screen:
                lines = self._console.suggest(screen.address, Person.local(), typed)
                self._send(frames.Suggestions(typed, lines))
            case frames.ListChats(), _:
                self._send(frames.Chats([str(a) for a in self._console.addresses("terminal")]))

    def _send(self, frame: frames.Frame) -> None:
        if not self._writer.is_closing():
            self._writer.write(frames.encode(frame))

    def _begin(self, errand: Callable[[], Coroutine[None, None, None]]) -> None:
        async def guarded() -> None:
            try:
                await errand()
            except Exception:
                log.exception("A connection to the socket failed")
                self._writer.close()

        if self._errand:
            self._errand.cancel()
        self._errand = asyncio.create_task(guarded())

    async def _shell(self, command: frames.Shell) -> None:
        async for output in self._console.shell(command.argv, command.folder, command.tty):
            self._print(output)
            if command.tty and not await self._answer(output):
                self._print(Output(status=UNANSWERED))
                break
        self._send(frames.End())

    async def _answer(self, asked: Output) -> bool:
        """False if the person leaves a question open."""
        while asked.buttons:
            if not (button := await self._choices.get()):
                return False
            asked = await self._console.choose(button)
            self._print(asked)
        return True

    def _print(self, output: Output) -> None:
        buttons = tuple(replace(b, label=harmless(b.label)) for b in output.buttons)
        self._send(frames.Print(replace(output, text=harmless(output.text), buttons=buttons)))

    def _open(self, screen: Screen) -> None:
        self._close_screen()
        self._screen = screen
        self._terminal.opened(screen)
        self._console.reachable(screen.address)
        self._begin(lambda: self._keep_board(screen))

    def _close_screen(self) -> None:
        if self._screen:
            self._terminal.closed(self._screen)
            self._screen = None

    async def _keep_board(self, screen: Screen) -> None:
        while True:
            screen.refresh()
            await self._console.changed()
            await asyncio.sleep(BOARD_SECONDS)

    async def _say(self, screen: Screen, said: frames.Say) -> None:
        await self._console.receive(
            Incoming(
                key=f"terminal:{said.key}",
                address=screen.address,
                person=Person.local(),
                text=said.text,
                private=True,
                pressed=said.pressed,
                folder=screen.folder,
            )
        )
        # The board goes first, so that a terminal acts on what its last words brought about.
        screen.refresh()
        self._send(frames.Taken(said.key))
