"""Turns a page into Markdown for a model: its main content, with links and without menus."""

import re
from contextlib import suppress
from functools import partial
from urllib.parse import urljoin

from bot.pages.html import BREAK, Document, Node, attribute, title_of, visible_text

SHORT_PAGE = 2000  # characters
_AROUND = (
    "nav, aside, [role=navigation], [role=complementary], [role=banner], [role=contentinfo],"
    " [role=search], :is(header, footer):not(article *, main *)"
)
_MARKS = {
    **{f"h{level}": ("#" * level + " ", "") for level in range(1, 7)},
    "li": ("- ", ""),
    "td": ("", " |"),
    "th": ("", " |"),
    "pre": (f"```{BREAK}", f"{BREAK}```"),
}


def for_model(document: Document, url: str) -> str:
    """This removes parts of the document."""
    if base := document.css_first("base[href]"):
        with suppress(ValueError):
            url = urljoin(url, attribute(base, "href"))
    markdown = partial(visible_text, decorate=partial(_marks, url))
    everything, title, around = markdown(document.body), title_of(document), document.css(_AROUND)
    if not (around or document.css_first("main, [role=main], article")):
        return _tidy(f"{title}\n{everything}")
    size = _size(everything)
    for part in reversed(around):
        part.decompose()
    candidates = (document.css(each) for each in ("main, [role=main]", "article", "body"))
    for main in (found[0] for found in candidates if len(found) == 1 and size > SHORT_PAGE):
        # On a page that is mostly something else, the dropped text may matter.
        if _size(text := markdown(main)) > size / 5:
            return _tidy(f"{title}\n{text}")
    return _tidy(f"{title}\n{everything}")


def _size(markdown: str) -> int:
    """Its letters and digits, without the addresses of its links."""
    return len(re.sub(r"\]\(http\S*\)|\W", "", markdown))


def _marks(base: str, node: Node) -> tuple[str, str]:
    if (tag := node.tag or "") == "a" and not (href := attribute(node, "href").strip()).startswith(
        "#"
    ):
        with suppress(ValueError):
            if href and (url := urljoin(base, href)).startswith("http") and node.text().strip():
                return "[", f"]({url})"
    return _MARKS.get(tag, ("", ""))


def _tidy(text: str) -> str:
    """A mark ends up on a line of its own when its element holds a block."""
    joined = text.replace("[\n", "[").replace("\n](", "](").replace("\n-\n", "\n- ")
    return joined.replace("\n|", " |").strip()
