"""Imports libraries without the parts that the bot never uses, which saves memory and start-up."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def lightly(*without: str) -> Iterator[None]:
    """The modules that are first imported in this block put off their own imports until use.

    `without` names optional modules, which a library tries to import and can do without.
    keepat's own modules are never imported like this. After an upgrade in place, a run that is
    under way would load new code into the old.
    """
    hidden, mode = [name for name in without if name not in sys.modules], sys.get_lazy_imports()
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    sys.set_lazy_imports("all")
    try:
        yield
    finally:
        sys.set_lazy_imports(mode)
        for name in hidden:
            del sys.modules[name]
