"""Picks the step that takes a worker's turn further, in place of a request to the model.

A worker's calls of keepat's tools, its own calls and its words become the same entries that a model
leaves. So each kind of run, the quotes and the judge read its journal as they read any other.
"""

import dataclasses

import msgspec

from bot.agent.journal import Journal, Key
from bot.agent.prompts import prompt
from bot.agent.steps import Action, AgentStep, CallTool, Fail, ModelRequest, Step, UserMessage
from bot.authority import Authority, Grant, Need
from bot.chat_settings import may_use
from bot.engine import approval_card, model_request, steering, withheld
from bot.engine.context import RunContext
from bot.engine.system_prompt import system_parts
from bot.errors import Refusal
from bot.models.messages import ProviderFields, Request
from bot.store import Entry, NotRun
from bot.tools.context import ToolContext
from bot.tools.gate import NeedsApproval
from bot.tools.tool import Outcome, ToolError
from bot.workers import events, launch, permissions
from bot.workers.calls import WorkerCall
from bot.workers.choice import Worker, as_model, find_worker, program_of
from bot.workers.live import LiveWorker, SavedSession, Terms

RECENT_ENTRIES = 200  # in which a session to load is looked for, and of which a new one is told
_HAS_ITS_OWN = ("read_file", "write_file", "edit_file")


def next_step(ctx: RunContext) -> Step:
    try:
        worker = find_worker(ctx.config, ctx.worker)
    except Refusal as refusal:
        return Fail(str(refusal), permanent=True)
    journal, live = ctx.journal, ctx.runtime.workers.get(ctx.run.id)
    last = journal.entries[-1]
    if Key.REQUEST.matches(last.key):
        return _permit_step(ctx, worker, last)
    if listing := model_request.mcp_listing(ctx):
        return listing
    if not live:
        has_failed = Key.WORKER.matches(last.key) and not last.detail.ok
        if has_failed and last.detail.not_run is not NotRun.CUT_OFF:
            return Fail(last.detail.remark, permanent=True)
        return _start_step(ctx, worker)
    if journal.messages[-1].role == "tool" and not Key.PERMIT.matches(last.key):
        steering.take_messages(ctx)
    if live.session and journal.messages[-1].id > live.told:
        steering.add_notices(ctx)
    is_first = live.session and not live.has_prompt
    # A worker reads AGENTS.md by itself, so that section holds the worker's instructions instead.
    parts = system_parts(ctx) | {"AGENTS.md": prompt("worker")} if is_first else {}
    instructions = ctx.store.clean("\n\n".join(filter(None, parts.values())))
    return ModelRequest("", as_model(worker.name), Request(instructions, ()))


def must_end(ctx: RunContext, step: Step) -> bool:
    """Whether the run has a worker whose turn is over, or that was started on other terms."""
    if not (live := ctx.runtime.workers.get(ctx.run.id)):
        return False
    return not isinstance(step, AgentStep | CallTool | UserMessage) or live.terms != _terms_of(ctx)


def _terms_of(ctx: RunContext) -> Terms:
    grants = ctx.grants
    hosts = tuple(each.subject for each in grants if each.kind == "host")
    return ctx.worker, ctx.authority, hosts if Grant("network") in grants else None


def recent_entries(ctx: RunContext) -> list[Entry]:
    """The thread's history with all of this run's journal, oldest first."""
    thread, own = ctx.thread, ctx.journal.entries
    latest = ctx.store.entries.latest(thread.id, thread.since, RECENT_ENTRIES)
    past = [entry for entry in latest if entry.run != ctx.run.id]
    return [*(() if ctx.settings.sees_chat else past), *own]


def stamp(ctx: RunContext, live: LiveWorker) -> ProviderFields:
    return ProviderFields(_source(ctx, live.terms), msgspec.to_builtins(live.saved))


def _source(ctx: RunContext, terms: Terms) -> str:
    """A confined worker keeps its sessions in another place than an unconfined one."""
    return f"worker {terms[0]} {terms[1] is Authority.YOLO} {ctx.workspace.path}"


def _start_step(ctx: RunContext, worker: Worker) -> Action:
    terms, saved, told = _terms_of(ctx), SavedSession(), 0
    for entry in recent_entries(ctx):
        if (opaque := entry.detail.opaque) and opaque.source == _source(ctx, terms):
            saved, told = msgspec.convert(opaque.fields, SavedSession), entry.id
    offered = model_request.tools_of(ctx).values()
    tools = [tool.spec for tool in offered if tool.spec.name not in _HAS_ITS_OWN]
    trust, run, workers = withheld.required_trust(ctx), ctx.run.id, ctx.runtime.workers

    async def start(tool_ctx: ToolContext) -> Outcome:
        program_of(worker, tool_ctx.workspace.path)
        rights = await _rights(tool_ctx, worker, terms)
        await permissions.permit_start(tool_ctx, worker, trust)
        workers[run] = LiveWorker(worker, tools, rights, terms, saved, told)
        return Outcome()

    return Action(
        Key.WORKER.of(len(ctx.journal.entries)), start, doing=f"starting {worker.name}", spends=True
    )


async def _rights(tool_ctx: ToolContext, worker: Worker, terms: Terms) -> launch.Rights:
    _, authority, hosts = terms
    if authority is Authority.YOLO:
        return launch.Rights(is_confined=False, write=True)
    await launch.can_confine(worker, tool_ctx.workspace, is_required=True)
    await tool_ctx.processes.open_network()
    write, network = authority.covers(Authority.SAFE), tool_ctx.processes.network
    return launch.Rights(True, write, hosts, network, keeps_state=True)


def _permit_step(ctx: RunContext, worker: Worker, request: Entry) -> Action:
    call = msgspec.convert(request.detail.data, WorkerCall)
    is_offered = call.kind in ("think", "switch_mode") or may_use(
        ctx.config, ctx.chat, ctx.settings, call.tool
    )
    earlier = _unused_approval(ctx.journal)
    approved: list[Need] = approval_card.approved(ctx, earlier) if earlier else []
    run, workers = ctx.run.id, ctx.runtime.workers

    async def permit(tool_ctx: ToolContext) -> Outcome:
        if not is_offered:
            raise ToolError(f"This job may not use {call.tool}.")
        try:
            paths, used = await permissions.permit(tool_ctx, worker, call), ""
        except NeedsApproval:
            gate = dataclasses.replace(tool_ctx.gate, approved=[*tool_ctx.gate.approved, *approved])
            again = dataclasses.replace(tool_ctx, gate=gate)
            paths, used = await permissions.permit(again, worker, call), earlier
        is_late = not ((live := workers.get(run)) and events.is_awaited(live.pending))
        return Outcome(data={"paths": paths, "is_late": is_late, "used": used})

    return Action(Key.PERMIT.of(request.id), permit)


def _unused_approval(journal: Journal) -> str:
    """The step whose approval came after its worker had gone. The worker then asks once more."""
    unused = ""
    for entry in journal.entries:
        if Key.PERMIT.matches(entry.key) and entry.detail.data.get("is_late"):
            unused = entry.key
        elif entry.detail.data.get("used"):
            unused = ""
    return unused
