"""Changes the config of a running bot.

All parts of the bot share one `Config`, and read it when they need a value. It is frozen to all of
them, and changes only here, between two steps of the event loop.
"""

from msgspec.structs import fields, force_setattr

from bot.config import Config
from bot.store import Store

_ZONE = "timezone"  # a setting: the zone that /timezone chose, and the config's own at the time


def update(config: Config, new: Config) -> set[str]:
    """Give `config` the values of `new`. Returns the names of the fields that changed."""
    changed = {f.name for f in fields(config) if getattr(config, f.name) != getattr(new, f.name)}
    for name in changed:
        force_setattr(config, name, getattr(new, name))
    return changed


def apply_chosen_zone(store: Store, loaded: Config) -> None:
    """The later choice wins: /timezone lasts until the zone in the config itself changes."""
    chosen, _, replaced = store.get_setting(_ZONE).partition(" ")
    if chosen and replaced == loaded.timezone:
        force_setattr(loaded, "timezone", chosen)
    elif chosen:
        store.set_setting(_ZONE, "")


def choose_zone(store: Store, config: Config, zone: str) -> None:
    """An empty `zone` goes back to the config's own."""
    own = store.get_setting(_ZONE).partition(" ")[2] or config.timezone
    store.set_setting(_ZONE, f"{zone} {own}" if zone not in ("", own) else "")
    force_setattr(config, "timezone", zone or own)
