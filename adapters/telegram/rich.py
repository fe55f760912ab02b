"""Reads a rich message, whose content is a tree of blocks, as Markdown and a list of its media."""

from collections.abc import Iterator
from textwrap import indent
from typing import Any

from bot import markup

# Each type of block that holds a file, with the field of an ordinary message that holds the same.
_MEDIA = {"photo": "photo", "voice_note": "voice", "audio": "audio", "video": "video"}
_MEDIA |= {"animation": "video", "document": "document"}
_PARTS = ("summary", "text", "expression", "blocks", "buttons", "caption", "credit")


def as_markdown(node: Any) -> str:
    """Only structure, code and links are kept. A type that is not known gives the text in it."""
    match node:
        case list():
            return "\n\n".join(filter(None, map(as_markdown, node)))
        case {"type": "heading", "text": text}:
            return f"{'#' * min(node.get('size', 1), 6)} {_inline(text)}"
        case {"type": "pre", "text": text}:
            return markup.block(_inline(text), node.get("language") or "")
        case {"type": "list", "items": items}:
            return "\n".join(map(_list_item, items))
        case {"type": "table", "cells": rows}:
            lines = [f"| {' | '.join(_inline(cell.get('text')) for cell in row)} |" for row in rows]
            return "\n".join(filter(None, (_inline(node.get("caption")), *lines)))
        case {"type": "blockquote" | "expandable_blockquote" | "pullquote"}:
            return indent(_contents(node), "> ")
        case {"type": "map", "location": {"latitude": latitude, "longitude": longitude}}:
            return f"Location: {latitude}, {longitude}\n{_contents(node)}".strip()
        case dict():
            return _contents(node)
    return _inline(node)


def media(node: Any) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each file in the tree, as a message's field and that field's value. A photo is one size."""
    for block in (*node.get("blocks", ()), *node.get("items", ())):
        if (field := _MEDIA.get(block.get("type"))) and (file := block.get(block["type"])):
            yield field, file[-1] if field == "photo" else file
        yield from media(block)


def _contents(block: dict[str, Any]) -> str:
    read = {"blocks": as_markdown, "buttons": as_markdown, "caption": as_markdown}
    return "\n".join(filter(None, (read.get(key, _inline)(block.get(key)) for key in _PARTS)))


def _list_item(item: dict[str, Any]) -> str:
    box = ("[x] " if item.get("is_checked") else "[ ] ") if item.get("has_checkbox") else ""
    return f"{item.get('label') or '-'} {box}{indent(_contents(item), '  ').lstrip()}"


def _inline(node: Any) -> str:
    match node:
        case str():
            return node
        case list():
            return "".join(map(_inline, node))
        case {"type": "code", "text": text}:
            return markup.code(_inline(text))
        case {"type": "url", "text": text, "url": url} if _inline(text) != url:
            return f"[{_inline(text)}]({url})"
        case dict():
            keys = ("text", "expression", "alternative_text", "button")
            return _inline(next((node[key] for key in keys if key in node), ""))
    return ""
