"""Parses the config's YAML into a tree of nodes that record their line numbers."""

import re
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from msgspec import Struct
lazy from ruamel.yaml import YAML
lazy from ruamel.yaml.error import MarkedYAMLError
lazy from ruamel.yaml.reader import ReaderError

from bot.errors import Refusal

MAX_BYTES = 2**18
# `${NAME}`, and the forms in other programs' MCP configs: `${env:NAME}`, `${NAME:-DEFAULT}`.
VARIABLE = re.compile(r"\$(\$?)\{(?:env:)?([A-Za-z_]\w*)(?::-[^{}\n\"']*)?\}")

# Inside {…} and […] YAML would read a variable's braces as its own, so they are hidden from it.
_MASKED = re.compile("\ue000(\\$?)([^\ue001]+)\ue001")
# JSON as a README has it, up to the next key of YAML, and a line of it that ends in a comment.
_PASTED = re.compile(r'(?ms)^ *(?:\{\s*(?://[^\n]*\n\s*)*)?"mcpServers"\s*:\s*\{.*?(?=^\w|\Z)')
_COMMENTED = re.compile(r'(?m)^((?:"(?:\\.|[^"\\\n])*"|[^"/#\n])*)//')
_CURLY_QUOTED = re.compile(r"[“„”‘’«][^“”]*[”“’‘»]")


class Node(Struct, frozen=True):
    """A text, list or section of the config. `content` is None if it was left empty."""

    where: str
    content: str | list[Node] | dict[str, Node] | None
    quoted: bool = False
    problem: str = ""  # why a variable in it has no value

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
    """Make the text plain YAML: without variables, tabs, no-break spaces or JSON's comments."""
    text = _PASTED.sub(_as_yaml, text.replace("\xa0", " ").expandtabs(2), count=1)
    return VARIABLE.sub(
        lambda found: f"\ue000{found[1]}{found[0][len(found[1]) + 2 : -1]}\ue001", text
    )


def _as_yaml(pasted: re.Match[str]) -> str:
    """JSON that stands among keys of YAML loses its outer braces. Line numbers stay."""
    text = _COMMENTED.sub(r"\1 #", pasted[0])
    if not re.search(r"(?m)^\w", pasted.string):
        return text
    if text.lstrip().startswith("{"):
        text = re.sub(r"\}((?:\s*#.*)*\s*)\Z", r"\1", text.replace("{", "", 1), count=1)
    return re.sub(r'(?m)^ *(?="mcpServers")', "", text, count=1)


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

    def read(self, raw: Any, line_from: Any, is_lenient: bool = False) -> Node:
        """If `is_lenient`, a variable that has no value is noted on its node, and not refused."""
        here = Node(f"{self._path}, line {line_from.start_mark.line + 1}", None)
        self._values_left -= 1
        if self._values_left < 0:
            raise here.error("the config has too many values.")
        if raw.id == "sequence":
            return Node(here.where, [self.read(item, item, is_lenient) for item in raw.value])
        if raw.id == "mapping":
            return Node(here.where, self._section(raw, is_lenient))
        unset: list[str] = []
        value_of = partial(self._variable, unset=unset, is_lenient=is_lenient)
        text = _MASKED.sub(value_of, self._unquoted(raw, here))
        problem = f"the environment variable {unset[0]} is not set." if unset else ""
        if problem and not is_lenient:
            raise here.error(problem, f"export {unset[0]}=…")
        if placeholder := is_lenient and re.search(r"\$\{input:[^}]*\}", text):
            problem = f"put the value in the place of {placeholder[0]}."
        problem = problem and f"{here.where}: {problem}"
        return Node(here.where, text if text or raw.style else None, bool(raw.style), problem)

    def _section(self, raw: Any, is_lenient: bool) -> dict[str, Node]:
        section: dict[str, Node] = {}
        lines: dict[str, int] = {}
        for key, item in raw.value:
            name = self.read(key, key).content
            # One MCP server that lacks its key must not keep the bot from starting.
            child = self.read(item, key, is_lenient or name == "mcpServers")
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

    def _variable(self, found: re.Match[str], unset: list[str], is_lenient: bool) -> str:
        escaped, written = found.groups()
        name, has_default, default = written.removeprefix("env:").partition(":-")
        if escaped or (name != written and not is_lenient):
            return f"${{{written}}}"
        if has_default:
            return self._environ.get(name) or default
        if name not in self._environ:
            unset.append(name)
        return self._environ.get(name, f"${{{written}}}")
