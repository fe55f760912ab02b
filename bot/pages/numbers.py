"""Reads a number or a price from text, however the locale writes it."""

import re
import unicodedata

from bot.lazy_regex import lazy_regex
from bot.readings import Offer

_SYMBOLS = "€$£¥₹₽₩₺₴₪₫฿₱₦"
_CODES = (
    "USD|EUR|GBP|JPY|CHF|CAD|AUD|NZD|CNY|INR|SEK|NOK|DKK|PLN|CZK|HUF|BRL|MXN|RUB|TRY|KRW|ZAR|SGD"
    "|HKD|RON|UAH|IDR|AED|kr|zł|Kč|Ft|lei|Rp|Rs|Fr|TL|руб|грн|円|元|원|đ"
)
_CURRENCY = rf"(?:(?<![A-Z])[A-Z]{{1,2}}\$|[{_SYMBOLS}]|(?<![A-Za-z])(?:{_CODES})(?![A-Za-z]))"
_NUMBER = lazy_regex(
    rf"(?P<minus>(?<![\w.,])[-−])?(?:(?P<before>{_CURRENCY})(?:(?<=[a-z])\.)?\s?(?P<late_minus>[-−])?)?"
    r"(?P<digits>(?:\d{1,3}(?:[ '’]\d{3})+(?!\d)|\d+|(?<![\w.,])(?=\.\d))(?:[.,]\d+)*)"
    r"(?:(?P<scale>[kKM])\b)?"
    r"(?P<dash>[.,][-–—]+(?!\d))?"
    rf"(?:\s?(?P<after>{_CURRENCY})(?:(?<=\d€) ?(?P<cents>\d\d)(?![\d.,%]))?(?!\d))?"
)
_FORMER = lazy_regex(
    r"(?i)\b(?:was|before|rrp|msrp|list|regular|save|statt|uvp|avant|antes)\b[a-z :]{0,12}$"
)
# Cents that were set in an element of their own, as in "$119. 95" and "118, 99 TL".
_LOOSE_CENTS = lazy_regex(r"(?<=\d[.,]) (?=\d\d(?:\s?[^\w\s.,%]|\s?(?:" + _CODES + r")|\s*$))")
_ARABIC_MARKS = str.maketrans("٫٬", ".'")
# The languages that write 1,234.5. Most others write 1.234,5.
_POINT_LANGUAGES = lazy_regex(r"(?i)(?:en|ja|zh|ko|he|th|hi|ms|ar|es.(?:mx|us)|\w\w.ch)\b")


def find_number(text: str, language: str = "") -> Offer:
    """The first price that is not a former one, or else the first number."""
    text = unicodedata.normalize("NFKC", text[:2000]).translate(_ARABIC_MARKS)
    found = list(_NUMBER.finditer(text := _LOOSE_CENTS.sub("", text)))
    prices = [each for each in found if each["before"] or each["after"]]
    current = [each for each in prices if not _FORMER.search(text, 0, each.start())]
    if not (best := next(iter(current or prices or found), None)):
        return Offer()
    currency = best["before"] or best["after"] or ""
    digits = best["digits"] + (f",{best['cents']}" if best["cents"] else "")
    number = _value(digits, currency, "de" if best["dash"] and "," in best["dash"] else language)
    if number is None:
        return Offer()
    number *= {"k": 1e3, "K": 1e3, "M": 1e6}.get(best["scale"], 1)
    return Offer(round(-number if best["minus"] or best["late_minus"] else number, 10), currency)


def lone_number(text: str, language: str = "") -> Offer:
    """The number of a text that is little else, such as "€40" or "12 left"."""
    found = _NUMBER.findall(unicodedata.normalize("NFKC", text)) if len(text) <= 60 else []
    return find_number(text, language) if len(found) == 1 else Offer()


def data_number(value: object) -> Offer:
    """A number in structured data, which should have a decimal point, but often is as shown."""
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        return Offer()
    if re.fullmatch(r"-?\d{1,20}(\.\d+)?([eE][-+]?\d\d?)?", text := str(value).strip()):
        return Offer(float(text))
    return find_number(text)


def _value(digits: str, currency: str, language: str) -> float | None:
    """None for what only looks like a number, such as the version 1.2.3."""
    has_groups = bool(re.search("[ '’]", digits))
    *groups, last = re.split("[.,]", digits := re.sub("[ '’]", "", digits))
    marks = re.findall("[.,]", digits)
    if len(digits) > 30:
        return None
    if not marks:
        return float(last)
    if len(marks) > 1:
        is_decimal = marks[-1] != marks[-2]
        if len(groups[-1] if is_decimal else last) != 3:
            return None
    else:
        could_group = len(last) == 3 and 0 < len(groups[0]) <= 3 and int(groups[0]) != 0
        is_decimal = (
            has_groups or not could_group or _is_decimal(marks[0] + last, currency, language)
        )
    return float("".join(groups) + ("." if is_decimal else "") + last)


def _is_decimal(ending: str, currency: str, language: str) -> bool:
    """For the ending of 1.299 or 1,299, which could be a fraction or a group of digits."""
    if language and not _POINT_LANGUAGES.match(language):
        return ending[0] == ","
    is_round = ending.endswith("00") and not language
    return ending[0] == "." and currency in ("", "$", "US$", "£", "USD", "GBP") and not is_round
