"""The records that permissions are decided from: authority, rank, origin, grant and need."""

from enum import IntEnum, IntFlag, StrEnum
from typing import Literal

from msgspec import Struct


class Authority(StrEnum):
    READ_ONLY = "read-only"
    SAFE = "safe"
    YOLO = "yolo"

    def covers(self, other: Authority) -> bool:
        return _LOWEST_FIRST.index(self) >= _LOWEST_FIRST.index(other)

    def at_most(self, ceiling: Authority) -> Authority:
        return self if ceiling.covers(self) else ceiling


_LOWEST_FIRST = tuple(Authority)


class Trust(IntEnum):
    """How far what someone wrote can be relied on, before an approver has seen it."""

    MEMBER = 0  # a member, or a run that one started
    SANDBOXED = 1
    FULL = 2


class Rank(IntEnum):
    STRANGER = 0
    MEMBER = 1
    APPROVER = 2
    OWNER = 3

    @property
    def ceiling(self) -> Authority:
        """The highest authority that a person of this rank can give a run."""
        return Authority.YOLO if self is Rank.OWNER else Authority.SAFE

    @property
    def trust(self) -> Trust:
        return Trust.FULL if self >= Rank.APPROVER else Trust.MEMBER


class Exposure(IntFlag):
    """What a run has read. With both, a page could make it put private data into a URL."""

    NONE = 0
    OUTSIDE = 1  # text that strangers wrote: a page, an event, a quoted message
    PRIVATE = 2  # a file, or a command's output
    BOTH = 3


class Origin(Struct, frozen=True, omit_defaults=True):
    """Who or what is behind a command or a wake. Rights, caps and chain limits read only this."""

    who: str = ""  # `platform:id`; empty for the clock and other events
    name: str = "keepat"
    rank: Rank = Rank.OWNER
    ceiling: Authority = Authority.YOLO
    typed: bool = False  # a person just wrote it, and waits for the answer
    exposure: Exposure = Exposure.NONE  # what the run that caused it had read
    cause: str = ""  # an id shared by all wakes that follow from one message, tick or event


GrantKind = Literal["network", "command", "prefix", "host", "site", "tool", "write"]


class Grant(Struct, frozen=True, omit_defaults=True):
    """A lasting permission for one action that is above a run's authority."""

    kind: GrantKind
    subject: str = ""  # the command, prefix, `host:port`, MCP tool or path
    files: dict[str, str] = {}  # digests of the workspace files that a command names


class Need(Struct, frozen=True, omit_defaults=True):
    """An action that a run wants to take, as the gate checks it and as a card shows it."""

    level: Authority | None  # the lowest authority that may do it unasked; None if it needs a grant
    action: str  # completes "… wants to": "run a command outside the sandbox"
    detail: str  # the whole command, diff or address
    language: str = ""  # of the detail, for highlighting
    always: Grant | None = None  # what [Always] grants
    wider: Grant | None = None  # what [Any …] grants
    unseen: str = ""  # the diff of what it would run, and that no approver has seen
    changes: bool = False  # it may change something, so it is not rerun after a crash
