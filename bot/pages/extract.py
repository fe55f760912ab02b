"""Turns a page or an output into what is compared or read. This runs in a child process."""

import re
from contextlib import suppress
from typing import Any
lazy import json

from msgspec.structs import replace

from bot.errors import Refusal
from bot.pages import fingerprint, selectors
from bot.pages.aspects import Extract, narrowed
from bot.pages.ignored import is_selector
from bot.pages.page import Page, decoded, markup, page_type
from bot.readings import Content, View
lazy from bot.diff import digest_of
lazy from bot.documents import pdf
lazy from bot.pages import html_reading
lazy from bot.pages.feeds import json_feed, xml_feed

_JSON_START = re.compile(r"^\s?[\[{]", re.MULTILINE)
_NOT_JSON = sentinel("_NOT_JSON")


def for_probe(page: Page, view: View) -> Extract:
    kind = page_type(page)
    if kind == "html":
        found = html_reading.for_probe(page, view)
        if not (found.problem or page.is_rendered) and fingerprint.suits(page.body, view):
            bare = replace(page, body=fingerprint.skeleton(page.body))
            is_same = html_reading.for_probe(bare, view).content == found.content
            return replace(found, has_skeleton=is_same)
        return found
    if kind == "binary":
        return narrowed(Content(f"{len(page.body):,} bytes, digest {digest_of(page.body)}"), view)
    if kind == "pdf":
        return narrowed(None if view.select else Content(pdf.text_of(page.body)), view)
    if kind == "feed" and not view.select:
        return narrowed(xml_feed(markup(page), page.url), view)
    if kind == "text":
        return from_text(decoded(page), view)
    texts = selectors.in_xml(markup(page), view.select, [*filter(is_selector, view.ignore)])
    return narrowed(Content("\n".join(texts), is_markup=True) if texts else None, view)


def from_text(text: str, view: View) -> Extract:
    document = _json_in(text, may_have_more=bool(view.select))
    if document is _NOT_JSON and view.select:  # a command may print a page
        page = Page("", 200, text.encode(), {"content-type": "text/html; charset=utf-8"})
        return replace(for_probe(page, view), refresh=None, needs_browser=False)
    if document is _NOT_JSON:
        return narrowed(Content("\n".join(line.rstrip() for line in text.splitlines())), view)
    fields = tuple(
        each for each in view.ignore if selectors.without_field(document, each) != document
    )
    for path in fields:
        document = selectors.without_field(document, path)
    if view.select:
        found = selectors.in_json(document, view.select)
        return narrowed(
            None if found is None else Content(found, removed=fields), view, is_data=True
        )
    if "jsonfeed.org" in text[:1000] and (feed := json_feed(document)):
        return narrowed(feed, view)
    return narrowed(Content(selectors.format_json(document), removed=fields), view)


def _json_in(text: str, *, may_have_more: bool) -> Any:
    """A command may print a warning before or after its JSON."""
    starts = [] if text.lstrip().startswith("<") else _JSON_START.finditer(text[:10_000])
    for start in starts:
        with suppress(ValueError, RecursionError):
            if not may_have_more:
                return json.loads(text)
            return json.JSONDecoder().raw_decode(text, start.end() - 1)[0]
        if not may_have_more:
            break
    return _NOT_JSON


def for_reading(page: Page) -> Extract:
    match page_type(page):
        case "html":
            return html_reading.for_reading(page)
        case "feed" | "pdf":
            return for_probe(page, View())
        case "binary":
            raise Refusal(f"It is not text: {page.media_type or 'data'}, {len(page.body):,} bytes.")
    return Extract(Content(decoded(page)))
