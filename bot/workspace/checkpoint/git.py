"""Reads git's files with the git program, in a bare repository of keepat's own.

No config, hook or filter of the user's is read, because the agent can write some of those.
"""

import hashlib
import os
import subprocess
import zlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
lazy import mmap

from bot.workspace.sandbox.path_rules import own_program

TIMEOUT_SECONDS = 600


def blob_id(content: bytes) -> str:
    digest = hashlib.sha1(b"blob %d\0" % len(content))
    digest.update(content)
    return digest.hexdigest()


def is_sound_object(file: Path) -> bool:
    """A loose object is named after its digest. A pack or its index ends in one."""
    with (
        suppress(OSError, ValueError, zlib.error),
        file.open("rb") as opened,
        mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ) as mapped,
        memoryview(mapped) as data,
    ):
        if file.parent.name != "pack":
            name = file.parent.name + file.name
            return (
                hashlib.new(
                    "sha1" if len(name) == 40 else "sha256", zlib.decompress(data)
                ).hexdigest()
                == name
            )
        algorithm, size = ("sha1", 20) if len(file.stem) == len("pack-") + 40 else ("sha256", 32)
        return hashlib.new(algorithm, data[:-size]).digest() == mapped[-size:]
    return False


class Git:
    """If git is missing or fails, each method answers as if the repository were empty."""

    def __init__(self, folder: Path, workspace: Path) -> None:
        self.folder, self._workspace = folder, workspace

    def run(self, *arguments: str, feed: bytes = b"", **variables: str) -> bytes | None:
        if not (program := own_program("git", self._workspace)):
            return None
        if not (self.folder / "HEAD").exists():
            for name in ("objects", "refs"):
                (self.folder / name).mkdir(parents=True, exist_ok=True)
            (self.folder / "HEAD").write_text("ref: refs/heads/unused\n")
        variables |= {"PATH": os.defpath, "GIT_DIR": str(self.folder), "GIT_CONFIG_NOSYSTEM": "1"}
        try:
            return subprocess.run(
                [program, *arguments],
                input=feed,
                env=variables,
                cwd=self.folder,
                capture_output=True,
                timeout=TIMEOUT_SECONDS,
                check=True,
            ).stdout
        except subprocess.SubprocessError:
            return None

    def present(self, ids: Sequence[str]) -> set[str]:
        listed = self.run("cat-file", "--batch-check=%(objectname)", feed="\n".join(ids).encode())
        return set((listed or b"").decode().splitlines()) & set(ids)

    def blobs(self, ids: Sequence[str], also_in: Sequence[Path] = ()) -> dict[str, bytes]:
        """The contents by their real ids, so a damaged or forged object counts as missing."""
        alternates = os.pathsep.join(f'"{folder}"' for folder in also_in if folder.exists())
        feed, batch = "\n".join(ids).encode(), "--batch=%(objectsize)"
        output = self.run("cat-file", batch, feed=feed, GIT_ALTERNATE_OBJECT_DIRECTORIES=alternates)
        found, start = {}, 0
        while output and (end := output.find(b"\n", start)) > 0:
            header, start = output[start:end], end + 1
            if header.isdigit():
                content = output[start : start + int(header)]
                found[blob_id(content)], start = content, start + len(content) + 1
        return found

    def ignored(self, paths: Sequence[str]) -> set[str]:
        """Those that the workspace's `.gitignore` files name."""
        arguments = "-C", str(self._workspace), "check-ignore", "--no-index", "--stdin", "-z"
        feed = b"".join(os.fsencode(f"./{path}\0") for path in paths)
        listed = (
            self.run(*arguments, feed=feed, GIT_WORK_TREE=str(self._workspace)) if paths else b""
        )
        return {os.fsdecode(path)[2:] for path in (listed or b"").split(b"\0")}

    def index_meaning(self, index: Path) -> str:
        """A digest of what an index stages, which stays when `git status` rewrites the file."""
        staged = self.run("ls-files", "--stage", "-v", "-z", GIT_INDEX_FILE=str(index))
        return "" if staged is None else blob_id(staged)
