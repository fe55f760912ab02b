"""Parses HTML as a browser does, and reads the text that a person would see."""

import re
from collections.abc import Callable, Iterator, Mapping
from itertools import accumulate

from selectolax.lexbor import LexborHTMLParser, LexborNode

Document = LexborHTMLParser
Node = LexborNode
BREAK = "\0"  # between blocks; the parser leaves none in a text
Marks = tuple[str, str]  # what stands before and after an element's text
# Given an element and its tag, it gives its marks, or None to leave the element out.
Decorate = Callable[[Node, str], Marks | None]

_INVISIBLE = {
    *("script", "style", "template", "noscript", "iframe", "noembed", "noframes", "datalist"),
    *("title", "desc", "metadata", "video", "audio", "canvas", "rp", "-comment"),
}
_BLOCKS = set(
    """address article aside blockquote br button caption center dd details dialog div dl dt
    fieldset figcaption figure footer form h1 h2 h3 h4 h5 h6 header hr legend li main nav ol option
    p pre section summary table tr ul""".split()  # noqa: SIM905
)
_INLINE, _LINK = "\2", "\3"  # where one element meets the next, with no space in the markup
_EDGES = {**dict.fromkeys(_BLOCKS, BREAK), "td": " ", "th": " ", "a": _LINK}
_SHOWN = _EDGES.keys() - {"dialog"}  # unless an attribute hides them
# Styles set these apart: two links in a row, and an amount from the next number.
_RUN_TOGETHER = re.compile(
    rf"[{_LINK}$€£](?:(?<={_LINK}){_INLINE}*{_LINK}"  # with one class first, a search is faster
    rf"|(?<!{_LINK}){_INLINE}*[\d.,]*[.,]\d\d(?={_INLINE}+[\d$€£]))"
)
_STYLED_AWAY = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.IGNORECASE)


def parse(text: str) -> Document:
    return LexborHTMLParser(text)


def attribute(node: Node, name: str) -> str:
    return node.attributes.get(name) or ""


def visible_text(
    root: Node | None, decorate: Decorate | None = None, marks: Mapping[str, Marks] = {}
) -> str:
    """A line for each block of text. The root counts as visible, since it was asked for.

    `decorate` is called only for the tags that `marks` does not have.
    """
    text = _RUN_TOGETHER.sub(r"\g<0> ", "".join(_pieces(root, decorate, marks)))
    blocks = text.replace(_INLINE, "").replace(_LINK, "").split(BREAK)
    return "\n".join(filter(None, (" ".join(block.split()) for block in blocks)))


def shows_more_than(root: Node | None, characters: int) -> bool:
    """It stops reading as soon as it knows."""
    sizes = (len(" ".join(piece.strip(BREAK + _INLINE + _LINK).split())) for piece in _pieces(root))
    return any(size > characters for size in accumulate(sizes))


def is_visible(node: Node) -> bool:
    while node.parent and not _is_hidden(node, node.tag):
        node = node.parent
    return not node.parent


def _pieces(
    root: Node | None, decorate: Decorate | None = None, fixed: Mapping[str, Marks] = {}
) -> Iterator[str]:
    # For each open element: the children that are left, its closing mark, and if it is in a <pre>.
    stack = [(iter([root] if root else []), "", False)]
    while stack:
        children, closing, in_pre = stack[-1]
        for node in children:
            if (tag := node.tag or "") == "-text":
                text = node.text_content or ""
                yield text.replace("\n", BREAK) if in_pre else text
            elif (
                (tag in _SHOWN and not node.attributes) or node is root or not _is_hidden(node, tag)
            ):
                marks = fixed.get(tag) or (decorate(node, tag) if decorate else ("", ""))
                if marks is None:
                    continue
                edge, is_pre = _EDGES.get(tag, _INLINE), in_pre or tag == "pre"
                only = node.first_child
                if only is not None and only.next is None and only.is_text_node and not is_pre:
                    yield f"{edge}{marks[0]}{only.text_content}{marks[1]}{edge}"  # this is faster
                    continue
                yield edge + marks[0]
                stack.append((node.iter(include_text=True), marks[1] + edge, is_pre))
                break
        else:
            stack.pop()
            yield closing


def title_of(document: Document) -> str:
    return visible_text(document.css_first("title:not(svg *)"))


def fragment_text(text: str) -> str:
    return visible_text(parse(text).body)


def _is_hidden(node: Node, tag: str | None) -> bool:
    if tag in _INVISIBLE or not node.is_element_node:
        return True
    given = node.attributes
    if "hidden" in given or (tag == "dialog" and "open" not in given):
        return True
    return "style" in given and bool(_STYLED_AWAY.search(given["style"] or ""))
