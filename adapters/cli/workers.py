"""Finds the coding agents on this machine, for set-up and `keepat doctor`."""

import asyncio
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import aclosing

from adapters.cli.doctor_report import Finding
from adapters.cli.prompts import pick
from bot.authority import Authority
from bot.config import Config
from bot.errors import Refusal
from bot.models.messages import ModelError
from bot.secrets import Secrets
from bot.workers import launch
from bot.workers.choice import Worker, find_worker, program_of, worker_names
from bot.workers.presets import PRESETS, Preset
from bot.workers.session import Session
from bot.workspace.workspace import Workspaces


def check_workers(config: Config) -> Iterator[Finding]:
    """A worker that the config does not name is optional, so its faults are only notes."""
    found = False
    for name in worker_names(config):
        is_named = name in config.workers
        if is_named or shutil.which(PRESETS[name].command):
            try:
                detail = asyncio.run(_try_worker(config, find_worker(config, name)))
                yield Finding("ok", "Worker", detail)
            except (ModelError, Refusal) as error:
                yield Finding("fail" if is_named else "note", "Worker", str(error))
        elif advice := _adapter_advice(PRESETS[name]):
            yield Finding("note", "Worker", advice)
        else:
            continue
        found = True
    if not found:
        ways = "\n".join(f"{each.title}: {each.install}" for each in PRESETS.values())
        yield Finding(
            "note", "Worker", "none. A coding agent can do the work, with no API key.", ways
        )


def _adapter_advice(preset: Preset) -> str:
    if not (preset.program and shutil.which(preset.program)) or shutil.which(preset.command):
        return ""
    return f"{preset.title} is installed. To use it as a worker, add its adapter: {preset.install}"


async def _try_worker(config: Config, worker: Worker) -> str:
    """Open a session as a run would. No prompt is sent, so it costs nothing."""
    program_of(worker)
    async with aclosing(Workspaces(config, Secrets(config))) as workspaces:
        with tempfile.TemporaryDirectory() as folder:
            workspace, is_required = workspaces.at(folder), config.authority is not Authority.YOLO
            is_confined = await launch.can_confine(worker, workspace, is_required=is_required)
            async with aclosing(Session(worker, ())) as session:
                await session.open(workspace, launch.Rights(is_confined))
    where = " in the sandbox" if is_confined else ", but runs only at yolo, with no sandbox here"
    return f"{worker.name} starts{where}. Use it with --worker {worker.name}."


def choose_worker(config: Config) -> dict[str, object]:
    """Offer the agents that are installed, and return the setting that adds the chosen one."""
    for advice in filter(None, map(_adapter_advice, PRESETS.values())):
        print(f"\n{advice}")
    names = [
        n for n, each in PRESETS.items() if shutil.which(each.command) and n not in config.workers
    ]
    labels = [*(PRESETS[name].title for name in names), "No"]
    question = "Use a coding agent of yours as a worker? It needs no API key, and no model below."
    if not names or (index := pick(question, labels)) == len(names):
        return {}
    return {f"workers.{names[index]}": {}}
