"""Where a workspace's files are, when some of its git repository lies outside it.

A linked worktree shares most of its repository with other checkouts. In a workspace's own terms
that shared folder is always called `../.git`, wherever it really is.
"""

import os
from pathlib import Path

from bot.workspace import nofollow
from bot.workspace.nofollow import realpath

SHARED = "../.git"
_CHECKOUT_STATE = ("HEAD", "index", "logs/HEAD")


class Layout:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.shared: Path | None = None
        self.own_git = ".git"  # the folder that holds this checkout's HEAD and index
        own = realpath(root / _first_line(root / ".git").removeprefix("gitdir: "))
        # A run could write the pointer in its workspace, but not the one that leads back.
        is_linked = realpath(own / _first_line(own / "gitdir")) == root / ".git"
        if is_linked and own.parent.name == "worktrees" and root not in own.parents:
            self.shared, self.own_git = own.parent.parent, f"{SHARED}/worktrees/{own.name}"

    def split(self, path: str) -> tuple[Path, str]:
        """A real folder, and the path from there."""
        if self.shared and f"{path}/".startswith(f"{SHARED}/"):
            return self.shared.parent, self.shared.name + path.removeprefix(SHARED)
        return self.root, path

    def locate(self, path: str) -> Path:
        return Path(*self.split(path))

    def of_other_checkouts(self) -> list[str]:
        """What the repository holds for its other worktrees: their state, and their branches."""
        git = SHARED if self.shared else ".git"
        others = [f"{git}/worktrees/{each.name}" for each in self.locate(git).glob("worktrees/*")]
        places = {each: Path(_first_line(self.locate(f"{each}/gitdir"))) for each in others}
        others = [
            each
            for each in others
            if self.root not in realpath(self.locate(each) / places[each]).parents
        ]
        heads = (
            _first_line(self.locate(f"{each}/HEAD"))
            for each in [*others, *[git] * bool(self.shared)]
        )
        branches = [
            head[5:] for head in heads if head.startswith("ref: refs/") and ".." not in head
        ]
        names = [
            *branches,
            *(f"logs/{each}" for each in branches),
            *(_CHECKOUT_STATE if self.shared else ()),
        ]
        return [*others, *(f"{git}/{name}" for name in names)]


def _first_line(path: Path) -> str:
    try:
        with nofollow.reader(path) as file:
            return os.fsdecode(file.readline(4096)).rstrip("\r\n")
    except OSError, ValueError:
        return ""
