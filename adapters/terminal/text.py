"""Cleans text before a terminal prints it, and matches typed text to button labels."""

import re

_COLOUR = re.compile(r"\x1b\[[0-9;]*m|\r(?=\n)")
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def strip_controls(text: str) -> str:
    """Drop colour codes. Other controls become U+FFFD, so a command cannot hide part of itself."""
    return _CONTROL.sub("\ufffd", _COLOUR.sub("", text))


def matches_label(typed: str, label: str) -> bool:
    """Whether `typed` is the label's words, in any case, with or without its emoji and remark."""
    without_remark = re.split(r"[:(·]", label)[0]
    wanted = (_words(label), _words(without_remark))
    return bool(_words(typed)) and not typed.startswith("/") and _words(typed) in wanted


def _words(text: str) -> list[str]:
    return re.findall(r"[\w?]+", text.casefold())
