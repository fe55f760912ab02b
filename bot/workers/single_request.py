"""Has a fresh, read-only session of a worker answer one request, as a model would."""

from contextlib import aclosing

from bot.authority import Authority
from bot.errors import Refusal
from bot.models.inline import written_calls
from bot.models.messages import Message, Reply, Request, ToolCall
from bot.tools.context import ToolContext, ToolServices
from bot.tools.gate import Gate, NeedsApproval
from bot.workers import events, launch
from bot.workers.briefing import as_prompt
from bot.workers.calls import WorkerCall
from bot.workers.choice import Worker
from bot.workers.permissions import permit
from bot.workers.session import Session
from bot.workspace.workspace import Workspace


async def complete(
    worker: Worker,
    request: Request,
    services: ToolServices,
    workspace: Workspace,
    may_be_unconfined: bool,
) -> Reply:
    """The reply is its first call of one of the request's tools, or else its last words."""
    await workspace.create()
    is_confined = await launch.can_confine(worker, workspace, is_required=not may_be_unconfined)
    ctx = ToolContext(services, workspace, Gate(Authority.READ_ONLY))
    async with aclosing(Session(worker, request.tools)) as session:
        await session.open(workspace, launch.Rights(is_confined, write=False))
        await session.prompt(as_prompt(request))
        while not isinstance(
            event := await session.next_event(), events.ToolCalled | events.Answered
        ):
            if isinstance(event, events.PermissionAsked) and not event.is_allowed.done():
                is_allowed = await _is_allowed(ctx, worker, event.call, is_confined)
                events.answer(event, is_allowed)
        text, calls = written_calls(event.text, request)
        if isinstance(event, events.ToolCalled):
            calls = [ToolCall("", event.name, event.arguments)]
            events.answer(event, True, "Received. End your turn now.")
        await session.finish()
    return Reply(Message("assistant", text, tuple(calls)), session.meter.take(), worker.name)


async def _is_allowed(
    ctx: ToolContext, worker: Worker, call: WorkerCall, is_confined: bool
) -> bool:
    if call.kind == "fetch" or (call.kind == "execute" and not is_confined):
        return False
    try:
        return not await permit(ctx, worker, call)
    except NeedsApproval, Refusal:
        return False
