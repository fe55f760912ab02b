"""A program that opens one path of this machine to a running sandbox, or closes it again.

    python mounts_inside.py PID read|write|close PATH IS_WORKSPACE

The workspace is switched between read-only and writable where it is. Another mount over it would
not reach the processes that have it as their working folder. See mount(2) and open_tree(2).
"""

import ctypes
import fcntl
import os
import sys
from contextlib import suppress
from pathlib import Path

_LIBC = ctypes.CDLL(None, use_errno=True)
_OPEN_TREE, _MOVE_MOUNT = 428, 429  # the same numbers on every architecture
_AT_FDCWD, _CLONE_RECURSIVELY, _FROM_DESCRIPTOR = -100, 0x8001, 4
_NEW_MOUNTS, _GET_OWNER = 0x20000, 0xB701  # CLONE_NEWNS, NS_GET_USERNS
_READ_ONLY, _REMOUNT_BIND, _DETACH = 1, 0x1020, 2
_KEPT_FLAGS = os.ST_NOSUID | os.ST_NODEV | os.ST_NOEXEC  # a remount may not drop them


def checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def remount(path: Path, *, write: bool) -> None:
    flags = _REMOUNT_BIND | (os.statvfs(path).f_flag & _KEPT_FLAGS) | (0 if write else _READ_ONLY)
    checked(_LIBC.mount(None, bytes(path), None, ctypes.c_ulong(flags), None))


def make_mount_point(path: Path, is_folder: bool) -> None:
    """What the sandbox hides is an empty, read-only folder in memory."""
    top = next(parent for parent in path.parents if parent.exists() and parent.is_mount())
    is_read_only = os.statvfs(top).f_flag & os.ST_RDONLY
    remount(top, write=True)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.mkdir() if is_folder else path.touch()
    finally:
        remount(top, write=not is_read_only)


def main(pid: str, verb: str, name: str, is_workspace: str) -> None:
    path, sandbox = Path(name), os.open(f"/proc/{pid}/ns/mnt", os.O_RDONLY)
    with suppress(OSError):  # root's sandbox may have no user namespace of its own
        checked(_LIBC.setns(fcntl.ioctl(sandbox, _GET_OWNER), 0))
    if verb == "close" or is_workspace == "true":
        checked(_LIBC.setns(sandbox, 0))
        if is_workspace == "true":
            remount(path, write=verb == "write")
        else:
            checked(_LIBC.umount2(bytes(path), _DETACH))
        return
    checked(_LIBC.unshare(_NEW_MOUNTS))  # only a namespace's owner may copy its mounts
    if path.resolve() != path:
        sys.exit("it has become a symlink")
    is_folder = path.is_dir()
    tree = checked(_LIBC.syscall(_OPEN_TREE, _AT_FDCWD, bytes(path), _CLONE_RECURSIVELY))
    checked(_LIBC.setns(sandbox, 0))
    if not path.exists():
        make_mount_point(path, is_folder)
    checked(_LIBC.syscall(_MOVE_MOUNT, tree, b"", _AT_FDCWD, bytes(path), _FROM_DESCRIPTOR))
    remount(path, write=verb == "write")


if __name__ == "__main__":
    main(*sys.argv[1:])
