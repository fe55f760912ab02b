"""A scripted model behind Gemini's own API. It takes the same scripts as `FakeModel`."""

import json

from aiohttp import web

from .model import FakeModel, Json, ModelRequest, Reply


class GeminiRequest(ModelRequest):
    @property
    def messages(self) -> list[Json]:
        """In the chat-completions form."""
        messages = []
        for turn in self.body["contents"]:
            role = "assistant" if turn.get("role") == "model" else "user"
            for part in turn["parts"]:
                if result := part.get("functionResponse"):
                    messages.append({"role": "tool", "content": json.dumps(result["response"])})
                else:
                    messages.append({"role": role, "content": part.get("text", "")})
        return messages

    @property
    def tools(self) -> list[str]:
        groups = self.body.get("tools") or []
        return [each["name"] for group in groups for each in group.get("functionDeclarations", ())]


class FakeGemini(FakeModel):
    path = "/v1beta/models/{method}"
    view = GeminiRequest

    def _fault(self, request: ModelRequest) -> None:
        return None

    def _render(self, request: ModelRequest, reply: Reply) -> web.Response:
        parts: list[Json] = [{"text": reply.text}] if reply.text else []
        parts += [{"functionCall": {"name": name, "args": args}} for name, args in reply.calls]
        used, made = reply.counts(request)
        answer = {
            "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}],
            "usageMetadata": {
                "promptTokenCount": used,
                "candidatesTokenCount": made,
                "totalTokenCount": used + made,
            },
        }
        if not request.tools:  # Gemini CLI streams only the requests of its main loop
            return web.json_response(answer)
        return web.Response(
            text=f"data: {json.dumps(answer)}\n\n", content_type="text/event-stream"
        )
