"""Keeps one workspace's log current, and answers from it. Its methods block."""

import os
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from bot.authority import Trust
from bot.pacing import paced
from bot.workspace import git_guard
from bot.workspace.checkpoint import format_1
from bot.workspace.checkpoint.inotify import ChangedFolders
from bot.workspace.checkpoint.log import Known, Log
from bot.workspace.checkpoint.plan import Plan, plan
from bot.workspace.checkpoint.records import DERIVED, Author, Change, Selection, Version, same
from bot.workspace.checkpoint.restore import restore
from bot.workspace.checkpoint.scan import MAX_NEW_BYTES, TICK_NS, scan_all, scan_paths
from bot.workspace.checkpoint.steps import TOUCH_SECONDS, OpenSteps, Step
from bot.workspace.checkpoint.walk import CACHES, Spans, TooManyFiles, changed_in

RECOUNT_SECONDS = 3600  # for which a workspace that had too many files is not walked again
WHOLE = "."  # stands for a workspace that has too many files to be recorded


class Tracker:
    def __init__(self, log: Log, steps: OpenSteps, hidden: Sequence[str], snapshots: Path) -> None:
        self.log, self.steps = log, steps
        self._hidden, self._snapshots = hidden, snapshots
        self._too_big_at = 0.0
        self.changed = ChangedFolders(log.layout)

    def close(self) -> None:
        self.changed.close()
        self.log.db.close()

    def scan(self, paths: Sequence[str] | None = None) -> list[str]:
        """Record what has changed. Returns the git files that had to be made harmless."""
        crashed = [step for step in [*self.steps.steps] if step.died]
        shared = tuple(f"{each}/" for each in self.log.layout.of_other_checkouts())

        def blame(path: str, at: float) -> Author:
            """What other worktrees do in the repository meanwhile is not this one's change."""
            author = self.steps.blame(path, at)
            is_theirs = (
                at and shared and (f"{path}/".startswith(shared) or path.endswith(".git/worktrees"))
            )
            return Author(trust=author.trust) if is_theirs else author

        if paths is not None:
            changes = scan_paths(self.log, paths, blame)
        elif time.time() < self._too_big_at + RECOUNT_SECONDS:
            raise TooManyFiles
        else:
            try:
                changes, self._too_big_at = (
                    scan_all(self.log, self._hidden, self.changed, blame),
                    0,
                )
            except TooManyFiles:
                self._too_big_at = time.time()
                self.changed.forget()
                raise
        disarmed = self._disarm_git(changes)
        for step in crashed if paths is None else ():
            self.end_step(step)
        return disarmed

    def end_step(self, step: Step) -> None:
        ended = step.died + 2 * TOUCH_SECONDS if step.died else time.time()
        self.log.add_step(step.author, step.began - TICK_NS / 1e9, ended)
        self.log.commit()
        self.steps.close(step)

    def problem(self, paths: Sequence[str] | None) -> str:
        """Why these files, or some in the workspace, could not be restored; "" if all could."""
        unsaved = (
            path for path, known in self.log.not_copied().items() if not known.version.is_folder
        )
        if any(
            os.access(self.log.layout.locate(p), os.R_OK)
            for p in unsaved
            if paths is None or p in paths
        ):
            return f"It has over {MAX_NEW_BYTES // 10**9} GB of files to save, or the disk is full."
        return ""

    def repositories(self) -> list[str]:
        """The folders of the user's own repositories: those whose config no run has written."""
        found = (
            path
            for path in self.log.folders_with_head()
            if git_guard.is_repository(self.log.layout.locate(path))
        )
        versions = {path: self.log.version(f"{path}/config") for path in found}
        return [path for path, config in versions.items() if config and config.trust is Trust.FULL]

    def history(self, selection: Selection) -> list[Change]:
        old = (
            format_1.changes_since(self._snapshots, self.log, selection)
            if selection.snapshot
            else []
        )
        return old + self.log.since(selection.since)

    def plan(self, selection: Selection, undoer: int = 0) -> Plan:
        """An undo gives its own run, so that it goes on where a crash cut it off."""
        with suppress(TooManyFiles):
            self.scan()
        history, log = self.history(selection), self.log
        scan_paths(
            log, [change.path for change in history] if self._too_big_at else (), self.steps.blame
        )
        done = {change.path for change in history if 0 < undoer == change.run}
        made = plan(
            [c for c in history if not 0 < undoer == c.run],
            selection,
            log.version,
            log.layout.own_git,
        )
        made.restore = [
            each
            for each in paced(made.restore)
            if each.path in done or not same(log.version(each.path), each.before)
        ]
        lost = [
            c for c in made.restore if c.before and not log.contents.is_intact(c.before.content)
        ]
        made.restore = [change for change in made.restore if change not in lost]
        made.unsaved += [change.name for change in lost]
        made.expired = log.number("pruned to") > selection.since and not selection.snapshot
        changed = self._derived_changed(log.spans_of(selection))
        made.derived = sorted({*made.derived, *(f"{path}/" for path in changed)})
        return made

    def undo(self, made: Plan, author: Author) -> None:
        """Carry out a plan, and move what fails to its other lists."""
        paths = [change.path for change in made.restore]
        self.steps.open(step := Step(author, tuple(paths) if len(paths) < 100 else None))
        try:
            failed = restore(self.log, made.restore)
        finally:
            scan_paths(self.log, paths, lambda *_: author)
            self._restore_trust(made.restore)
            self.end_step(step)
        for change in failed:
            is_in_use = change.after and not same(self.log.version(change.path), change.after)
            is_full_folder = change.after and change.after.is_folder
            (made.conflicts if is_in_use or is_full_folder else made.unsaved).append(change.name)
        left = {change.path for change in failed}
        made.restore = [change for change in made.restore if change.path not in left]

    def has_writers_below(self, trust: Trust) -> bool:
        is_open = any(step.author.trust < trust for step in [*self.steps.steps])
        return is_open or bool(self.log.less_trusted(trust))

    def unseen(self, trust: Trust) -> list[Change]:
        """What less trusted writers have written, each from the content that a person last saw."""
        return [
            Change(path, Version(version.mode, version.seen) if version.seen else None, version)
            for path, (_, version) in self.log.less_trusted(trust).items()
            if not version.is_folder
        ]

    def unseen_folders(self, trust: Trust) -> list[str]:
        """The unrecorded folders that changed during a less trusted step, and are not yet seen."""
        spans = self.log.spans_below(trust, self.log.number("folders seen at"))
        spans += [
            (step.began, time.time()) for step in [*self.steps.steps] if step.author.trust < trust
        ]
        return [
            path for path in self._derived_changed(sorted(spans)) if Path(path).name not in CACHES
        ]

    def derived_folders(self) -> list[str]:
        return [
            path
            for path, known in self.log.not_copied().items()
            if known.version.content == DERIVED
        ]

    def accept(self, contents: Sequence[tuple[str, str]], *, folders: bool) -> None:
        """Mark files as seen by an approver, if each still has the content that was shown."""
        for path, content in contents:
            if (known := self.log.get(path)) and known.version.content == content:
                self.log.put(
                    path, Known(known.stat, replace(known.version, trust=Trust.FULL, seen=""))
                )
        if folders:
            self.log.set_number("folders seen at", time.time())

    def _derived_changed(self, spans: Spans) -> list[str]:
        if self._too_big_at:
            return [WHOLE] if spans else []
        folders = self.derived_folders()
        return [path for path in folders if any(changed_in(f"{self.log.root}/{path}", spans))]

    def _restore_trust(self, changes: list[Change]) -> None:
        """A restored file is trusted as much as it was before."""
        for change in paced(changes):
            known, old = self.log.get(change.path), change.before
            if known and old and same(known.version, old) and known.version != old:
                self.log.put(
                    change.path,
                    Known(known.stat, replace(known.version, trust=old.trust, seen=old.seen)),
                )

    def _disarm_git(self, changes: list[Change]) -> list[str]:
        """Any new file may have turned its folder into a repository, so all are looked at again."""
        names = {"HEAD", "objects", ".git", *git_guard.CONTROLS}
        if not any(
            names.intersection(c.path.split("/")[-2:])
            for c in changes
            if c.after and c.after.trust < Trust.FULL
        ):
            return []
        layout, unseen = self.log.layout, self.log.less_trusted(Trust.FULL)
        suspects = [path for path in unseen if names.intersection(path.split("/")[-2:])]
        controls = [
            p for p in suspects if git_guard.is_control(layout.split(p)[0], layout.locate(p))
        ]
        disarmed = [path for path in controls if git_guard.disarm(*layout.split(path))]
        moved = [path + git_guard.SET_ASIDE for path in disarmed]
        scan_paths(self.log, [*disarmed, *moved], self.steps.blame)
        return disarmed
