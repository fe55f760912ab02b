"""Turns a function into a tool: its signature is the schema, its docstring the description."""

import inspect
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import msgspec
from msgspec import Meta, Struct

from bot.authority import Exposure
from bot.chat import File
from bot.errors import Refusal
from bot.models.messages import ToolSpec, Usage


class Outcome(Struct, frozen=True, omit_defaults=True):
    """The result of a call. The model is shown `output`, then `remark`."""

    output: str = ""  # from the command, file or page; only this can be quoted as proof
    remark: str = ""  # what keepat says: "exit status 2", "Wrote 3 lines."
    ok: bool = True
    data: dict[str, Any] = {}  # for the job that made the call, not for the model
    file: File | None = None  # to send to the chat
    images: tuple[str, ...] = ()  # the names of pictures that the model is shown
    warnings: tuple[str, ...] = ()  # to post in the chat
    ends_turn: bool = False
    exposure: Exposure = Exposure.NONE  # what sort of text the output is
    given: str = ""  # text that a person wrote, whose URLs may be fetched
    usage: Usage | None = None  # what the step cost


# Marks a parameter that is accepted but not offered. Small models fill in each one that they see.
UNLISTED = Meta(extra_json_schema={"unlisted": True})


class ToolError(Refusal):
    """The call cannot be done. The model is told why, and the run goes on."""


class NotYet(Exception):
    """Ends the call. The run waits, holding nothing, and the call is made again at `until`."""

    def __init__(self, until: float, waits_for: str, memo: dict[str, Any]) -> None:
        super().__init__(waits_for)
        self.until, self.memo = until, memo


class Tool(Protocol):
    """A `slow` tool's `run` gets a `ToolContext` and is awaited. Other tools get the `RunContext`,
    inside the transaction that records its outcome."""

    @property
    def spec(self) -> ToolSpec: ...

    @property
    def slow(self) -> bool: ...

    def run(self, context: Any, arguments: str) -> Outcome | Awaitable[Outcome]: ...


@dataclass(frozen=True)
class FunctionTool:
    function: Callable[..., Outcome | Awaitable[Outcome]]
    note: str = ""  # follows the docstring in the tool's description
    once: bool = False  # a call that has succeeded is not made again in the same turn

    @property
    def name(self) -> str:
        return self.function.__name__

    @property
    def slow(self) -> bool:
        return inspect.iscoroutinefunction(self.function)

    @cached_property
    def _arguments(self) -> type[Struct]:
        _, *parameters = inspect.signature(self.function).parameters.values()
        fields = [
            (p.name, p.annotation) if p.default is p.empty else (p.name, p.annotation, p.default)
            for p in parameters
        ]
        return msgspec.defstruct(self.name, fields)

    @cached_property
    def spec(self) -> ToolSpec:
        schema = msgspec.json.schema(self._arguments)["$defs"][self.name]
        del schema["title"]
        listed = {
            name: each for name, each in schema["properties"].items() if "unlisted" not in each
        }
        schema["properties"] = {name: _plain(each) for name, each in listed.items()}
        description = " ".join((self.function.__doc__ or "").split()) + self.note
        return ToolSpec(self.name, description, schema)

    def run(self, context: Any, arguments: str) -> Outcome | Awaitable[Outcome]:
        try:
            given = msgspec.convert(read_arguments(arguments), self._arguments, strict=False)
        except msgspec.ValidationError as error:
            takes = ", ".join(self.spec.parameters["properties"])
            raise ToolError(f"The arguments do not fit {self.name}({takes}): {error}.") from None
        return self.function(context, **msgspec.structs.asdict(given))


def _plain(parameter: dict[str, Any]) -> dict[str, Any]:
    """One type for each parameter: Gemini needs it, and small models get a union wrong."""
    kept = {key: value for key, value in parameter.items() if key not in ("default", "anyOf")}
    return {**parameter.get("anyOf", [{"type": "string"}])[0], **kept}


def read_arguments(arguments: str) -> dict[str, Any]:
    """Parse a call's arguments. Nulls are dropped, because models write them to mean "not set"."""
    try:
        given = msgspec.json.decode(arguments.strip() or "{}", type=dict[str, Any])
    except msgspec.DecodeError as error:
        raise ToolError(f"The arguments are not a valid JSON object: {error}.") from None
    return {name: value for name, value in given.items() if value is not None}
