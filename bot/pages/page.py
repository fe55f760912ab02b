"""A downloaded page: what kind it is, and its bytes as text."""

import re
from typing import Literal

from msgspec import Struct
lazy from w3lib.encoding import html_to_unicode

from bot.errors import Refusal

MAX_MARKUP_BYTES = 5_000_000  # a parsed tree takes many times the size of its source

PageType = Literal["html", "feed", "xml", "pdf", "text", "binary"]

_PROLOGUE = re.compile(r"<\?.*?\?>|<!--.*?-->|<!.*?>", re.DOTALL)
_FEED = re.compile(r"\s*<(?:rss|(?:\w+:)?feed|rdf:RDF)[\s>]")
_HTML = re.compile(r"\s*<(?:!doctype html|html|head|body)", re.IGNORECASE)
_JSON = re.compile(r'\s*(?:\{\s*["}]|\[\s*(?:[\[{"\]]|-?[\d.]+\s*[,\]]))')


class Page(Struct, frozen=True):
    url: str  # after redirects
    status: int
    body: bytes
    headers: dict[str, str] = {}  # with names in lower case
    is_rendered: bool = False  # a browser has run its scripts

    @property
    def media_type(self) -> str:
        return self.headers.get("content-type", "").partition(";")[0].strip().lower()

    @property
    def cookies(self) -> list[str]:
        return self.headers.get("set-cookie", "").splitlines()


def decoded(page: Page, limit: int | None = None) -> str:
    return html_to_unicode(page.headers.get("content-type"), page.body[:limit], url=page.url)[1]


def markup(page: Page) -> str:
    if len(page.body) > MAX_MARKUP_BYTES:
        raise Refusal(f"The page is over the limit of {MAX_MARKUP_BYTES // 10**6} MB.")
    return decoded(page)


def page_type(page: Page) -> PageType:
    """Servers often give the wrong media type, so the first bytes count for more."""
    if page.body[:1024].lstrip().startswith(b"%PDF-"):
        return "pdf"
    start, media_type = decoded(page, 8192), page.media_type
    if _FEED.match(_PROLOGUE.sub("", start)):
        return "feed"
    if _JSON.match(start):
        return "text"
    if "html" in media_type or (media_type != "text/plain" and _HTML.match(start)):
        return "html"
    if media_type.endswith(("/xml", "+xml")):
        return "xml"
    is_media = media_type.startswith(("image/", "audio/", "video/", "font/"))
    return "binary" if is_media or ("\0" in start and page.url) else "text"
