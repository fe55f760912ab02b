"""Gives package managers a lasting cache, since a sandboxed command cannot write in the home."""

import os
import shutil
import stat
from contextlib import suppress
from pathlib import Path

from bot.workspace import nofollow

MAX_BYTES, KEPT_SECONDS = 10 * 10**9, 30 * 86400
_FOLDERS = {
    "XDG_CACHE_HOME": "cache",  # pip, uv, go's builds, corepack, yarn 1 and most others
    "XDG_CONFIG_HOME": "config",
    "XDG_DATA_HOME": "data",  # the Pythons that uv installs
    "XDG_STATE_HOME": "state",
    "BUN_INSTALL_CACHE_DIR": "bun",
    "CARGO_HOME": "cargo",
    "GOPATH": "go",
    "GRADLE_USER_HOME": "gradle",
    "npm_config_cache": "npm",
    "YARN_GLOBAL_FOLDER": "yarn",
}


def variables(cache: Path) -> dict[str, str]:
    # The cache is a mount of its own, so no hard link can lead to it from the workspace.
    own = {"UV_LINK_MODE": "copy", "pnpm_config_store_dir": f"{cache}/pnpm"}
    return {name: f"{cache}/{folder}" for name, folder in _FOLDERS.items()} | own


def prepare(cache: Path) -> None:
    """Make the cache, and mark it as used."""
    cache.mkdir(0o700, parents=True, exist_ok=True)
    os.utime(cache)
    # A file, since pnpm before 11 reads only npm's variables, and npm warns of unknown ones.
    if not os.path.lexists(settings := cache / "config/pnpm/rc"):
        with suppress(OSError):
            nofollow.replace(settings, os.fsencode(f"store-dir={cache}/pnpm\n"))


def prune(caches: Path, now: float) -> None:
    """Delete each workspace's cache that is too large, or has not been used lately."""
    for cache in caches.glob("*"):
        is_old = cache.stat().st_mtime < now - KEPT_SECONDS
        if is_old or _size(cache) > MAX_BYTES:
            for folder, folders, _ in cache.walk():  # go makes its folders read-only
                for name in folders:
                    with suppress(OSError):
                        (folder / name).chmod(stat.S_IRWXU)
            shutil.rmtree(cache, ignore_errors=True)


def _size(cache: Path) -> int:
    size = 0
    for folder, _, files in os.walk(cache):
        with suppress(OSError):
            size += sum(os.lstat(f"{folder}/{name}").st_size for name in files)
    return size
