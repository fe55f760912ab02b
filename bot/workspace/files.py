"""Reads and writes files. These functions block, so `Workspace` calls most in a thread."""

import io
import itertools
import os
from pathlib import Path, PurePosixPath

from bot.workspace import git_guard, nofollow
from bot.workspace.errors import WorkspaceError
from bot.workspace.nofollow import realpath

MAX_READ = 1_000_000  # characters in one call


def inside(workspace: Path, relative: str) -> Path | None:
    """The real path of a file in the workspace, or None if the name leads out of it."""
    if "\0" in relative:
        return None
    path = realpath(workspace / relative)
    return path if realpath(workspace) in path.parents else None


def resolve(workspace: Path, path: str) -> Path:
    return realpath(workspace / Path(path).expanduser())


def read_inside(workspace: Path, relative: str, limit: int) -> str:
    """The first `limit` characters of a workspace file; "" if there is no such file inside."""
    # Each request asks for files that mostly do not exist, and resolving a path is slow.
    if not (os.path.lexists(workspace / relative) and (path := inside(workspace, relative))):
        return ""
    try:
        with io.TextIOWrapper(nofollow.reader(path), "utf-8-sig", "replace") as file:
            return file.read(limit)
    except OSError:
        return ""


def read_bytes_inside(workspace: Path, relative: str, limit: int) -> bytes:
    """A whole workspace file; empty if there is no such file inside, or it is over the limit."""
    try:
        return read_whole(inside(workspace, relative) or workspace, limit)
    except OSError, WorkspaceError:
        return b""


def write_inside(workspace: Path, relative: str, content: bytes) -> None:
    path = inside(workspace, relative)
    if not path or git_guard.is_control(realpath(workspace), path):
        raise WorkspaceError(f"{relative} leads outside what may be written in the workspace.")
    try:
        nofollow.replace(path, content)
    except OSError as error:
        raise WorkspaceError(f"Cannot write {relative}: {error.strerror}.") from None


def free_name(workspace: Path, relative: str, content: bytes) -> str:
    """The name, or a numbered one like it, under which no other content is kept."""
    wanted = PurePosixPath(relative)
    others = (wanted.with_stem(f"{wanted.stem}-{number}") for number in itertools.count(2))
    return next(
        name
        for name in map(str, itertools.chain([wanted], others))
        # A file with the same content is from an earlier delivery of the same message.
        if not os.path.lexists(workspace / name)
        or (content and read_bytes_inside(workspace, name, len(content)) == content)
    )


def is_executable_inside(workspace: Path, relative: str) -> bool:
    path = inside(workspace, relative)
    return bool(path and path.is_file() and os.access(path, os.X_OK))


def read_head(target: Path, size: int) -> bytes:
    with nofollow.reader(target) as file:
        return file.read(size)


def read_whole(target: Path, limit: int) -> bytes:
    with nofollow.reader(target) as file:
        content = file.read(limit + 1)
    if len(content) > limit:
        raise WorkspaceError(f"{target.name} is over the limit of {limit // 10**6} MB.")
    return content


def read_lines(target: Path, first: int, count: int) -> tuple[str, int]:
    kept: list[str] = []
    number, room = 1, MAX_READ
    with io.TextIOWrapper(nofollow.reader(target), "utf-8-sig", "replace") as file:
        while piece := file.readline(room or 1):
            if "\0" in piece:
                raise WorkspaceError(f"{target.name} is not a text file.")
            if not room or (count and number >= first + count):
                return "".join(kept), number
            if number >= first:
                kept.append(piece)
                room -= len(piece)
            number += piece.endswith("\n")
    return "".join(kept), 0


def names_inside(workspace: Path, name: str) -> list[str]:
    """A file's name in the workspace, and its target's if it is a symlink. Empty if outside."""
    root, path = realpath(workspace), workspace / name
    places = [] if "\0" in name else [realpath(path.parent) / path.name, realpath(path)]
    return list(
        dict.fromkeys(str(each.relative_to(root)) for each in places if root in each.parents)
    )
