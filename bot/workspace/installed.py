"""Tells what a package manager installed from what was altered afterwards."""

import base64
import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
lazy import csv

from bot.lazy_regex import lazy_regex
from bot.workspace import nofollow
from bot.workspace.checkpoint.walk import Spans, changed_in

# What making a virtualenv leaves, and pip's own records.
_VENV_FILES = lazy_regex(
    r"pyvenv\.cfg|\.gitignore|\.lock|CACHEDIR\.TAG|lib64|bin/((de)?activate[^/]*|pydoc\.bat)"
    r"|.*\.dist-info/[^/]+|.*/_virtualenv\.(py|pth)|.*\.virtualenv|.*/__pycache__/[^/]+\.pyc",
    re.IGNORECASE,
)
# npm, pnpm and yarn each write one of these when they have finished.
_NODE_STAMPS = (
    ".package-lock.json",
    ".modules.yaml",
    ".yarn-integrity",
    ".yarn-state.yml",
    ".pnpm-workspace-state-v1.json",
)
_NODE_CACHES = lazy_regex(r"\.(cache|vite|vitest|tmp|astro|prisma)[^/]*/")
STAMP_LAG_SECONDS = 0.05  # pnpm links the programs just after it writes its stamp


def is_tool_folder(folder: Path) -> bool:
    return folder.name == "node_modules" or os.path.lexists(folder / "pyvenv.cfg")


def altered(folder: Path, spans: Spans) -> Iterator[str]:
    """The files in a tool folder that changed within the spans, and not by an installer."""
    changed = {
        os.path.relpath(path, folder): at
        for path, at in changed_in(str(folder), spans)
        if not Path(path).is_dir()
    }
    if folder.name == "node_modules":
        stamps = [changed.pop(name) for name in _NODE_STAMPS if name in changed]
        installed_at = max(stamps, default=0) + STAMP_LAG_SECONDS
        yield from (
            name
            for name, at in changed.items()
            if at > installed_at and not _NODE_CACHES.match(name)
        )
        return
    recorded = _recorded(folder) if changed else {}
    for name, at in changed.items():
        digest, installed_at = recorded.get(name, ("", 0))
        is_installed = digest and (at < installed_at or digest == _digest(folder / name))
        if not (is_installed or _VENV_FILES.fullmatch(name) or _is_python(folder, name)):
            yield name


def _is_python(venv: Path, name: str) -> bool:
    """A virtualenv's interpreter is a symlink to one outside the workspace."""
    target = nofollow.realpath(venv / name)
    return target.name.startswith(("python", "pypy")) and venv.parent not in target.parents


def _recorded(venv: Path) -> dict[str, tuple[str, float]]:
    """Each installed file's digest, and when its wheel's RECORD, which comes last, was written."""
    digests = {}
    for record in venv.glob("lib/*/site-packages/*.dist-info/RECORD"):
        with suppress(OSError, ValueError, csv.Error), nofollow.reader(record) as file:
            at = os.fstat(file.fileno()).st_ctime
            for name, digest, *_ in filter(None, csv.reader(file.read().decode().splitlines())):
                digests[os.path.relpath(record.parent.parent / name, venv)] = digest, at
    return digests


def _digest(path: Path) -> str:
    with suppress(OSError), nofollow.reader(path) as file:
        digest = hashlib.sha256(file.read()).digest()
        return f"sha256={base64.urlsafe_b64encode(digest).decode().rstrip('=')}"
    return "unreadable"
