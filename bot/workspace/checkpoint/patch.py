"""Shows changes as a unified diff."""

from bot.diff import hunks
from bot.workspace.checkpoint.contents import Contents
from bot.workspace.checkpoint.records import Change, Version

MAX_FILE_BYTES = 1_000_000  # a larger file is only named
BATCH_FILES = 20


def patch(contents: Contents, changes: list[Change], limit: int) -> str:
    """It is cut at `limit` characters."""
    parts, length = [], 0
    for start in range(0, len(changes), BATCH_FILES):
        batch = changes[start : start + BATCH_FILES]
        ids = [version.content for c in batch for version in (c.before, c.after) if version]
        found = contents.read([each for each in ids if contents.size(each) <= MAX_FILE_BYTES])
        parts += [_file_diff(change, found) for change in batch]
        if (length := length + sum(map(len, parts[start:]))) > limit:
            break
    text = "".join(parts)
    return text if len(text) <= limit else text[: max(limit - 2, 0)] + "\n…"


def _file_diff(change: Change, found: dict[str, bytes]) -> str:
    before, after, name = change.before, change.after, change.name
    lines = [f"diff --git a/{name} b/{name}"]
    if before and after and before.mode != after.mode:
        lines += [f"old mode {before.mode:o}", f"new mode {after.mode:o}"]
    old, new = _text(before, found), _text(after, found)
    if old is None or new is None:
        lines.append(f"{name} is {change.kind}. It is binary, large or not saved, so is not shown.")
    elif old != new or not (before and after):
        lines += [f"--- {f'a/{name}' if before else '/dev/null'}"]
        lines += [f"+++ {f'b/{name}' if after else '/dev/null'}"]
        lines += hunks(old, new) or (["(only line ends differ)"] if old != new else [])
    return "\n".join([*lines, ""])


def _text(version: Version | None, found: dict[str, bytes]) -> str | None:
    content = found.get(version.content) if version else b""
    return None if content is None or b"\0" in content else content.decode(errors="replace")
