"""Compares a workspace with its log, saves what is new, and records who changed it."""

import hashlib
import marshal
import os
import shutil
import stat
import time
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from itertools import accumulate

from msgspec.structs import replace

from bot.authority import Trust
from bot.pacing import paced
from bot.workspace.checkpoint.contents import unsaved_id
from bot.workspace.checkpoint.inotify import ChangedFolders
from bot.workspace.checkpoint.log import Known, Log
from bot.workspace.checkpoint.records import DERIVED, Author, Change, Version, same
from bot.workspace.checkpoint.walk import RawStat, Stat, is_derived, raw_stat, walk
from bot.workspace.layout import SHARED

MAX_NEW_BYTES = 2_000_000_000  # copied in one scan; past this, only small files are saved
SMALL_FILE_BYTES, LITTLE_BYTES = 1_000_000, 500_000
SPARE_DISK_BYTES = 200_000_000
PRUNE_AFTER_BYTES = 250_000_000
# A file's times come from a coarse clock, so a second write within one tick does not show in them.
TICK_NS, COARSE_TICK_NS = 20_000_000, 2_000_000_000

# Names the author of a change, given the path and the time of the change (0 for a deletion).
Blame = Callable[[str, float], Author]
Differences = dict[str, tuple[Known | None, Stat | None]]


def scan_all(
    log: Log, hidden: Collection[str], changed: ChangedFolders, blame: Blame
) -> list[Change]:
    began = time.time_ns()
    differences: Differences = {}
    digests = {}
    for folder, entries in paced(walk(log.layout, hidden, changed)):
        digest = hashlib.blake2b(marshal.dumps(entries, 2), digest_size=12).digest()
        if digest != log.folder_digest(os.fsencode(folder)):
            known, found = log.in_folder(folder), {folder + n: each for n, each in entries.items()}
            for path in known.keys() | found.keys():
                _compare(log, differences, path, known.get(path), found.get(path))
            if not any(_is_recent(Stat(*each), began) for each in entries.values()):
                digests[os.fsencode(folder)] = digest
    changes = _record(log, differences, blame, began)
    for name, digest in digests.items():
        log.set_folder_digest(name, digest)
    log.set_number("has baseline", True)
    return changes


def scan_paths(log: Log, paths: Iterable[str], blame: Blame) -> list[Change]:
    """Scan only these files and the folders that lead to them."""
    began, differences = time.time_ns(), Differences()
    folders, done = {"", SHARED}, {"..", SHARED}  # a whole scan would look into `folders`
    for whole in paced(paths):
        for path in accumulate(whole.split("/"), "{}/{}".format):
            if path not in done and path.rpartition("/")[0] in folders:
                done.add(path)
                found = None
                with suppress(FileNotFoundError):
                    found = raw_stat(os.lstat(log.layout.locate(path)))
                _compare(log, differences, path, log.get(path), found)
                if found and stat.S_ISDIR(found[0]) and not is_derived(path, log.root):
                    folders.add(path)
    return _record(log, differences, blame, began)


def _compare(
    log: Log, into: Differences, path: str, known: Known | None, found: RawStat | None
) -> None:
    if (known and known.stat == found and found) or not (known or found):
        return
    into[path] = known, Stat(*found) if found else None
    if known and known.version.is_folder and not (found and stat.S_ISDIR(found[0])):
        into.update((inner, (each, None)) for inner, each in log.below(path).items())


def _record(log: Log, differences: Differences, blame: Blame, began: int) -> list[Change]:
    authors = {
        path: blame(path, found.ctime_ns / 1e9 if found else 0)
        for path, (_, found) in paced(differences.items())
    }
    files = {path: found for path, (_, found) in differences.items() if found and found.inode}
    # A run could forge a git object under the id of what it wrote, so its own files are copied.
    ids = _save(log, files, use_git=not any(author.run for author in authors.values()))
    changes, has_baseline = [], log.number("has baseline")
    for path, (known, found) in paced(sorted(differences.items())):
        before, author = known.version if known else None, authors[path]
        after = found and _version(log, path, found, ids.get(path, ""))
        if before and after and same(before, after):
            after = replace(after, trust=before.trust, seen=before.seen)
        elif before or after:
            after = after and _with_trust(after, before, author)
            changes.append(Change(path, before, after, author.run, author.job, author.unsure))
            if author.run or has_baseline:
                log.add(changes[-1])
        is_settled = found and not _is_recent(found, began)
        log.put(path, Known(found if is_settled else None, after) if after else None)
    if log.number("bytes since pruning") > PRUNE_AFTER_BYTES:
        log.prune(time.time())
    return changes


def _save(log: Log, files: dict[str, Stat], *, use_git: bool) -> dict[str, str]:
    """The id of each file's content. A file that is left out has not been saved."""
    # A link shares any later damage to its file, so a little is copied even if it could be linked.
    is_little = sum(facts.size + 4096 for facts in files.values()) < LITTLE_BYTES
    linked = (
        (path, log.contents.link(path, facts, may_add=not is_little))
        for path, facts in paced(files.items())
    )
    ids = {path: content for path, content in linked if content}
    if not (rest := [(path, facts) for path, facts in files.items() if path not in ids]):
        return ids
    room = min(MAX_NEW_BYTES, shutil.disk_usage(log.folder).free - SPARE_DISK_BYTES)
    if sum(facts.size for _, facts in rest) > room:
        rest.sort(key=lambda pair: pair[1].size)
        totals = accumulate(facts.size for _, facts in rest)
        rest = [
            (path, facts)
            for (path, facts), total in zip(rest, totals, strict=True)
            if total <= room and facts.size <= SMALL_FILE_BYTES
        ]
    size = sum(facts.size for _, facts in rest)
    log.set_number("bytes since pruning", log.number("bytes since pruning") + size)
    return ids | dict(log.contents.copy(rest, use_git=use_git))


def _version(log: Log, path: str, facts: Stat, content: str) -> Version:
    if stat.S_ISDIR(facts.mode):
        return Version(facts.mode, DERIVED if is_derived(path, log.root) else "")
    is_index = path.endswith("/index") and ".git/" in path and "/refs/" not in path
    meaning = log.contents.git.index_meaning(log.layout.locate(path)) if is_index else ""
    return Version(facts.mode, content or unsaved_id(facts), meaning=meaning)


def _with_trust(version: Version, before: Version | None, author: Author) -> Version:
    """A person who edits a file has seen it. A run that edits one has not checked what it held."""
    inherited = before.trust if before and author != Author() else Trust.FULL
    if (trust := min(author.trust, inherited)) is Trust.FULL:
        return version
    seen = "" if not before else before.content if before.trust is Trust.FULL else before.seen
    return replace(version, trust=trust, seen=seen)


def _is_recent(facts: Stat, now_ns: int) -> bool:
    tick = TICK_NS if facts.ctime_ns % 10**9 else COARSE_TICK_NS
    return abs(now_ns - facts.ctime_ns) < tick or now_ns < facts.ctime_ns < time.time_ns()
