"""Patterns that are compiled when first used. Compiling all at import took a tenth of start-up."""

import re
from typing import Any, cast


class _LazyPattern:
    def __init__(self, pattern: Any, flags: int) -> None:
        self._arguments = pattern, flags

    def __getattr__(self, name: str) -> Any:
        value = getattr(re.compile(*self._arguments), name)
        setattr(self, name, value)  # the next use does not come here
        return value


def lazy_regex[S: (bytes, str)](pattern: S, flags: int = 0) -> re.Pattern[S]:
    """Use its own methods: the functions of `re` do not take it."""
    return cast(re.Pattern[S], _LazyPattern(pattern, flags))
