"""Narrows what was read to the aspect that a probe compares: its text, its price or its stock."""

from msgspec import Struct
from msgspec.structs import replace

from bot.pages.ignored import is_selector
from bot.pages.numbers import data_number, find_number, lone_number
from bot.readings import Aspect, Content, Offer, View
lazy from bot.diff import with_rest_digested
lazy from bot.pages.offers import stock_in_words

MAX_CHARACTERS = 5_000_000  # any further text is compared by its digest


class Extract(Struct, frozen=True):
    content: Content = Content("")
    problem: str = ""  # why the content is not what was asked for
    refresh: str | None = None  # where the page sends a browser
    needs_browser: bool = False  # scripts draw the page, or may draw what is missing
    is_frame: bool = False  # it is certain that scripts draw it
    has_skeleton: bool = False  # its skeleton reads the same


def narrowed(
    content: Content | None, view: View, language: str = "", *, is_data: bool = False
) -> Extract:
    """`content` is None if nothing matches. `is_data` means that it is a value from JSON."""
    if content is None:
        return Extract(problem=f"Nothing matches {view.select}.")
    text, offer = content.text, content.offer
    if offer.number is None and (view.select or not content.is_markup):
        is_wanted = view.aspect is Aspect.PRICE and (view.select or "\n" not in text)
        found = (find_number if is_wanted else lone_number)(text, language)
        found = data_number(text) if is_data and found else found
        offer = replace(found, in_stock=offer.in_stock)
    if view.aspect is Aspect.TEXT:
        text = with_rest_digested(text, MAX_CHARACTERS)
        removed = tuple(filter(is_selector, view.ignore)) if content.is_markup else content.removed
        return Extract(replace(content, text=text, offer=offer, removed=removed))
    return _offer_alone(offer, text, view)


def _offer_alone(offer: Offer, text: str, view: View) -> Extract:
    shown = " ".join(text[:200].split())[:80]
    place = f"{view.select} shows “{shown}”" if view.select else ""
    hint = "Point --select at it."
    if view.aspect is Aspect.STOCK:
        in_stock = stock_in_words(text) if offer.in_stock is None else offer.in_stock
        if in_stock is None:
            cause = f"{place}, which does not" if place else "It does not"
            return Extract(problem=f"{cause} say whether it is in stock. {'' if place else hint}")
        is_price = bool(offer.currency) or not view.select
        offer = replace(offer, in_stock=in_stock) if is_price else Offer(in_stock=in_stock)
    elif offer.number is None:
        # A shop may take the price away while the thing is sold out.
        if offer.in_stock is not False and not (view.select and stock_in_words(text) is False):
            cause = f"{place}, which has no number." if place else f"It states no price. {hint}"
            return Extract(problem=cause)
        offer = Offer(in_stock=False)
    return Extract(Content(str(offer), offer=offer, is_markup=True, removed=view.ignore))
