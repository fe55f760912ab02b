"""The one gate that every tool, check, probe and script passes."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from bot.authority import Authority, Grant, Need


class NeedsApproval(Exception):
    """Ends the tool's call. The call is made again once a person has approved the need."""

    def __init__(self, need: Need) -> None:
        super().__init__(need.action)
        self.need = need


@dataclass(frozen=True)
class Gate:
    """What one call may do."""

    authority: Authority
    grants: Collection[Grant] = ()
    approved: Collection[Need] = ()  # what people have approved for this very call
    before_change: Callable[[], None] = lambda: None  # records that the call has started

    def allows(self, need: Need, granted: bool = False) -> bool:
        """`granted` says that the caller has matched a grant by rules of its own, as a prefix."""
        return (
            granted
            or (need.level is not None and self.authority.covers(need.level))
            or need.always in self.grants
            or need in self.approved
        )

    def require(self, need: Need, granted: bool = False) -> None:
        """Call this just before the act."""
        if not self.allows(need, granted):
            raise NeedsApproval(need)
        if need.changes:
            self.before_change()
