"""Looks up and stores each model's prices, context window and wire format."""

import asyncio
import logging
import re
import subprocess
import sys
from collections.abc import Callable
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import urlsplit

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from bot.addresses import is_nearby
from bot.config import ModelConfig
from bot.models.messages import Quirk, Usage
from bot.models.presets import PRESETS, identity

log = logging.getLogger(__name__)

DEFAULT_WINDOW_TOKENS = 128_000
LOOKUP_SECONDS = 30
_PROPRIETARY = re.compile(r"claude|gemini|grok|gpt-\d|(^|/)o\d", re.IGNORECASE)


class PriceTier(Struct, frozen=True, array_like=True):
    """USD per million tokens, for a prompt of more than `start` tokens."""

    start: int
    input: float
    output: float | None
    cached: float | None = None
    cache_written: float | None = None


class ModelInfo(Struct, frozen=True, omit_defaults=True):
    edition: int = 0  # the version of the price list that was consulted; 0 if none was
    tiers: tuple[PriceTier, ...] = ()
    window: int | None = None
    learnt_window: int | None = None  # what the server said when a request overflowed
    served_window: int | None = None  # what Ollama runs the model with; it cuts what is longer
    wants_responses: bool = False
    quirks: frozenset[Quirk] = frozenset()


# For a hosted model with no known price. Few models cost more, so the caps hold for nearly all.
CAUTIOUS_PRICE = PriceTier(0, 10, 40)


class Catalog:
    def __init__(
        self, get_setting: Callable[[str], str], set_setting: Callable[[str, str], None]
    ) -> None:
        self._get_setting = get_setting
        self._set_setting = set_setting
        self._infos: dict[str, ModelInfo] = {}
        self._lookups: dict[str, asyncio.Task[None]] = {}

    def info(self, model: ModelConfig) -> ModelInfo:
        key = identity(model)
        if key not in self._infos:
            stored = self._get_setting(f"model:{key}")
            try:
                self._infos[key] = msgspec.json.decode(stored, type=ModelInfo)
            except msgspec.DecodeError:
                self._infos[key] = ModelInfo()
        return self._infos[key]

    def update(self, model: ModelConfig, **changes: object) -> None:
        key = identity(model)
        self._infos[key] = info = replace(self.info(model), **changes)
        self._set_setting(f"model:{key}", msgspec.json.encode(info).decode())

    def window(self, model: ModelConfig) -> int:
        info = self.info(model)
        if info.served_window:
            return min(info.served_window, model.context_window or info.served_window)
        return model.context_window or info.learnt_window or info.window or DEFAULT_WINDOW_TOKENS

    def price(self, model: ModelConfig, usage: Usage) -> float | None:
        if price := model.price:
            # Anthropic bills a quarter more for what it writes to its cache.
            written = price.input * 1.25 if model.provider == "anthropic" else None
            return _cost(PriceTier(0, price.input, price.output, price.cached, written), usage)
        tiers = [t for t in self.info(model).tiers if not t.start or usage.input > t.start]
        return _cost(tiers[-1], usage) if tiers else None

    def is_guessed(self, model: ModelConfig) -> bool:
        is_free = is_self_hosted(model) or model.name.endswith(":free")
        return not is_free and self.price(model, Usage()) is None

    def priced(self, model: ModelConfig, usage: Usage) -> Usage:
        """The cost that the provider stated, or else the listed price, or else the cautious one."""
        if not usage.usd and self.is_guessed(model):
            return replace(usage, usd=_cost(CAUTIOUS_PRICE, usage), guessed_for=model.name)
        return replace(usage, usd=usage.usd or self.price(model, usage) or 0)

    def look_up(self, model: ModelConfig) -> asyncio.Task[None] | None:
        """Start looking a model up, unless that is needless, and return the task to wait for."""
        key = identity(model)
        if key not in self._lookups:
            if (model.price and model.context_window) or is_self_hosted(model):
                return None
            if self.info(model).edition == _installed_edition():
                return None
            self._lookups[key] = asyncio.create_task(self._look_up(model))
        return self._lookups[key]

    async def aclose(self) -> None:
        for task in self._lookups.values():
            task.cancel()
        await asyncio.gather(*self._lookups.values(), return_exceptions=True)

    async def _look_up(self, model: ModelConfig) -> None:
        try:
            found = await asyncio.to_thread(_ask_price_list, model)
        except (OSError, subprocess.SubprocessError, msgspec.DecodeError) as error:
            log.warning("No price for %s, so a cautious one is charged: %s", model.name, error)
        else:
            self.update(model, edition=_installed_edition(), tiers=found.tiers, window=found.window)


def _ask_price_list(model: ModelConfig) -> ModelInfo:
    printed = subprocess.check_output(
        [sys.executable, "-P", Path(__file__).with_name("price_lookup.py")],
        input=msgspec.json.encode([model.name, model.base_url]),
        stderr=subprocess.DEVNULL,
        timeout=LOOKUP_SECONDS,
    )
    return msgspec.json.decode(printed, type=ModelInfo)


def _cost(tier: PriceTier, usage: Usage) -> float:
    fresh = max(usage.input - usage.cached - usage.cache_written, 0)
    prompt = ((fresh, None), (usage.cached, tier.cached), (usage.cache_written, tier.cache_written))
    read = sum(tokens * (tier.input if rate is None else rate) for tokens, rate in prompt)
    return (read + usage.output * (tier.output or 0)) / 1e6


@cache
def _installed_edition() -> int:
    """A number that changes when the price list is upgraded, found without importing it."""
    spec = find_spec("genai_prices")
    return int(Path(spec.origin).stat().st_mtime) + 1 if spec and spec.origin else 0


def is_self_hosted(model: ModelConfig) -> bool:
    """A private address that serves a proprietary model is a gateway, so its use is billed."""
    if PRESETS[model.provider].local:
        return True
    is_gateway = model.provider in ("openrouter", "gemini") or _PROPRIETARY.search(model.name)
    return is_nearby(urlsplit(model.base_url).hostname or "") and not is_gateway
