"""Lists a workspace's skills, in the Agent Skills format, for the system prompt."""

import functools
import itertools
import os
import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

lazy from ruamel.yaml import YAML
lazy from ruamel.yaml.error import YAMLError

from bot.workspace.files import inside, read_inside

MAX_ENTRIES = 500  # how many entries of the skills folder are read
MAX_CHARACTERS = 8000  # the length of the whole list
MAX_HEAD = 8000  # characters of a SKILL.md in which its front matter must end
MAX_DESCRIPTION = 1024  # the format's own limit

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)\n---[ \t]*$", re.DOTALL | re.MULTILINE)
_DESCRIPTION = re.compile(r"^description:(.*(?:\n+[ \t].*)*)", re.MULTILINE | re.IGNORECASE)


def list_skills(workspace: Path, left_out: Collection[str] = ()) -> str:
    """A line for each `skills/NAME/SKILL.md`, or "" if there is none."""
    if not (os.path.lexists(workspace / "skills") and (folder := inside(workspace, "skills"))):
        return ""
    stamps = []
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in itertools.islice(entries, MAX_ENTRIES):
            with suppress(OSError):
                stat = Path(entry.path, "SKILL.md").stat()
                stamps.append((entry.name, stat.st_ino, stat.st_ctime_ns, stat.st_size))
    return _lines(workspace, tuple(sorted(each for each in stamps if each[0] not in left_out)))


@functools.lru_cache(maxsize=64)
def _lines(workspace: Path, stamps: tuple[tuple[str, int, int, int], ...]) -> str:
    lines: list[str] = []
    for name, *_ in stamps:
        path = f"skills/{name}/SKILL.md"
        if name.isprintable() and (head := read_inside(workspace, path, MAX_HEAD)):
            line = f"- {name}: {_description(head)} ({path})"
            if sum(map(len, lines)) + len(line) > MAX_CHARACTERS:
                lines.append("- There are more in skills/.")
                break
            lines.append(line)
    return "\n".join(lines)


def _description(head: str) -> str:
    front = _FRONT_MATTER.match(head)
    if not (front and (field := _DESCRIPTION.search(front[1]))):
        return "Its front matter has no description."
    # People write `description: Use when: …`, which is not YAML, so only this field is parsed.
    text = field[1]
    with suppress(YAMLError, RecursionError, OverflowError, ValueError):
        parsed = YAML(typ="base").load(f"description: {text}")["description"]
        text = parsed if isinstance(parsed, str) else text
    return " ".join(text.split())[:MAX_DESCRIPTION]
