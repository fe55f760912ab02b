"""Finds the secrets in a workspace's `.env` files."""

import functools
import io
import os
import re
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from bot.secrets import SECRET_NAME
from bot.workspace import nofollow
from bot.workspace.checkpoint.walk import is_derived

MAX_FOLDERS = 2000  # searched for such files, nearest first
SEARCH_SECONDS = 5  # for which the result of a search that took a while is used again
QUICK_FOLDERS = 100
MAX_BYTES = 200_000
SHORTEST = 6
_NAME = re.compile(r"(?!.*\.(example|sample|template|dist)\Z)(\.env([._-].*|rc)?|.+\.env)")
_PASSWORD_IN_URL = re.compile(r"://[^/@\s:]*:([^@\s]+)@")
# A run of letters and digits that is no word: a key, whatever its variable is called.
_RANDOM = re.compile(r"(?=[\w+=-]*\d)(?=[\w+=-]*[a-z])[\w+=-]{20,}", re.IGNORECASE)
_SECRET_WORD = re.compile(
    r"pwd|private|dsn|salt|signing|webhook|session|(^|_)(pat|sk)(_|$)", re.IGNORECASE
)
_PLAIN = re.compile(r"(?i)true|false|(en|dis)abled|password|secret|localhost|[~.]?/.*|\$\{.*\}")


def is_env_file(name: str) -> bool:
    return bool(_NAME.fullmatch(name))


class EnvFiles:
    """A value stays a secret after its file is gone, since a command may have moved it."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._paths: list[str] = []
        self._valid_until = 0.0
        self._values: frozenset[str] = frozenset()

    def secrets(self) -> frozenset[str]:
        if time.monotonic() >= self._valid_until:
            self._paths, folders = _search(str(self._root), MAX_FOLDERS)
            self._valid_until = time.monotonic() + SEARCH_SECONDS * (folders > QUICK_FOLDERS)
        for path in {*self._paths, *_search(str(self._root), 1)[0]}:
            with suppress(OSError), nofollow.reader(nofollow.realpath(path)) as file:
                self._values |= _secrets_in(file.read(MAX_BYTES))
        return self._values


def _search(root: str, limit: int) -> tuple[list[str], int]:
    """The files, and how many folders were read."""
    found, folders, count = [], deque([root]), 0
    while folders and count < limit:
        count += 1
        with suppress(OSError), os.scandir(folders.popleft()) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    if entry.name != ".git" and not is_derived(entry.path):
                        folders.append(entry.path)
                elif "env" in entry.name and is_env_file(entry.name):
                    found.append(entry.path)
    return found, count


@functools.lru_cache(maxsize=64)
def _secrets_in(content: bytes) -> frozenset[str]:
    from dotenv.parser import parse_stream

    lines = parse_stream(io.StringIO(content.decode("utf-8-sig", "replace"), newline=None))
    values = (v for line in lines if line.value for v in _secret_parts(line.key or "", line.value))
    return frozenset(v for v in values if len(v) >= SHORTEST and not _PLAIN.fullmatch(v))


def _secret_parts(name: str, value: str) -> Iterator[str]:
    yield from _PASSWORD_IN_URL.findall(value)
    yield from (run for run in _RANDOM.findall(value) if max(map(len, re.split("[_-]", run))) >= 12)
    is_address = re.match(r"\w+://", value) and re.search(r"(?i)ur[il]|host|endpoint", name)
    if (SECRET_NAME.search(name) or _SECRET_WORD.search(name)) and not is_address:
        yield from map(str.strip, value.splitlines())
