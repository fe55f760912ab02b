"""OpenAI's Responses format, the only one in which its newer models both reason and call tools."""

import msgspec
from msgspec import Struct

from bot.models.messages import Message, Request, Usage
from bot.models.wire import ErrorEvent, Json, PartialCall, Wire, function_call, join_capped


class _Event(Struct):
    type: str = "error"
    delta: str = ""
    item: Json = {}
    response: Json = {}


_decode = msgspec.json.Decoder(_Event).decode


class Responses(Wire):
    path = "/responses"

    def body(self, request: Request) -> Json:
        limit = self.model.max_tokens
        return {
            "model": self.model.name,
            **({"max_output_tokens": limit} if limit else {}),
            **({"tool_choice": "required"} if self.requires_call(request) else {}),
            "stream": True,
            "store": False,  # OpenAI keeps no history, so reasoning is sent back each time
            "include": ["reasoning.encrypted_content"],
            "tools": [
                {"type": "function", **msgspec.structs.asdict(tool), "strict": False}
                for tool in request.tools
            ],
            "instructions": request.system,
            "input": [item for message in request.messages for item in self._items(message)],
        }

    def _items(self, message: Message) -> list[Json]:
        parts = [{"type": "input_text", "text": message.text}]
        parts += [
            {"type": "input_image", "image_url": image.data_url, "detail": "auto"}
            for image in message.images
        ]
        if message.role == "tool":
            output = parts if message.images else message.text
            return [{"type": "function_call_output", "call_id": message.call_id, "output": output}]
        if message.role == "user":
            return [{"role": "user", "content": parts}]
        fields = self.own_fields(message)
        phase = {"phase": fields["phase"]} if "phase" in fields else {}
        items = [{"role": "assistant", "content": message.text, **phase}] if message.text else []
        items += [
            {"type": "function_call", "call_id": call.id, **function_call(call)}
            for call in message.calls
        ]
        # The API refuses reasoning that is not followed by the text or call that it led to.
        return [*fields.get("reasoning", ()), *items] if items else []

    def read(self, event: str) -> None:
        parsed = _decode(event)
        match parsed.type:
            case "response.output_text.delta" | "response.refusal.delta":
                self.partial.text = join_capped(self.partial.text, parsed.delta)
            case "response.output_item.done":
                self._read_item(parsed.item)
            case "response.completed" | "response.incomplete":
                self._end(parsed.response)
            case "response.failed":
                raise ErrorEvent(msgspec.json.encode(parsed.response.get("error")).decode())
            case "error":
                raise ErrorEvent(event)

    def _read_item(self, item: Json) -> None:
        if item["type"] == "function_call":
            arguments = join_capped("", item["arguments"])
            self.partial.calls.append(PartialCall(item["call_id"], item["name"], arguments))
        elif item["type"] == "reasoning" and item.get("encrypted_content"):
            self.partial.fields.setdefault("reasoning", []).append(item)
        elif item.get("phase"):
            self.partial.fields["phase"] = item["phase"]

    def _end(self, response: Json) -> None:
        partial = self.partial
        reason = (response.get("incomplete_details") or {}).get("reason")
        partial.ended = True
        partial.truncated = reason == "max_output_tokens"
        partial.filtered = reason == "content_filter"
        usage = response.get("usage") or {}
        details = usage.get("input_tokens_details") or {}
        partial.usage = Usage(
            usage.get("input_tokens", 0),
            usage.get("output_tokens", 0),
            details.get("cached_tokens") or 0,
            details.get("cache_write_tokens") or 0,
        )
