"""Finds a shop's price and stock in a page's structured data, or the stock in its words."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from bot.pages.html import Document, Node, attribute, visible_text
from bot.pages.numbers import data_number, find_number
from bot.readings import Offer

_AVAILABLE = re.compile(r"(?i)in[ _]?stock|limited|onlineonly|instoreonly|^available")
_UNAVAILABLE = re.compile(
    r"(?i)out[ _]?of[ _]?stock|sold[ _]?out|discontinued|(?:back|pre)[ _-]?(?:order|sale)|^oos$"
)
_SAYS_GONE = re.compile(
    r"(?i)out[ -]of[ -]stock|sold[ -]?out|\bunavailable|(?:not|no longer) (?:in stock|available)"
    r"|when (?:it.s |it is |this is )?(?:back in stock|available)|back in stock soon|\b0 in stock"
    r"|ausverkauft|nicht (?:mehr )?(?:verfügbar|lieferbar|vorrätig|auf lager)|rupture de stock"
    r"|épuisé|indisponible|agotado|sin stock|no disponible|esaurito|non disponibile|esgotado"
    r"|uitverkocht|niet op voorraad|niedostępn|нет в наличии|売り切れ|在庫切れ|缺货|售罄|품절"
)
_SAYS_THERE = re.compile(
    r"(?i)in[ -]stock|add to (?:cart|basket|bag)|buy now|\bavailable\b|\d left\b|auf lager"
    r"|in den warenkorb|lieferbar|en stock|au panier|disponibi?le|al carrito|a la cesta"
    r"|op voorraad|в наличии|在庫あり|有货"
)
SHORT_TEXT, LONGEST_LABEL = 1000, 100  # characters
# A bare "available" after another subject, as in "Image unavailable" or "Financing available".
_OF_SOMETHING_ELSE = re.compile(
    r"(?im)^(?!\W*(?:(?:sorry|this|the|item|product|is|now|not|status|availability)\W+)*"
    r"(?:un)?available\b(?! (?:for|in|to|at)\b))"
    r"(.*?)(?<!currently )(?<!temporarily )(?<!longer )\b(?:un|not )?available\b"
)
_OTHER_PRODUCTS = {
    *("itemListElement", "isRelatedTo", "isSimilarTo", "isAccessoryOrSparePartFor", "review"),
    *("shippingDetails", "addOn"),
}
_FORMER_PRICE = re.compile("ListPrice|StrikethroughPrice|MSRP")


def structured_offer(document: Document, language: str) -> Offer:
    """From JSON-LD, microdata, RDFa or Open Graph. A later one fills in what an earlier lacks."""
    found = [_from_json_ld(document), *_from_tags(document, language)]
    priced = next((each for each in found if each.number is not None), Offer())
    in_stock = next((each.in_stock for each in found if each.in_stock is not None), None)
    return Offer(priced.number, priced.currency, in_stock)


def stock_in_words(text: str) -> bool | None:
    """A sold-out page often keeps its "Add to cart", so the other words count for more.

    A long page says these words of many things, so there only labels about the item count.
    """
    if len(text) > SHORT_TEXT:
        labels = "\n".join(line for line in text.splitlines() if len(line) <= LONGEST_LABEL)
        text = _OF_SOMETHING_ELSE.sub(r"\1", labels)
    if _SAYS_GONE.search(text) or text.lower() in ("false", "no", "0"):
        return False
    is_there = _SAYS_THERE.search(text) or text.lower() in ("true", "yes") or text.isdecimal()
    return True if is_there else _availability(text) if len(text) < 60 else None


def _availability(value: object) -> bool | None:
    text = str(value or "")
    return False if _UNAVAILABLE.search(text) else True if _AVAILABLE.search(text) else None


def _from_json_ld(document: Document) -> Offer:
    """The first product's offer. Of its sizes or sellers, the cheapest that is in stock."""
    for script in document.css('script[type*="ld+json" i]'):
        text = script.text()
        start = re.search(r"\{|\[\s*\{", text)  # some are wrapped in a comment or CDATA
        with suppress(ValueError, RecursionError):
            data, _ = json.JSONDecoder(strict=False).raw_decode(text, start.start() if start else 0)
            for product in _products(data):
                if offers := [offer for offer in _offers(product) if offer]:
                    return min(offers, key=_rank)
    return Offer()


def _rank(offer: Offer) -> tuple[bool, bool, float]:
    return offer.number is None, offer.in_stock is False, offer.number or 0


def _products(data: Any) -> Iterator[dict[str, Any]]:
    if isinstance(data, list):
        for each in data:
            yield from _products(each)
    elif isinstance(data, dict):
        if {"offers", "Offers", "hasVariant"} & data.keys() or "Offer" in str(data.get("@type")):
            yield data
        yield from _products([data[key] for key in data if key not in _OTHER_PRODUCTS])


def _offers(data: Any, outer: Offer | None = None) -> Iterator[Offer]:
    """`outer` is the offer that holds these, whose currency and stock they share."""
    outer = Offer() if outer is None else outer
    for each in data if isinstance(data, list) else [data]:
        if not isinstance(each, dict) or _FORMER_PRICE.search(str(each.get("priceType"))):
            continue
        fields = {key.lower(): value for key, value in each.items()}
        price = data_number(fields.get("price") or fields.get("lowprice"))
        in_stock = _availability(fields.get("availability"))
        own = Offer(
            price.number or None,  # shops give 0 for what cannot be bought
            str(fields.get("pricecurrency") or price.currency or outer.currency)[:8],
            outer.in_stock if in_stock is None else in_stock,
        )
        parts = ["offers", "hasvariant", *(["pricespecification"] * (own.number is None))]
        inner = [offer for part in parts for offer in _offers(fields.get(part), own) if offer]
        yield from inner if any(offer.number for offer in inner) else [*inner, own]


def _from_tags(document: Document, language: str) -> Iterator[Offer]:
    for price, currency, stock in (
        (_named("price", "lowPrice"), _named("priceCurrency"), _named("availability")),
        (_meta(":price:amount"), _meta(":price:currency"), _meta(":availability")),
    ):
        amount, unit, state = (document.css_first(each) for each in (price, currency, stock))
        found = Offer()
        if amount and (given := attribute(amount, "content")):
            found = data_number(given)
        elif amount:
            found = find_number(visible_text(amount), language)
        unit_name = (_value(unit) or found.currency)[:8]
        yield Offer(found.number or None, unit_name, _availability(_value(state)))


def _named(*names: str) -> str:
    forms = ('[itemprop~="{}" i]', '[property="{}" i]', '[property="schema:{}" i]')
    return ", ".join(form.format(name) for name in names for form in forms)


def _meta(ending: str) -> str:
    return f'meta[property$="{ending}"], meta[name$="{ending}"]'


def _value(node: Node | None) -> str:
    if not node:
        return ""
    return attribute(node, "content") or attribute(node, "href") or visible_text(node)
