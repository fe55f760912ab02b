"""Reads the snapshots that goals made in format 1: trees in a git repository in keepat's home."""

import hashlib
import os
import shutil
import stat
from collections.abc import Sequence
from pathlib import Path

from bot.config import Home
from bot.workspace.checkpoint.git import Git
from bot.workspace.checkpoint.log import Log
from bot.workspace.checkpoint.records import DERIVED, UNSAVED, Change, Selection, Version, net
from bot.workspace.errors import WorkspaceError
from bot.workspace.sandbox.path_rules import own_folder

_NOT_SAVED = 0o160000  # the mode that marked a file over 10 MB


def changes_since(folder: Path, log: Log, selection: Selection) -> list[Change]:
    """What changed between the snapshot and the start of the log, as the selection's changes."""
    ref = f"refs/snapshots/{hashlib.sha256(selection.snapshot.encode()).hexdigest()[:32]}"
    listed = Git(folder, log.root).run("ls-tree", "-r", "-z", ref) if folder.exists() else None
    if listed is None:
        raise WorkspaceError("There is no snapshot to compare the workspace with.")
    then = {}
    for entry in listed.split(b"\0")[:-1]:
        facts, _, path = os.fsdecode(entry).partition("\t")
        then[path] = int(facts.split()[0], 8), facts.split()[2]
    folders = {str(parent) for path in then for parent in Path(path).parents}
    start: dict[str, Version | None] = {
        path: known.version for path, known in log.below("").items()
    }
    start |= {change.path: change.before for change in reversed(log.since(0))}
    changes = []
    for path in (then.keys() | start.keys()) - folders:
        after = start.get(path)
        before = _version(*then[path], after) if path in then else None
        change = Change(path, before, after, selection.run, selection.job)
        if not (
            change.git_folder or path.endswith(".DS_Store") or (after and after.content == DERIVED)
        ):
            changes.append(change)
    # A snapshot had no folders, so a folder counts as added only if files were added in it.
    added_in = {str(parent) for c in changes if c.is_file for parent in Path(c.path).parents}
    return net([change for change in changes if change.is_file or change.path in added_in])


def delete_unused(home: Home, workspaces: Sequence[str]) -> None:
    used = {own_folder(home, "snapshots", Path(each)) for each in workspaces}
    for folder in set(home.data.glob("snapshots/*")) - used:
        shutil.rmtree(folder, ignore_errors=True)


def _version(mode: int, content: str, now: Version | None) -> Version:
    """A snapshot kept no permissions but the executable bit."""
    if mode == _NOT_SAVED:
        return now or Version(stat.S_IFREG, UNSAVED)
    if stat.S_ISLNK(mode):
        return Version(now.mode if now and stat.S_ISLNK(now.mode) else mode | 0o777, content)
    is_alike = now and stat.S_ISREG(now.mode) and not (now.mode ^ mode) & stat.S_IXUSR
    return Version(now.mode if now and is_alike else mode, content)
