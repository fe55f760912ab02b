"""A call of one of a worker's own tools, as ACP reports it in parts."""

import re
import shlex
from collections.abc import Collection
from typing import Any

import msgspec
from msgspec import Struct

from bot.authority import Exposure
from bot.workers.rpc import Json
from bot.workers.tool_server import NAME

MAX_PRINTED_CHARACTERS = 200_000
WRITING_KINDS = ("edit", "delete", "move")
# The journal and `--tools` know each kind by the name of keepat's own tool that does the same.
_TOOLS = {"execute": "shell", "read": "read_file", "search": "read_file", "fetch": "fetch"}
_TOOLS |= dict.fromkeys(WRITING_KINDS, "edit_file")
_PATH_KEYS = ("path", "file_path", "filePath", "filepath", "dir_path", "notebook_path")
_OUTPUT_KEYS = ("formatted_output", "aggregated_output", "output", "stdout", "stderr", "text")


class _Location(Struct):
    path: str


class _Content(Struct, rename="camel"):
    type: str
    content: Json | None = None
    path: str = ""
    old_text: str | None = None
    new_text: str | None = None


class WorkerCall(Struct, rename="camel", omit_defaults=True):
    tool_call_id: str
    title: str = ""
    kind: str = "other"
    status: str = "pending"
    content: list[_Content] = []
    locations: list[_Location] = []
    raw_input: Any = None
    raw_output: Any = None
    server: str = ""  # the MCP server whose tool it is, where the title does not say
    printed: str = ""  # Codex streams a command's output beside the protocol's own fields

    def updated(self, update: Json) -> WorkerCall:
        """An update names only the fields that have changed. Raises `msgspec.ValidationError`."""
        given = {name: value for name, value in update.items() if value is not None}
        match update.get("_meta"):
            case {"terminal_output": {"data": str(more)}} | {
                "terminal_output_delta": {"data": str(more)}
            }:
                given["printed"] = (self.printed + more)[-MAX_PRINTED_CHARACTERS:]
            case {"gemini-cli": {"mcp": {"server_name": str(server)}}}:
                given["server"] = server
        return msgspec.convert(msgspec.to_builtins(self) | given, WorkerCall)

    @property
    def is_over(self) -> bool:
        return self.status in ("completed", "failed")

    @property
    def tool(self) -> str:
        return _TOOLS.get(self.kind, "worker_tool")

    @property
    def exposure(self) -> Exposure:
        return Exposure.OUTSIDE if self.kind == "fetch" else Exposure.PRIVATE

    @property
    def inputs(self) -> Json:
        return self.raw_input if isinstance(self.raw_input, dict) else {}

    @property
    def command(self) -> str:
        """Some agents give it only as the title."""
        given = self.inputs.get("command") or self.inputs.get("cmd") or self.title
        return shlex.join(map(str, given)) if isinstance(given, list) else str(given)

    @property
    def paths(self) -> list[str]:
        named = [self.inputs.get(key) for key in _PATH_KEYS]
        named += [each.path for each in self.locations] + [each.path for each in self.content]
        return list(dict.fromkeys(path for path in named if path and isinstance(path, str)))

    @property
    def urls(self) -> list[str]:
        text = f"{self.title} {' '.join(map(str, self.inputs.values()))}"
        return list(dict.fromkeys(re.findall(r"(?i)https?://[^\s\"'<>]+", text)))

    @property
    def summary(self) -> str:
        return self.command if self.kind == "execute" else self.title or " ".join(self.paths)

    @property
    def arguments(self) -> str:
        """All that the worker itself wrote, so that none of it can be quoted as proof."""
        first = {"command" if self.kind == "execute" else "title": self.summary}
        return msgspec.json.encode(first | self.inputs | first).decode()

    @property
    def output(self) -> str:
        """What a write or a thought returns is the worker's own text, so it has none."""
        if self.kind in (*WRITING_KINDS, "think") and self.status != "failed":
            return ""
        texts = [str((each.content or {}).get("text", "")) for each in self.content]
        text = "\n".join(filter(None, texts)) or self.printed or _text_in(self.raw_output)
        fenced = re.fullmatch(r"(`{3,})\w*\n(.*?)\n?\1\s*", text, re.DOTALL)
        return fenced[2] if fenced else text

    def is_of_keepat(self, tools: Collection[str]) -> bool:
        """Whether it is a call of one of keepat's tools. Each agent names those in its own way."""
        if self.server or self.kind in WRITING_KINDS:
            return self.server == NAME
        names = "|".join(map(re.escape, tools))
        forms = rf"(Tool: |mcp[\W_]+)?{NAME}[\W_]+({names})|({names}) \({NAME} MCP Server\)"
        return bool(re.fullmatch(forms, self.title)) or (
            self.kind == "other" and self.title in tools
        )


def _text_in(value: object) -> str:
    if isinstance(value, dict):
        known = (value[key] for key in _OUTPUT_KEYS if value.get(key))
        return "\n".join(dict.fromkeys(map(_text_in, known)))
    if isinstance(value, list):
        return "\n".join(map(_text_in, value))
    return "" if value is None else str(value)
