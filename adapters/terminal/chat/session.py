"""The terminal chat: handles the person's keys and lines, and the bot's frames."""

import asyncio
import contextlib

from adapters.async_tasks import first_completed
from adapters.terminal import frames
from adapters.terminal.chat.cards import LocalCard
from adapters.terminal.chat.connection import Connection
from adapters.terminal.chat.transcript import Transcript
from adapters.terminal.chat.ui import ChatUi
from adapters.terminal.text import strip_controls
from bot import markup
from bot.chat import Button, Overview, Post, TurnProgress
from bot.config import parse_address
from bot.errors import Refusal

MAX_CHARACTERS = 1_000_000  # the bot has a lower limit, which it reports itself
REPLY_TIMEOUT_SECONDS = 3

_AUTHORITIES = {"Read only": "read-only", "Safe": "safe", "Everything": "yolo"}
_RELEASE = Button("Release paused work", "/resume")


def _leave_card(goal: str) -> Post:
    resume_buttons = (
        Button(label, f"/goal resume --job {goal} --authority {authority}")
        for label, authority in _AUTHORITIES.items()
    )
    return Post(
        f"The goal {markup.bold(goal)} is unfinished. Go on in the background, and with what "
        "authority?\nCtrl-D again leaves it at work as it is.",
        (*resume_buttons, Button("Pause it", f"/goal pause --job {goal}"), Button("Stay here", "")),
    )


class Session:
    def __init__(self, connection: Connection, ui: ChatUi) -> None:
        self._connection = connection
        self._ui = ui
        self._transcript = Transcript(ui)
        self._overview: Overview | None = None
        self._progress: TurnProgress | None = None
        self._suggestions: asyncio.Queue[frames.Suggestions] = asyncio.Queue()
        self._just_opened = True  # until a command is typed, open cards are not shown again
        self._disconnected = False
        self._leaving = asyncio.Event()

    async def run(self) -> None:
        self._transcript.note("keepat · /help lists the commands · Ctrl-D leaves")
        self._ui.show_overview(self._connection.address, None)
        self._connection.send_input("/waiting --quiet")
        await first_completed(self._listen(), self._ui.run(self), self._until_left())

    def enter(self, text: str) -> None:
        matches = self._transcript.cards.matching(text)
        local = [choice for choice in matches if choice.message_id in list(LocalCard)]
        for card in LocalCard:
            self._transcript.forget(card)
        if local:
            self._press_local(LocalCard(local[0].message_id), local[0].button.command)
        elif len(matches) > 1:
            numbers = " or ".join(str(choice.number) for choice in matches)
            how = f"Type its number: {numbers}" if matches[0].number else "/waiting numbers them"
            self._transcript.note(f"More than one card offers that. {how}.")
        elif matches:
            self._connection.send_input(matches[0].button.command, pressed=matches[0].message_id)
        elif len(text) > MAX_CHARACTERS:
            self._transcript.note(
                f"A message has at most {MAX_CHARACTERS:,} characters. Use a file."
            )
        else:
            self._handle_line(text)

    def interrupt(self) -> None:
        threads = self._overview.threads if self._overview else ()
        selected = self._overview and self._overview.selected
        running = any(t.name == selected and t.state == "running" for t in threads)
        if running or self._progress or not self._connection.all_acked.is_set():
            self._connection.send_input("/stop")
        else:
            self._transcript.note("Nothing is running here. Ctrl-D leaves.")

    def leave(self) -> None:
        goal = self._overview.goal if self._overview else ""
        if goal and not self._transcript.cards.buttons_of(LocalCard.LEAVE):
            self._transcript.show(LocalCard.LEAVE, _leave_card(goal))
        else:
            self._leaving.set()

    def switch_thread(self, offset: int) -> None:
        if self._overview and len(self._overview.threads) > 1:
            names = [thread.name for thread in self._overview.threads]
            here = names.index(self._overview.selected) if self._overview.selected in names else 0
            name = names[(here + offset) % len(names)]
            self._connection.send_input("/main" if name == "main" else f"/loop chat {name}")

    async def suggest(self, line: str) -> list[str]:
        self._connection.send(frames.Suggest(line))
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(REPLY_TIMEOUT_SECONDS):
                while (answer := await self._suggestions.get()).line != line:
                    pass
                return [strip_controls(suggestion) for suggestion in answer.lines]
        return []

    def _handle_line(self, text: str) -> None:
        self._just_opened = self._just_opened and not text.startswith("/")
        match text.lower().split():
            case ["/quit" | "/exit"]:
                self.leave()
            case ["/resume"]:
                self._connection.send(frames.ListChats(), queue=True)
            case ["/resume", address] if address.startswith("terminal"):
                self._switch_chat(address)
            case _:
                self._connection.send_input(text)

    def _press_local(self, card: LocalCard, command: str) -> None:
        if card is LocalCard.RESUME and command != _RELEASE.command:  # the others hold addresses
            self._switch_chat(command)
        elif command:
            self._connection.send_input(command)
            if card is LocalCard.LEAVE:
                self._leaving.set()

    def _offer_chats(self, addresses: list[str]) -> None:
        others = [Button(a, a) for a in addresses if a != self._connection.address]
        if others:
            self._transcript.show(LocalCard.RESUME, Post("Resume what?", (_RELEASE, *others)))
        else:
            self._connection.send_input(_RELEASE.command)

    def _switch_chat(self, typed: str) -> None:
        try:
            address = str(parse_address(typed, {}))
        except Refusal as refusal:
            self._transcript.note(refusal.cause)
            return
        self._transcript = Transcript(self._ui)
        self._transcript.note(f"Now in {address}.")
        self._just_opened = True
        self._set_progress(None)
        self._connection.open_chat(address)
        self._connection.send_input("/waiting --quiet")

    def _set_progress(self, progress: TurnProgress | None) -> None:
        self._progress = progress
        self._ui.show_progress(progress)

    async def _until_left(self) -> None:
        await self._leaving.wait()
        try:
            await asyncio.wait_for(self._connection.all_acked.wait(), REPLY_TIMEOUT_SECONDS)
        except TimeoutError:
            cause = "The bot is away, so the last thing you typed did not reach it."
            raise Refusal(cause) from None

    async def _listen(self) -> None:
        async for frame in self._connection.frames():
            if self._disconnected:
                self._transcript.note("The bot is back.")
            self._disconnected = frame is None
            self._handle_frame(frame)

    def _handle_frame(self, frame: frames.ToTerminal | None) -> None:
        match frame:
            case None:
                self._transcript.note("The bot has stopped. What you type waits for it.", "yellow")
                self._overview = None
                self._ui.show_overview(self._connection.address, None)
                self._set_progress(None)
            case frames.ShowPost(message_id, post, edit):
                self._transcript.show(message_id, post, edit, repeat=not self._just_opened)
                self._connection.send(frames.PostAck(message_id))
            case frames.DeletePost(message_id):
                self._transcript.forget(message_id)
            case frames.Progress(TurnProgress(run=run, text=text, tool=tool, over=over)):
                self._set_progress(None if over else TurnProgress(run, text, strip_controls(tool)))
            case frames.OverviewChanged(overview):
                self._overview = overview
                self._ui.show_overview(self._connection.address, overview)
            case frames.Suggestions():
                self._suggestions.put_nowait(frame)
            case frames.ChatList(addresses):
                self._offer_chats(addresses)
