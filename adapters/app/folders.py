"""Finds keepat's folders and locks its home. Every command imports this: keep it light."""

# Importing pathlib would slow each command.
# ruff: noqa: PTH100, PTH101, PTH103, PTH111, PTH116

import fcntl
import os
import sys


def config_folder() -> str:
    return _folder("XDG_CONFIG_HOME", "~/.config")


def data_folder() -> str:
    return _folder("XDG_DATA_HOME", "~/.local/share")


def _folder(variable: str, default: str) -> str:
    if chosen := os.environ.get("KEEPAT_HOME"):
        return os.path.abspath(os.path.expanduser(chosen))
    if sys.platform == "darwin":
        default = "~/Library/Application Support"
    return os.path.abspath(f"{os.environ.get(variable) or os.path.expanduser(default)}/keepat")


def make_private(folder: str) -> None:
    """Create the folder with mode 700. A umask would be inherited by the agent's commands."""
    os.makedirs(folder, 0o700, exist_ok=True)
    if os.stat(folder).st_uid == os.getuid():
        os.chmod(folder, 0o700)


def try_lock(data: str) -> int | None:
    """Lock the home for writing and return the descriptor, or None if another process has it."""
    make_private(data)
    lock = os.open(f"{data}/keepat.lock", os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(lock)
        return None
    return lock
