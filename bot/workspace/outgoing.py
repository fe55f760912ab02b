"""Copies a file that is to be sent. A large one waits on disk, and is never whole in memory."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO
lazy import tempfile

from bot.chat import File
from bot.config import Home
from bot.disk import piecewise_sync
from bot.secrets import Secrets
from bot.workspace import nofollow
from bot.workspace.errors import WorkspaceError

SMALL_BYTES = 2**18  # a file of up to this size is kept in the store
CHUNK_BYTES = 2**20
OVERLAP_BYTES = 2**16  # longer than any secret, so that one is found across two chunks


def folder(home: Home) -> Path:
    return home.data / "outgoing"


def copy(target: Path, limit: int, secrets: Secrets, into: Path) -> File:
    with nofollow.reader(target) as source:
        size = os.fstat(source.fileno()).st_size
        if size > limit:
            raise WorkspaceError(f"{target.name} is over the limit of {limit // 10**6} MB.")
        chunks = _redacted(source, size, secrets, target.name)
        if size <= SMALL_BYTES:
            return File(target.name, b"".join(chunks))
        into.mkdir(0o700, exist_ok=True)
        descriptor, path = tempfile.mkstemp(dir=into)
        try:
            with os.fdopen(descriptor, "wb") as file:
                sync_if_grown = piecewise_sync(descriptor)
                for chunk in chunks:
                    file.write(chunk)
                    sync_if_grown()
                file.flush()
                os.fsync(descriptor)
        except BaseException:
            Path(path).unlink()
            raise
    return File(target.name, path=path)


def _redacted(source: BinaryIO, size: int, secrets: Secrets, name: str) -> Iterator[bytes]:
    """The first `size` bytes, since a log may grow as fast as it is read."""
    held, is_binary, has_secret = b"", False, False
    while chunk := source.read(min(CHUNK_BYTES, size)):
        size -= len(chunk)
        clean = secrets.redact_bytes(raw := held + chunk)
        is_binary, has_secret = is_binary or b"\0" in chunk, has_secret or clean != raw
        if is_binary and has_secret:
            cause = f"{name} holds a secret, which cannot be redacted from a binary file."
            raise WorkspaceError(cause)
        yield clean[:-OVERLAP_BYTES]
        held = clean[-OVERLAP_BYTES:]
    yield held
