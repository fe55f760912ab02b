"""Decides whether a tool, check, probe or script may act, or needs approval first."""

from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass

from msgspec import Struct
from msgspec.structs import replace

from bot.authority import Authority, Grant, Need


class NeedsApproval(Exception):
    """Ends the tool's call. The call is made again once a person has approved the need."""

    def __init__(self, need: Need) -> None:
        super().__init__(need.action)
        self.need = need


class Writes(Struct, frozen=True):
    """What an action may write in the workspace."""

    paths: tuple[str, ...] | None = None  # None for anything
    confined: bool = True  # false if the sandbox's rules do not bind it
    command: str = ""  # the command line, if it is one
    copies_unseen: bool = False  # it may copy what a sandboxed run wrote, so gives it no trust


async def _do_nothing(_: object) -> None:
    pass


@dataclass(frozen=True)
class Gate:
    """What one call may do."""

    authority: Authority
    grants: Collection[Grant] = ()
    approved: Collection[Need] = ()  # what people have approved for this call
    # Makes a checkpoint of what the call may write, and records that the call has started.
    before_change: Callable[[Writes | None], Awaitable[None]] = _do_nothing
    # Raises `NeedsApproval` if a URL that the agent gave could carry private data out.
    check_url: Callable[[str], Awaitable[None]] = _do_nothing

    def allows(self, need: Need, granted: bool = False) -> bool:
        """`granted` means that the caller has itself matched a grant, such as a prefix."""
        return (
            granted
            or (need.level is not None and self.authority.covers(need.level))
            or need.always in self.grants
            or any(_is_same_action(need, each) for each in self.approved)
        )

    def require(self, need: Need, granted: bool = False) -> None:
        if not self.allows(need, granted):
            raise NeedsApproval(need)

    async def begin(self, need: Need, writes: Writes | None, granted: bool = False) -> None:
        """`require`, for a need that may change something. Call this just before acting."""
        self.require(need, granted)
        if need.changes:
            await self.before_change(writes)


def _is_same_action(need: Need, approved: Need) -> bool:
    """A read may be repeated, as while waiting, after the files that it names have changed."""
    always = need.always if not need.changes else approved.always
    wider = need.wider if not need.changes else approved.wider
    return replace(approved, unseen=need.unseen, always=always, wider=wider) == need
