"""One look at a probe: reads it, tries again if that fails, and compares it with its snapshot."""

import dataclasses
import time
from collections.abc import Collection

from msgspec import Struct
from msgspec.structs import replace

from bot.authority import Exposure, Need
from bot.engine.context import Runtime
from bot.errors import Refusal
from bot.jobs.watch import sources
from bot.jobs.watch.compare import Change, compare
from bot.readings import Content, Offer, Reading, Trouble, Version, View
from bot.store import Chat, Probe, Snapshot, Store
from bot.tools.context import ToolContext
from bot.tools.gate import NeedsApproval
lazy from bot import child_process
lazy from bot.tools.probe import SMALL_CHARACTERS, Confined, ProbeError

SLOW_SECONDS = 4
_AT_EACH_LOOK = ", at each look"  # ends the action of a need that is approved for a probe's life


class Finding(Struct, frozen=True, omit_defaults=True):
    """What a look found. It is kept in the journal of the run that acts on it."""

    revision: int = -1  # the probe's, when the look began
    trouble: Trouble | None = None
    problem: str = ""
    version: Version = Version()
    snapshot: int | None = None  # the new one, if the content is to replace the probe's
    change: Change | None = None
    offer: Offer = Offer()  # of the new content
    former_offer: Offer | None = None  # set if the price or stock has changed
    is_error: bool = False  # the page is missing, or the command failed
    approved: tuple[Need, ...] = ()  # what a person has just allowed for good
    exposure: Exposure = Exposure.NONE


class Look(Struct, frozen=True):
    finding: Finding
    content: Content | None = None  # to replace the snapshot's

    def stored(self, store: Store, probe: Probe) -> Finding:
        """The finding, once its content is in the store."""
        if self.content is None or not store.probes.find(probe.id):
            return self.finding
        snapshot = store.snapshots.add(Snapshot(probe=probe.id, content=self.content))
        return replace(self.finding, snapshot=snapshot.id)


class HostIsHeld(Exception):
    """The host has asked, with `Retry-After`, to be left alone until then."""

    def __init__(self, until: float) -> None:
        self.until = until


async def look(runtime: Runtime, chat: Chat, ctx: ToolContext, probe: Probe, by_hand: bool) -> Look:
    """It writes nothing. It may raise `NeedsApproval`, or `HostIsHeld` unless it is `by_hand`."""
    slots, host = ctx.services.probe_slots, sources.host_of(probe.target)
    approved = lasting(ctx.gate.approved)
    try:
        async with slots.take(host, chat.id, by_hand=by_hand):
            if not by_hand and (until := slots.held_until(host)) > runtime.store.now:
                raise HostIsHeld(until)
            found = await _look_with_retry(runtime, chat, ctx, probe)
    except ProbeError as error:
        if error.retry_after:
            slots.hold(host, runtime.store.now + error.retry_after)
        hint = " It may need --allow or --network." if isinstance(error, Confined) else ""
        problem = str(error).rstrip(".") + "." + hint
        return Look(Finding(probe.revision, error.trouble, problem, approved=approved))
    return replace(found, finding=replace(found.finding, approved=approved))


def lasting(approved: Collection[Need]) -> tuple[Need, ...]:
    return tuple(
        replace(each, unseen="") for each in approved if each.action.endswith(_AT_EACH_LOOK)
    )


async def read_for_good(runtime: Runtime, chat: Chat, ctx: ToolContext, probe: Probe) -> Reading:
    """Read a probe. If that needs approval, the card asks for it for all of the probe's looks."""
    if given := ctx.gate.approved:
        plain = [replace(each, action=each.action.removesuffix(_AT_EACH_LOOK)) for each in given]
        ctx = dataclasses.replace(ctx, gate=dataclasses.replace(ctx.gate, approved=plain))
    try:
        return await sources.read(runtime, chat, ctx, probe)
    except NeedsApproval as asked:
        raise NeedsApproval(replace(asked.need, action=asked.need.action + _AT_EACH_LOOK)) from None
    except ProbeError:
        raise
    except (Refusal, OSError) as error:
        raise ProbeError(str(error)) from None


async def _look_with_retry(runtime: Runtime, chat: Chat, ctx: ToolContext, probe: Probe) -> Look:
    """Try once more, unless the trouble is `PASSING`, the host asked for a pause, or it answered
    and the reading failed slowly."""
    began = time.monotonic()
    try:
        return await _look_once(runtime, chat, ctx, probe)
    except ProbeError as error:
        is_slow = error.trouble is Trouble.BLIND and time.monotonic() - began > SLOW_SECONDS
        if error.retry_after or error.trouble is Trouble.PASSING or is_slow:
            raise
    return await _look_once(runtime, chat, ctx, probe)


async def _look_once(runtime: Runtime, chat: Chat, ctx: ToolContext, probe: Probe) -> Look:
    reading = await read_for_good(runtime, chat, ctx, probe)
    finding = Finding(probe.revision, version=reading.version, exposure=reading.exposure)
    if reading.is_known:
        return Look(finding)
    with runtime.store.transaction():
        old, new = runtime.store.snapshots.content_of(probe.snapshot), reading.content
    if new == old:
        return Look(finding)
    finding = replace(finding, offer=new.offer, is_error=reading.is_error)
    if new.is_missing and (not old.is_missing if old else probe.view != View()):
        raise ProbeError(f"{probe.target} is not there: {new.text}.", Trouble.DOWN)
    if old is None:
        return Look(finding, new)
    if old.items is not None and new.items is None:
        raise ProbeError("It is no longer a feed.")
    change, kept = await _compare(old, new, probe.rules.ignore)
    # A number that is read from the text has changed only if the text has.
    is_data = new.is_markup and not (probe.selector or old.is_format_1)
    if old.offer != new.offer and old.offer and new.offer and (change or is_data):
        finding = replace(finding, former_offer=old.offer)
    is_kept = change or finding.former_offer or old.is_format_1
    return Look(replace(finding, change=change), kept if is_kept else None)


async def _compare(
    old: Content, new: Content, ignores: tuple[str, ...]
) -> tuple[Change | None, Content]:
    size = len(old.text) + len(new.text) + sum(len(item.text) + 50 for item in old.items or ())
    if size <= SMALL_CHARACTERS and not ignores:
        return compare(old, new, ignores)
    try:
        return await child_process.call(compare, old, new, ignores, seconds=20, in_background=True)
    except Refusal as refusal:
        hint = " One of its --ignore patterns may be too slow." if ignores else ""
        raise ProbeError(refusal.cause + hint) from None
