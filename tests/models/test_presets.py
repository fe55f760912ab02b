"""Completing a model's settings."""

import subprocess
import sys

import pytest

from bot.config import ModelConfig
from bot.models.messages import ModelError
from bot.models.presets import PRESETS, resolve

KEYS = {"OPENAI_API_KEY": "oa", "ANTHROPIC_API_KEY": "an\n", "OPENROUTER_API_KEY": "or"}


@pytest.mark.parametrize(
    ("given", "provider", "base_url", "key"),
    [
        ({"name": "gpt-6-luna"}, "openai", "https://api.openai.com/v1", "oa"),
        ({"name": "claude-opus-5"}, "anthropic", "https://api.anthropic.com/v1", "an"),
        ({"provider": " OpenAI", "api_key": "own "}, "openai", "https://api.openai.com/v1", "own"),
        (
            {"base_url": "https://openrouter.ai/api/v1/"},
            "openrouter",
            PRESETS["openrouter"].base_url,
            "or",
        ),
        ({"base_url": "http://box/v1/chat/completions"}, "openai", "http://box/v1", ""),
        (
            {"base_url": "https://api.openai.com.test/v1"},
            "openai",
            "https://api.openai.com.test/v1",
            "",
        ),
        ({"provider": "anthropic", "base_url": "http://box"}, "anthropic", "http://box/v1", ""),
        (
            {"provider": "ollama", "base_url": "http://box:11434"},
            "ollama",
            "http://box:11434/v1",
            "",
        ),
    ],
)
def test_a_key_from_the_environment_goes_only_to_its_own_provider(given, provider, base_url, key):
    model = resolve(ModelConfig(**given), KEYS)
    assert (model.provider, model.base_url, model.api_key) == (provider, base_url, key)
    assert resolve(model, {}) == model


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"provider": "antropic"}, "Did you mean anthropic"),
        ({"base_url": "localhost:8080"}, "not an address like"),
        ({"base_url": "http://box:port/v1"}, "not an address like"),
        ({"api_key": "“sk-123”"}, "curly quote"),
    ],
)
def test_a_slip_is_named(given, cause):
    with pytest.raises(ModelError, match=cause):
        resolve(ModelConfig(**given), {})


def test_nothing_heavy_is_imported_before_a_call():
    modules = "bot.models.client, bot.tools.mcp.hub, bot.tools.search"
    code = f"import sys, {modules}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"httpx", "genai_prices", "mcp"} & set(loaded)
