"""Parses HTML as a browser does, and reads the text that a person would see."""

import re
from collections.abc import Callable

from selectolax.lexbor import LexborHTMLParser, LexborNode

Document = LexborHTMLParser
Node = LexborNode
BREAK = "\0"  # between blocks; the parser leaves none in a text
# Gives what stands before and after an element's text, or None to leave the element out.
Decorate = Callable[[Node], tuple[str, str] | None]

_INVISIBLE = {
    *("script", "style", "template", "noscript", "iframe", "noembed", "noframes", "datalist"),
    *("title", "desc", "metadata", "video", "audio", "canvas", "rp", "-comment"),
}
_BLOCKS = set(
    """address article aside blockquote br button caption center dd details dialog div dl dt
    fieldset figcaption figure footer form h1 h2 h3 h4 h5 h6 header hr legend li main nav ol option
    p pre section summary table tr ul""".split()  # noqa: SIM905
)
_STYLED_AWAY = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.IGNORECASE)


def parse(text: str) -> Document:
    return LexborHTMLParser(text)


def attribute(node: Node, name: str) -> str:
    return node.attributes.get(name) or ""


def visible_text(root: Node | None, decorate: Decorate | None = None) -> str:
    """A line for each block of text. The root counts as visible, since it was asked for."""
    pieces: list[str] = []
    # What is left to do, last first: a node, with whether it is in a <pre>, or a closing mark.
    stack: list[tuple[Node, bool] | str] = [(root, False)] if root else []
    while stack:
        if isinstance(top := stack.pop(), str):
            pieces.append(top)
            continue
        node, in_pre = top
        if (tag := node.tag) == "-text":
            text = node.text_content or ""
            pieces.append(text.replace("\n", BREAK) if in_pre else text)
        elif node is root or not _is_hidden(node):
            if (marks := decorate(node) if decorate else ("", "")) is None:
                continue
            edge = BREAK if tag in _BLOCKS else " " if tag in ("td", "th") else ""
            pieces.append(edge + marks[0])
            first = node.first_child
            if (
                first
                and first.next is None
                and first.tag == "-text"
                and not (in_pre or tag == "pre")
            ):
                pieces += first.text_content or "", marks[1] + edge  # most elements; this is faster
                continue
            stack.append(marks[1] + edge)
            children = [(each, in_pre or tag == "pre") for each in node.iter(include_text=True)]
            stack += reversed(children)
    lines = (" ".join(line.split()) for line in "".join(pieces).split(BREAK))
    return "\n".join(filter(None, lines))


def title_of(document: Document) -> str:
    return visible_text(document.css_first("title:not(svg *)"))


def fragment_text(text: str) -> str:
    return visible_text(parse(text).body)


def _is_hidden(node: Node) -> bool:
    if node.tag in _INVISIBLE or not node.is_element_node:
        return True
    given = node.attributes
    if "hidden" in given or (node.tag == "dialog" and "open" not in given):
        return True
    return "style" in given and bool(_STYLED_AWAY.search(given["style"] or ""))
