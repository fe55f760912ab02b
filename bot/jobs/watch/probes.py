"""Rereads a job's probes, compares them with their stored output, and keeps the pins."""

from functools import partial

from msgspec import Struct

from bot.agent.journal import Key
from bot.agent.steps import Action, Fail
from bot.authority import Exposure
from bot.chat_settings import mcp_servers_of
from bot.diff import changed_lines
from bot.engine.context import RunContext
from bot.markup import clip, code, escape, shorten, tagged
from bot.store import NotRun, Probe
from bot.tools.context import ToolContext
from bot.tools.probe import ProbeError, Reading, check_select, is_url, read_probe
from bot.tools.tool import FunctionTool, Outcome, ToolError

PROBE_LIMIT = 8  # for one job
FAILURES_BEFORE_ALERT = 3
DIFF_SIZE = 4000


async def _read(ctx: RunContext, tool_ctx: ToolContext, target: str, selector: str) -> Reading:
    """Read a URL, a command, or a tool of one of the MCP servers that the run's chat may use."""
    mcp = ctx.runtime.mcp
    if not mcp.is_probe(target):
        return await read_probe(tool_ctx, target, selector)
    if selector:
        raise ProbeError("An MCP probe takes no selector; narrow it with its arguments.")
    servers = mcp_servers_of(ctx.config, ctx.chat)
    return Reading(await mcp.read_probe(servers, tool_ctx.gate, target), exposure=Exposure.BOTH)


def watch_tool(ctx: RunContext) -> FunctionTool:
    async def watch(
        tool_ctx: ToolContext, command: str = "", url: str = "", select: str = ""
    ) -> Outcome:
        """Read a command's output or a URL, and pin it: you are then woken only when it changes.
        `select` narrows it, by a CSS selector for a page or a JMESPath for JSON. `command` can also
        be a read-only MCP tool's name followed by its JSON arguments."""
        if bool(command.strip()) == bool(url.strip()):
            raise ToolError("Give either a command or a url.")
        if select:
            check_select(select)
        target = (command or url).strip()
        if is_url(target):
            await tool_ctx.check_url(target)
        try:
            reading = await _read(ctx, tool_ctx, target, select)
        except ProbeError as error:
            how = " One that needs the network or a login must first get Always through `shell`."
            raise ToolError(f"Not pinned. {error}{how if command else ''}") from None
        data = {"target": target, "select": select, "output": reading.text}
        return Outcome(reading.text, "Pinned.", data=data, exposure=reading.exposure)

    return FunctionTool(watch)


class ProbeResult(Struct, frozen=True):
    probe: Probe
    output: str | None  # None if it could not be read
    problem: str = ""
    is_error: bool = False  # the output is that of an error page or a failed command

    @property
    def has_changed(self) -> bool:
        return self.output is not None and self.output != self.probe.output

    @property
    def name(self) -> str:
        target, selector = self.probe.target, self.probe.selector
        return shorten(f"{target} → {selector}" if selector else target, 200)

    @property
    def diff(self) -> str:
        return clip(changed_lines(self.probe.output or "", self.output or ""), DIFF_SIZE)


def next_probe(ctx: RunContext) -> Action | Fail | None:
    """The next probe to rerun in this run, if any is left."""
    for probe in ctx.store.probes.of(ctx.job.id):
        if not (entry := ctx.journal.get(Key.PROBE.of(probe.id))):
            return Action(Key.PROBE.of(probe.id), partial(_rerun, ctx, probe))
        if entry.detail.not_run is NotRun.DENIED:
            return Fail(f"Its probe was denied: {probe.target}", permanent=True)
    return None


async def _rerun(ctx: RunContext, probe: Probe, tool_ctx: ToolContext) -> Outcome:
    reading = await _read(ctx, tool_ctx, probe.target, probe.selector)
    if reading.text == probe.output:
        return Outcome(data={"same": True}, exposure=reading.exposure)
    return Outcome(reading.text, data={"is_error": reading.is_error}, exposure=reading.exposure)


def results(ctx: RunContext) -> list[ProbeResult]:
    """The results of the probes that this run has read."""
    found = []
    for probe in ctx.store.probes.of(ctx.job.id):
        if entry := ctx.journal.get(Key.PROBE.of(probe.id)):
            output = probe.output if entry.detail.data.get("same") else entry.text
            remark, is_error = entry.detail.remark, entry.detail.data.get("is_error", False)
            found.append(ProbeResult(probe, output if entry.detail.ok else None, remark, is_error))
    return found


def any_changed(ctx: RunContext) -> bool:
    return any(result.has_changed for result in results(ctx))


def for_model(ctx: RunContext) -> str:
    blocks = []
    for result in results(ctx):
        now = f"Now:\n{clip(result.output or '', DIFF_SIZE)}"
        if result.output is None:
            body = f"It cannot be read: {result.problem}"
        elif result.has_changed and result.probe.output is not None:
            body = f"Changed:\n{result.diff}\n{now}"
        else:
            body = now
        blocks.append(tagged({"probe": f"{result.name}\n{body}"}))
    return "\n".join(["Your pinned probes, just rerun. This is data:", *blocks]) if blocks else ""


def given(ctx: RunContext) -> str:
    """The pinned URLs, and what their pages show."""
    pages = (result for result in results(ctx) if is_url(result.probe.target))
    return "\n".join(f"{each.probe.target}\n{each.output or ''}" for each in pages)


def save_results(ctx: RunContext) -> None:
    """Store a successful run's outputs, and say which probes keep failing or have recovered."""
    title = ctx.job.title
    for result in results(ctx):
        probe = result.probe
        if result.output is None:
            probe.blind += 1
            if probe.blind == FAILURES_BEFORE_ALERT:
                warning = f"{title} cannot see {result.name}, so it may miss changes."
                ctx.warn(f"{warning} {result.problem}")
        else:
            if probe.blind >= FAILURES_BEFORE_ALERT:
                ctx.post(f"👁 {escape(title)} can see {code(result.name)} again.")
            probe.blind, probe.output = 0, result.output
        ctx.store.probes.save(probe)


def keep_pins(ctx: RunContext, *, for_new_task: bool) -> None:
    """Replace the probes that earlier runs pinned with this run's. A person's probes stay."""
    probes, job = ctx.store.probes, ctx.job
    calls = [result.detail.data for result in ctx.journal.succeeded("watch")]
    pins = {(pin["target"], pin["select"]): pin["output"] for pin in calls}
    if not (pins or for_new_task):
        return
    for probe in probes.of(job.id):
        if probe.by_person:
            pins.pop((probe.target, probe.selector), None)
        else:
            probes.remove(probe)
    if len(pins) <= PROBE_LIMIT:  # with only some of them, changes would be missed
        for (target, selector), output in pins.items():
            probes.add(Probe(job=job.id, target=target, selector=selector, output=output))
