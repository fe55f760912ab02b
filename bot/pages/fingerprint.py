"""Tells, far faster than parsing, that a page is the same or differs only where nobody sees it.

The patterns are rough, so a page's skeleton is relied on only if it reads the same as the page.
"""

import re

import mmh3

from bot.lazy_regex import lazy_regex
from bot.readings import View

MAX_BYTES = 1_000_000  # the patterns run on the event loop, at some 200 MB a second

_UNSEEN_TAGS = lazy_regex(
    rb"<(?:!--(?:[^-]++|-(?!->))*+(?:-->)?"
    rb"|style\b(?:[^<]++|<(?!/style))*+(?:</style>)?"
    rb"|meta\b(?![^<>]*(?:price|availability|charset|equiv))[^<>]*+>?"
    rb"|script\b(?![^<>]*ld\+json)(?:[^<]++|<(?!/script))*+(?:</script>)?)"
)
_UNSEEN_VALUES = lazy_regex(
    rb"=(?:(?<= src=)|(?<=href=)|(?<=value=)|(?<=nonce=)|(?<=ction=)|(?<=srcset=)|(?<=-id=)"
    rb'|(?<=token=)|(?<=csrf=))"(?![^"<>]*schema\.org)[^"<>]*+"'
)


def digest(body: bytes) -> str:
    """It is four times as fast as SHA-256. Only a page's own author could make two collide."""
    return mmh3.mmh3_x64_128_digest(body).hex()


def skeleton(body: bytes) -> bytes:
    """The markup without comments, scripts, styles, and the values of links and hidden fields."""
    return _UNSEEN_VALUES.sub(b'=""', _UNSEEN_TAGS.sub(b"<!---->", body))


def suits(body: bytes, view: View) -> bool:
    """A selector that names an attribute or a script may depend on what the skeleton leaves out."""
    selectors = " ".join((view.select, *(each for each in view.ignore if "\\" not in each)))
    return len(body) <= MAX_BYTES and not re.search(r"[\[@]|script|style|meta|input", selectors)
