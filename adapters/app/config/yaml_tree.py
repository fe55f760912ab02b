"""Turns the config's YAML into plain values that know their line."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from msgspec import Struct
from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.reader import ReaderError

from bot.errors import Refusal

LARGEST = 2**18  # bytes
VARIABLE = re.compile(r"\$(\$?)\{([A-Za-z_]\w*)\}")

# Inside {…} and […] YAML would read a variable's braces as its own, so they are hidden from it.
_HIDDEN = re.compile("\ue000(\\$?)(\\w+)\ue001")
_CURLY = re.compile(r"[“„”‘’«][^“”]*[”“’‘»]")


class Value(Struct, frozen=True):
    """A text, list or section of the settings; None if it was left empty."""

    where: str
    content: "str | list[Value] | dict[str, Value] | None"
    quoted: bool = False

    def refuse(self, cause: str, example: str = "") -> Refusal:
        return Refusal(f"{self.where}: {cause}", example)


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > LARGEST:
            raise Refusal(f"{path} is larger than {LARGEST // 1024} KB, the limit for a config.")
        return path.read_text("utf-8-sig")
    except FileNotFoundError:
        return ""
    except UnicodeDecodeError:
        raise Refusal(f"{path} is not UTF-8 text. Save it again with that encoding.") from None


def for_yaml(text: str) -> str:
    """The text with its variables hidden, and with the spaces that YAML wants."""
    return VARIABLE.sub("\ue000\\1\\2\ue001", text.replace("\xa0", " ").expandtabs(2))


def from_yaml(text: str) -> str:
    return _HIDDEN.sub(r"$\1{\2}", text)


def parse(text: str, path: Path, environ: Mapping[str, str]) -> Value:
    text = for_yaml(text)
    try:
        root = YAML(typ="safe", pure=True).compose(text)
        return _Reader(path, environ).value(root, root) if root else Value(str(path), None)
    except MarkedYAMLError as error:
        # The library's own message quotes the line, which may hold a key.
        problem = re.sub(r" ?'[^']{16,}'", "", error.problem or "")
        opened = error.context_mark if "scanning" in (error.context or "") else None
        mark = opened or error.problem_mark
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
        self._values_left = LARGEST // 4  # aliases could multiply them without end

    def value(self, node: Any, named_by: Any) -> Value:
        here = Value(f"{self._path}, line {named_by.start_mark.line + 1}", None)
        self._values_left -= 1
        if self._values_left < 0:
            raise here.refuse("the config has too many values.")
        if node.id == "sequence":
            return Value(here.where, [self.value(item, item) for item in node.value])
        if node.id == "mapping":
            return Value(here.where, self._section(node))
        text = _HIDDEN.sub(lambda found: self._variable(found, here), self._unquoted(node, here))
        return Value(here.where, text if text or node.style else None, bool(node.style))

    def _section(self, node: Any) -> dict[str, Value]:
        section: dict[str, Value] = {}
        for key, item in node.value:
            name, value = self.value(key, key).content, self.value(item, key)
            if not isinstance(name, str):
                raise value.refuse("a key must be a word.")
            if name in section:
                line = section[name].where.rpartition(", ")[2]
                raise value.refuse(f"this key is already set on {line}. Keep one of the two.")
            section[name] = value
        return section

    def _unquoted(self, node: Any, here: Value) -> str:
        text: str = node.value
        if not node.style and _CURLY.fullmatch(text):
            return text[1:-1]
        if not node.style and text.startswith("“") and "”" not in text:
            raise here.refuse('YAML does not read curly quotes. Use straight ones: "…".')
        return text

    def _variable(self, found: re.Match[str], here: Value) -> str:
        escaped, name = found.groups()
        if escaped:
            return f"${{{name}}}"
        if name not in self._environ:
            raise here.refuse(f"the environment variable {name} is not set.", f"export {name}=…")
        return self._environ[name]
