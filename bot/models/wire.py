"""The base class of the wire formats, and the partial reply that each of them fills in."""

import re
import secrets
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar

import msgspec
from msgspec.structs import replace

from bot.config import ModelConfig
from bot.models.inline import without_reasoning, written_calls
from bot.models.messages import Message, ModelError, ProviderFields, Quirk, Request, ToolCall, Usage
from bot.models.presets import identity

Json = dict[str, Any]

MAX_PART_CHARACTERS = 1_000_000  # of a reply's text, its reasoning, or one call's arguments
IMAGE_TOKENS = 1500  # assumed for each image when a server counts no tokens
FILTERED = "(The provider's filter stopped this answer.)"


class ErrorEvent(Exception):
    """The provider reported a failure inside a stream. The message is the provider's own JSON."""


@dataclass
class PartialCall:
    id: str = ""
    name: str = ""
    arguments: str = ""


@dataclass
class PartialReply:
    text: str = ""
    calls: list[PartialCall] = field(default_factory=list)
    fields: Json = field(default_factory=dict)  # the provider's own, to be sent back to it
    usage: Usage = field(default_factory=Usage)
    events: int = 0  # how many were streamed

    ended: bool = False  # the provider marked the end of the reply
    truncated: bool = False
    filtered: bool = False
    server: str = ""  # the provider's name, where its replies tell it


class Wire(ABC):
    """One request and its reply in one format: builds the body, then reads the reply's events."""

    path: ClassVar[str]

    def __init__(self, model: ModelConfig, quirks: frozenset[Quirk] = frozenset()) -> None:
        self.model, self.quirks = model, quirks
        self.source = f"{self.path}:{identity(model)}"
        self.partial = PartialReply()

    @property
    def headers(self) -> dict[str, str]:
        return self.own_headers() | {
            name.lower(): text for name, text in self.model.headers.items()
        }

    def own_headers(self) -> dict[str, str]:
        return {"authorization": f"Bearer {self.model.api_key}"} if self.model.api_key else {}

    def requires_call(self, request: Request) -> bool:
        return request.must_call and bool(request.tools) and Quirk.NO_TOOL_CHOICE not in self.quirks

    @abstractmethod
    def body(self, request: Request) -> Json:
        """The history comes last, so that each request starts with the bytes of the one before."""

    @abstractmethod
    def read(self, event: str) -> None: ...

    def own_fields(self, message: Message) -> Json:
        """The opaque fields of a message, if the same model wrote them in the same format."""
        opaque = message.opaque
        return opaque.fields if opaque and opaque.source == self.source else {}

    def lost_usage(self, request: Request) -> Usage:
        """For a reply that did not end. Each event holds at least a token, whatever is shown."""
        counted = self.partial.usage
        usage = with_estimates(replace(counted, output=0), request, self.partial)
        return replace(usage, output=max(usage.output, counted.output, self.partial.events))

    def to_message(self, request: Request) -> Message:
        """The finished reply. Each call gets a unique id, as small servers omit or repeat ids."""
        taken = {"", *(call.id for message in request.messages for call in message.calls)}
        text = without_reasoning(self.partial.text)
        made = [ToolCall(call.id, call.name, call.arguments) for call in self.partial.calls]
        if not made:
            text, made = written_calls(text, request)
        calls = []
        for call in made:
            call_id = f"call_{secrets.token_hex(8)}" if call.id in taken else call.id
            taken.add(call_id)
            calls.append(ToolCall(call_id, call.name, call.arguments or "{}"))
        text = text or (FILTERED if self.partial.filtered else "")
        opaque = ProviderFields(self.source, self.partial.fields) if self.partial.fields else None
        return Message("assistant", text, tuple(calls), opaque=opaque)


def with_estimates(usage: Usage, request: Request, answer: PartialReply) -> Usage:
    """Estimate any count that the server left out, at one token for every four bytes."""
    if not usage.input:
        history = [(m.text, m.calls) for m in request.messages]
        size = len(msgspec.json.encode((request.system, request.tools, history)))
        images = sum(len(m.images) for m in request.messages)
        usage = replace(usage, input=size // 4 + images * IMAGE_TOKENS)
    if not usage.output:
        size = len(msgspec.json.encode((answer.text, answer.calls, answer.fields)))
        usage = replace(usage, output=size // 4)
    return usage


def join_capped(part: str, piece: str) -> str:
    if len(part) + len(piece) > MAX_PART_CHARACTERS:
        raise ModelError(
            f"The model's reply ran past {MAX_PART_CHARACTERS:,} characters and was dropped. "
            "Ask for less at a time."
        )
    return part + piece


def safe_identifier(word: str) -> str:
    """A tool's name or a call's id, in the alphabet that every provider takes."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", word)[:64] or "_"


def function_call(call: ToolCall) -> Json:
    """A call's name and arguments, as both of OpenAI's formats take them."""
    return {"name": safe_identifier(call.name), "arguments": call.sendable_arguments}


def most_tokens(request: Request) -> int:
    """A high estimate of a request's tokens. Many tokenizers spend one on each digit."""
    history = [
        (m.text, [(call.name, call.arguments) for call in m.calls]) for m in request.messages
    ]
    encoded = msgspec.json.encode((request.system, request.tools, history))
    digits = len(encoded) - len(encoded.translate(None, b"0123456789"))
    images = sum(len(m.images) for m in request.messages)
    return (len(encoded) - digits) // 4 + digits + images * IMAGE_TOKENS
