"""The steps that may be writing in a workspace, which tell who made a change.

Each open step also has a marker file, so that its changes are still attributed after a crash.
"""

import json
import os
import time
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from bot.authority import Trust
from bot.workspace.checkpoint.records import Author
from bot.workspace.command_files import named_paths

TOUCH_SECONDS = 1  # between updates of a marker's time, which tells when keepat died


class Step(Struct, eq=False):
    author: Author
    paths: tuple[str, ...] | None  # the only files that it writes, if that is known
    read_only: tuple[str, ...] = ()  # the parts of git's folders that it does not write
    command: str = ""
    is_background: bool = False
    began: float = 0
    died: float = 0  # when the process that ran it was last alive; 0 for this process

    def author_of(self, path: str, at: float) -> Author:
        """Unsure if a person is as likely to have made the change. `at` is 0 for a deletion."""
        named, names_all = named_paths(self.command)
        is_doubtful = names_all or (self.is_background and bool(at))
        return replace(self.author, unsure=is_doubtful and not is_among(path, named))

    def could_write(self, path: str, at: float) -> bool:
        if self.died and at > self.died + 2 * TOUCH_SECONDS:
            return False
        if self.paths is not None:
            return any(f"{own}/".startswith(f"{path}/") for own in self.paths)
        is_guarded = ".git/" in path and f"{path}/".startswith(
            tuple(f"{each}/" for each in self.read_only)
        )
        return not (at and is_guarded)


class OpenSteps:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.steps: dict[Step, Path] = {}
        for marker in folder.glob("*.json"):
            try:
                step = msgspec.convert(json.loads(marker.read_bytes()), Step)
            except ValueError:  # the crash came before the step began
                marker.unlink()
            else:
                self.steps[replace(step, died=marker.stat().st_mtime)] = marker

    def open(self, step: Step) -> None:
        step.began = time.time()
        self._folder.mkdir(0o700, parents=True, exist_ok=True)
        marker = self._folder / f"{os.urandom(6).hex()}.json"
        marker.write_text(json.dumps(msgspec.to_builtins(step)))  # a path need not be UTF-8
        self.steps[step] = marker

    def touch(self, step: Step) -> None:
        with suppress(OSError, KeyError):
            os.utime(self.steps[step])

    def close(self, step: Step) -> None:
        if marker := self.steps.pop(step, None):
            marker.unlink(missing_ok=True)

    def blame(self, path: str, at: float) -> Author:
        """Of several steps, one that names the file is its author, or else the last to begin."""
        steps = [step for step in [*self.steps] if step.could_write(path, at)]
        if not steps:
            return Author()

        def likelihood(step: Step) -> tuple[bool, bool, float]:
            is_named = step.paths is not None or is_among(path, named_paths(step.command)[0])
            return is_named, not step.author_of(path, at).unsure, step.began

        trust: Trust = min(step.author.trust for step in steps)
        return replace(max(steps, key=likelihood).author_of(path, at), trust=trust)


def is_among(path: str, named: Collection[str]) -> bool:
    """Whether it is one of those, lies in one, or is a folder that leads to one."""
    return any(f"{path}/".startswith(f"{each}/") or each.startswith(f"{path}/") for each in named)
