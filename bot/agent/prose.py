"""Finds the parts of what a person or a model has written."""

import re

from bot.lazy_regex import lazy_regex

# A web address or a file's name.
SOURCE = lazy_regex(r"(?P<url>\bhttps?://\S*[\w/])|(?<![\w./-])[\w./-]{1,200}\.[a-z]{2,4}\b")


def sentences(text: str, ends: str = ".!?") -> list[str]:
    return re.split(rf"(?<=[{ends}])\s+|\n+", text)
