"""The terminal chat: what each key and line does, and what is done with the bot's frames."""

import asyncio
import contextlib

from adapters.terminal import frames
from adapters.terminal.chat.cards import LEAVING, RESUMING
from adapters.terminal.chat.connection import Connection
from adapters.terminal.chat.keyboard import Keyboard
from adapters.terminal.chat.transcript import Transcript
from adapters.terminal.first_completed import first
from adapters.terminal.text import harmless
from bot import markup
from bot.chat import Button, Overview, Post, TurnProgress
from bot.config import parse_address
from bot.errors import Refusal

LONGEST = 1_000_000  # characters that are sent at all; the bot has a lower limit, and says so
REPLY_SECONDS = 3

# Cards that the chat shows by itself. Their names stand in for message ids.
_AUTHORITIES = {"Read only": "read-only", "Safe": "safe", "Everything": "yolo"}


def _on_leaving(goal: str) -> Post:
    going_on = (
        Button(words, f"/goal resume --job {goal} --authority {authority}")
        for words, authority in _AUTHORITIES.items()
    )
    return Post(
        f"The goal {markup.bold(goal)} is unfinished. Go on in the background, and with what "
        "authority?\nCtrl-D again leaves it at work as it is.",
        (*going_on, Button("Pause it", f"/goal pause --job {goal}"), Button("Stay here", "")),
    )


class Session:
    def __init__(self, link: Connection, keyboard: Keyboard) -> None:
        self._link = link
        self._keyboard = keyboard
        self._transcript = Transcript(keyboard)
        self._overview: Overview | None = None
        self._activity: TurnProgress | None = None
        self._suggested: asyncio.Queue[frames.Suggestions] = asyncio.Queue()
        self._opening = True  # until a command is typed, an open card is not shown a second time
        self._away = False
        self._left = asyncio.Event()

    async def run(self) -> None:
        self._transcript.note("keepat · /help lists the commands · Ctrl-D leaves")
        self._keyboard.board(self._link.address, None)
        self._link.say("/waiting --quiet")
        await first(self._listen(), self._keyboard.run(self), self._finish())

    def enter(self, text: str) -> None:
        meant = self._transcript.cards.meant(text)
        own = [choice for choice in meant if choice.message in (LEAVING, RESUMING)]
        self._transcript.forget(LEAVING)
        self._transcript.forget(RESUMING)
        if own:
            self._choose(own[0].message, own[0].button.command)
        elif len(meant) > 1:
            numbers = " or ".join(str(choice.number) for choice in meant)
            how = f"Type its number: {numbers}" if meant[0].number else "/waiting numbers them"
            self._transcript.note(f"More than one card offers that. {how}.")
        elif meant:
            self._link.say(meant[0].button.command, pressed=meant[0].message)
        elif len(text) > LONGEST:
            self._transcript.note(f"A message has at most {LONGEST:,} characters. Use a file.")
        else:
            self._command(text)

    def interrupt(self) -> None:
        threads = self._overview.threads if self._overview else ()
        selected = self._overview and self._overview.selected
        running = any(t.name == selected and t.state == "running" for t in threads)
        if running or self._activity or not self._link.settled.is_set():
            self._link.say("/stop")
        else:
            self._transcript.note("Nothing is running here. Ctrl-D leaves.")

    def leave(self) -> None:
        goal = self._overview.goal if self._overview else ""
        if goal and not self._transcript.cards.of(LEAVING):
            self._transcript.show(LEAVING, _on_leaving(goal))
        else:
            self._left.set()

    def step(self, by: int) -> None:
        if self._overview and len(self._overview.threads) > 1:
            names = [thread.name for thread in self._overview.threads]
            here = names.index(self._overview.selected) if self._overview.selected in names else 0
            name = names[(here + by) % len(names)]
            self._link.say("/main" if name == "main" else f"/loop chat {name}")

    async def suggest(self, line: str) -> list[str]:
        self._link.send(frames.Suggest(line))
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(REPLY_SECONDS):
                while (answer := await self._suggested.get()).line != line:
                    pass
                return [harmless(suggestion) for suggestion in answer.lines]
        return []

    def _command(self, text: str) -> None:
        self._opening = self._opening and not text.startswith("/")
        match text.lower().split():
            case ["/quit" | "/exit"]:
                self.leave()
            case ["/resume"]:
                self._link.ask(frames.ListChats())
            case ["/resume", address] if address.startswith("terminal"):
                self._switch(address)
            case _:
                self._link.say(text)

    def _choose(self, card: str, command: str) -> None:
        if command.startswith("terminal"):
            self._switch(command)
        elif command:
            self._link.say(command)
            if card == LEAVING:
                self._left.set()

    def _offer_chats(self, addresses: list[str]) -> None:
        others = [Button(a, a) for a in addresses if a != self._link.address]
        if not others:
            self._link.say("/resume")
            return
        buttons = (Button("Release paused work", "/resume"), *others)
        self._transcript.show(RESUMING, Post("Resume what?", buttons))

    def _switch(self, typed: str) -> None:
        try:
            address = str(parse_address(typed, {}))
        except Refusal as refusal:
            self._transcript.note(refusal.cause)
            return
        self._transcript = Transcript(self._keyboard)
        self._transcript.note(f"Now in {address}.")
        self._opening = True
        self._work(None)
        self._link.open(address)
        self._link.say("/waiting --quiet")

    def _work(self, activity: TurnProgress | None) -> None:
        self._activity = activity
        self._keyboard.activity(activity)

    async def _finish(self) -> None:
        await self._left.wait()
        try:
            await asyncio.wait_for(self._link.settled.wait(), REPLY_SECONDS)
        except TimeoutError:
            raise Refusal(
                "The bot is away, so the last thing you typed did not reach it."
            ) from None

    async def _listen(self) -> None:
        async for frame in self._link.frames():
            if self._away:
                self._transcript.note("The bot is back.")
            self._away = frame is None
            self._take(frame)

    def _take(self, frame: frames.ToTerminal | None) -> None:
        match frame:
            case None:
                self._transcript.note("The bot has stopped. What you type waits for it.", "yellow")
                self._overview = None
                self._keyboard.board(self._link.address, None)
                self._work(None)
            case frames.Show(message, post, edit):
                self._transcript.show(message, post, edit, again=not self._opening)
                self._link.send(frames.Seen(message))
            case frames.Delete(message):
                self._transcript.forget(message)
            case frames.Working(TurnProgress(run=run, text=text, tool=tool, over=over)):
                self._work(None if over else TurnProgress(run, text, harmless(tool)))
            case frames.Board(overview):
                self._overview = overview
                self._keyboard.board(self._link.address, overview)
            case frames.Suggestions():
                self._suggested.put_nowait(frame)
            case frames.Chats(addresses):
                self._offer_chats(addresses)
