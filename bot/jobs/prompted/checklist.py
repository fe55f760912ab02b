"""Reads a heartbeat's checklist."""

import re

from bot.authority import Exposure, Trust
from bot.engine import withheld
from bot.engine.context import RunContext

CHECKLIST_SIZE = 8000
_NOT_AN_ITEM = re.compile(
    r"<!--.*?-->|^[ \t]*#+(?:[ \t][^\n]*)?$|\[[ xX]?\]|^\s*\d+[.)]", re.DOTALL | re.MULTILINE
)


def checked(text: str, name: str) -> str:
    """Return the checklist's text, or "" if it has only headings, comments and empty items.

    Raises `ValueError` if the file is too long or is not text.
    """
    if len(text) > CHECKLIST_SIZE:
        raise ValueError(f"{name} is over {CHECKLIST_SIZE:,} characters. Shorten it.")
    if "\0" in text or "\ufffd" in text:
        raise ValueError(f"{name} is not UTF-8 text. Save it as UTF-8.")
    return text.strip() if re.search(r"[^\W_]", _NOT_AN_ITEM.sub("", text)) else ""


def for_run(ctx: RunContext, name: str) -> tuple[str, Exposure]:
    """The checklist that this run may follow. What a run wrote there may be from anywhere."""
    allowed, seen = (
        ctx.calls.result(ctx.workspace.instructions, name, CHECKLIST_SIZE + 1, trust)
        for trust in (withheld.required_trust(ctx), Trust.FULL)
    )
    withheld.offer(ctx, ctx.workspace, allowed.withheld)
    return checked(
        allowed.text, name
    ), Exposure.NONE if allowed.text == seen.text else Exposure.BOTH
