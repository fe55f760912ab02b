"""The `watch` tool, with which the agent pins probes, and the keeping of those pins."""

from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from bot.addresses import is_url, with_scheme
from bot.engine.context import RunContext
from bot.jobs.watch import probes
from bot.jobs.watch.assess import extended
from bot.jobs.watch.look import lasting, read_for_good
from bot.readings import Content, Reading, Trouble
from bot.store import Condition, Health, Probe, ProbeRules, ProbeState, Snapshot
from bot.tools.context import ToolContext
from bot.tools.tool import FunctionTool, Outcome, ToolError
lazy from bot.pages.selectors import check_select
lazy from bot.tools.probe import Confined, ProbeError


class Pin(Struct, frozen=True):
    """The data of a call to `watch`."""

    target: str
    select: str
    rules: ProbeRules = ProbeRules()
    state: ProbeState = ProbeState()
    content: Content | None = None  # None while the site is down


def watch_tool(ctx: RunContext) -> FunctionTool:
    pinned = ctx.store.probes.of(ctx.job.id)

    async def watch(
        tool_ctx: ToolContext,
        command: str = "",
        url: str = "",
        select: Annotated[str, Meta(description="CSS, XPath, or JMESPath for JSON")] = "",
        network: bool = False,
        outside: bool = False,
    ) -> Outcome:
        """Read a command's output or a URL, and pin it: you are then woken only when it changes.
        It asks the user for any permission that it needs. `command` can also be a read-only MCP
        tool's name followed by its JSON arguments."""
        if bool(command.strip()) == bool(url.strip()):
            raise ToolError("Give either a command or a url.")
        if select:
            check_select(select)
        target = command.strip() or with_scheme(url)
        if is_url(target) and all(each.target != target for each in pinned):
            await tool_ctx.check_url(target)
        rules = _earlier_rules(pinned, target, select)
        rules = replace(rules, outside=rules.outside or outside, network=rules.network or network)
        probe = Probe(job=ctx.job.id, target=target, selector=select, rules=rules)
        tool_ctx = probes.with_approvals(ctx, tool_ctx, probe)
        probe.rules = replace(rules, approved=lasting(tool_ctx.gate.approved))
        try:
            reading = await _read(ctx, tool_ctx, probe)
        except ProbeError as error:
            if not (is_url(target) and error.trouble is Trouble.DOWN):
                raise ToolError(f"Not pinned. {error}") from None
            health = Health(Trouble.DOWN, str(error), ctx.store.now, failures=1)
            data = _as_data(probe, ProbeState(health=health))
            return Outcome(
                remark=f"It is down. {error} Pinned: you are woken when it is back.", data=data
            )
        data = _as_data(probe, ProbeState(reading.version), reading.content)
        return Outcome(reading.text, "Pinned.", data=data, exposure=reading.exposure)

    return FunctionTool(watch)


def _earlier_rules(pinned: list[Probe], target: str, select: str) -> ProbeRules:
    """What people have set or allowed for this target holds when it is pinned again."""
    same = [each for each in pinned if each.target == target]
    if exact := next((each.rules for each in same if each.selector == select), None):
        return exact
    rules = same[0].rules if same else ProbeRules()
    return replace(rules, from_link=False, price_only=False, condition=Condition())


def _as_data(probe: Probe, state: ProbeState, content: Content | None = None) -> dict[str, Any]:
    """The headers stay out of the journal."""
    pin = Pin(probe.target, probe.selector, replace(probe.rules, headers={}), state, content)
    data: dict[str, Any] = msgspec.to_builtins(pin)
    return data


async def _read(ctx: RunContext, tool_ctx: ToolContext, probe: Probe) -> Reading:
    """A command that the sandbox keeps from working asks to run outside it."""
    try:
        return await read_for_good(ctx.runtime, ctx.chat, tool_ctx, probe)
    except Confined:
        probe.rules = replace(probe.rules, outside=True)
        return await read_for_good(ctx.runtime, ctx.chat, tool_ctx, probe)


def keep_pins(ctx: RunContext, *, for_new_task: bool) -> None:
    """Replace the probes that earlier runs pinned with this run's. A person's probes stay."""
    store, pins = ctx.store, dict[tuple[str, str], Pin]()
    pinned = store.probes.of(ctx.job.id)
    for result in ctx.journal.succeeded("watch"):
        pin = msgspec.convert(result.detail.data, Pin)
        headers = _earlier_rules(pinned, pin.target, pin.select).headers
        pin = replace(pin, rules=replace(pin.rules, headers=headers))
        pins.pop((pin.target, ""), None)  # the whole was read to find the part
        pins[pin.target, pin.select] = pin
    if not (pins or for_new_task):
        return
    if len(pins) > probes.PROBE_LIMIT:  # with only some of them, changes would be missed
        pins = {}
    narrowed = {target for target, select in pins if select}
    for probe in pinned:
        key = (probe.target, probe.selector)
        if probe.by_person and not (probe.rules.from_link and probe.target in narrowed):
            pins.pop(key, None)
        elif key in pins:
            _save(ctx, probe, pins.pop(key))
        else:
            store.probes.remove(probe)
    for pin in pins.values():
        probe = Probe(job=ctx.job.id, target=pin.target, selector=pin.select, state=pin.state)
        _save(ctx, store.probes.add(probe), pin)


def _save(ctx: RunContext, probe: Probe, pin: Pin) -> None:
    store = ctx.store
    probe.rules, probe.revision = pin.rules, probe.revision + 1
    if pin.content is not None:
        probe.snapshot = store.snapshots.add(Snapshot(probe=probe.id, content=pin.content)).id
        probe.state = replace(probe.state, version=pin.state.version)
        probe.history = extended(probe.history, pin.content.offer)
    store.probes.save(probe)
    store.snapshots.keep_only(probe)
