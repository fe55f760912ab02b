"""What commands and kinds of run work with, inside a transaction. Their effects are its rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from msgspec import Struct

from bot.authority import Origin
from bot.chat import Post, TurnProgress
from bot.config import Config, Home
from bot.markup import shorten
from bot.models.messages import Models
from bot.secrets import Secrets
from bot.store.chats import Chat
from bot.store.ledger import AuditEntry
from bot.store.store import Store
from bot.tools.context import ToolServices
from bot.tools.mcp.hub import McpHub
from bot.tools.tool import Tool
from scheduler import Clock

if TYPE_CHECKING:
    from bot.engine.context import RunKind

PAUSED = "paused"  # the setting that holds all background work


class Card(Struct, frozen=True):
    post: Post
    live: bool = True  # its subject can still change


# Renders a card from the part of its name after the colon. None takes the message away.
CardRenderer = Callable[["Desk", Chat, str], Card | None]


@dataclass
class Desk:
    store: Store
    config: Config
    home: Home
    clock: Clock
    secrets: Secrets
    models: Models
    services: ToolServices
    mcp: McpHub
    # Handed down by the floors above.
    tools: Sequence[Tool]
    kinds: Mapping[str, "RunKind"]
    views: Mapping[str, CardRenderer]
    background: bool = True  # false while it only serves one shell command
    # Hints to this process's tasks. Each is checked against the store, so a rollback is harmless.
    mailed: list[tuple[int, int]] = field(default_factory=list)  # chats and letters
    halted: set[int] = field(default_factory=set)  # runs
    followed: set[int] = field(default_factory=set)  # runs whose posts a shell prints
    activity: dict[int, TurnProgress] = field(default_factory=dict)  # by run
    files_to_watch_changed: bool = True

    @property
    def now(self) -> float:
        return self.clock.now()

    @property
    def paused(self) -> bool:
        return bool(self.store.get_setting(PAUSED))

    def clean(self, text: str) -> str:
        """Text that is fit to store and send: whole characters, and none of keepat's secrets."""
        return self.secrets.redact(text).encode(errors="replace").decode()

    def audit(self, chat: int, origin: Origin, did: str, archive: int | None = None) -> None:
        did = shorten(self.clean(did), 400)
        self.store.audit.add(
            AuditEntry(
                chat=chat, at=self.now, who=origin.who, name=origin.name, did=did, archive=archive
            )
        )
