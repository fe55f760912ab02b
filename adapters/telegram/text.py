"""Turns Markdown into Telegram's text and entities, in pieces that each fit one message."""

import re
from array import array
from collections.abc import Iterator, Sequence
from itertools import chain, islice, zip_longest
from typing import Any

import pyromark
from msgspec import Struct
from telegram.constants import MessageLimit
from telegramify_markdown import MessageEntity, RenderConfig
from telegramify_markdown.converter import EventWalker

MAX_UNITS = int(MessageLimit.MAX_TEXT_LENGTH)
MAX_ENTITIES = int(MessageLimit.MESSAGE_ENTITIES)
MAX_TABLE_WIDTH = 100  # characters; wider lines wrap on any screen, so padding aligns nothing
MENTION_LABEL = "🔔 for you"  # the label of a mention, as only the person's id is known

# Without maths, so that "$HOME/$USER" keeps its dollars.
_SYNTAX = (
    pyromark.Options.ENABLE_TABLES
    | pyromark.Options.ENABLE_STRIKETHROUGH
    | pyromark.Options.ENABLE_TASKLISTS
)
_WEB_LINK = re.compile(r"https?://[\w-]+(\.[\w-]+)+(:\d+)?([/?#]\S*)?", re.IGNORECASE)
_NAME = re.compile(r"https?://[\w.-]+\.[a-z]{2,}/[\w/@.%~-]*|(?<!\w)(@[A-Za-z0-9_]{2,})")
_NO_MENTIONS_INSIDE = ("code", "pre", "text_link")  # Telegram looks for no @name inside these

_STYLE = RenderConfig.isolated()
_STYLE.cite_expandable = False
_marks = _STYLE.markdown_symbol
_marks.heading_level_1 = _marks.heading_level_2 = ""
_marks.heading_level_3 = _marks.heading_level_4 = ""
_marks.unordered_list_item, _marks.task_uncompleted = "•", "☐"


class FormattedText(Struct, frozen=True):
    text: str
    entities: tuple[MessageEntity, ...] = ()


class _Walker(EventWalker):
    def _format_table(self, rows: list[list[str]]) -> str:
        """Pad the columns only if that helps: the library pads each cell to the longest one."""
        unpadded = "\n".join(" | ".join(row) for row in rows)
        columns = zip_longest(*rows, fillvalue="")
        width = sum(max(map(len, column)) + len(" | ") for column in columns)
        fits = width <= MAX_TABLE_WIDTH and width * len(rows) <= max(2 * len(unpadded), MAX_UNITS)
        return super()._format_table(rows) if fits else unpadded


def split_markdown(markdown: str, mentions: Sequence[str] = ()) -> list[FormattedText]:
    """The texts of the messages, which ping only `mentions`. Blank input gives none."""
    source = markdown.encode(errors="replace").decode()
    text, found, _ = _Walker(_STYLE, source).walk(tuple(_events(source)))
    if not text.strip():  # it is all markup, such as "#"
        text, found = source, []
    units = _to_units(text.rstrip())
    entities = [entity for entity in found if _is_sendable(entity)]
    entities += _muted_names(units, entities)
    label = _to_units(MENTION_LABEL)
    for index, user in enumerate(mentions):
        units += " " if index else "\n"
        entities.append(
            MessageEntity("text_link", len(units), len(label), url=f"tg://user?id={user}")
        )
        units += label
    entities.sort(key=lambda entity: (entity.offset, -entity.length))
    return list(_cut(units, [*_outermost(entities)]))


def _events(source: str) -> Iterator[Any]:
    """The parser's events, with what only looks like markup turned back into text.

    The library's `convert` drops `List<String>` as HTML, and hides `a || b || c` as a spoiler.
    """
    # The walker starts a block on a new line only once it has seen another block end.
    yield {"End": "Paragraph"}
    encoded = source.encode()
    for event, span in pyromark.events_with_range(source, options=_SYNTAX):
        yield _as_literal_text(event, doubled=encoded.startswith(b"~~", span["start"])), span


def _as_literal_text(event: Any, doubled: bool) -> Any:
    match event:
        case {"Html": text} | {"InlineHtml": text}:
            return {"Text": text}
        case {"Start": "HtmlBlock"}:
            return {"Start": "Paragraph"}
        case {"Start": "Strikethrough"} | {"End": "Strikethrough"} if not doubled:
            return {"Text": "~"}
    return event


def _is_sendable(entity: MessageEntity) -> bool:
    """Reject links that could ping (tg://), or that would make Telegram refuse the message."""
    if entity.type == "text_link":
        return bool(_WEB_LINK.fullmatch(entity.url or ""))
    return entity.type != "custom_emoji"


def _outermost(in_order: Sequence[MessageEntity]) -> Iterator[MessageEntity]:
    """An entity inside another of its type adds nothing, and would use up a message's limit."""
    reach: dict[str, int] = {}
    for entity in in_order:
        if (end := entity.offset + entity.length) > reach.get(entity.type, 0):
            reach[entity.type] = end
            yield entity


def _muted_names(units: str, entities: Sequence[MessageEntity]) -> list[MessageEntity]:
    """Entities that set each @name as code, which notifies nobody and leaves the text as it is."""
    if "@" not in units:
        return []
    covered = bytearray(len(units))
    for entity in entities:
        if entity.type in _NO_MENTIONS_INSIDE:
            covered[entity.offset : entity.offset + entity.length] = b"\1" * entity.length
    names = (found.span(1) for found in _NAME.finditer(units) if found[1])
    return [MessageEntity("code", a, b - a) for a, b in names if not any(covered[a:b])]


def _to_units(text: str) -> str:
    """The text with a character for each UTF-16 unit, which is what Telegram counts."""
    return "".join(map(chr, array("H", text.encode("utf-16"))[1:]))  # [0] is the byte order mark


def _cut(units: str, in_order: Sequence[MessageEntity]) -> Iterator[FormattedText]:
    start, later = 0, iter(in_order)
    entities: list[MessageEntity] = []  # those that end after `start`; at most MAX_ENTITIES + 1
    while start < len(units):
        if units[start] == "\n":
            start += 1
            continue
        unfinished = (e for e in chain(entities, later) if e.offset + e.length > start)
        entities = list(islice(unfinished, MAX_ENTITIES + 1))
        end = start + MAX_UNITS
        if len(entities) > MAX_ENTITIES and entities[MAX_ENTITIES].offset > start:
            end = min(end, entities[MAX_ENTITIES].offset)
        if end < len(units):
            end = _best_cut(units, start, end, entities)
        if shown := units[start:end].rstrip():
            text = shown.encode("utf-16", "surrogatepass").decode("utf-16")
            yield FormattedText(text, _within(entities[:MAX_ENTITIES], start, start + len(shown)))
        start = end


def _best_cut(units: str, start: int, end: int, entities: Sequence[MessageEntity]) -> int:
    """Cut between blocks, else lines, else words, leaving the piece at least a quarter full."""
    earliest = start + (end - start) // 4
    for entity in entities:
        crosses = earliest < entity.offset < end < entity.offset + entity.length
        if crosses and entity.type == "pre" and entity.length <= MAX_UNITS:
            return entity.offset
    for gap in ("\n\n", "\n", " "):
        if (found := units.rfind(gap, earliest, end)) > start:
            return found + len(gap)
    # Do not cut inside an emoji, or just before the "@host" of an address.
    while end > start + 2 and ("\udc00" <= units[end] <= "\udfff" or _starts_name(units, end)):
        end -= 1
    return end


def _starts_name(units: str, index: int) -> bool:
    return units[index] == "@" and units[index - 1].isalnum()


def _within(entities: Sequence[MessageEntity], start: int, end: int) -> tuple[MessageEntity, ...]:
    spans = ((e, max(e.offset, start), min(e.offset + e.length, end)) for e in entities)
    return tuple(e.copy_with(offset=a - start, length=b - a) for e, a, b in spans if a < b)
