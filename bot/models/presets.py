"""The providers known by name, and how a model's settings are completed from them."""

import re
from collections.abc import Mapping
from urllib.parse import urlsplit

from msgspec import Struct
from msgspec.structs import replace

from bot.config import ModelConfig
from bot.errors import did_you_mean
from bot.models.messages import ModelError


class Preset(Struct, frozen=True):
    base_url: str
    key_variable: str = ""
    models: tuple[str, ...] = ()  # suggestions, the best default first
    local: bool = False  # it runs on the user's own hardware: free, and a key is optional


PRESETS = {
    "openai": Preset(
        "https://api.openai.com/v1",
        "OPENAI_API_KEY",
        ("gpt-6.2-sol", "gpt-6.1-terra", "gpt-6-luna"),
    ),
    "anthropic": Preset(
        "https://api.anthropic.com/v1",
        "ANTHROPIC_API_KEY",
        ("claude-sonnet-5-6", "claude-opus-5-6", "claude-haiku-5-5"),
    ),
    "openrouter": Preset(
        "https://openrouter.ai/api/v1",
        "OPENROUTER_API_KEY",
        ("anthropic/claude-sonnet-5.6", "openai/gpt-6.1-sol", "google/gemini-3.8-flash"),
    ),
    "gemini": Preset(
        "https://generativelanguage.googleapis.com/v1beta/openai",
        "GEMINI_API_KEY",
        ("gemini-3.8-flash", "gemini-3.5-flash-lite"),
    ),
    "ollama": Preset("http://127.0.0.1:11434/v1", "", ("gpt-oss:20b", "qwen3:8b"), local=True),
    "llama.cpp": Preset("http://127.0.0.1:8080/v1", "LLAMA_API_KEY", local=True),
    "vllm": Preset("http://127.0.0.1:8000/v1", "VLLM_API_KEY", local=True),
}


def resolve(model: ModelConfig, environ: Mapping[str, str]) -> ModelConfig:
    """Fill in the provider, address and key. A missing key is reported when it is needed."""
    address = model.base_url.strip().rstrip("/").removesuffix("/chat/completions")
    provider = model.provider.strip().lower() or _implied_provider(model.name, address)
    if provider not in PRESETS:
        raise ModelError(
            f"Unknown provider {model.provider!r}.{did_you_mean(provider, PRESETS)} The providers "
            f"are {', '.join(PRESETS)}. For any other, leave provider out and set base_url."
        )
    preset = PRESETS[provider]
    address = address or preset.base_url
    _check_address(address)
    # These servers' own instructions give their address without the version.
    if (provider == "anthropic" or preset.local) and not address.endswith("/v1"):
        address += "/v1"
    key = model.api_key.strip()
    if not key and address == preset.base_url:
        key = environ.get(preset.key_variable, "").strip()
    if not (key.isascii() and key.isprintable()):
        raise ModelError(
            f"The key for {provider} has a character that no key has, such as a curly quote or a "
            "line break. Paste it again."
        )
    for name, text in model.headers.items():
        is_plain = text.isascii() and text.isprintable() and text == text.strip()
        if not (is_plain and re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII)):
            raise ModelError(
                f"The header {name!r} cannot be sent. Its name must be one word, and its value "
                "plain ASCII on one line, with no space at either end."
            )
    return replace(model, name=model.name.strip(), provider=provider, base_url=address, api_key=key)


def is_hosted(model: ModelConfig) -> bool:
    """Whether it is at its provider's own public address."""
    preset = PRESETS[model.provider]
    return not preset.local and model.base_url == preset.base_url


def identity(model: ModelConfig) -> str:
    """A key that tells one model from another. It holds no secret, so it can be stored."""
    return f"{model.name}@{host_of(model)}{urlsplit(model.base_url).path}"


def host_of(model: ModelConfig) -> str:
    return urlsplit(model.base_url).netloc.rpartition("@")[2]


def _implied_provider(name: str, address: str) -> str:
    if address:
        hosted = {preset.base_url: word for word, preset in PRESETS.items() if not preset.local}
        return hosted.get(address, "openai")
    family = name.strip().lower().partition("-")[0]
    return {"claude": "anthropic", "gemini": "gemini"}.get(family, "openai")


def _check_address(address: str) -> None:
    try:
        parts = urlsplit(address)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return
    except ValueError:
        pass
    raise ModelError(f"base_url {address!r} is not an address like http://127.0.0.1:8080/v1.")
