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
from adapters.terminal.chat.ui import InputHandler
from bot.chat import Overview, TurnProgress

MAX_STREAMED_CHARACTERS = 4000  # how much of an answer is drawn while it is being written
REDRAW_SECONDS = 20  # between redraws of "in 5m"


class _CommandCompleter(Completer):
    def __init__(self, handler: InputHandler) -> None:
        self._handler = handler

    def get_completions(self, document: Document, event: CompleteEvent) -> Iterable[Completion]:
        return ()

    async def get_completions_async(
        self, document: Document, event: CompleteEvent
    ) -> AsyncGenerator[Completion]:
        typed = document.text_before_cursor
        if typed.startswith("/") and "\n" not in typed:
            for line in await self._handler.suggest(typed):
                yield Completion(line, -len(typed))


class Editor:
    colour = True

    def __init__(self, history_folder: Path) -> None:
        self._history_folder = history_folder
        self._buffers: dict[tuple[str, str], Buffer] = {}
        self._address = ""
        self._thread = "main"
        self._overview: Overview | None = None
        self._progress: TurnProgress | None = None
        self._input = BufferControl()
        busy = Condition(lambda: self._progress is not None)
        rows = [
            ConditionalContainer(_text_window(FormattedTextControl(self._progress_text)), busy),
            Window(
                self._input, wrap_lines=True, dont_extend_height=True, get_line_prefix=self._prefix
            ),
            CompletionsMenu(max_height=8, extra_filter=has_completions),
            _text_window(FormattedTextControl(self._status_bar)),
        ]
        self._app: Application[None] = Application(
            Layout(HSplit(rows), self._input),
            erase_when_done=True,
            min_redraw_interval=0.03,
            refresh_interval=REDRAW_SECONDS,
        )
        if isinstance(self._app.output, Vt100_Output):
            self._app.output.enable_cpr = False  # a plain pty never says where its cursor is

    async def run(self, handler: InputHandler) -> None:
        self._handler = handler
        self._app.key_bindings = self._key_bindings(handler)
        self._select_buffer()
        try:
            await self._app.run_async(handle_sigint=False)
        except EOFError:
            return

    def write(self, text: str) -> None:
        self._app.renderer.erase()
        self._app.output.write_raw(text + "\n")
        self._app.output.flush()
        self._app.invalidate()

    def show_overview(self, address: str, overview: Overview | None) -> None:
        self._address, self._overview = address, overview
        self._thread = overview.selected if overview else self._thread
        if self._app.is_running:
            self._select_buffer()
        self._app.invalidate()

    def show_progress(self, progress: TurnProgress | None) -> None:
        self._progress = progress
        self._app.invalidate()

    def _select_buffer(self) -> None:
        """Switch to the selected thread's buffer: each has its own unsent text and history."""
        key = (self._address, self._thread)
        if key not in self._buffers:
            self._history_folder.mkdir(0o700, exist_ok=True)
            self._buffers[key] = Buffer(
                history=FileHistory(self._history_folder / quote(" ".join(key), "")),
                completer=_CommandCompleter(self._handler),
                complete_while_typing=True,
            )
        self._input.buffer = self._buffers[key]

    def _key_bindings(self, handler: InputHandler) -> KeyBindings:
        keys = KeyBindings()
        keys.add("s-left")(lambda _: handler.switch_thread(-1))
        keys.add("s-right")(lambda _: handler.switch_thread(1))
        keys.add("escape", "enter")(lambda event: event.current_buffer.insert_text("\n"))
        keys.add("c-z")(lambda event: event.app.suspend_to_background())
        empty = Condition(lambda: not self._input.buffer.text)
        keys.add("c-d", filter=empty)(lambda _: handler.leave())

        @keys.add("enter")
        def enter(event: KeyPressEvent) -> None:
            text = event.current_buffer.text.strip()
            event.current_buffer.reset(append_to_history=not text.isdecimal())
            if text:
                echo = render.note(f"{self._thread} › {text}", "bold")
                self.write(render.to_text(echo, colour=True) + "\n")
                handler.enter(text)

        @keys.add("c-c")
        def interrupt(event: KeyPressEvent) -> None:
            if event.current_buffer.text:
                event.current_buffer.reset()
            else:
                handler.interrupt()

        return keys

    def _prefix(self, line: int, wrap: int) -> StyleAndTextTuples:
        prompt = f"{self._thread} › "
        return [("bold ansicyan", " " * len(prompt) if line or wrap else prompt)]

    def _progress_text(self) -> ANSI:
        return _answer_tail(self._progress or TurnProgress(0), *shutil.get_terminal_size())

    def _status_bar(self) -> StyleAndTextTuples:
        if not (overview := self._overview):
            return [("ansiyellow", "Connecting to the bot…")]
        bar: StyleAndTextTuples = []
        for thread in overview.threads:
            colour = {"waiting": "ansiyellow", "running": "ansigreen"}.get(thread.state, "dim")
            style = "reverse" if thread.name == overview.selected else colour
            bar.append((style, f" {render.thread_label(thread)} "))
        hint = "Shift+←/→ threads" if len(overview.threads) > 1 else "/help"
        return [*bar, ("dim", f"  {render.status_text(overview) or hint}")]


def _text_window(control: FormattedTextControl) -> Window:
    return Window(control, wrap_lines=True, dont_extend_height=True)


@functools.lru_cache(1)
def _answer_tail(progress: TurnProgress, columns: int, rows: int) -> ANSI:
    """The end of the answer so far. The whole of it is printed once it is posted."""
    text = render.to_text(render.markdown(progress.text[-MAX_STREAMED_CHARACTERS:]), colour=True)
    status = render.note(f"… {progress.tool or 'thinking'} · Ctrl-C stops"[: columns - 1])
    tail = text.splitlines()[-max(rows - 8, 1) :]
    return ANSI("\n".join([*tail, render.to_text(status, colour=True), ""]))
