"""Decides which paths a workspace's sandbox and file tools may read and write."""

import functools
import hashlib
import os
import shutil
import sys
from collections.abc import Sequence
from enum import IntEnum
from pathlib import Path

from msgspec import Struct

from bot.config import Config, Home
from bot.workspace import git_guard
from bot.workspace.layout import Layout
from bot.workspace.nofollow import realpath

_MACOS = sys.platform == "darwin"

# Programs and their settings. Whatever is not listed is hidden: /home, /mnt, /run, /var, /srv.
SYSTEM = ("/usr", "/bin", "/sbin", "/etc", "/opt", "/nix/store") + (
    ("/System/Library", "/System/Volumes/Preboot", "/Library", "/Applications", "/var/select")
    if _MACOS
    else ("/lib", "/lib32", "/lib64", "/sys", "/home/linuxbrew/.linuxbrew", "/etc/resolv.conf")
)

# What the programs in a `bin` or `shims` folder need from its parent folder. That parent is never
# shown whole, because ~/.cargo and ~/.local also hold credentials.
TOOLCHAIN_SIBLINGS = (
    *("bin", "lib", "lib64", "libexec", "include", "pyvenv.cfg"),
    *("versions", "version", "installs", "plugins", "pyenv.d", "rbenv.d"),
    *("share/uv/python", "share/uv/tools", "share/pipx/venvs", "pipx/venvs"),
)


class Access(IntEnum):
    PRIVATE = 0  # keepat's own files: hidden, and a file tool cannot ask for approval to use them
    HIDDEN = 1
    READ = 2
    WRITE = 3


class Bind(Struct, frozen=True):
    """A file or folder that a sandbox shows at `target`, whatever its other rules say."""

    source: Path | None  # None for an empty folder in memory
    target: Path
    write: bool = False


class AccessRules(Struct, frozen=True):
    workspace: Path
    by_path: dict[Path, Access]  # real paths, outermost first; the innermost that applies decides
    links: dict[Path, Path] = {}  # symlinks to some of those paths, and their targets
    repositories: tuple[Path, ...] = ()  # git's folders whose config and hooks are read-only
    write: bool = False  # whether a sandboxed command may write where `by_path` allows it
    cache: Path | None = None  # where package managers keep their downloads
    sockets: tuple[Path, ...] = ()  # of other programs, which it must not connect to
    binds: tuple[Bind, ...] = ()  # Linux only
    scratch_home: Path | None = None  # Linux only: a hidden home that is writable, in memory
    # macOS has no network of its own for a sandbox, so its rules name what may be used.
    ports: tuple[int, ...] = ()
    may_listen: bool = False

    def access(self, path: Path) -> Access:
        """`path` is a real path."""
        inward = reversed(self.by_path.items())
        return next((access for top, access in inward if within(path, top)), Access.HIDDEN)


def within(path: Path, top: Path) -> bool:
    inner, outer = f"{path}/", f"{top}".rstrip("/") + "/"
    if _MACOS:  # its disks ignore case
        inner, outer = inner.casefold(), outer.casefold()
    return inner.startswith(outer)


def own_folder(home: Home, purpose: str, workspace: Path) -> Path:
    """A folder in keepat's home that belongs to one workspace."""
    return home.data / purpose / hashlib.sha256(bytes(realpath(workspace))).hexdigest()[:12]


def access_rules(
    workspace: Path,
    config: Config,
    output_folder: Path,
    cache: Path,
    repositories: Sequence[str] = (),
    also_shown: Sequence[Path] = (),
) -> AccessRules:
    root, user = realpath(workspace), realpath(Path.home())
    private = [realpath(config.home.config), realpath(config.home.data)]
    named = (config.workspace, *(agent.workspace for agent in config.agents.values()))
    others = [realpath(Path(name).expanduser()) for name in named if name]
    others = [other for other in others if not within(user, other)]
    listed = [Path(name).expanduser() for name in config.sandbox.read]
    listed += [path for path in also_shown if not _in_any(path, *map(Path, SYSTEM))]
    shown = system_folders() | {path: realpath(path) for path in listed}
    # A command could have made a path in its workspace lead anywhere.
    shown = {name: path for name, path in shown.items() if not _in_any(name, root, workspace)}
    tools = _toolchains(os.environ.get("PATH", ""), user, root, workspace)

    rules = dict.fromkeys((user, *others), Access.HIDDEN)
    rules |= {path: Access.READ for path in tools if not _in_any(path, *private, *others)}
    rules |= {path: Access.READ for path in shown.values() if not _in_any(path, *private, root)}
    layout = Layout(root)
    writable = [root, *filter(None, [layout.shared])]
    guarded = [layout.locate(name) for name in dict.fromkeys((".git", *repositories))]
    controls = [realpath(path) for folder in guarded for path in git_guard.controls(folder)]
    controls += map(layout.locate, layout.of_other_checkouts())
    if layout.shared:
        guarded = [*dict.fromkeys([*guarded, layout.shared])]
        own = layout.locate(layout.own_git)
        controls += [*git_guard.controls(layout.shared), own / "commondir", own / "gitdir"]
    controls += [pack for folder in guarded for pack in git_guard.packs(folder)]
    controls.append(realpath(sys.prefix))  # keepat's own code, if it is installed here
    rules |= dict.fromkeys(writable, Access.WRITE)
    rules |= {path: Access.READ for path in controls if _in_any(path.parent, *writable)}
    rules |= dict.fromkeys(private, Access.PRIVATE)
    rules |= {realpath(output_folder): Access.READ, realpath(cache): Access.WRITE}
    names = shown | {workspace: root, output_folder: realpath(output_folder), Path.home(): user}
    links = {name: path for name, path in names.items() if name != path}
    return AccessRules(
        root, dict(sorted(rules.items())), links, tuple(guarded), cache=realpath(cache)
    )


def system_folders() -> dict[Path, Path]:
    """The system's folders, each with its real path."""
    return {Path(name): realpath(name) for name in SYSTEM}


def own_program(name: str, *workspaces: Path) -> str | None:
    """Find a program that keepat itself runs unconfined. PATH may lead into a workspace, as with
    an active virtualenv, so a folder that the user cannot write to is searched first."""
    entries = [Path(entry) for entry in os.get_exec_path() if entry.startswith("/")]
    folders = [entry for entry in entries if not _in_any(realpath(entry), *workspaces)]
    folders.sort(key=lambda folder: os.access(folder, os.W_OK))
    return shutil.which(name, path=os.pathsep.join(map(str, folders)))


def files_of_program(program: Path) -> list[Path]:
    """The folders that a program or script needs, and never the user's whole home."""
    user, found = realpath(Path.home()), []
    for path in (program, realpath(program)):
        packages = [parent for parent in path.parents if parent.name == "node_modules"]
        is_shared = within(user, path.parent) or path.parent == Path("/tmp")
        found += [path] if is_shared else [*packages[-1:], *_toolchains(str(path.parent), user)]
    return found


def _in_any(path: Path, *tops: Path) -> bool:
    return any(within(path, top) for top in tops)


@functools.lru_cache(maxsize=256)
def _toolchains(search_path: str, user: Path, *workspace: Path) -> tuple[Path, ...]:
    found: list[Path] = []
    covered = [path for path in system_folders().values() if not within(user, path)]
    for entry in map(Path, search_path.split(os.pathsep)):
        folder = realpath(entry)
        if not entry.is_absolute() or _in_any(entry, *workspace) or within(user, folder):
            continue
        wanted = [folder]
        if folder.name in ("bin", "shims") and not within(user, folder.parent):
            wanted += [folder.parent / name for name in TOOLCHAIN_SIBLINGS]
        if folder.parent.name == ".cargo":
            wanted.append(user / ".rustup")
        for path in wanted:
            new = not _in_any(path, *covered, *found, *workspace)
            if new and os.access(path, os.R_OK) and realpath(path) == path:
                found.append(path)
    return tuple(found)
