"""Parses the config's YAML into a tree of nodes that record their line numbers."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from msgspec import Struct
from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.reader import ReaderError

from bot.errors import Refusal

MAX_BYTES = 2**18
VARIABLE = re.compile(r"\$(\$?)\{([A-Za-z_]\w*)\}")

# Inside {…} and […] YAML would read a variable's braces as its own, so they are hidden from it.
_MASKED = re.compile("\ue000(\\$?)(\\w+)\ue001")
_CURLY_QUOTED = re.compile(r"[“„”‘’«][^“”]*[”“’‘»]")


class Node(Struct, frozen=True):
    """A text, list or section of the config. `content` is None if it was left empty."""

    where: str
    content: "str | list[Node] | dict[str, Node] | None"
    quoted: bool = False

    def error(self, cause: str, example: str = "") -> Refusal:
        return Refusal(f"{self.where}: {cause}", example)


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise Refusal(f"{path} is larger than {MAX_BYTES // 1024} KB, the limit for a config.")
        return path.read_text("utf-8-sig")
    except FileNotFoundError:
        return ""
    except UnicodeDecodeError:
        raise Refusal(f"{path} is not UTF-8 text. Save it again with that encoding.") from None


def mask_variables(text: str) -> str:
    """Replace each `${NAME}` with a placeholder, and tabs and no-break spaces with spaces."""
    return VARIABLE.sub("\ue000\\1\\2\ue001", text.replace("\xa0", " ").expandtabs(2))


def unmask_variables(text: str) -> str:
    return _MASKED.sub(r"$\1{\2}", text)


def parse(text: str, path: Path, environ: Mapping[str, str]) -> Node:
    text = mask_variables(text)
    try:
        root = YAML(typ="safe", pure=True).compose(text)
        return _Reader(path, environ).read(root, root) if root else Node(str(path), None)
    except MarkedYAMLError as error:
        # The library's own message quotes the line, which may hold a key.
        problem = re.sub(r" ?'[^']{16,}'", "", error.problem or "")
        start = error.context_mark if "scanning" in (error.context or "") else None
        mark = start or error.problem_mark
        hint = "Check the indentation, and put quotes around a value that has “: ” in it."
        where = f"{path}, line {mark.line + 1}"
        raise Refusal(f"{where}: this is not valid YAML ({problem}). {hint}") from None
    except ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise Refusal(f"{path}, line {line}: remove the control character.") from None
    except RecursionError:
        raise Refusal(f"{path} is nested too deeply.") from None


class _Reader:
    def __init__(self, path: Path, environ: Mapping[str, str]) -> None:
        self._path = path
        self._environ = environ
        self._values_left = MAX_BYTES // 4  # aliases could multiply them without end

    def read(self, raw: Any, line_from: Any) -> Node:
        here = Node(f"{self._path}, line {line_from.start_mark.line + 1}", None)
        self._values_left -= 1
        if self._values_left < 0:
            raise here.error("the config has too many values.")
        if raw.id == "sequence":
            return Node(here.where, [self.read(item, item) for item in raw.value])
        if raw.id == "mapping":
            return Node(here.where, self._section(raw))
        text = _MASKED.sub(lambda found: self._variable(found, here), self._unquoted(raw, here))
        return Node(here.where, text if text or raw.style else None, bool(raw.style))

    def _section(self, raw: Any) -> dict[str, Node]:
        section: dict[str, Node] = {}
        lines: dict[str, int] = {}
        for key, item in raw.value:
            name, child = self.read(key, key).content, self.read(item, key)
            if not isinstance(name, str):
                raise child.error("a key must be a word.")
            if name in section:
                cause = f"this key is already set on line {lines[name]}. Keep one of the two."
                raise child.error(cause)
            section[name], lines[name] = child, key.start_mark.line + 1
        return section

    def _unquoted(self, raw: Any, here: Node) -> str:
        text: str = raw.value
        if not raw.style and _CURLY_QUOTED.fullmatch(text):
            return text[1:-1]
        if not raw.style and text.startswith("“") and "”" not in text:
            raise here.error('YAML does not read curly quotes. Use straight ones: "…".')
        return text

    def _variable(self, found: re.Match[str], here: Node) -> str:
        escaped, name = found.groups()
        if escaped:
            return f"${{{name}}}"
        if name not in self._environ:
            raise here.error(f"the environment variable {name} is not set.", f"export {name}=…")
        return self._environ[name]
