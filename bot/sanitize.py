"""Removes from a model's text the words that have a special meaning to keepat."""

import re

NOTHING_TO_REPORT = "Nothing to report."
_SILENCE = re.compile(
    r"(?:</?\w{1,12}>|[*_`~\"'“‘(\[]){0,12}HEARTBEAT\\?_OK(?:</?\w{1,12}>|[*_`~\"'”’)\].!]){0,12}",
    re.IGNORECASE,
)
_MARKUP = re.compile(r"^ {0,8}`{3,8}\w{0,20}$|</?\w{1,12}>", re.MULTILINE)
_RECEIPT = re.compile(r"(Goal[\s*_`]{1,8}[\w-]{1,40}[*_`]{0,4})(?=[\s*_`]{1,8}done)")


def has_heartbeat_ok(text: str) -> bool:
    lowered = text.lower()
    return "heartbeat_ok" in lowered or "heartbeat\\_ok" in lowered


def is_heartbeat_ok(text: str) -> bool:
    """Whether the text is only HEARTBEAT_OK, whatever markup or punctuation surrounds it."""
    return has_heartbeat_ok(text) and not re.search(r"[^\W_]", _MARKUP.sub("", for_chat(text)))


def for_chat(text: str) -> str:
    """Remove HEARTBEAT_OK, and change text that could be mistaken for a goal's receipt."""
    if has_heartbeat_ok(text):
        text = _SILENCE.sub("", text)
    return _RECEIPT.sub(r"\1:", text).strip()


def as_answer(text: str) -> str:
    """The text to post for a run that must answer, even if the model had nothing to say."""
    return NOTHING_TO_REPORT if is_heartbeat_ok(text) else for_chat(text) or NOTHING_TO_REPORT


def safe_file_name(given: str) -> str:
    """A name with no folder, which is not hidden and is no option. It may be empty."""
    return re.sub(r"[^\w .()+-]", "_", re.split(r"[/\\]", given)[-1]).lstrip(". -")[-60:]
