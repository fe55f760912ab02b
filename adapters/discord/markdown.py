"""Turns Markdown into Discord's dialect of it, in pieces that each fit a message."""

import functools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence

from msgspec import Struct

from bot.markup import shorten

ZERO_WIDTH_SPACE = "\u200b"  # separates backticks, and fills a text that may not be empty

MAX_HEAD_CHARACTERS = 40  # a longer column heading is shown once, and not in each row

_FENCE = re.compile(r"(?P<indent> *)(?P<fence>`{3,}(?=[^`]*$)|~{3,}) *(?P<language>[\w+.#-]*)")
_DIVIDER = re.compile(r"(?=.*\|) *+\|? *+:?-++:? *+(\| *+:?-++:? *+)*+\|? *+")
_RULE = re.compile(r"([-*_])( *\1){2,} *")
_SMALL_HEADING = re.compile(r"#{4,6} +(\S.*)")
_BULLET = re.compile(r"^( *)[-*+] (?:\[([ xX])\] )?")
_CODE = r"(?P<ticks>`+)(?!`)(?P<code>.*?[^`])(?P=ticks)(?!`)"
_INLINE = re.compile(
    rf"(?P<escaped>\\[^\w\s]|\\_)|(?<!`){_CODE}|(?P<url>https?://(?:\\[^\s<`]|[^\s<`\\])+)"
    r"|(?P<image>!(?=\[[^\[\]]*\]\(http))"
    # These are plain text in Markdown, but on Discord they open code, a spoiler or italics.
    r"|`+|\|\||(?<=[^\W_])_(?=[^\W\x00-\x7f])"
)
_LINE = re.compile(r".*\n|.+")
_WORD = re.compile(rf"(?:\\.|{_CODE}|\S)+\s*|\s+")
_ATOM = re.compile(rf"\\.|{_CODE}|.", re.DOTALL)

Cutter = Callable[[str], Iterable[str]]


class _CodeBlock(Struct, frozen=True):
    language: str
    text: str


def utf16_length(text: str) -> int:
    """The length in UTF-16 units, which is never less than the number of characters."""
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def split_markdown(markdown: str, room: int) -> list[str]:
    """The text in pieces of at most `room`, cut between blocks wherever a block fits."""
    fitted: list[str] = []
    atoms = functools.partial(_atoms, room=room - 1)
    for block in _blocks(re.split(r"\r?\n", markdown)):
        if isinstance(block, _CodeBlock):
            fitted += _fenced(block, room - 1)
        else:
            fitted += _fit(block, room - 1, (_LINE.findall, _words, atoms))
    return [piece.strip("\n").rstrip() for piece in _pack(fitted, room) if piece.strip()]


def _blocks(lines: list[str]) -> Iterator[str | _CodeBlock]:
    """Code blocks, and paragraphs with the line ends that follow them."""
    paragraph: list[str] = []
    rest = iter(lines)
    for line in rest:
        opening = _FENCE.match(line)
        if not opening:
            paragraph.append(line)
        if paragraph and (opening or not line.strip()):
            yield _prose(paragraph)
            paragraph = []
        if opening:
            yield _read_code_block(opening, rest)
    yield _prose(paragraph)


def _read_code_block(opening: re.Match[str], rest: Iterator[str]) -> _CodeBlock:
    indent, fence, language = opening.groups()
    closing = re.compile(rf" {{0,{len(indent) + 3}}}{fence}{fence[0]}*\s*")
    lines = []
    for line in rest:
        if closing.fullmatch(line):
            break
        lines.append(line.removeprefix(indent))
    # Discord has no longer fence: any three backticks end a block.
    text = re.sub("``(?=`)", "``" + ZERO_WIDTH_SPACE, "\n".join(lines))
    return _CodeBlock(language[:20] if language.isascii() else "", text)


def _fenced(code: _CodeBlock, room: int) -> list[str]:
    opening, closing = f"```{code.language}\n", "\n```"
    texts = _fit(code.text, room - len(opening + closing), (_LINE.findall, list))
    texts = [text.strip("\n") for text in texts if text.strip()] or [ZERO_WIDTH_SPACE]
    return [f"{opening}{text}{closing}\n" for text in texts]


def _prose(lines: list[str]) -> str:
    return "".join(_convert_line(line) + "\n" for line in _without_tables(lines))


def _without_tables(lines: list[str]) -> Iterator[str]:
    """Discord draws no tables, and a phone is too narrow for one: each row becomes an item."""
    heads: list[str] = []
    for line, following in zip(lines, [*lines[1:], "", ""], strict=False):
        if "|" not in line:
            heads = []
            yield line
        elif not heads and _DIVIDER.fullmatch(following):
            heads = _cells(line)
            yield f"**{heads[0]}**" if re.fullmatch(r"[^*]+", heads[0]) else heads[0]
            yield from (head for head in heads[1:] if len(head) > MAX_HEAD_CHARACTERS)
            heads = [
                shorten(head, 20) if len(head) > MAX_HEAD_CHARACTERS else head for head in heads
            ]
        elif not heads:
            yield line
        elif not _DIVIDER.fullmatch(line):
            first, *others = _cells(line)
            named = zip(heads[1:] + [""] * len(others), others, strict=False)
            values = [f"{head}: {cell}" if head else cell for head, cell in named if cell]
            yield "- " + " · ".join(filter(None, [first, *values]))


def _cells(row: str) -> list[str]:
    inner = re.sub(r"^\||(?<!\\)\|$", "", row.strip())
    return [cell.strip().replace("\\|", "|") for cell in re.split(r"(?<!\\)\|", inner)]


def _convert_line(line: str) -> str:
    if _RULE.fullmatch(line):
        return "─" * 12
    if heading := _SMALL_HEADING.fullmatch(line):
        line = f"### {heading[1]}"
    line = _BULLET.sub(lambda m: m[1] + {None: "- ", " ": "- ☐ "}.get(m[2], "- ☑ "), line)
    return _INLINE.sub(_convert_inline, line)


def _convert_inline(found: re.Match[str]) -> str:
    if found["escaped"]:
        return found[0]
    if found["code"]:
        return _code_span(found["code"])
    if found["url"]:  # Discord takes a backslash in a link for a part of the address
        return re.sub(r"\\([_~$&\[\]])|(\\.)", r"\1\2", found["url"])
    return "" if found["image"] else "".join("\\" + mark for mark in found[0])


def _code_span(code: str) -> str:
    """Inline code within one or two backticks, since three would open a block."""
    if "`" not in code:
        return f"`{code}`"
    return f"`` {re.sub('`(?=`)', '`' + ZERO_WIDTH_SPACE, code.strip(' '))} ``"


def _fit(text: str, room: int, cutters: Sequence[Cutter]) -> list[str]:
    """Cut the text with the first cutter, and whatever is still too long with the next ones."""
    if utf16_length(text) <= room:
        return [text]
    cut, *finer = cutters
    return _pack((bit for part in cut(text) for bit in _fit(part, room, finer)), room)


def _pack(bits: Iterable[str], room: int) -> list[str]:
    packed, used = [""], 0
    for bit in bits:
        if used + utf16_length(bit) > room:
            packed.append("")
            used = 0
        packed[-1] += bit
        used += utf16_length(bit)
    return packed


def _words(line: str) -> Iterator[str]:
    return (word[0] for word in _WORD.finditer(line))


def _atoms(word: str, room: int) -> Iterator[str]:
    """Yield characters, each with its backslash, and code spans, split if they are too long."""
    for atom in _ATOM.finditer(word):
        if utf16_length(atom[0]) <= room:
            yield atom[0]
        else:
            yield from (_code_span(bit) + " " for bit in _pack(atom["code"], room - 7))
