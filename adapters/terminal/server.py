"""Serves shells and terminals on the home's socket. Whoever can open it is an owner."""

import asyncio
import contextlib
import logging
import os
import socket
from collections.abc import AsyncIterator, Coroutine
from pathlib import Path

from msgspec.structs import replace

from adapters.async_tasks import BackgroundTasks
from adapters.terminal import client, frames
from adapters.terminal.platform import Screen, Terminal
from adapters.terminal.text import strip_controls
from bot.chat import Address, Button, Console, Incoming, Output, Person

log = logging.getLogger(__name__)

OVERVIEW_INTERVAL_SECONDS = 0.1  # the least time between refreshes while the store keeps changing
EXIT_UNANSWERED = 1


class Server:
    """Accepts clients and keeps track of them, so that the bot can exit when none is left."""

    def __init__(self, terminal: Terminal, console: Console, mode: frames.HostMode) -> None:
        self.terminal, self.console, self.mode = terminal, console, mode
        self.clients = BackgroundTasks(_log_failure)
        self.had_client = asyncio.Event()
        self.stop_requested = asyncio.Event()
        self.accepting = True

    def accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if not self.accepting:
            writer.close()
            return
        frames.write(writer, frames.Hello(self.mode, os.getpid()))
        self.clients.start(_ClientHandler(self, writer).run(reader))
        self.had_client.set()


def _log_failure(error: BaseException) -> None:
    log.error("A connection to the socket failed", exc_info=error)


@contextlib.asynccontextmanager
async def serve(
    data: Path, terminal: Terminal, console: Console, mode: frames.HostMode = "foreground"
) -> AsyncIterator[Server]:
    """Only the holder of the home's lock may call this: it replaces any socket that it finds."""
    server, path = Server(terminal, console, mode), data / client.SOCKET_NAME
    path.unlink(missing_ok=True)
    sock = socket.socket(socket.AF_UNIX)
    client.with_socket_path(str(data), sock.bind)
    path.chmod(0o600)
    listener = await asyncio.start_unix_server(
        server.accept, sock=sock, limit=frames.MAX_FRAME_BYTES
    )
    try:
        yield server
    finally:
        server.accepting = False
        listener.close()
        path.unlink(missing_ok=True)
        await server.clients.aclose()


class _ClientHandler:
    """Handles the frames of one connected shell or terminal."""

    def __init__(self, server: Server, writer: asyncio.StreamWriter) -> None:
        self._server, self._terminal, self._console = server, server.terminal, server.console
        self._writer = writer
        self._screen: Screen | None = None
        self._work = BackgroundTasks(self._on_failure)  # a command, or a screen's refreshes
        self._choices: asyncio.Queue[Button | None] = asyncio.Queue()

    async def run(self, reader: asyncio.StreamReader) -> None:
        try:
            async for frame in frames.read(reader, frames.ToBot):
                await self._handle(frame)
        finally:
            self._close_screen()
            self._writer.close()
            await self._work.aclose()

    async def _handle(self, frame: frames.ToBot) -> None:
        match frame, self._screen:
            case frames.RequestStop(), _:
                self._server.stop_requested.set()
            case frames.Shell() as command, _:
                self._replace_work(self._run_command(command))
            case frames.Choose(button), _:
                self._choices.put_nowait(button)
            case frames.AskWorkLeft(), _:
                self._send(frames.WorkLeft(self._console.has_work()))
            case frames.OpenChat(address, folder), _:
                self._open_screen(Screen(Address.of(address), folder, self._writer, self._console))
            case frames.Input(), Screen() as screen:
                await self._receive(screen, frame)
            case frames.PostAck(message_id), Screen() as screen:
                self._terminal.resolve_ack(screen.address, message_id, acked=True)
            case frames.Suggest(typed), Screen() as screen:
                lines = self._console.suggest(screen.address, Person.local(), typed)
                self._send(frames.Suggestions(typed, lines))
            case frames.ListChats(), _:
                self._send(frames.ChatList([str(a) for a in self._console.addresses("terminal")]))

    def _send(self, frame: frames.Frame) -> None:
        frames.write(self._writer, frame)

    def _replace_work(self, work: Coroutine[None, None, None]) -> None:
        self._work.cancel()
        self._work.start(work)

    def _on_failure(self, error: BaseException) -> None:
        _log_failure(error)
        self._writer.close()

    async def _run_command(self, command: frames.Shell) -> None:
        async for output in self._console.shell(command.argv, command.folder, command.tty):
            self._print(output)
            if command.tty and not await self._await_answer(output):
                self._print(Output(status=EXIT_UNANSWERED))
                break
        self._send(frames.End())

    async def _await_answer(self, output: Output) -> bool:
        """Pass on choices until no question is open. Return False if the person gives none."""
        while output.buttons:
            if not (button := await self._choices.get()):
                return False
            output = await self._console.choose(button)
            self._print(output)
        return True

    def _print(self, output: Output) -> None:
        buttons = tuple(replace(b, label=strip_controls(b.label)) for b in output.buttons)
        self._send(frames.Print(replace(output, text=strip_controls(output.text), buttons=buttons)))

    def _open_screen(self, screen: Screen) -> None:
        self._close_screen()
        self._screen = screen
        self._terminal.add_screen(screen)
        self._console.reachable(screen.address)
        self._replace_work(self._keep_overview_current(screen))

    def _close_screen(self) -> None:
        if self._screen:
            self._terminal.remove_screen(self._screen)
            self._screen = None

    async def _keep_overview_current(self, screen: Screen) -> None:
        while True:
            screen.send_overview()
            await self._console.changed()
            await asyncio.sleep(OVERVIEW_INTERVAL_SECONDS)

    async def _receive(self, screen: Screen, frame: frames.Input) -> None:
        await self._console.receive(
            Incoming(
                key=f"terminal:{frame.key}",
                address=screen.address,
                person=Person.local(),
                text=frame.text,
                private=True,
                pressed=frame.pressed,
                folder=screen.folder,
            )
        )
        # The overview precedes the ack, so the terminal's next action sees this input's effect.
        screen.send_overview()
        self._send(frames.InputAck(frame.key))
