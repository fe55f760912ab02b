"""Syncs large writes in pieces.

One sync of a whole large file would hold up the store's syncs, and so every reply, until it ended.
"""

import os
from collections.abc import Callable

PIECE_BYTES = 2 * 2**20


def piecewise_sync(descriptor: int) -> Callable[[], None]:
    """Call the result often while the file is written."""
    synced = 0

    def sync_if_grown() -> None:
        nonlocal synced
        if (size := os.fstat(descriptor).st_size) - synced >= PIECE_BYTES:
            os.fsync(descriptor)
            synced = size

    return sync_if_grown
