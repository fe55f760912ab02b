"""The chat-completions format of OpenAI, as its many compatible servers speak it."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any

import msgspec
from msgspec import Struct

from bot.config import ModelConfig
from bot.models.messages import Message, Quirk, Request, ToolCall, ToolSpec, Usage
from bot.models.presets import is_hosted
from bot.models.wire import ErrorEvent, Json, PartialCall, Wire, function_call, join_capped

# Gemini refuses a call without its signature, and documents this one for calls it did not make.
_UNSIGNED = {"google": {"thought_signature": "skip_thought_signature_validator"}}
_BROKEN_OFF = ("error", "abort", "insufficient_system_resource")  # the last two: vLLM, DeepSeek
_SERVERS = re.compile(r"(?P<ollama>fp_ollama)|b\d+-\w+")  # the other is llama.cpp's build
_CALL_EXTRAS = "tool_calls"  # the key, in a message's opaque fields, of its calls' extras


class _Function(Struct):
    name: str | None = None
    arguments: str | Json | None = None


class _CallDelta(Struct):
    index: int | None = None
    id: str | None = None
    function: _Function | None = None
    extra_content: Json | None = None


class _Delta(Struct):
    content: str | list[Json] | None = None
    refusal: str | None = None
    tool_calls: list[_CallDelta] | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None
    reasoning_details: list[Json] | None = None
    extra_content: Json | None = None


class _Choice(Struct):
    delta: _Delta | None = None
    message: _Delta | None = None  # from a server that does not stream
    finish_reason: str | None = None


class _PromptDetails(Struct):
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None


class _Usage(Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None
    prompt_tokens_details: _PromptDetails | None = None
    cost: Any = None
    is_byok: bool | None = None  # the user's own key pays the provider; `cost` is only the fee
    cost_details: Json | None = None


class _Chunk(Struct):
    choices: list[_Choice] | None = None
    usage: _Usage | None = None
    error: Any = None
    system_fingerprint: Any = None


_decode = msgspec.json.Decoder(_Chunk).decode


class ChatCompletions(Wire):
    path = "/chat/completions"

    def __init__(self, model: ModelConfig, quirks: frozenset[Quirk] = frozenset()) -> None:
        super().__init__(model, quirks)
        self._calls_by_index: dict[int | None, PartialCall] = {}

    def body(self, request: Request) -> Json:
        body: Json = {
            "model": self.model.name,
            "stream": True,
            "stream_options": {"include_usage": True},
        }
        if self.model.provider == "openrouter" and "anthropic/" in self.model.name:
            body["cache_control"] = {"type": "ephemeral"}  # Claude caches only when asked
        if self.model.max_tokens:
            is_openai = self.model.provider == "openai" and is_hosted(self.model)
            is_renamed = is_openai or Quirk.MAX_COMPLETION_TOKENS in self.quirks
            body["max_completion_tokens" if is_renamed else "max_tokens"] = self.model.max_tokens
        if self.requires_call(request) and Quirk.CALL_AS_JSON in self.quirks:
            schema = {"name": "call", "schema": {"anyOf": [*map(_call_schema, request.tools)]}}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        elif self.requires_call(request):
            body["tool_choice"] = "required"
        if request.tools:
            body["tools"] = [{"type": "function", "function": tool} for tool in request.tools]
        system = [{"role": "system", "content": request.system}] if request.system else []
        messages = _with_tools_images(request.messages)
        if Quirk.ALTERNATING_ROLES in self.quirks:
            messages = _alternating(messages)
        body["messages"] = [*system, *map(self._message, messages)]
        return body

    def _message(self, message: Message) -> Json:
        sent: Json = {"role": message.role, "content": message.text}
        if message.role == "tool":
            sent["tool_call_id"] = message.call_id
        elif message.role == "assistant":
            if Quirk.REASONING_ALWAYS in self.quirks:
                sent["reasoning_content"] = ""
            sent |= self.own_fields(message)
            extras = sent.pop(_CALL_EXTRAS, {})
            if message.calls:
                if not extras and self.model.provider == "gemini":
                    extras = {"0": _UNSIGNED}
                calls = enumerate(message.calls)
                sent["tool_calls"] = [_call(call, extras.get(str(n))) for n, call in calls]
            sent["content"] = message.text or (None if message.calls else "(empty)")
        elif message.images:
            text = [{"type": "text", "text": message.text}] if message.text else []
            urls = (image.data_url for image in message.images)
            sent["content"] = text + [{"type": "image_url", "image_url": {"url": u}} for u in urls]
        return sent

    def read(self, event: str) -> None:
        partial = self.partial
        if event == "[DONE]":
            partial.ended = True
            return
        chunk = _decode(event)
        if chunk.error:
            raise ErrorEvent(event)
        if chunk.usage:
            partial.usage = _usage(chunk.usage)
        if not partial.server and (known := _SERVERS.fullmatch(str(chunk.system_fingerprint))):
            partial.server = "ollama" if known["ollama"] else "llama.cpp"
        for choice in chunk.choices or ():
            if choice.finish_reason in _BROKEN_OFF:
                raise ErrorEvent(event)
            if delta := choice.delta or choice.message:
                self._read_delta(delta)
            if choice.finish_reason or (choice.message and not choice.delta):
                partial.ended = True
                partial.truncated = choice.finish_reason == "length"
                partial.filtered = choice.finish_reason == "content_filter"

    def _read_delta(self, delta: _Delta) -> None:
        partial, fields = self.partial, self.partial.fields
        text = delta.content or delta.refusal
        if isinstance(text, list):
            text = "".join(part.get("text", "") for part in text)
        if text:
            partial.text = join_capped(partial.text, text)
        if delta.reasoning_content is not None:  # DeepSeek wants it back even when it is empty
            fields.setdefault("reasoning_content", "")
        for name in ("reasoning", "reasoning_content"):
            if piece := getattr(delta, name):
                fields[name] = join_capped(fields.get(name, ""), piece)
        for detail in delta.reasoning_details or ():
            _add_detail(fields.setdefault("reasoning_details", []), detail)
        if delta.extra_content:
            fields["extra_content"] = delta.extra_content
        for call in delta.tool_calls or ():
            self._read_call(call)

    def _read_call(self, delta: _CallDelta) -> None:
        function = delta.function or _Function()
        call = self._calls_by_index.get(delta.index)
        # Gemini gives no index, and some servers give every call the same one.
        if call is None or (function.name and call.name and _starts_new_call(call, delta)):
            call = self._calls_by_index[delta.index] = PartialCall()
            self.partial.calls.append(call)
        call.id = call.id or delta.id or ""
        call.name = call.name or function.name or ""
        piece = function.arguments or ""
        piece = piece if isinstance(piece, str) else msgspec.json.encode(piece).decode()
        call.arguments = join_capped(call.arguments, piece)
        if delta.extra_content:
            position = next(n for n, other in enumerate(self.partial.calls) if other is call)
            self.partial.fields.setdefault(_CALL_EXTRAS, {})[str(position)] = delta.extra_content


def _call_schema(tool: ToolSpec) -> Json:
    """A schema's references would not resolve inside another, so such a tool takes any object."""
    has_references = b'"$ref"' in msgspec.json.encode(tool.parameters)
    arguments = {"type": "object"} if has_references else tool.parameters
    properties = {"name": {"const": tool.name}, "arguments": arguments}
    return {"type": "object", "properties": properties, "required": list(properties)}


def _with_tools_images(messages: Iterable[Message]) -> Iterator[Message]:
    """Only a user's message may hold images, so one follows the results that have any."""
    for role, group in groupby(messages, lambda message: message.role):
        yield from (same := list(group))
        if role == "tool" and (images := tuple(image for m in same for image in m.images)):
            yield Message("user", "The pictures that those calls gave.", images=images)


def _alternating(messages: Iterable[Message]) -> Iterator[Message]:
    for role, group in groupby(messages, lambda message: message.role):
        same = list(group)
        if role == "tool" or len(same) == 1:
            yield from same
        else:
            text = "\n\n".join(message.text for message in same)
            images = tuple(image for message in same for image in message.images)
            yield Message(role, text, same[-1].calls, images=images)


def _starts_new_call(call: PartialCall, delta: _CallDelta) -> bool:
    if delta.id and delta.id != call.id:
        return True
    return call.arguments.endswith("}") and not delta.id


def _call(call: ToolCall, extra: Json | None) -> Json:
    sent: Json = {"id": call.id, "type": "function", "function": function_call(call)}
    return sent | {"extra_content": extra} if extra else sent


def _add_detail(details: list[Json], piece: Json) -> None:
    """OpenRouter streams a block of reasoning in pieces, and wants it back whole."""
    key = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(piece.get("type", ""))
    last = details[-1] if details else {}
    same = all(last.get(name) == piece.get(name) for name in ("type", "index"))
    if key and same and not last.get("signature"):
        whole = join_capped(last.get(key) or "", piece.get(key) or "")
        last.update({name: value for name, value in piece.items() if value}, **{key: whole})
    else:
        details.append(piece)


def _usage(usage: _Usage) -> Usage:
    prompt = usage.prompt_tokens or 0
    details = usage.prompt_tokens_details or _PromptDetails()
    costs = [usage.cost]
    if usage.is_byok and usage.cost_details:
        costs.append(usage.cost_details.get("upstream_inference_cost"))
    return Usage(
        input=prompt,
        # Gemini bills its thinking as output, but counts it only in the total.
        output=max(usage.completion_tokens or 0, (usage.total_tokens or 0) - prompt),
        cached=details.cached_tokens or 0,
        cache_written=details.cache_write_tokens or 0,
        usd=sum(cost for cost in costs if isinstance(cost, int | float) and cost > 0),
    )
