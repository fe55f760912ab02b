"""Calls the configured models: one try each, and the fallbacks during an outage."""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import aclosing
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PurePath
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from bot.config import CoreConfig, ModelConfig
from bot.models.anthropic import AnthropicMessages
from bot.models.catalog import Catalog
from bot.models.chat_completions import ChatCompletions
from bot.models.failures import ImagesRefused, ReasoningRefused, WantsResponses
from bot.models.messages import ContextOverflow, ModelError, ModelOutage, Reply, Request, Usage
from bot.models.presets import PRESETS, is_hosted, resolve
from bot.models.responses import Responses
from bot.models.wire import OnText, Wire, with_estimates

if TYPE_CHECKING:
    from bot.models.transport import Transport

log = logging.getLogger(__name__)

SILENCE_SECONDS = 300  # reasoning models, and local ones with a long prompt, can be this slow
DOWN_SECONDS = 60
MAX_AUDIO_BYTES = 25 * 2**20
MAX_REFUSED_HASHES = 10_000  # fingerprints of refused reasoning that are remembered
TRANSCRIBER = "gpt-transcribe"

NO_MODEL = (
    "No model is set up. Run `keepat setup` in a terminal, or put this in config.yaml and "
    "restart:\nmodel: {provider: openai, name: MODEL, api_key: KEY}"
)
NO_TRANSCRIBER = (
    "Voice notes need a transcription model. Type your message, or put this in config.yaml and "
    f"restart:\ntranscription: {{provider: openai, name: {TRANSCRIBER}, api_key: KEY}}"
)


class _Transcript(Struct):
    text: str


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
    def _transport(self) -> "Transport":
        from bot.models.transport import Transport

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

    async def complete(self, model: ModelConfig, request: Request, on_text: OnText) -> Reply:
        model, *fallbacks = (resolve(each, {}) for each in (model, *self.config.fallback))
        errors: dict[ModelConfig, ModelError] = {}
        now = self.now()
        candidates = dict.fromkeys((model, *fallbacks))
        for each in sorted(candidates, key=lambda m: self._down_until.get(m, now) > now):
            try:
                reply = await self._ask(each, request, on_text)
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

    async def transcribe(self, name: str, audio: bytes) -> str:
        model = self._transcriber()
        if len(audio) > MAX_AUDIO_BYTES:
            raise ModelError(f"The recording is over {MAX_AUDIO_BYTES >> 20} MB. Send it in parts.")
        # The format is told by the suffix, and Telegram's names for Ogg are not on OpenAI's list.
        suffix = PurePath(name).suffix.lower()
        suffix = ".ogg" if suffix in ("", ".oga", ".opus") else suffix
        transcript = await self._transport.fetch(
            model,
            "POST",
            "/audio/transcriptions",
            _Transcript,
            headers=ChatCompletions(model).headers,
            data={"model": model.name},
            files={"file": (f"audio{suffix}", audio)},
        )
        return transcript.text.strip()

    async def aclose(self) -> None:
        await self.catalog.aclose()
        if transport := vars(self).pop("_transport", None):
            await transport.aclose()

    def _transcriber(self) -> ModelConfig:
        if self.config.transcription:
            model = resolve(self.config.transcription, {})
            return replace(model, name=model.name or TRANSCRIBER)
        main = self.config.model and resolve(self.config.model, {})
        if main and main.provider == "openai" and is_hosted(main):
            return replace(main, name=TRANSCRIBER)
        raise ModelError(NO_TRANSCRIBER)

    async def _ask(self, model: ModelConfig, request: Request, on_text: OnText) -> Reply:
        if is_hosted(model) and not model.name:
            example = PRESETS[model.provider].models[0]
            raise ModelError(f"The model has no name. Give it one in config.yaml: name: {example}")
        lookup = self.catalog.look_up(model)  # the lookup runs while the model answers
        wire = await self._exchange(model, request, on_text)
        if lookup:
            await asyncio.shield(lookup)  # otherwise a first call would be recorded as free
        message = wire.to_message(request)
        usage = with_estimates(wire.partial.usage, request, message)
        usage = replace(usage, usd=usage.usd or self.catalog.price(model, usage) or 0)
        learnt = self.catalog.info(model).learnt_window
        if learnt and wire.partial.usage.input > learnt:  # the server's window has grown
            self.catalog.update(model, learnt_window=None)
        return Reply(message, usage, model.name, wire.partial.truncated)

    async def _exchange(self, model: ModelConfig, request: Request, on_text: OnText) -> Wire:
        """Make the request. After a refusal that changing it can fix, retry, once for each kind."""
        while True:
            wants_responses = self.catalog.info(model).wants_responses
            wire = Responses(model) if wants_responses else wire_for(model)
            request = self._without_refused_reasoning(request)
            try:
                await self._transport.stream(wire, request, on_text)
            except ContextOverflow as overflow:
                if overflow.window:
                    self.catalog.update(model, learnt_window=overflow.window)
                raise
            except WantsResponses:
                if not isinstance(wire, ChatCompletions):
                    raise
                self.catalog.update(model, wants_responses=True)
            except ReasoningRefused:
                own = (m.opaque for m in request.messages if m.opaque and wire.own_fields(m))
                refused = {opaque.fingerprint for opaque in own}
                if not refused:
                    raise
                kept = self._refused if len(self._refused) < MAX_REFUSED_HASHES else set()
                self._refused = kept | refused
            except ImagesRefused:
                if request == (request := _without_old_images(request)):
                    raise
            else:
                return wire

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
    from bot.models.transport import Transport

    model = resolve(model, {})
    path = "/models?limit=1000" if model.provider == "anthropic" else "/models"
    async with aclosing(Transport(timeout)) as transport:
        headers = wire_for(model).headers
        listing = await transport.fetch(model, "GET", path, _ModelList, headers=headers)
    prefix = "models/" if model.provider == "gemini" else ""
    return [listed.id.removeprefix(prefix) for listed in listing.data or ()]


def wire_for(model: ModelConfig) -> Wire:
    return AnthropicMessages(model) if model.provider == "anthropic" else ChatCompletions(model)


def _without_old_images(request: Request) -> Request:
    """Replace earlier images with a note, so that a model without vision can go on in a thread."""
    messages = request.messages
    newest = max((n for n, m in enumerate(messages) if m.role == "user"), default=0)
    old = (
        replace(m, text=f"{m.text}\n(A picture that you cannot see.)", images=()) if m.images else m
        for m in messages[:newest]
    )
    return replace(request, messages=(*old, *messages[newest:]))
