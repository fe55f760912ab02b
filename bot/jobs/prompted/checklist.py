"""Reads a heartbeat's checklist."""

import re

from bot.workspace.workspace import Workspace

CHECKLIST_SIZE = 8000
_NOT_AN_ITEM = re.compile(
    r"<!--.*?-->|^[ \t]*#+(?:[ \t][^\n]*)?$|\[[ xX]?\]|^\s*\d+[.)]", re.DOTALL | re.MULTILINE
)


async def read_checklist(workspace: Workspace, name: str) -> str:
    """Return the checklist's text, or "" if it has only headings, comments and empty items.

    Raises `ValueError` if the file is too long or is not text.
    """
    text = await workspace.read_text(name, CHECKLIST_SIZE + 1)
    if len(text) > CHECKLIST_SIZE:
        raise ValueError(f"{name} is over {CHECKLIST_SIZE:,} characters. Shorten it.")
    if "\0" in text or "\ufffd" in text:
        raise ValueError(f"{name} is not UTF-8 text. Save it as UTF-8.")
    return text.strip() if re.search(r"[^\W_]", _NOT_AN_ITEM.sub("", text)) else ""
