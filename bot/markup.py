"""Escapes and formats text as Markdown, and turns that Markdown back into plain text."""

import re
from collections.abc import Mapping

_SPECIAL = re.compile(
    r"[\\`*~|\[\]<$]|(?<![^\W_])_|_(?![^\W_])|&(?=#?\w+;)"
    r"|(?m:(?<![^\n])[#>=+-])|(?<=\d)[.)](?=\s|$)"
)
_MARKED = re.compile(
    r"(?ms:^(?P<fence>`{3,})\w*\n(?P<block>.*?)\n(?P=fence)$)"
    r"|\\(?P<escaped>[^\w\s]|_)"
    r"|(?P<ticks>`+) ?(?P<code>.+?) ?(?P=ticks)(?!`)"
    r"|\*\*"
)


def escape(text: str) -> str:
    def escaped(found: re.Match[str]) -> str:
        mark, at = found[0], found.start()
        # Only a number of up to nine digits that begins a line makes a list.
        is_plain = mark in ".)" and not text[max(at - 10, 0) : at].rpartition("\n")[2].isdigit()
        return mark if is_plain else "\\" + mark

    # Markdown would drop an indent or read it as code, so it becomes spaces that do not break.
    text = re.sub(r"\r\n?", "\n", text)
    text = re.sub(r"(?m)^[ \t]+", lambda indent: "\xa0" * len(indent[0].expandtabs(4)), text)
    return _SPECIAL.sub(escaped, text)


def bold(text: str) -> str:
    return f"**{escape(text)}**"


def _backticks(text: str, minimum: int) -> str:
    return "`" * max([minimum, *(len(run) + 1 for run in re.findall("`+", text))])


def code(text: str) -> str:
    line = " ".join(text.splitlines())
    ticks, pad = _backticks(line, 1), " " if "`" in line or line.strip() not in (line, "") else ""
    return f"{ticks}{pad}{line}{pad}{ticks}"


def block(text: str, language: str = "") -> str:
    fence = _backticks(text, 3)
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def plain(markdown: str) -> str:
    """Remove the Markdown that the functions above add, for a shell or a notification."""
    return _MARKED.sub(lambda m: m["block"] or m["escaped"] or m["code"] or "", markdown)


def tagged(sections: Mapping[str, str]) -> str:
    """Put each section between its tags, for a model. Such tags inside a section are escaped."""
    names = "|".join(opening.split()[0] for opening in sections)
    lookalike = re.compile(rf"<(?=\s*/?\s*({names})\b)", re.IGNORECASE)
    return "\n".join(
        f"<{opening}>\n{lookalike.sub('&lt;', body)}\n</{opening.split()[0]}>"
        for opening, body in sections.items()
        if body
    )


def shorten(text: str, limit: int) -> str:
    """The text on one line of at most `limit` characters."""
    line = " ".join(text[: limit * 8].split())
    return line if len(line) <= limit else line[: limit - 1].rstrip() + "…"


def clip(text: str, limit: int, hint: str = "") -> str:
    """The head and tail of a text that is longer than `limit`."""
    if len(text) <= limit:
        return text
    half = limit // 2
    gap = f"[… {len(text) - 2 * half:,} characters left out{hint} …]"
    return f"{text[:half]}\n{gap}\n{text[-half:]}"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def dollars(usd: float) -> str:
    return f"${usd:.4f}" if 0 < usd < 0.01 else f"${usd:,.2f}"


def bar(share: float) -> str:
    filled = min(max(round(share * 8), share > 0), 8)
    return "█" * filled + "░" * (8 - filled)
