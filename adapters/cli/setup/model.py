"""The part of set-up that finds a model and tries it."""

import asyncio
import os

from msgspec.structs import replace

from adapters.cli.checks import try_model
from adapters.cli.prompts import ask, pick
from bot.config import ModelConfig
from bot.errors import Refusal
from bot.models.client import list_models
from bot.models.messages import ModelError
from bot.models.presets import PRESETS, resolve

DETECT_TIMEOUT_SECONDS = 1  # for a server on this machine to answer
MAX_OFFERED_MODELS = 8


def choose_model(keep: str = "") -> dict[str, str]:
    """Ask for a model until one answers, and return its config section; {} if none is chosen."""
    found = asyncio.run(_discover())
    providers = [*found, *(name for name in PRESETS if name not in found)]
    labels = [f"{name} ({found[name]})" if name in found else name for name in providers]
    labels.append("Another OpenAI-compatible server")
    labels.append(f"Keep {keep}" if keep else "None for now: reminders, scripts and probes only")
    while (index := pick("Which model provider?", labels)) <= len(providers):
        try:
            return _configure(providers[index] if index < len(providers) else "")
        except (Refusal, ModelError) as failure:
            print(f"✗ {failure}")
    return {}


async def _discover() -> dict[str, str]:
    """The providers that are ready to use, each with a phrase that says how it was detected."""

    async def detect(name: str) -> str:
        preset = PRESETS[name]
        if not preset.local:
            return f"found {preset.key_variable}" if os.environ.get(preset.key_variable) else ""
        try:
            served = await list_models(_resolved({"provider": name}), DETECT_TIMEOUT_SECONDS)
        except ModelError:
            return ""
        return "running on this machine" if served else ""

    phrases = await asyncio.gather(*map(detect, PRESETS))
    return {name: phrase for name, phrase in zip(PRESETS, phrases, strict=True) if phrase}


def _resolved(section: dict[str, str]) -> ModelConfig:
    return resolve(replace(ModelConfig(), **section), os.environ)


def _configure(provider: str) -> dict[str, str]:
    if not provider:
        section = {"base_url": ask("Its address", "http://127.0.0.1:8080/v1")}
        key = ask("Its key, if it needs one (not shown)", secret=True)
    else:
        section = {"provider": provider}
        ready = PRESETS[provider].local or _resolved(section).api_key
        key = "" if ready else ask("Your API key (not shown)", secret=True)
    section |= {"api_key": key} if key else {}
    section["name"] = _choose_name(_resolved(section), provider)
    print(f"Trying {section['name']}…", flush=True)
    problems = asyncio.run(try_model(_resolved(section)))
    print("\n".join(f"– {problem}" for problem in problems) or "✓ It works.")
    return section


def _choose_name(model: ModelConfig, provider: str) -> str:
    suggested = PRESETS[provider].models if provider else ()
    try:
        served = asyncio.run(list_models(model))
    except ModelError:  # some servers list no models; `try_model` reports any real fault
        served = list(suggested)
    names = ([name for name in suggested if name in served] or served)[:MAX_OFFERED_MODELS]
    index = pick("Which model?", [*names, "Another, by name"]) if names else 0
    return names[index] if index < len(names) else ask("The model's name")
