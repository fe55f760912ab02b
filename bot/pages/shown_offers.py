"""Reads a price or the stock from what a page shows, where it has no structured data for them."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

from bot.pages.html import Document, Node, attribute, is_visible, visible_text
from bot.pages.numbers import data_number, find_number
from bot.pages.offers import stock_in_words
from bot.readings import Offer

MAX_CANDIDATES = 50
MAX_LABELLED_TEXT = 200  # characters; an element with more is a section, not one value
_PRICE_CLASS = re.compile(r"(?ai)(?<!\S)(?=[a-z_])[\w-]*price[\w-]*(?!\S)")
_OTHER_PRICE = re.compile(
    r"(?i)cart|basket|total|ship|deliver|filter|range|slider|list|old|was|former|strike|sav|unit"
)


def price_in(parts: Sequence[Node | str], language: str) -> Offer:
    first = parts[0]
    if not isinstance(first, str) and (given := attribute(first, "content")):
        return data_number(given)
    texts = (each if isinstance(each, str) else visible_text(each, _price_marks) for each in parts)
    return find_number(re.sub(r"[.,]? ?\x01", ",", "\n".join(texts)), language)


def with_labelled(offer: Offer, document: Document, language: str) -> Offer:
    """Fill in what is missing from the elements whose id names it. Unlike a class, an id is not
    shared with the other products on the page."""
    priced, in_stock = offer, offer.in_stock
    if offer.number is None:
        priced = next((found for _, found in _prices(document, "id", language)), offer)
    if in_stock is None:
        parts = _labelled(document, "[id*=availab i], [id*=stock i]")
        said = (stock_in_words(visible_text(each)) for each in parts)
        in_stock = next((each for each in said if each is not None), None)
    return Offer(priced.number, priced.currency, in_stock)


def price_hint(document: Document, language: str) -> str:
    """A selector to try, for a person who cannot see the page's markup."""
    for node, found in _prices(document, "class", language):
        for name in _PRICE_CLASS.findall(attribute(node, "class")):
            if price_in(document.css(f".{name}"), language) == found:
                return f" For example, --select .{name} gives {found}."
    return ""


def _prices(document: Document, label: str, language: str) -> Iterator[tuple[Node, Offer]]:
    for node in _labelled(document, f"[{label}*=price i]"):
        found = price_in([node], language)
        if found.number and found.currency and not _OTHER_PRICE.search(attribute(node, label)):
            yield node, found


def _labelled(document: Document, selector: str) -> Iterator[Node]:
    shown = islice(filter(is_visible, document.css(selector)), MAX_CANDIDATES)
    return (node for node in shown if len(visible_text(node)) <= MAX_LABELLED_TEXT)


def _price_marks(node: Node, tag: str) -> tuple[str, str] | None:
    """Leaves out a price that is struck through, and marks cents that are only set smaller."""
    names = attribute(node, "class").lower()
    if tag in ("del", "s", "strike") or "line-through" in attribute(node, "style") + names:
        return None
    is_cents = tag == "sup" or re.search("cents|fraction|decimals", names)
    return ("\x01", "") if is_cents and re.fullmatch(r"\d\d", node.text().strip()) else ("", "")
