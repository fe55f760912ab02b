"""Reads the entries of an RSS, Atom or JSON feed."""

import io
from typing import Any
from urllib.parse import urljoin

lazy import feedparser

from bot.pages.html import fragment_text
from bot.readings import Content, Item


def xml_feed(text: str, url: str) -> Content:
    # Given anything but a stream, feedparser may take it for a file or an address to open.
    stream = io.BytesIO(text.lstrip().encode())
    headers = {"content-type": "application/xml; charset=utf-8"}
    feed = feedparser.parse(
        stream, response_headers=headers, sanitize_html=False, resolve_relative_uris=False
    )
    entries = []
    for entry in feed.entries:
        title, files = entry.get("title", ""), entry.get("enclosures") or [{}]
        is_html = "html" in entry.get("title_detail", {}).get("type", "")
        link = entry.get("link") or files[0].get("href", "")
        title, summary = fragment_text(title) if is_html else title, entry.get("summary", "")
        item = _item(entry.get("id"), title, link and _absolute(url, link), fragment_text(summary))
        entries.append((item, entry.get("published", "")))
    return _content(feed.feed.get("title", ""), entries)


def json_feed(document: Any) -> Content | None:
    """None for other JSON."""
    if not (isinstance(document, dict) and "jsonfeed.org" in str(document.get("version"))):
        return None
    entries, listed = [], document.get("items")
    for entry in listed if isinstance(listed, list) else []:
        given = entry if isinstance(entry, dict) else {}
        names = "id", "title", "url", "content_text", "content_html", "date_published"
        key, title, link, text, html, date = (str(given.get(name) or "") for name in names)
        entries.append((_item(key, title, link, text or fragment_text(html)), date))
    return _content(str(document.get("title", "")), entries)


def _absolute(base: str, link: str) -> str:
    try:
        return urljoin(base, link)
    except ValueError:
        return link


def _item(key: str | None, title: str, link: str, text: str) -> Item:
    return Item(key or link or title or text[:200], " ".join(title.split()), link, text)


def _content(title: str, entries: list[tuple[Item, str]]) -> Content:
    """Each entry comes with its date, which is shown but not compared: some feeds make it up."""
    lines = ((item.title, item.link, date, item.text) for item, date in entries)
    blocks = [title, *("\n".join(filter(None, each)) for each in lines)]
    return Content("\n\n".join(filter(None, blocks)), tuple(item for item, _ in entries))
