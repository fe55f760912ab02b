"""Decides which worker, if any, takes a run's turns."""

import os
from pathlib import Path, PurePath

from msgspec import Struct

from bot.chat_settings import model_of
from bot.config import Config, ModelConfig, WorkerConfig
from bot.errors import Refusal
from bot.models.messages import ModelError, Models
from bot.store import Chat, JobSettings
from bot.workers.presets import PRESETS, Preset
from bot.workspace.nofollow import realpath
from bot.workspace.sandbox.path_rules import own_program

OWN_AGENT = "none"  # in place of a worker's name


class WorkerModel(ModelConfig, frozen=True):
    """Stands where a model would, in a request that a worker answers. `name` is the worker's."""


class Worker(Struct, frozen=True):
    """A worker's config, completed from its preset."""

    name: str
    config: WorkerConfig
    preset: Preset

    @property
    def command(self) -> str:
        return self.config.command or self.preset.command

    @property
    def paths(self) -> list[Path]:
        return [realpath(Path(name).expanduser()) for name in self.config.paths]

    @property
    def args(self) -> tuple[str, ...]:
        is_usual = PurePath(self.command).name == self.preset.command
        return self.config.args or (self.preset.args if is_usual else ())


def worker_names(config: Config) -> list[str]:
    return list(dict.fromkeys([*config.workers, *PRESETS]))


def find_worker(config: Config, name: str) -> Worker:
    """Its preset is the one whose program it names, or else the one of its own name."""
    if name not in worker_names(config):
        raise Refusal(f"The config has no worker named {name}.")
    own = config.workers.get(name, WorkerConfig())
    words = [PurePath(word).name.partition("@")[0] for word in (own.command, *own.args)]
    by_program = (each for each in PRESETS.values() if each.command in words)
    preset = next(by_program, PRESETS.get(name.lower(), Preset()))
    if not (own.command or preset.command):
        raise Refusal(f"The worker {name} needs a command in config.yaml.")
    return Worker(name, own, preset)


def program_of(worker: Worker, *workspaces: Path) -> Path:
    """If it is missing, raises a `ModelError` that says how to install it."""
    if found := own_program(os.path.expanduser(worker.command), *workspaces):  # noqa: PTH111
        return Path(found).absolute()
    preset = worker.preset
    if worker.config.command or not preset.install:
        cause = f"The worker {worker.name} is missing: {worker.command} was not found."
        raise ModelError(f"{cause} Check its command in config.yaml.")
    what = f"The adapter for {preset.title}" if preset.program else preset.title
    raise ModelError(f"{what} is not installed. Add it with: {preset.install}")


def stored_name(config: Config, typed: str) -> str:
    """What a person's word for a worker is stored as. An unknown one is only put in lower case."""
    words = {"default": "", "off": OWN_AGENT, "keepat": OWN_AGENT}
    words |= {name.lower(): name for name in worker_names(config)}
    return words.get(typed.lower(), typed.lower())


def worker_of(config: Config, chat: Chat, settings: JobSettings | None = None) -> str:
    """Empty for keepat's own agent. With no model, the config's first worker is the default."""
    of_job = settings and (settings.worker or (settings.model and OWN_AGENT))
    if (chosen := of_job or chat.worker) not in ("", OWN_AGENT):
        return chosen
    return "" if config.model else next(iter(config.workers), "")


def as_model(worker: str) -> WorkerModel:
    # A worker manages its own context. The window only bounds what keepat shows it at once.
    return WorkerModel(name=worker, base_url="http://localhost", context_window=128_000)


def model_for(
    models: Models, config: Config, chat: Chat, settings: JobSettings | None = None
) -> ModelConfig:
    """What answers a single request, such as the judge's: the model, or with none, the worker."""
    if not config.model and (worker := worker_of(config, chat, settings)):
        return as_model(worker)
    return models.choose(model_of(config, chat, settings))
