"""Turns pages, feeds and PDFs into text. Each parser is imported when it is first needed."""

import io
import re
from typing import Any, Literal

from msgspec import Struct

from bot.tools.tool import ToolError

MAX_PDF_PAGES = 300
MAX_MARKUP_BYTES = 5_000_000  # a parsed tree takes many times the size of its source
MAX_ARTICLE_BYTES = 1_000_000  # a larger page is returned whole: finding its article takes too long
MAX_LINKS = 100

PageType = Literal["html", "feed", "pdf", "text", "binary"]

_PROLOGUE = re.compile(rb"\xef\xbb\xbf|<\?.*?\?>|<!--.*?-->|<!.*?>", re.DOTALL)
_FEED = re.compile(rb"\s*<(?:rss|feed|rdf:RDF)[\s>]")
_HTML = re.compile(rb"\s*<(?:!doctype html|html)", re.IGNORECASE)
_INVISIBLE_TAGS = {"script", "style", "template", "noscript"}
_DISPLAY_NONE = re.compile(r"display\s*:\s*none", re.IGNORECASE)
_BLOCK = re.compile(
    r"address|article|aside|blockquote|br|button|caption|d[dlt]|details|div|fieldset|figcaption"
    r"|figure|footer|form|h[1-6r]|header|li|main|nav|[ou]l|option|p|pre|section|summary|table"
    r"|title|tr"
)


class Page(Struct, frozen=True):
    url: str  # after redirects
    status: int
    media_type: str
    charset: str | None
    body: bytes


def page_type(page: Page) -> PageType:
    start = page.body[:2048]
    if start.startswith(b"%PDF-"):
        return "pdf"
    if _FEED.match(_PROLOGUE.sub(b"", start)):
        return "feed"
    if "html" in page.media_type or (not page.media_type and _HTML.match(start)):
        return "html"
    return "binary" if b"\0" in start and not page.charset else "text"


def for_reading(page: Page) -> str:
    """The page's main content, without its menus."""
    if page_type(page) != "html":
        return whole_text(page)
    import trafilatura

    article = None
    if len(page.body) <= MAX_ARTICLE_BYTES:
        article = trafilatura.extract(
            tree(page), url=page.url, output_format="markdown", include_links=True, fast=True
        )
    everything = whole_text(page)
    # On a short page, or one that is mostly not an article, the dropped text may matter.
    if article and len(everything) > 2000 and len(article) > len(everything) / 5:
        return article
    return "\n".join([everything, *_links(page)])


def whole_text(page: Page) -> str:
    match page_type(page):
        case "html":
            return visible_text(tree(page))
        case "feed":
            return _feed_text(page)
        case "pdf":
            return _pdf_text(page.body)
        case "text":
            return page.body.decode(page.charset or "utf-8-sig", "replace")
    raise ToolError(f"It is not text: {page.media_type or 'data'}, {len(page.body):,} bytes.")


def tree(page: Page) -> Any:
    from lxml import etree, html

    body = _markup(page)
    if page_type(page) == "feed" or page.media_type.endswith("/xml"):
        root = etree.fromstring(body, etree.XMLParser(recover=True, resolve_entities=False))
        for element in root.iter(etree.Element) if root is not None else ():
            element.tag = re.split("[}:]", element.tag)[-1]  # so that CSS needs no namespaces
    else:
        if page.charset:
            body = body.decode(page.charset, "replace").encode()
        declared = not page.charset and b"charset" in body[:2048].lower()
        parser = html.HTMLParser(encoding=None if declared else "utf-8", huge_tree=True)
        root = etree.fromstring(body, parser)
    return html.Element("html") if root is None else root


def visible_text(root: Any) -> str:
    """A line for each block of text that a browser would show."""
    from lxml import etree

    pieces: list[str] = []
    walk = etree.iterwalk(root, events=("start", "end", "comment", "pi"))
    for event, node in walk:
        tag = node.tag if isinstance(node.tag, str) else ""
        pieces.append("\0" if _BLOCK.fullmatch(tag) else " " if tag in ("td", "th") else "")
        if event != "start":
            pieces.append("" if node is root else node.tail or "")
        elif node is not root and _is_hidden(node):
            walk.skip_subtree()
        else:
            text = node.text or ""
            pieces.append(text.replace("\n", "\0") if tag == "pre" else text)
    lines = (" ".join(line.split()) for line in "".join(pieces).split("\0"))
    return "\n".join(filter(None, lines))


def _is_hidden(node: Any) -> bool:
    styled = _DISPLAY_NONE.search(node.get("style") or "")
    return node.tag in _INVISIBLE_TAGS or node.get("hidden") is not None or bool(styled)


def _markup(page: Page) -> bytes:
    if len(page.body) > MAX_MARKUP_BYTES:
        raise ToolError(f"The page is over the limit of {MAX_MARKUP_BYTES // 10**6} MB.")
    return page.body


def _links(page: Page) -> list[str]:
    root = tree(page)
    root.make_links_absolute(page.url, handle_failures="discard")
    named = {a.get("href", ""): " ".join(a.text_content().split()) for a in root.iter("a")}
    links = [f"[{name}]({to})" for to, name in named.items() if name and to.startswith("http")]
    return links[:MAX_LINKS]


def _feed_text(page: Page) -> str:
    import feedparser
    from lxml import etree

    # Given anything but a stream, feedparser may take it for a file or an address to open.
    feed = feedparser.parse(io.BytesIO(_markup(page)), sanitize_html=False)
    blocks = [feed.feed.get("title", "")]
    for entry in feed.entries:
        summary = visible_text(etree.HTML(f"<div>{entry.get('summary', '')}</div>"))
        lines = (entry.get("title"), entry.get("link"), entry.get("published"), summary)
        blocks.append("\n".join(filter(None, lines)))
    return "\n\n".join(filter(None, blocks))


def _pdf_text(body: bytes) -> str:
    import pypdf

    try:
        pages = pypdf.PdfReader(io.BytesIO(body)).pages
        texts = [page.extract_text() for page in pages[:MAX_PDF_PAGES]]
    except Exception as error:  # a damaged file raises nearly anything
        raise ToolError(f"The PDF cannot be read: {error}.") from None
    if len(pages) > MAX_PDF_PAGES:
        texts.append(f"[Only the first {MAX_PDF_PAGES} of {len(pages)} pages were read.]")
    return "\n\n".join(texts).strip()
