"""Finds what a run must be kept from in its own workspace: `.env` secrets, and sockets."""

import functools
import io
import os
import re
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

lazy from dotenv.parser import parse_stream

from bot.lazy_regex import lazy_regex
from bot.secrets import SECRET_NAME
from bot.workspace import nofollow
from bot.workspace.checkpoint.walk import is_derived

MAX_FOLDERS = 2000  # searched for such files, nearest first
SEARCH_SECONDS = 5  # for which the result of a search that took a while is used again
QUICK_FOLDERS = 100
MAX_BYTES = 200_000
SHORTEST = 6
_NAME = lazy_regex(r"(?!.*\.(example|sample|template|dist)\Z)(\.env([._-].*|rc)?|.+\.env)")
_PASSWORD_IN_URL = lazy_regex(r"://([^/@\s:]*:([^@\s]+)@)")
# A run of letters and digits that is no word: a key, whatever its variable is called.
_RANDOM = lazy_regex(r"(?=[^\W_]*(?:\d[A-Za-z]|[a-z][A-Z]{2}|[A-Z]{2}[a-z]))[^\W_]{16,}")
_SECRET_WORD = lazy_regex(r"(?i)private|dsn|salt|signing|webhook|(^|_)(pat|sk|pwd?)(_|$)")
_SETTING_NAME = lazy_regex(
    r"(?i)_(algorithm|backend|dir|domain|driver|enabled|endpoint|expiry|file|header|host|length|lifetime"
    r"|method|mode|name|path|prefix|provider|region|strategy|timeout|ttl|type|ur[il]|user(name)?)\Z"
)
_PLACEHOLDER = lazy_regex(r"(?i)true|false|null|none|\d{1,5}|\$\{.*\}")


def is_env_file(name: str) -> bool:
    return bool(_NAME.fullmatch(name))


class SensitiveFiles:
    """A value stays a secret after its file is gone, since a command may have moved it."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._paths: list[str] = []
        self._valid_until = 0.0
        self._values: frozenset[str] = frozenset()
        self.sockets: tuple[Path, ...] = ()  # as of the last call of `secrets`

    def secrets(self) -> frozenset[str]:
        if time.monotonic() >= self._valid_until:
            self._paths, folders = _search(str(self._root), MAX_FOLDERS)
            self._valid_until = time.monotonic() + SEARCH_SECONDS * (folders > QUICK_FOLDERS)
        paths = {*self._paths, *_search(str(self._root), 1)[0]}
        self.sockets = tuple(nofollow.realpath(path) for path in paths if Path(path).is_socket())
        for path in paths:
            with suppress(OSError), nofollow.reader(nofollow.realpath(path)) as file:
                self._values |= _secrets_in(file.read(MAX_BYTES))
        return self._values


def _search(root: str, limit: int) -> tuple[list[str], int]:
    """The `.env` files and the special ones, and how many folders were read."""
    found, folders, count = [], deque([root]), 0
    while folders and count < limit:
        count += 1
        with suppress(OSError), os.scandir(folders.popleft()) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    if entry.name != ".git" and not is_derived(entry.path, Path(root)):
                        folders.append(entry.path)
                elif ("env" in entry.name and is_env_file(entry.name)) or not (
                    entry.is_file() or entry.is_symlink()
                ):
                    found.append(entry.path)
    return found, count


@functools.lru_cache(maxsize=64)
def _secrets_in(content: bytes) -> frozenset[str]:
    """A line that is commented out may hold a key that still works."""
    text = re.sub(r"(?m)^\s*#+\s*(?=(export )?\w+=)", "", content.decode("utf-8-sig", "replace"))
    lines = parse_stream(io.StringIO(text, newline=None))
    return frozenset(
        part
        for line in lines
        if line.key and line.value
        for part in _secret_parts(line.key, line.value, line.original.string)
    )


def _secret_parts(name: str, value: str, line: str) -> Iterator[str]:
    """A short password or a plain word would match all over, so it counts only in its context."""
    for context, password in _PASSWORD_IN_URL.findall(value):
        yield context if _is_common(password) else password
    yield from (word for word in re.findall(r"[\w+=-]+", value) if _RANDOM.search(word))
    if (SECRET_NAME.search(name) or _SECRET_WORD.search(name)) and not (
        _SETTING_NAME.search(name) or _PLACEHOLDER.fullmatch(value)
    ):
        parts = map(str.strip, value.splitlines())
        yield from (
            [line.strip()]
            if _is_common(value)
            else (part for part in parts if len(part) >= SHORTEST)
        )


def _is_common(value: str) -> bool:
    return len(value) < SHORTEST or bool(re.fullmatch("[a-z]{1,10}", value))
