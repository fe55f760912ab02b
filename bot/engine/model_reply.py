"""Records the result of a model call: a reply, an outage, an overflow or a refusal."""

import secrets
import sys

from msgspec.structs import replace

from bot.agent.context import TIME_STAMP, tokens_of
from bot.agent.journal import OWN_PREFIX, Key
from bot.agent.steps import ModelRequest
from bot.engine import budget, model_request, run_state, steering
from bot.engine.context import RunContext
from bot.models.messages import ContextOverflow, ModelError, ModelOutage, Reply, ToolCall
from scheduler import format_duration

LONGEST_OUTAGE = 6 * 3600
LONGEST_BACKOFF = 300
SILENT_OUTAGE_SECONDS = 60  # seconds for which background work waits before the chat is told


def record_reply(ctx: RunContext, step: ModelRequest, reply: Reply) -> None:
    run, message = ctx.run, reply.message
    budget.charge(ctx, reply.usage)
    run.outages, run.outage_since = 0, 0
    ctx.store.set_setting(f"outage:{run.chat}", "")
    if step.summarizes_to and not message.text.strip():
        run_state.fail(ctx, "The model gave an empty summary, so the history was left as it is.")
        return
    run.steps += not step.key
    entry = ctx.record(
        "aside" if step.key else "assistant",
        _without_copied_time(message.text),
        step.key,
        reply.model,
        calls=_with_unique_ids(ctx, message.calls),
        opaque=message.opaque,
        usage=reply.usage,
        truncated=reply.truncated,
    )
    if step.summarizes_to:
        model_request.keep_summary(ctx, entry.text, step.summarizes_to)
    elif not step.key:
        steering.post_answer(ctx, entry)
    ctx.emit("llm_call", reply.model, model=reply.model, tokens=reply.usage.tokens)


def _without_copied_time(text: str) -> str:
    """A small model may copy the time that heads a message, or go on to make up the next one."""
    before, *after = TIME_STAMP.split(text, maxsplit=1)
    return (before.rstrip() or after[0].lstrip()) if after else text


def _with_unique_ids(ctx: RunContext, calls: tuple[ToolCall, ...]) -> tuple[ToolCall, ...]:
    """Results and approvals are stored under a call's id, and some servers use one id for all."""
    by_id: dict[str, ToolCall] = {}
    for call in calls:
        is_taken = call.id in by_id or call.id.startswith(OWN_PREFIX) or ctx.journal.get(call.id)
        key = call.id if call.id and not is_taken else f"call_{secrets.token_hex(8)}"
        by_id[key] = replace(call, id=key, arguments=ctx.store.clean(call.arguments))
    return tuple(by_id.values())


def record_error(ctx: RunContext, step: ModelRequest, error: ModelError) -> None:
    ctx.run.unpaid, can_shrink = None, not step.key or step.summarizes_to
    if isinstance(error, ModelOutage):
        _back_off(ctx, error)
    elif isinstance(error, ContextOverflow) and can_shrink:
        size = min(tokens_of(step.request), error.window or sys.maxsize)
        ctx.record("aside", str(error), Key.OVERFLOW, data={"tokens": size})
    else:
        run_state.fail(ctx, str(error))


def _back_off(ctx: RunContext, error: ModelOutage) -> None:
    store, run = ctx.store, ctx.run
    run.outages += 1
    run.outage_since = run.outage_since or store.now
    lasted = store.now - run.outage_since
    if lasted >= LONGEST_OUTAGE:
        run.outages, run.outage_since = 0, 0
        why = f"The model has been unavailable for {format_duration(lasted)}. {error}"
        run_state.fail(ctx, why)
        return
    delay = max(min(error.after or 0, 3600), min(2 ** (run.outages - 1), LONGEST_BACKOFF))
    if not run_state.wait(ctx, "model", store.now + delay):
        return
    key = f"outage:{run.chat}"
    is_unreported = lasted >= SILENT_OUTAGE_SECONDS and not store.get_setting(key)
    should_tell = run.outages == 1 if ctx.person_waits else is_unreported
    if should_tell:
        store.set_setting(key, "told")
        ctx.warn(f"The model is unavailable. I will keep trying, and nothing is lost. {error}")
