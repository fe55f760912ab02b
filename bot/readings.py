"""The records of what a probe reads. Child processes import this, so it imports little."""

from collections.abc import Callable
from enum import StrEnum

from msgspec import Struct
from msgspec.structs import astuple, replace

from bot.authority import Exposure


class Aspect(StrEnum):
    """What a probe compares."""

    TEXT = "text"
    PRICE = "price"  # a price or other number, with the stock if that is known
    STOCK = "stock"


class View(Struct, frozen=True, omit_defaults=True):
    """Which part of a page or output is read."""

    select: str = ""
    ignore: tuple[str, ...] = ()  # selectors and patterns
    aspect: Aspect = Aspect.TEXT


class Item(Struct, frozen=True, omit_defaults=True):
    """An entry of a feed, or of another list whose order does not matter."""

    key: str  # stays the same when the entry is edited
    title: str = ""
    link: str = ""
    text: str = ""


class Offer(Struct, frozen=True, omit_defaults=True):
    """A price or other number, and whether the thing is in stock. Either may be unknown."""

    number: float | None = None
    currency: str = ""
    in_stock: bool | None = None

    def __bool__(self) -> bool:
        return self.number is not None or self.in_stock is not None

    def __str__(self) -> str:
        stock = {True: "in stock", False: "out of stock", None: ""}[self.in_stock]
        amount = "" if self.number is None else format_amount(self.number, self.currency)
        return ", ".join(filter(None, (amount, stock)))


class Content(Struct, frozen=True, omit_defaults=True):
    text: str
    items: tuple[Item, ...] | None = None  # if there are any, they are compared instead of the text
    offer: Offer = Offer()
    is_markup: bool = False
    removed: tuple[str, ...] = ()  # the ignored parts that were taken as selectors or fields
    is_missing: bool = False  # the page's status is 404 or 410
    is_format_1: bool = False  # the first release stored it: only text, cut at 50,000 characters

    def cleaned(self, clean: Callable[[str], str]) -> Content:
        items = self.items and tuple(Item(*map(clean, astuple(item))) for item in self.items)
        offer = replace(self.offer, currency=clean(self.offer.currency))
        return replace(self, text=clean(self.text), items=items, offer=offer)


class Version(Struct, frozen=True, omit_defaults=True):
    """What tells, without parsing, that a page is as it was."""

    url: str = ""  # to which the two validators belong
    etag: str = ""
    modified: str = ""
    body: str = ""  # a digest
    skeleton: str = ""  # a digest without the parts that nobody sees
    cursor: str = ""  # how far a source other than the web has read


class Reading(Struct, frozen=True):
    content: Content
    is_error: bool = False  # the page is missing, or the command failed
    exposure: Exposure = Exposure.OUTSIDE
    version: Version = Version()
    digest: str = ""  # of all the bytes that were read
    is_known: bool = False  # it has the version that the caller knows, so `content` is empty

    @property
    def text(self) -> str:
        return self.content.text


class Trouble(StrEnum):
    """Why a probe cannot be read."""

    DOWN = "down"  # the server fails or does not answer
    BLIND = "blind"  # it answers, but not with what is watched: blocked, blank or laid out anew
    PASSING = "passing"  # this machine is offline, or was asked to slow down


def format_amount(number: float, currency: str = "") -> str:
    is_cents = currency and number == round(number, 2) != round(number)
    digits = f"{number:,.2f}" if is_cents else f"{number:,.10f}".rstrip("0").rstrip(".")
    if currency.isalpha():
        return f"{digits} {currency}"
    return f"{currency}{digits}"
