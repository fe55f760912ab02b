"""Packs a folder that a release has worked in, and unpacks it in another place.

The folder holds keepat's home, the workspaces, the pages that probes read and `facts.json`. In the
archive each store is SQL text, and placeholders stand for paths and for the servers' addresses.
"""

import contextlib
import gzip
import hashlib
import io
import json
import sqlite3
import sys
import tarfile
from pathlib import Path

ARCHIVE = Path(__file__).with_name("home_0.1.0.tar.gz")
FOLDER = "/srv/keepat"
STORE, DUMP = "keepat.db", "keepat.sql"
LEFT_OUT = (".log", ".lock", ".sock", ".db-wal", ".db-shm")


def places(folder, **servers):
    """What each placeholder stands for in this process."""
    addresses = {f"{name}.invalid:1": server.url for name, server in servers.items()}
    return {
        f"{FOLDER}/venv/bin/python": sys.executable,
        FOLDER: str(folder),
        **{placeholder: url.removeprefix("http://") for placeholder, url in addresses.items()},
    }


def read_files(folder):
    """The mode and content of all that is in the folder, by name. A folder's content is None."""
    files = {}
    for path in sorted(folder.rglob("*")):
        name, mode = path.relative_to(folder), path.stat().st_mode & 0o777
        if path.name == STORE:
            files[str(name.with_name(DUMP))] = mode, _dump(path)
        elif path.suffix not in LEFT_OUT:
            files[str(name)] = mode, None if path.is_dir() else path.read_bytes()
    return files


def pack(files, facts, folder, real):
    """`files` is from `read_files`, and `real` is from `places`."""
    files = files | {"facts.json": (0o644, json.dumps(facts, indent=1).encode())}
    swaps = {value: placeholder for placeholder, value in real.items()}
    moves = _snapshot_moves(facts, folder, FOLDER)
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as tar:
        for name, (mode, content) in files.items():
            member = tarfile.TarInfo(_replaced(name, moves))
            member.mode = mode
            if content is None:
                member.type = tarfile.DIRTYPE
                tar.addfile(member)
            else:
                portable = _relocated(name, content, swaps)
                member.size = len(portable)
                tar.addfile(member, io.BytesIO(portable))
    left = [value for value in real.values() if value.encode() in packed.getvalue()]
    assert not left, left
    ARCHIVE.write_bytes(gzip.compress(packed.getvalue(), mtime=0))


def unpack(folder, real):
    """Gives the facts."""
    with tarfile.open(ARCHIVE) as tar:
        moves = _snapshot_moves(json.load(tar.extractfile("facts.json")), FOLDER, folder)
        for member in tar:
            path = folder / _replaced(member.name, moves)
            if member.isdir():
                path.mkdir(exist_ok=True)
            else:
                content = _relocated(member.name, tar.extractfile(member).read(), real)
                if path.name == DUMP:
                    path = path.with_name(STORE)
                    _restore(path, content)
                else:
                    path.write_bytes(content)
            path.chmod(member.mode)
    return json.loads((folder / "facts.json").read_text())


def _dump(path):
    with contextlib.closing(sqlite3.connect(path)) as store:
        [number] = store.execute("PRAGMA user_version").fetchone()
        return "\n".join([f"PRAGMA user_version = {number};", *store.iterdump(), ""]).encode()


def _restore(path, dump):
    with contextlib.closing(sqlite3.connect(path)) as store:
        store.executescript(dump.decode())
        store.execute("PRAGMA journal_mode = WAL")


def _snapshot_moves(facts, old, new):
    """The release names a snapshot repository by a hash of its workspace's real path."""

    def repository(workspace):
        return f"snapshots/{hashlib.sha256(workspace.encode()).hexdigest()[:12]}"

    names = facts["workspaces"]
    return {repository(f"{old}/{name}"): repository(f"{new}/{name}") for name in names}


def _relocated(name, content, swaps):
    """git's files are binary, and hold only relative paths."""
    return content if "snapshots/" in name else _replaced(content.decode(), swaps).encode()


def _replaced(text, swaps):
    for old in sorted(swaps, key=len, reverse=True):
        text = text.replace(old, swaps[old])
    return text
