"""The provider-neutral types of a model's requests, replies and failures."""

import base64
from collections.abc import Callable
from enum import StrEnum
from typing import Any, Literal, Protocol

import msgspec
from msgspec import Struct

from bot.config import ModelConfig


class ToolCall(Struct, frozen=True):
    id: str
    name: str
    arguments: str  # as the model wrote them, which need not be JSON

    @property
    def sendable_arguments(self) -> str:
        """Providers reject a history with arguments that are not a JSON object."""
        try:
            msgspec.json.decode(self.arguments, type=dict[str, Any])
        except msgspec.DecodeError, RecursionError:
            return "{}"
        return self.arguments


class ProviderFields(Struct, frozen=True):
    """A provider's own fields on a reply, such as reasoning, to be sent back to it unchanged."""

    source: str  # the format and model that wrote them, and alone can read them
    fields: dict[str, Any]

    @property
    def fingerprint(self) -> int:
        return hash(msgspec.json.encode(self))


class Image(Struct, frozen=True):
    media_type: str
    content: bytes

    @property
    def base64(self) -> str:
        return base64.b64encode(self.content).decode()

    @property
    def data_url(self) -> str:
        return f"data:{self.media_type};base64,{self.base64}"


class Message(Struct, frozen=True, omit_defaults=True):
    role: Literal["user", "assistant", "tool"]
    text: str
    calls: tuple[ToolCall, ...] = ()
    call_id: str = ""  # the call that a tool's message answers
    images: tuple[Image, ...] = ()
    opaque: ProviderFields | None = None


class ToolSpec(Struct, frozen=True):
    name: str
    description: str
    parameters: dict[str, Any]  # a JSON schema


class Request(Struct, frozen=True):
    system: str
    messages: tuple[Message, ...]
    tools: tuple[ToolSpec, ...] = ()
    must_call: bool = False  # the reply has to be a tool call, where the server can see to that


class Quirk(StrEnum):
    """How a model's server departs from its format. Each is learnt from its answers."""

    CALL_AS_JSON = "call-as-json"  # only a JSON schema for the whole reply makes it call a tool

    NO_TOOL_CHOICE = "no-tool-choice"  # it cannot be made to call a tool
    MAX_COMPLETION_TOKENS = "max-completion-tokens"  # its name for `max_tokens`
    REASONING_ALWAYS = "reasoning-always"  # each earlier reply needs `reasoning_content`
    ALTERNATING_ROLES = "alternating-roles"  # two user messages may not follow each other


class Usage(Struct, frozen=True, omit_defaults=True):
    input: int = 0  # the whole prompt, cached or not
    output: int = 0
    cached: int = 0  # the part of `input` read from the provider's cache
    cache_written: int = 0  # the part of `input` written to it
    usd: float = 0
    guessed_for: str = ""  # the model's name, if its price is unknown and `usd` is a guess

    @property
    def tokens(self) -> int:
        return self.input + self.output


OnText = Callable[[str], None]  # is called with all of the reply's text so far
OnLost = Callable[[Usage], None]  # is called for each try that may be billed and gave no reply


def ignore(_: object) -> None:
    pass


class Reply(Struct, frozen=True):
    message: Message
    usage: Usage
    model: str  # the one that answered, which may be a fallback
    truncated: bool = False  # the model stopped at its limit on output


class ModelError(Exception):
    """A failure that waiting will not fix. Its text tells a person what to do."""


class ModelOutage(ModelError):
    """Offline, timed out, overloaded or rate limited. `after` is the wait that it asked for."""

    def __init__(self, why: str, after: float | None = None) -> None:
        super().__init__(why)
        self.after = after


class ContextOverflow(ModelError):
    """The request is too long. `window` is the model's limit, if the provider said it."""

    def __init__(self, why: str, window: int | None = None) -> None:
        super().__init__(why)
        self.window = window


class Models(Protocol):
    """The configured models."""

    def choose(self, name: str = "") -> ModelConfig:
        """The default model, a configured one, or another of that name from the default's provider.
        If no model is set up, raises a `ModelError` that says how to add one."""

    def window(self, model: ModelConfig) -> int:
        """The model's context window in tokens, as far as it is known."""

    def price(self, model: ModelConfig, usage: Usage) -> float | None:
        """What that usage would cost, if the price is known."""

    def priced(self, model: ModelConfig, usage: Usage) -> Usage:
        """The usage with the cost that is charged for it."""

    async def complete(
        self, model: ModelConfig, request: Request, on_text: OnText = ..., on_lost: OnLost = ...
    ) -> Reply:
        """Ask once, then each fallback in an outage."""

    async def transcribe(self, name: str, audio: bytes) -> tuple[str, Usage]: ...
