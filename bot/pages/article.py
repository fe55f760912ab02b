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
# Most links are such a path, which needs no resolving. `urljoin` takes ten times as long.
_PLAIN_PATH = re.compile(r"(?:/[\w%~+-][\w%~+.,:()=@-]*)+/?(?:\?[\w%~+.,:=&-]+)?")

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
    markdown = partial(visible_text, decorate=partial(_link, url, _origin_of(url)), marks=_MARKS)
    everything, title = markdown(document.body), title_of(document)
    if not document.css_first("nav, aside, header, footer, main, article, [role]"):
        return _tidy(f"{title}\n{everything}")
    size = _size(everything)
    for part in reversed(document.css(_AROUND)):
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


def _origin_of(url: str) -> str:
    with suppress(ValueError):
        return urljoin(url, "/").removesuffix("/")
    return ""


def _link(base: str, origin: str, node: Node, tag: str) -> tuple[str, str]:
    if tag == "a" and (href := attribute(node, "href").strip()) and not href.startswith("#"):
        with suppress(ValueError):
            url = origin + href if _PLAIN_PATH.fullmatch(href) else urljoin(base, href)
            if url.startswith("http") and node.text().strip():
                return "[", f"]({url})"
    return "", ""


def _tidy(text: str) -> str:
    """A mark ends up on a line of its own when its element holds a block."""
    joined = text.replace("[\n", "[").replace("\n](", "](").replace("\n-\n", "\n- ")
    return joined.replace("\n|", " |").strip()
