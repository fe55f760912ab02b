"""Decides whether a tool, check, probe or script may act, or needs approval first."""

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
    approved: Collection[Need] = ()  # what people have approved for this call
    before_change: Callable[[], None] = lambda: None  # records that the call has started

    def allows(self, need: Need, granted: bool = False) -> bool:
        """`granted` means that the caller has itself matched a grant, such as a prefix."""
        return (
            granted
            or (need.level is not None and self.authority.covers(need.level))
            or need.always in self.grants
            or need in self.approved
        )

    def require(self, need: Need, granted: bool = False) -> None:
        """Raise `NeedsApproval` unless the need is allowed. Call this just before acting."""
        if not self.allows(need, granted):
            raise NeedsApproval(need)
        if need.changes:
            self.before_change()
