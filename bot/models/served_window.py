"""Asks a server on the user's own hardware for the context window that it runs a model with."""

from msgspec import Struct
from msgspec.structs import replace

from bot.config import ModelConfig
from bot.models.chat_completions import ChatCompletions
from bot.models.messages import ModelError
lazy from bot.models.transport import Transport

SECONDS = 5
HOW_TO_WIDEN = {
    "ollama": "Start Ollama with OLLAMA_CONTEXT_LENGTH=16384 or more, or raise it in Ollama's app.",
    "llama.cpp": "Start llama-server with --ctx-size 16384 or more.",
    "vllm": "Start vLLM with --max-model-len 16384 or more.",
}


class _Listed(Struct):
    id: str = ""
    name: str = ""
    context_length: int | None = None
    max_model_len: int | None = None


class _Settings(Struct, frozen=True):
    n_ctx: int | None = None


class _Answer(Struct):
    models: list[_Listed] | None = None  # Ollama's loaded models
    data: list[_Listed] | None = None  # vLLM's
    default_generation_settings: _Settings = _Settings()  # llama.cpp's


_PATHS = {"ollama": "/api/ps", "llama.cpp": "/props", "vllm": "/v1/models"}


async def served_window(transport: Transport, model: ModelConfig, server: str) -> int | None:
    """None if it is no such server, or has not loaded the model. `server` names a provider."""
    root = replace(model, base_url=model.base_url.removesuffix("/v1"))
    headers = ChatCompletions(model).headers
    try:
        answer = await transport.fetch(
            root, "GET", _PATHS[server], _Answer, headers=headers, timeout=SECONDS
        )
    except ModelError:
        return None
    names = model.name.lower(), f"{model.name.lower()}:latest"
    for listed in (answer.models or []) + (answer.data or []):
        if (listed.name or listed.id).lower() in names:
            return listed.context_length or listed.max_model_len
    return answer.default_generation_settings.n_ctx or None
