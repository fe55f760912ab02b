"""Sorts changed paths by who may have changed them. It reads the disk, so it runs in a thread."""

import os
import stat
import time
from collections.abc import Callable, Iterable, Sequence

from msgspec import Struct

from bot.authority import Origin
from bot.engine.changes import WriteSpan
from bot.pacing import paced

FILE_CLOCK_LAG = 0.012  # the kernel stamps files from a clock that ticks coarsely
NOTICE_LAG = 2.0  # seconds after which a deletion is reported, at most


class Listener(Struct, frozen=True):
    folder: str
    thread: int  # its own changes do not wake it
    matches: Callable[[str], bool]


def by_origin(
    listener: Listener, paths: Iterable[str], home: str, spans: Sequence[WriteSpan]
) -> dict[Origin, list[str]]:
    """A line for each file. A change made during a run's step has that run's origin."""
    folder, home, now = (
        *(f"{os.path.realpath(each)}/" for each in (listener.folder, home)),
        time.time(),
    )
    tops = {each: f"{os.path.realpath(each)}/" for each in {span.workspace for span in spans}}
    found: dict[Origin, list[str]] = {}
    for path in paced(paths):
        is_internal = path.startswith(home) and not folder.startswith(home)
        name = path.removeprefix(folder)
        if name == path or is_internal or not listener.matches(name):
            continue
        try:
            status = os.lstat(path)
        except OSError:
            first, last, name = now - NOTICE_LAG, now, f"{name} (deleted)"
        else:
            first, last = status.st_ctime, status.st_ctime + FILE_CLOCK_LAG
            if stat.S_ISDIR(status.st_mode):
                continue
        during = (span for span in spans if span.began <= last and first <= (span.ended or now))
        writers = [span for span in during if path.startswith(tops[span.workspace])]
        if all(span.thread != listener.thread for span in writers):
            found.setdefault(writers[-1].origin if writers else Origin(), []).append(name)
    return {origin: sorted(names) for origin, names in found.items()}
