"""Opens and replaces files by their real paths, following no symlink on the way.

A path is resolved, then checked against the access rules, then opened here. A command that swaps a
folder for a symlink in between makes the open fail, and cannot redirect it.
"""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

HANDLE = getattr(os, "O_PATH", os.O_RDONLY) | os.O_NOFOLLOW


def realpath(path: Path | str) -> Path:
    """Unlike `Path.resolve`, this leaves a loop of symlinks for the open to report."""
    return Path(os.path.realpath(path))


@contextmanager
def parent_of(path: Path, make: bool = False) -> Iterator[int]:
    """A descriptor of the folder that holds `path`."""
    folder = os.open("/", HANDLE)
    try:
        for name in path.parts[1:-1]:
            if make:
                with suppress(FileExistsError):
                    os.mkdir(name, dir_fd=folder)
            outer, folder = folder, os.open(name, HANDLE | os.O_DIRECTORY, dir_fd=folder)
            os.close(outer)
        yield folder
    finally:
        os.close(folder)


def descriptor(path: Path, flags: int) -> int:
    flags |= os.O_NOFOLLOW | os.O_NONBLOCK
    with parent_of(path) as folder:
        return os.open(path.name or ".", flags, 0o666, dir_fd=folder)


def reader(path: Path) -> BinaryIO:
    """Only a regular file opens: a pipe or a device could block, or never end."""
    file = open(path, "rb", opener=lambda _, flags: descriptor(path, flags))  # noqa: SIM115
    if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
        file.close()
        raise OSError(0, "Not a regular file")
    return file


def replace(path: Path, content: bytes) -> None:
    """Write all of the content or none of it. An existing file keeps its permissions."""
    temporary = f".keepat-{os.urandom(6).hex()}"
    with parent_of(path, make=True) as folder:
        fd = os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666, dir_fd=folder)
        try:
            with os.fdopen(fd, "wb") as file:
                mode = os.fstat(fd).st_mode
                with suppress(FileNotFoundError):
                    old = os.stat(path.name, dir_fd=folder, follow_symlinks=False).st_mode
                    mode = old if stat.S_ISREG(old) else mode
                os.fchmod(fd, mode & 0o777)
                file.write(content)
                file.flush()
                os.fsync(fd)
            os.replace(temporary, path.name, src_dir_fd=folder, dst_dir_fd=folder)
        except BaseException:
            os.unlink(temporary, dir_fd=folder)
            raise
