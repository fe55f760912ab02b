"""The Messages format of Anthropic, with prompt caching and thinking."""

import msgspec
from msgspec import Struct

from bot.config import ModelConfig
from bot.models.messages import Image, Message, Quirk, Request, ToolCall, Usage
from bot.models.wire import ErrorEvent, Json, PartialCall, Wire, join_capped, safe_identifier

VERSION = "2023-06-01"  # Anthropic keeps old versions, and compatible servers know this one
MAX_OUTPUT_TOKENS = 32_000  # the API requires a limit; every current model allows this one
_CACHE = {"type": "ephemeral"}
_THINKING = ("thinking", "redacted_thinking")
_DELTA_KEYS = {"text_delta": "text", "thinking_delta": "thinking", "signature_delta": "signature"}


class _Event(Struct):
    type: str
    index: int = 0
    message: Json = {}
    content_block: Json = {}
    delta: Json = {}
    usage: Json = {}


_decode = msgspec.json.Decoder(_Event).decode


class AnthropicMessages(Wire):
    path = "/messages"

    def __init__(self, model: ModelConfig, quirks: frozenset[Quirk] = frozenset()) -> None:
        super().__init__(model, quirks)
        self._blocks: dict[int, Json] = {}
        self._calls: dict[int, PartialCall] = {}
        self._counts: Json = {}

    def own_headers(self) -> dict[str, str]:
        key = {"x-api-key": self.model.api_key} if self.model.api_key else {}
        return {"anthropic-version": VERSION, **key}

    def body(self, request: Request) -> Json:
        body: Json = {
            "model": self.model.name,
            "max_tokens": self.model.max_tokens or MAX_OUTPUT_TOKENS,
            "stream": True,
            "cache_control": _CACHE,  # marks the end of the history, wherever that is
        }
        if request.tools:
            body["tools"] = [
                {"name": t.name, "description": t.description, "input_schema": t.parameters}
                for t in request.tools
            ]
        if self.requires_call(request):
            body["tool_choice"] = {"type": "any"}
        if request.system:
            # A second mark lets other threads share the tools and the system prompt.
            body["system"] = [{"type": "text", "text": request.system, "cache_control": _CACHE}]
        turns: list[Json] = []
        for message in request.messages:
            role = "assistant" if message.role == "assistant" else "user"
            if not turns or turns[-1]["role"] != role:
                turns.append({"role": role, "content": []})
            turns[-1]["content"] += self._content(message) or _text("(empty)")
        return body | {"messages": turns}

    def _content(self, message: Message) -> list[Json]:
        if message.role == "user":
            return [*map(_image, message.images), *_text(message.text)]
        if message.role == "tool":
            result: Json = {"type": "tool_result", "tool_use_id": safe_identifier(message.call_id)}
            if message.images:
                return [result | {"content": [*_text(message.text), *map(_image, message.images)]}]
            return [result | {"content": message.text} if message.text.strip() else result]
        calls = [*map(_tool_use, message.calls)]
        layout: list[Json] = self.own_fields(message).get("content", [])
        text = "".join(block.get("text", "") for block in layout)
        call_count = sum(block["type"] == "tool_use" for block in layout)
        if (text, call_count) != (message.text, len(calls)):
            return _text(message.text) + calls
        return [
            calls.pop(0) if block["type"] == "tool_use" else block
            for block in layout
            if block["type"] != "text" or block["text"].strip()
        ]

    def read(self, event: str) -> None:
        parsed = _decode(event)
        match parsed.type:
            case "content_block_delta":
                self._extend_block(parsed.index, parsed.delta)
            case "content_block_start":
                self._start_block(parsed.index, parsed.content_block)
            case "message_start":
                self._read_usage(parsed.message.get("usage") or {})
            case "message_delta":
                self._read_usage(parsed.usage)
                reason = parsed.delta.get("stop_reason")
                self.partial.truncated = reason in ("max_tokens", "model_context_window_exceeded")
                self.partial.filtered = reason == "refusal"
            case "message_stop":
                self._end()
            case "error":
                raise ErrorEvent(event)

    def _start_block(self, index: int, block: Json) -> None:
        if block["type"] == "tool_use":
            self._calls[index] = PartialCall(block.get("id", ""), block["name"])
            self.partial.calls.append(self._calls[index])
            block = {"type": "tool_use"}  # a placeholder: the message holds the call
        elif block["type"] == "text":
            block = {"type": "text", "text": block["text"]}
            self.partial.text = join_capped(self.partial.text, block["text"])
        self._blocks[index] = block

    def _extend_block(self, index: int, delta: Json) -> None:
        if key := _DELTA_KEYS.get(delta["type"]):
            block = self._blocks[index]
            block[key] = join_capped(block.get(key, ""), delta[key])
            if key == "text":
                self.partial.text = join_capped(self.partial.text, delta[key])
        elif delta["type"] == "input_json_delta" and (call := self._calls.get(index)):
            call.arguments = join_capped(call.arguments, delta["partial_json"])

    def _read_usage(self, usage: Json) -> None:
        """Counts are running totals, and `input_tokens` leaves out what the cache handled."""
        counts = self._counts
        counts |= {name: count for name, count in usage.items() if count}
        read = counts.get("cache_read_input_tokens", 0)
        written = counts.get("cache_creation_input_tokens", 0)
        prompt = counts.get("input_tokens", 0) + read + written
        self.partial.usage = Usage(prompt, counts.get("output_tokens", 0), read, written)

    def _end(self) -> None:
        self.partial.ended = True
        # Thinking that was cut off has no signature, and would be refused.
        blocks = [b for b in self._blocks.values() if b["type"] != "thinking" or b.get("signature")]
        thinking = sum(block["type"] in _THINKING for block in blocks)
        if 0 < thinking < len(blocks):
            self.partial.fields["content"] = blocks


def _text(text: str) -> list[Json]:
    """The API refuses a blank block."""
    return [{"type": "text", "text": text}] if text.strip() else []


def _image(image: Image) -> Json:
    source = {"type": "base64", "media_type": image.media_type, "data": image.base64}
    return {"type": "image", "source": source}


def _tool_use(call: ToolCall) -> Json:
    return {
        "type": "tool_use",
        "id": safe_identifier(call.id),
        "name": safe_identifier(call.name),
        "input": msgspec.Raw(call.sendable_arguments),
    }
