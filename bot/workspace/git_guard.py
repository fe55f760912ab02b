"""Keeps a sandboxed run from choosing the programs that the user's own git will run.

The config and hooks of the user's repositories are read-only in the sandbox. A repository that a
run makes cannot be guarded in advance, so its config and hooks are made harmless afterwards.
"""

import os
import re
from contextlib import suppress
from pathlib import Path

from bot.lazy_regex import lazy_regex
from bot.workspace import nofollow

CONTROLS = ("hooks", "config", "config.worktree", "commondir")
SET_ASIDE = ".unreviewed"  # is added to the name of a file that git must not use
MAX_CONFIG_BYTES, MAX_GUARDED_PACKS = 100_000, 10
_SECTION = lazy_regex(r'\[(\w+)( "[\w./@+-]*")?\]')
_SETTING = lazy_regex(r"(\w+)\s*=\s*([^\\\0]*)")
_HARMLESS_KEY = lazy_regex(
    r"core\.(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|symlinks|autocrlf"
    r"|precomposeunicode|sparsecheckout\w*)|(user|extensions|init)\.\w+|pull\.(rebase|ff)"
    r"|(remote|submodule)\.(url|fetch|active|promisor|partialclonefilter|tagopt|mirror)"
    r"|branch\.(remote|merge|rebase)|(commit|tag)\.gpgsign"
)


def is_repository(folder: Path) -> bool:
    """Whether git would take it for a repository's own folder, whatever its name."""
    has = [os.path.lexists(folder / name) for name in ("HEAD", "objects", "commondir")]
    return has[0] and (has[1] or has[2])


def controls(folder: Path) -> list[Path]:
    """The files of a repository's own folder, or of a pointer to one, that name programs."""
    is_pointer = os.path.isfile(folder)  # noqa: PTH113 - Path raises if it is unreadable
    return [folder] if is_pointer else [*(folder / name for name in CONTROLS), *_own_hooks(folder)]


def _own_hooks(folder: Path) -> list[Path]:
    """The folder that `core.hooksPath` names. husky's is inside the one that has the scripts."""
    with suppress(OSError), nofollow.reader(folder / "config") as file:
        named = re.findall(
            rb'(?im)^\s*hooksPath\s*=\s*"?([^"\n]+?)"?\s*$', file.read(MAX_CONFIG_BYTES)
        )
        return [folder.parent / os.fsdecode(name).removesuffix("/_") for name in named[-1:]]
    return []


def has_hooks(folder: Path) -> bool:
    """Whether git would run a hook there, which may run any of the workspace's code."""
    hooks = (hook for hook in folder.glob("hooks/*") if hook.suffix != ".sample")
    return any(os.access(hook, os.X_OK) for hook in hooks) or bool(_own_hooks(folder))


def packs(folder: Path) -> list[Path]:
    """A checkpoint keeps these by hard links, so they must not be overwritten in place."""
    found = sorted(folder.glob("objects/pack/pack-*.pack"))[:MAX_GUARDED_PACKS]
    return [*found, *(pack.with_suffix(".idx") for pack in found)]


def is_control(root: Path, path: Path) -> bool:
    """Whether a path in a workspace is, or would become, such a file."""
    steps = (step for step in (path, *path.parents) if root in step.parents)
    return path.name.lower() == ".git" or any(
        step.name.lower() in CONTROLS
        and (step.parent.name.lower() == ".git" or is_repository(step.parent))
        for step in steps
    )


def disarm(root: Path, name: str) -> bool:
    """Make a control file that a run wrote harmless. False if it already was."""
    path = root / name
    if path.name.endswith((".sample", SET_ASIDE)) or (path.is_dir() and not path.is_symlink()):
        return False
    kept = None
    with suppress(OSError), nofollow.reader(path) as file:
        text = file.read(MAX_CONFIG_BYTES).decode(errors="replace")
        if path.name.startswith("config") and path.parent.name != "hooks":
            if (kept := _harmless_config(text)) == text:
                return False
        elif path.name in (".git", "commondir") and _points_inside_git(root, path, text):
            return False
    with suppress(FileNotFoundError), nofollow.parent_of(path) as folder:
        os.rename(path.name, path.name + SET_ASIDE, src_dir_fd=folder, dst_dir_fd=folder)
    if kept is not None:
        nofollow.replace(path, kept.encode())
    return True


def _harmless_config(text: str) -> str:
    kept, section = [], ""
    for line in text.split("\n"):
        header, setting = _SECTION.fullmatch(line.strip()), _SETTING.fullmatch(line.strip())
        if "[" in line and not setting:
            section = header[1] if header else ""
        key = f"{section}.{setting[1]}".lower() if setting else ""
        is_safe = _HARMLESS_KEY.fullmatch(key) and "::" not in line and "\r" not in line.strip()
        if header or is_safe or not line.strip():
            kept.append(line)
    return "\n".join(kept)


def _points_inside_git(root: Path, pointer: Path, text: str) -> bool:
    """A worktree or a submodule points into the `.git` folder of a repository above it."""
    target = nofollow.realpath(pointer.parent / text.removeprefix("gitdir: ").rstrip("\r\n"))
    above = (folder / ".git" for folder in pointer.parents if root in (folder, *folder.parents))
    return is_repository(target) and any(git in (target, *target.parents) for git in above)
