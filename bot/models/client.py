"""Calls the configured models: one try each, and the fallbacks during an outage."""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import aclosing
from dataclasses import dataclass, field
from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from bot.config import CoreConfig, ModelConfig
from bot.models.catalog import Catalog, is_self_hosted
from bot.models.chat_completions import ChatCompletions
from bot.models.failures import (
    HasQuirk,
    ImagesRefused,
    RanOn,
    ReasoningRefused,
    ReplyLimitRefused,
    WantsResponses,
)
from bot.models.messages import (
    ContextOverflow,
    ModelError,
    ModelOutage,
    OnLost,
    OnText,
    Quirk,
    Reply,
    Request,
    Usage,
    ignore,
)
from bot.models.presets import PRESETS, is_hosted, resolve
from bot.models.served_window import HOW_TO_WIDEN, served_window
from bot.models.wire import Wire, most_tokens, with_estimates
lazy from bot.models import transcription
lazy from bot.models.anthropic import AnthropicMessages
lazy from bot.models.responses import Responses
lazy from bot.models.transport import Transport

log = logging.getLogger(__name__)

SILENCE_SECONDS = 300  # reasoning models, and local ones with a long prompt, can be this slow
DOWN_SECONDS = 60
MAX_REFUSED_HASHES = 10_000  # fingerprints of refused reasoning that are remembered

NO_MODEL = (
    "No model is set up. Run `keepat setup` in a terminal, or put this in config.yaml:"
    "\nmodel: {provider: openai, name: MODEL, api_key: KEY}"
)


@dataclass
class ModelClient:
    """Implements `Models`. What it learns about a model is kept in the catalog."""

    config: CoreConfig
    catalog: Catalog
    timeout: float = SILENCE_SECONDS
    now: Callable[[], float] = time.monotonic
    _down_until: dict[ModelConfig, float] = field(default_factory=dict)
    _refused: set[int] = field(default_factory=set)  # fingerprints of reasoning

    @cached_property
    def _transport(self) -> Transport:
        return Transport(self.timeout)

    def choose(self, name: str = "") -> ModelConfig:
        name, default = name.strip(), self.config.model
        for model in self.config.models:
            if name and model.name.casefold() == name.casefold():
                return resolve(model, {})
        if default is None:
            raise ModelError(NO_MODEL)
        if name:
            default = replace(default, name=name, context_window=None, price=None)
        return resolve(default, {})

    def window(self, model: ModelConfig) -> int:
        return self.catalog.window(resolve(model, {}))

    def price(self, model: ModelConfig, usage: Usage) -> float | None:
        return self.catalog.price(resolve(model, {}), usage)

    def priced(self, model: ModelConfig, usage: Usage) -> Usage:
        return self.catalog.priced(resolve(model, {}), usage)

    async def complete(
        self,
        model: ModelConfig,
        request: Request,
        on_text: OnText = ignore,
        on_lost: OnLost = ignore,
    ) -> Reply:
        model, *fallbacks = (resolve(each, {}) for each in (model, *self.config.fallback))
        errors: dict[ModelConfig, ModelError] = {}
        now = self.now()
        candidates = dict.fromkeys((model, *fallbacks))
        for each in sorted(candidates, key=lambda m: self._down_until.get(m, now) > now):
            try:
                reply = await self._ask(each, request, on_text, on_lost)
            except ModelOutage as outage:
                self._down_until[each] = self.now() + max(DOWN_SECONDS, outage.after or 0)
                errors[each] = outage
            except ModelError as error:
                if each == model:
                    raise
                errors[each] = error  # a broken fallback does not turn an outage into a failure
            else:
                self._down_until.pop(each, None)
                for failed, why in errors.items():
                    log.warning("%s answered in place of %s: %s", each.name, failed.name, why)
                return reply
        waits = [error.after or 0 for error in errors.values() if isinstance(error, ModelOutage)]
        lines = [str(errors.pop(model)), *(f"Fallback {m.name}: {f}" for m, f in errors.items())]
        raise ModelOutage("\n".join(lines), min(waits) or None)

    async def transcribe(self, name: str, audio: bytes) -> tuple[str, Usage]:
        model = transcription.model_for(self.config)
        lookup = self.catalog.look_up(model)
        text, usage = await transcription.transcribe(self._transport, model, name, audio)
        await _finished(lookup)
        return text, self.catalog.priced(model, usage)

    async def measure_window(self, model: ModelConfig) -> tuple[int, str]:
        """The window, asked of the server if it is the user's own, and which kind that is."""
        model = resolve(model, {})
        servers = [model.provider] if PRESETS[model.provider].local else HOW_TO_WIDEN
        for server in servers if is_self_hosted(model) else ():
            if window := await served_window(self._transport, model, server):
                return window, server
        return self.window(model), ""

    async def aclose(self) -> None:
        await self.catalog.aclose()
        if transport := vars(self).pop("_transport", None):
            await transport.aclose()

    async def _ask(
        self, model: ModelConfig, request: Request, on_text: OnText, on_lost: OnLost
    ) -> Reply:
        if is_hosted(model) and not model.name:
            example = PRESETS[model.provider].models[0]
            raise ModelError(f"The model has no name. Give it one in config.yaml: name: {example}")
        lookup = self.catalog.look_up(model)  # the lookup runs while the model answers
        lost: list[Usage] = []
        try:
            served = self.catalog.info(model).served_window
            if most_tokens(request) > served if served else model.provider == "ollama":
                await self._check_ollama_window(model, request)
            wire = await self._exchange(model, request, on_text, lost.append)
            if "ollama" in (model.provider, wire.partial.server):
                await self._check_ollama_window(model, request)  # the model is loaded by now
        except ModelError:
            await _finished(lookup if lost else None)
            raise
        finally:
            for usage in lost:
                on_lost(self.catalog.priced(model, usage))
        await _finished(lookup)
        message = wire.to_message(request)
        usage = self.catalog.priced(
            model, with_estimates(wire.partial.usage, request, wire.partial)
        )
        learnt = self.catalog.info(model).learnt_window
        if learnt and wire.partial.usage.input > learnt:  # the server's window has grown
            self.catalog.update(model, learnt_window=None)
        return Reply(message, usage, model.name, wire.partial.truncated)

    async def _check_ollama_window(self, model: ModelConfig, request: Request) -> None:
        """Ollama drops the start of a request that is too long, and answers the rest."""
        known = self.catalog.info(model).served_window
        window = await served_window(self._transport, model, "ollama")
        if window and window != known:
            self.catalog.update(model, served_window=window)
        if window and most_tokens(request) > window:
            why = f"Ollama gives {model.name} only {window:,} tokens. {HOW_TO_WIDEN['ollama']}"
            raise ContextOverflow(why, window)

    async def _exchange(
        self, model: ModelConfig, request: Request, on_text: OnText, on_lost: OnLost
    ) -> Wire:
        """Make the request. After a refusal that changing it can fix, retry, once for each kind."""
        while True:
            info = self.catalog.info(model)
            wire = (Responses if info.wants_responses else wire_for(model))(model, info.quirks)
            request = self._without_refused_reasoning(request)
            try:
                await self._transport.stream(wire, request, on_text, on_lost)
            except ReplyLimitRefused as refusal:
                if model.max_tokens and model.max_tokens <= refusal.most:
                    raise
                model = replace(model, max_tokens=refusal.most)
            except RanOn:
                request = replace(request, must_call=self._learn_server(wire, request))
            except ImagesRefused:
                if request == (request := _without_old_images(request)):
                    raise
            except ModelError as refusal:
                if not self._learn(wire, request, refusal):
                    raise
            else:
                if not self._learn_server(wire, request):
                    return wire
                on_lost(wire.lost_usage(request))

    def _learn_server(self, wire: Wire, request: Request) -> bool:
        """Ollama ignores `tool_choice`, and llama.cpp lets any number of words come first. True
        if that is news, and has cost this request its call."""
        if not wire.partial.server or Quirk.CALL_AS_JSON in wire.quirks:
            return False
        self._add_quirk(wire.model, Quirk.CALL_AS_JSON)
        return wire.requires_call(request) and not wire.to_message(request).calls

    def _learn(self, wire: Wire, request: Request, refusal: ModelError) -> bool:
        """Keep what a refusal says about the model. True if the next try will differ."""
        model = wire.model
        match refusal:
            case ContextOverflow() if refusal.window:
                self.catalog.update(model, learnt_window=refusal.window)
            case WantsResponses() if isinstance(wire, ChatCompletions):
                self.catalog.update(model, wants_responses=True)
                return True
            case HasQuirk() if refusal.quirk not in wire.quirks:
                self._add_quirk(model, refusal.quirk)
                return True
            case ReasoningRefused():
                own = (m.opaque for m in request.messages if m.opaque and wire.own_fields(m))
                refused = {opaque.fingerprint for opaque in own}
                kept = self._refused if len(self._refused) < MAX_REFUSED_HASHES else set()
                self._refused = kept | refused
                return bool(refused)
        return False

    def _add_quirk(self, model: ModelConfig, quirk: Quirk) -> None:
        self.catalog.update(model, quirks=self.catalog.info(model).quirks | {quirk})

    def _without_refused_reasoning(self, request: Request) -> Request:
        if not self._refused:
            return request
        messages = (
            replace(m, opaque=None) if m.opaque and m.opaque.fingerprint in self._refused else m
            for m in request.messages
        )
        return replace(request, messages=tuple(messages))


class _ModelEntry(Struct):
    id: str


class _ModelList(Struct):
    data: list[_ModelEntry] | None


async def list_models(model: ModelConfig, timeout: float = 10) -> list[str]:
    """The names that a provider offers. Its key is not read from the environment."""
    model = resolve(model, {})
    path = "/models?limit=1000" if model.provider == "anthropic" else "/models"
    async with aclosing(Transport(timeout)) as transport:
        headers = wire_for(model)(model).headers
        listing = await transport.fetch(model, "GET", path, _ModelList, headers=headers)
    prefix = "models/" if model.provider == "gemini" else ""
    return [listed.id.removeprefix(prefix) for listed in listing.data or ()]


def wire_for(model: ModelConfig) -> type[Wire]:
    return AnthropicMessages if model.provider == "anthropic" else ChatCompletions


async def _finished(lookup: asyncio.Task[None] | None) -> None:
    """Wait for a model's price, or its first call would be charged at a guess."""
    if lookup:
        await asyncio.shield(lookup)


def _without_old_images(request: Request) -> Request:
    """Keep only the newest user message's, so that a model without vision can go on in a thread."""
    newest = next((m for m in reversed(request.messages) if m.role == "user"), None)
    note = "\n(A picture that you cannot see.)"
    messages = (
        replace(m, text=m.text + note, images=()) if m.images and m is not newest else m
        for m in request.messages
    )
    return replace(request, messages=tuple(messages))
