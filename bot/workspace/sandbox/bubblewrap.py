"""The sandbox on Linux: turns access rules into bubblewrap's arguments."""

import os
import re
import stat
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from bot.workspace import nofollow
from bot.workspace.sandbox import seccomp
from bot.workspace.sandbox.path_rules import Access, AccessRules, Bind, own_program, within

MAX_PROCESSES = 1024  # threads count too; the kernel exempts root
MAX_SCRATCH_BYTES, SHARED_MEMORY_BYTES = 2**31, 2**28  # both folders are in memory
ADVICE = (
    "Install bubblewrap 0.10 or later, or your distribution's updated package (sudo apt install "
    "bubblewrap). Ubuntu 24.04 and later also need an AppArmor profile that gives /usr/bin/bwrap "
    "the rule `userns,`, and a container must allow user namespaces: see docs/security.md."
)
_SCRATCH = Path("/tmp")


def program() -> str | None:
    return own_program("bwrap")


def _scratch_bytes() -> int:
    return min(MAX_SCRATCH_BYTES, os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 4)


def confine(rules: AccessRules, cleanup: ExitStack) -> tuple[list[str], list[int], Path]:
    """The arguments, the descriptors that they name, and the folder for temporary files."""
    filter_fd, writer = os.pipe()
    cleanup.callback(os.close, filter_fd)
    os.write(writer, seccomp.program())
    os.close(writer)
    descriptors = [filter_fd]
    arguments = ["--unshare-all", "--die-with-parent"]
    arguments += ["--cap-drop", "ALL", "--seccomp", str(filter_fd)]
    arguments += ["--size", str(_scratch_bytes()), "--tmpfs", str(_SCRATCH)]
    read_only = ["/", "/dev"]
    if rules.scratch_home:
        arguments += ["--size", str(SHARED_MEMORY_BYTES), "--tmpfs", str(rules.scratch_home)]
    for repository in rules.repositories if rules.write else ():
        cleanup.callback(_guard_git(repository).close)
    for path, access in _mounts(rules).items():
        if access < Access.READ:
            arguments += ["--size", str(SHARED_MEMORY_BYTES), "--tmpfs", str(path)]
            read_only += [str(path)] * (path != rules.scratch_home)
        elif (source := _open_mount_source(path, cleanup)) is not None:
            descriptors.append(source)
            bind = "--bind-fd" if access is Access.WRITE else "--ro-bind-fd"
            arguments += [bind, str(source), str(path)]
    for name, path in rules.links.items():
        nested = any(name != other and within(name, other) for other in rules.links)
        if rules.access(name) < Access.READ and not nested and os.access(path, os.F_OK):
            arguments += ["--symlink", str(path), str(name)]
    for path in {*rules.sockets, *_bound_sockets()}:
        if rules.access(path) >= Access.READ and path.is_socket():
            arguments += ["--ro-bind", os.devnull, str(path)]
    arguments += _bind_arguments(rules.binds)
    arguments += ["--proc", "/proc", "--dev", "/dev"]
    arguments += ["--size", str(SHARED_MEMORY_BYTES), "--tmpfs", "/dev/shm"]
    for folder in read_only:  # so that a write there fails, rather than succeeds and vanishes
        arguments += ["--remount-ro", folder]
    return [*arguments, "--chdir", str(rules.workspace), "--"], descriptors, _SCRATCH


def _bind_arguments(binds: Sequence[Bind]) -> Iterator[str]:
    for bind in binds:
        for outer in binds:
            # bubblewrap would follow a symlink that an earlier sandbox left at a mount point.
            if outer.source and outer.source != outer.target == bind.target.parent:
                left = outer.source / bind.target.name
                if left.is_symlink():
                    left.unlink()
        if bind.source:
            option = "--bind-try" if bind.write else "--ro-bind-try"
            yield from (option, str(bind.source), str(bind.target))
        else:
            yield from ("--size", str(SHARED_MEMORY_BYTES), "--tmpfs", str(bind.target))


def _mounts(rules: AccessRules) -> dict[Path, Access]:
    """The rules that need a mount, outermost first."""
    mounts: dict[Path, Access] = {}
    for path, rule in rules.by_path.items():
        access = max(Access.HIDDEN, rule if rules.write else min(rule, Access.READ))
        top = next((top for top in reversed(mounts) if within(path, top)), None)
        outer = mounts[top] if top else Access.WRITE if within(path, _SCRATCH) else Access.HIDDEN
        if not os.access(path, os.F_OK) or (access is outer and access is not Access.WRITE):
            continue
        if top and outer is Access.WRITE:
            # A mount point cannot be renamed, so no parent folder can be swapped for a symlink.
            mounts |= {parent: outer for parent in reversed(path.parents) if top in parent.parents}
        if access >= Access.READ or path not in (_SCRATCH, _SCRATCH.parent):
            mounts[path] = access
    return mounts


def _bound_sockets() -> set[Path]:
    """The files of the sockets that this machine's programs have bound by an absolute path."""
    with suppress(OSError):
        names = set(re.findall(rb"(?m) (/.*)$", Path("/proc/net/unix").read_bytes()))
        return {nofollow.realpath(os.fsdecode(name)) for name in names}
    return set()


def _open_mount_source(path: Path, cleanup: ExitStack) -> int | None:
    """Mounting by descriptor leaves a running command no chance to swap in a symlink."""
    try:
        source = nofollow.descriptor(path, nofollow.HANDLE)
    except FileNotFoundError:
        return None
    cleanup.callback(os.close, source)
    return None if stat.S_ISLNK(os.fstat(source).st_mode) else source


def _guard_git(repository: Path) -> ExitStack:
    """Only what exists can be mounted read-only. Hooks and config can be made empty beforehand.
    `commondir`, which points git at other hooks and config, cannot, so it is removed afterwards."""
    after = ExitStack()
    with suppress(OSError):
        git = after.enter_context(nofollow.parent_of(repository / "config"))
        if not os.access("commondir", os.F_OK, dir_fd=git):
            after.enter_context(suppress(OSError))
            after.callback(os.unlink, "commondir", dir_fd=git)
        with suppress(FileExistsError):
            os.mkdir("hooks", dir_fd=git)
        os.close(os.open("config", os.O_CREAT | os.O_EXCL, 0o666, dir_fd=git))
    return after
