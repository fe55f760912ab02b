"""The records that checkpoints are made of. Paths are relative to the workspace.

Those that exist once for each file have `gc=False`, which keeps garbage collections short.
"""

import re
import stat
from typing import Literal

from msgspec import Struct

from bot.authority import Trust

UNSAVED = "unsaved:"  # begins the content of a file whose bytes were not kept
DERIVED = "derived"  # the content of a folder that is not looked into
_IN_GIT = re.compile(r"(^|/)\.git(/|\Z)")


class Version(Struct, frozen=True, array_like=True, gc=False):
    """One state of a file, symlink or folder."""

    mode: int  # as in `st_mode`
    content: str = ""  # an id in `Contents`; empty for a folder
    trust: Trust = Trust.FULL  # the lowest of those who wrote it since a person last saw it
    seen: str = ""  # if the trust is not full, the content that a person last saw
    meaning: str = ""  # stands for `content` in comparisons, if different bytes can mean the same

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)


def same(one: Version | None, other: Version | None) -> bool:
    if not (one and other):
        return one is other
    return (one.mode, one.meaning or one.content) == (other.mode, other.meaning or other.content)


class Author(Struct, frozen=True):
    """Who changes files. The default is a person, or any program outside keepat."""

    run: int = 0
    job: int = 0
    trust: Trust = Trust.FULL
    unsure: bool = False  # its command was running, but a person may well have made the change


class Change(Struct, frozen=True, gc=False):
    path: str
    before: Version | None  # None if there was no such file
    after: Version | None
    run: int = 0
    job: int = 0
    unsure: bool = False  # as in `Author`

    @property
    def kind(self) -> Literal["added", "changed", "deleted"]:
        return "added" if not self.before else "changed" if self.after else "deleted"

    @property
    def name(self) -> str:
        """The path as valid text, with a slash at the end for a folder."""
        version = self.after or self.before
        text = self.path.encode(errors="surrogateescape").decode(errors="replace")
        return f"{text}/" if version and version.is_folder else text

    @property
    def git_folder(self) -> str:
        """The `.git` folder that it lies in, or "" for any other file."""
        return self.path[: found.end()].rstrip("/") if (found := _IN_GIT.search(self.path)) else ""

    @property
    def is_file(self) -> bool:
        """Whether people count it as a file: it is neither a folder nor git's own."""
        versions = (version for version in (self.before, self.after) if version)
        return not (self.git_folder or all(version.is_folder for version in versions))


class Selection(Struct, frozen=True):
    """The changes of one run, or of all the runs of one job."""

    run: int = 0
    job: int = 0
    since: int = 0  # a mark in the log; earlier changes are left out
    snapshot: str = ""  # a snapshot of format 1. What differs from it counts as selected.

    with_unsure: bool = True

    def has(self, change: Change | Author) -> bool:
        is_theirs = change.job == self.job if self.job else change.run == self.run
        return is_theirs and (self.with_unsure or not change.unsure)


def net(changes: list[Change]) -> list[Change]:
    """One change for each path, from its first state to its last, if those differ."""
    merged: dict[str, Change] = {}
    for change in changes:
        first = merged.get(change.path, change)
        merged[change.path] = Change(
            change.path, first.before, change.after, change.run, change.job, change.unsure
        )
    return [change for _, change in sorted(merged.items()) if not same(change.before, change.after)]
