"""What keepat remembers of a worker's process between the steps of the run that it serves."""

from collections.abc import Sequence
from dataclasses import dataclass

from msgspec import Struct, field

from bot.authority import Authority
from bot.models.messages import ToolSpec
from bot.workers.choice import Worker
from bot.workers.events import PermissionAsked, ToolCalled
from bot.workers.launch import Rights
from bot.workers.session import Session
from bot.workers.usage import Totals

Terms = tuple[str, Authority, tuple[str, ...] | None]  # the worker, and its authority and hosts


class SavedSession(Struct):
    """It is stored with each entry that the worker makes, so that a later process can load it."""

    id: str = ""
    totals: Totals = field(default_factory=Totals)
    instructions: int = 0  # a digest of those that it was last given


@dataclass
class LiveWorker:
    worker: Worker
    tools: Sequence[ToolSpec]
    rights: Rights
    terms: Terms  # if they change, it is started again
    saved: SavedSession
    told: int  # the id of the last entry that its session knows of
    session: Session | None = None  # None until its process has started
    has_prompt: bool = False
    pending: ToolCalled | PermissionAsked | None = None  # the event that awaits an answer
    opened_for: str = ""  # the id of the call for which paths are open
    denial: str = ""  # what to say if a denial has ended its prompt
