"""Deletes the copies on disk of large files, once they are no longer to be sent."""

import contextlib
import time
from collections.abc import Collection
from pathlib import Path

ORPHAN_SECONDS = 3600


def tidy(sent: Path, unsent: Collection[str]) -> None:
    """Delete a copy that has been sent, and any that a crash or a stopped run left behind."""
    with contextlib.suppress(OSError):
        for path in sent.parent.iterdir():
            is_over = path == sent or path.stat().st_mtime < time.time() - ORPHAN_SECONDS
            if is_over and str(path) not in unsent:
                path.unlink()
