"""`keepat backup FILE`: a consistent copy of the store."""

from pathlib import Path

from adapters.app.config.load import find_home
from bot.errors import Refusal
from bot.store.database import backup

EXAMPLE = "keepat backup ~/keepat-backup.db"


def main(arguments: list[str]) -> int:
    if len(arguments) != 1 or arguments[0].startswith("-"):
        raise Refusal("Name the file to write.", EXAMPLE)
    target = Path(arguments[0]).expanduser()
    if target.exists():
        raise Refusal(f"{target} already exists. Name a new file.", EXAMPLE)
    home = find_home()
    backup(home.store, target)
    print(f"Saved the store to {target}. Your config and workspaces are not in it.")
    return 0
