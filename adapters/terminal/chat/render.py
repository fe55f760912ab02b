"""Turns Markdown, choices and the overview into text for a terminal."""

import io
import os
import shutil
import time
from collections.abc import Sequence

from markdown_it import MarkdownIt
from rich.console import Console, RenderableType
from rich.markdown import CodeBlock, Markdown
from rich.syntax import Syntax
from rich.text import Text
from rich.theme import Theme

from adapters.terminal.chat.cards import NumberedButton
from adapters.terminal.text import strip_controls
from bot.chat import Overview, ThreadStatus
from scheduler import format_duration

# With HTML off, <this> stays text. rich would drop it.
_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["strikethrough", "table"])
_THEME = Theme({"markdown.code": "cyan"})


class _CodeBlock(CodeBlock):
    """A code block in the terminal's own colours and with no padding, so that it can be copied."""

    def __rich_console__(self, *_: object) -> list[RenderableType]:
        code = str(self.text).rstrip("\n")
        text = Syntax(code, self.lexer_name, theme="ansi_dark").highlight(code)
        text.remove_suffix("\n")
        return [Text(text.plain, spans=text.spans, overflow="fold", justify="default")]


class _Markdown(Markdown):
    elements = Markdown.elements | {"fence": _CodeBlock, "code_block": _CodeBlock}

    def __init__(self, text: str) -> None:
        super().__init__("", hyperlinks=False)  # a link's label cannot hide where it leads
        self.parsed = _PARSER.parse(strip_controls(text))
        for token in (child for block in self.parsed for child in block.children or ()):
            token.content = strip_controls(token.content)  # &#x202e; has become a character by now
            if token.type == "softbreak":
                token.type = "hardbreak"


def markdown(text: str) -> RenderableType:
    return _Markdown(text)


def note(text: str, style: str = "dim") -> Text:
    return Text(strip_controls(text), style)


def choices(offered: Sequence[NumberedButton]) -> Text:
    """Numbered buttons, on one line if they fit."""
    parts = [
        Text.assemble((f"{choice.number})", "bold cyan"), " ", strip_controls(choice.button.label))
        for choice in offered
    ]
    fits = sum(part.cell_len + 3 for part in parts) < min(shutil.get_terminal_size().columns, 80)
    return Text("  ") + Text("   " if fits else "\n  ").join(parts)


def to_text(*parts: RenderableType, colour: bool) -> str:
    output = io.StringIO()
    console = Console(
        file=output,
        width=shutil.get_terminal_size().columns,
        height=25,
        color_system="standard" if colour else None,
        no_color=bool(os.environ.get("NO_COLOR")),
        theme=_THEME,
    )
    for part in parts:
        console.print(part)
    return "\n".join(line.rstrip(" ") for line in output.getvalue().strip("\n").split("\n"))


def thread_label(thread: ThreadStatus) -> str:
    state: str = thread.state
    if thread.state == "idle":
        state = "" if thread.next_at is None else _time_until(thread.next_at - time.time())
    return strip_controls(f"{thread.name} {state}".strip())


def _time_until(seconds: float) -> str:
    unit = 3600 if seconds > 86400 else 60
    return "in <1m" if seconds < 55 else f"in {format_duration(round(seconds / unit) * unit)}"


def status_text(overview: Overview) -> str:
    facts = [f"goal {overview.goal}" * bool(overview.goal), "all paused" * overview.paused]
    return strip_controls(" · ".join(filter(None, facts)))
