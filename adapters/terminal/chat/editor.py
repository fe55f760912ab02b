"""The line editor, with the answer as it streams above it and the threads below it."""

import functools
import shutil
from collections.abc import AsyncGenerator, Iterable
from pathlib import Path
from urllib.parse import quote

from prompt_toolkit import ANSI, Application
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.filters import Condition, has_completions
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.history import FileHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.layout import ConditionalContainer, HSplit, Layout, Window
from prompt_toolkit.layout.controls import BufferControl, FormattedTextControl
from prompt_toolkit.layout.menus import CompletionsMenu
from prompt_toolkit.output.vt100 import Vt100_Output

from adapters.terminal.chat import render
from adapters.terminal.chat.keyboard import Hands
from bot.chat import Overview, TurnProgress

STREAMED = 4000  # characters of an answer that are drawn while it is being written
CLOCK_SECONDS = 20  # between redraws of "in 5m"


class _Suggestions(Completer):
    def __init__(self, hands: Hands) -> None:
        self._hands = hands

    def get_completions(self, document: Document, event: CompleteEvent) -> Iterable[Completion]:
        return ()

    async def get_completions_async(
        self, document: Document, event: CompleteEvent
    ) -> AsyncGenerator[Completion, None]:
        typed = document.text_before_cursor
        if typed.startswith("/") and "\n" not in typed:
            for line in await self._hands.suggest(typed):
                yield Completion(line, -len(typed))


class Editor:
    colour = True

    def __init__(self, histories: Path) -> None:
        self._histories = histories
        self._drafts: dict[tuple[str, str], Buffer] = {}
        self._address = ""
        self._thread = "main"
        self._overview: Overview | None = None
        self._activity: TurnProgress | None = None
        self._input = BufferControl()
        busy = Condition(lambda: self._activity is not None)
        rows = [
            ConditionalContainer(_text_window(FormattedTextControl(self._live)), busy),
            Window(
                self._input, wrap_lines=True, dont_extend_height=True, get_line_prefix=self._prefix
            ),
            CompletionsMenu(max_height=8, extra_filter=has_completions),
            _text_window(FormattedTextControl(self._bar)),
        ]
        self._app: Application[None] = Application(
            Layout(HSplit(rows), self._input),
            erase_when_done=True,
            min_redraw_interval=0.03,
            refresh_interval=CLOCK_SECONDS,
        )
        if isinstance(self._app.output, Vt100_Output):
            self._app.output.enable_cpr = False  # a plain pty never says where its cursor is

    async def run(self, hands: Hands) -> None:
        self._hands = hands
        self._app.key_bindings = self._keys(hands)
        self._select()
        try:
            await self._app.run_async(handle_sigint=False)
        except EOFError:
            return

    def write(self, text: str) -> None:
        self._app.renderer.erase()
        self._app.output.write_raw(text + "\n")
        self._app.output.flush()
        self._app.invalidate()

    def board(self, address: str, overview: Overview | None) -> None:
        self._address, self._overview = address, overview
        self._thread = overview.selected if overview else self._thread
        if self._app.is_running:
            self._select()
        self._app.invalidate()

    def activity(self, activity: TurnProgress | None) -> None:
        self._activity = activity
        self._app.invalidate()

    def _select(self) -> None:
        """Each thread has a draft and a history of its own."""
        place = (self._address, self._thread)
        if place not in self._drafts:
            self._histories.mkdir(0o700, exist_ok=True)
            self._drafts[place] = Buffer(
                history=FileHistory(self._histories / quote(" ".join(place), "")),
                completer=_Suggestions(self._hands),
                complete_while_typing=True,
            )
        self._input.buffer = self._drafts[place]

    def _keys(self, hands: Hands) -> KeyBindings:
        keys = KeyBindings()
        keys.add("s-left")(lambda _: hands.step(-1))
        keys.add("s-right")(lambda _: hands.step(1))
        keys.add("escape", "enter")(lambda event: event.current_buffer.insert_text("\n"))
        keys.add("c-z")(lambda event: event.app.suspend_to_background())
        empty = Condition(lambda: not self._input.buffer.text)
        keys.add("c-d", filter=empty)(lambda _: hands.leave())

        @keys.add("enter")
        def enter(event: KeyPressEvent) -> None:
            text = event.current_buffer.text.strip()
            event.current_buffer.reset(append_to_history=not text.isdecimal())
            if text:
                echo = render.note(f"{self._thread} › {text}", "bold")
                self.write(render.paint(echo, colour=True) + "\n")
                hands.enter(text)

        @keys.add("c-c")
        def interrupt(event: KeyPressEvent) -> None:
            if event.current_buffer.text:
                event.current_buffer.reset()
            else:
                hands.interrupt()

        return keys

    def _prefix(self, line: int, wrap: int) -> StyleAndTextTuples:
        prompt = f"{self._thread} › "
        return [("bold ansicyan", " " * len(prompt) if line or wrap else prompt)]

    def _live(self) -> ANSI:
        return _streamed(self._activity or TurnProgress(0), *shutil.get_terminal_size())

    def _bar(self) -> StyleAndTextTuples:
        if not (overview := self._overview):
            return [("ansiyellow", "Connecting to the bot…")]
        bar: StyleAndTextTuples = []
        for thread in overview.threads:
            colour = {"waiting": "ansiyellow", "running": "ansigreen"}.get(thread.state, "dim")
            style = "reverse" if thread.name == overview.selected else colour
            bar.append((style, f" {render.thread_label(thread)} "))
        hint = "Shift+←/→ threads" if len(overview.threads) > 1 else "/help"
        return [*bar, ("dim", f"  {render.standing(overview) or hint}")]


def _text_window(control: FormattedTextControl) -> Window:
    return Window(control, wrap_lines=True, dont_extend_height=True)


@functools.lru_cache(1)
def _streamed(activity: TurnProgress, columns: int, rows: int) -> ANSI:
    """The end of the answer so far. The whole of it is printed once it is posted."""
    text = render.paint(render.markdown(activity.text[-STREAMED:]), colour=True)
    status = render.note(f"… {activity.tool or 'thinking'} · Ctrl-C stops"[: columns - 1])
    tail = text.splitlines()[-max(rows - 8, 1) :]
    return ANSI("\n".join([*tail, render.paint(status, colour=True), ""]))
