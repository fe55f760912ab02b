"""Keeps the start of a long thread's requests unchanged, since providers cache only a prefix.

A section of the system prompt that changes is told in the newest message instead. This is kept in
memory alone: losing it costs one request that is not cached.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from bot.agent.prompts import prompt
from bot.markup import tagged
from bot.models.messages import ToolSpec
from bot.store import Entry

LONG_TOKENS = 5000  # a shorter history is cheap to read again
CACHE_SECONDS = 3600  # no provider keeps an unused prefix for longer by default
MAX_CHANGED_CHARACTERS = 24_000  # told in messages, before the prefix is renewed
MAX_PREFIXES = 64

Sections = Mapping[str, str]


@dataclass
class Prefix:
    sections: Sections
    tools: tuple[ToolSpec, ...]
    used_at: float = 0
    changes: dict[int, Sections] = field(default_factory=dict)  # by the entry that tells them

    def note_changes(self, sections: Sections, entries: Sequence[Entry]) -> None:
        last = entries[-1].id
        # An entry may have left the history, as a silent run's does.
        self.changes = {e.id: self.changes[e.id] for e in entries[:-1] if e.id in self.changes}
        told = dict(self.sections)
        for change in self.changes.values():
            told |= change
        if changed := {name: text for name, text in sections.items() if told.get(name) != text}:
            self.changes[last] = changed

    @property
    def changed_characters(self) -> int:
        return sum(len(text) for change in self.changes.values() for text in change.values())

    def with_changes(self, entry: Entry) -> Entry:
        if not (change := self.changes.get(entry.id)):
            return entry
        sections = tagged({name: text or "(now empty)" for name, text in change.items()})
        return replace(entry, text=f"{prompt('changed', sections=sections)}\n\n{entry.text}")


class Prefixes:
    def __init__(self) -> None:
        self._kept: dict[Hashable, Prefix] = {}  # the most recently used comes last

    def reuse(self, key: Hashable, fresh: Prefix, entries: Sequence[Entry], now: float) -> Prefix:
        """The prefix last used under `key`, if it can serve in place of `fresh`."""
        kept = self._kept.pop(key, None)
        if sum(entry.tokens for entry in entries) < LONG_TOKENS:
            kept = None
        if (
            kept
            and now - kept.used_at < CACHE_SECONDS
            and all(t in kept.tools for t in fresh.tools)
        ):
            kept.note_changes(fresh.sections, entries)
            fresh = kept if kept.changed_characters <= MAX_CHANGED_CHARACTERS else fresh
        fresh.used_at, self._kept[key] = now, fresh
        if len(self._kept) > MAX_PREFIXES:
            del self._kept[next(iter(self._kept))]
        return fresh
