"""The error whose text is written for a person to read, and spelling suggestions for it."""

import difflib
from collections.abc import Iterable


class Refusal(Exception):
    """Why something cannot be done, in plain text, with a correct example where one helps."""

    def __init__(self, cause: str, example: str = "") -> None:
        super().__init__(f"{cause}\nExample: {example}" if example else cause)
        self.cause = cause
        self.example = example


def did_you_mean(word: str, known: Iterable[str], prefix: str = "") -> str:
    """A sentence that names the nearest known word, with a leading space, or ""."""
    near = difflib.get_close_matches(word.lower(), list(known), n=1)
    return f" Did you mean {prefix}{near[0]}?" if near else ""
