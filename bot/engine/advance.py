"""Takes a run's steps inside a transaction, up to the first step that has to be awaited."""

from contextlib import suppress
from typing import cast

import msgspec

from bot.agent import steps
from bot.async_calls import CallPending
from bot.authority import Need, Rank
from bot.chat import Post
from bot.chat_settings import owner_chats
from bot.delivery.enqueue import show_card
from bot.engine import (
    approval_card,
    budget,
    exposure,
    model_request,
    questions,
    run_state,
    steering,
)
from bot.engine.context import RunContext
from bot.errors import Refusal, did_you_mean
from bot.markup import dollars, escape, shorten
from bot.models.messages import ModelError, ToolCall
from bot.store import CardKind, NotRun, Question
from bot.tools.tool import FunctionTool, Outcome, ToolError, read_arguments
lazy from bot.engine import worker_steps


class EndWorker:
    """The step that ends the run's worker, so that nothing changes while its work is looked at."""


SlowStep = steps.Action | steps.ModelRequest | CallPending | EndWorker

_CUT_OFF = (
    "keepat was restarted while this ran, so its outcome is unknown. It was not run again. "
    "Check what it did before you repeat it."
)


def advance(ctx: RunContext) -> SlowStep | None:
    """Return the next slow step, or None if the run has ended or now waits."""
    run = ctx.run
    slow: SlowStep | None = None
    while run.state == "running" and not slow:
        if not ctx.person_waits and ctx.store.paused:
            run.state = "ready"
            break
        try:
            step = _next(ctx)
            slow = step if isinstance(step, EndWorker) else _take(ctx, step)
        except CallPending as pending:
            slow = pending
    if run.state in ("running", "ready"):
        ctx.store.runs.save(run)
    return slow


def _next(ctx: RunContext) -> steps.Step | EndWorker:
    try:
        step = ctx.kind.step(ctx)
        is_limited = isinstance(step, steps.AgentStep | steps.CallTool)
        if is_limited and (limit := _limit_reached(ctx, step)):
            why = f"The run was stopped at its limit of {limit}. A message carries it on."
            step = steps.Fail(why, permanent=True)
        if ctx.run.id in ctx.runtime.workers or (ctx.worker and isinstance(step, steps.AgentStep)):
            if worker_steps.must_end(ctx, step):
                return EndWorker()
            if isinstance(step, steps.AgentStep):
                return worker_steps.next_step(ctx)
        if not isinstance(step, steps.AgentStep):
            return step
        if ctx.journal.messages[-1].role == "tool":
            steering.take_messages(ctx)
        steering.add_notices(ctx)
        return model_request.next_request(ctx)
    except ModelError as error:
        return steps.Fail(str(error))


def _take(ctx: RunContext, step: steps.Step) -> steps.Action | steps.ModelRequest | None:
    match step:
        case steps.UserMessage():
            given = exposure.urls_in(ctx.store.clean(step.given))
            ctx.record(
                "user", step.text, step.key, images=step.images, exposure=step.exposure, given=given
            )
        case steps.CallTool():
            return _call_tool(ctx, step.call)
        case steps.Action():
            return None if step.spends and budget.hold(ctx) else _unless_blocked(ctx, step)
        case steps.Ask():
            _ask(ctx, step)
        case steps.ModelRequest():
            if obstacle := budget.turn_limit(ctx):
                return _take(ctx, obstacle)
            if not budget.hold(ctx):
                ctx.run.unpaid = budget.estimate(ctx, step)
                ctx.show_doing(step.doing or ctx.run.doing)
                return step
        case steps.Finish():
            ctx.run.skipped = step.skipped
            run_state.end(ctx, "done", step.outcome, step.then)
        case steps.Fail():
            run_state.fail(ctx, step.why, permanent=step.permanent)
    return None


def _limit_reached(ctx: RunContext, step: steps.Step) -> str:
    run, limits = ctx.run, ctx.config.limits
    if run.seconds >= limits.run_minutes * 60:
        return f"{limits.run_minutes:g} minutes (limits.run_minutes)"
    if isinstance(step, steps.CallTool):
        return ""
    if run.steps >= limits.run_steps:
        return f"{limits.run_steps} steps (limits.run_steps)"
    if limits.run_tokens and run.tokens >= limits.run_tokens:
        return f"{limits.run_tokens:,} tokens (limits.run_tokens)"
    if limits.run_usd and run.usd >= limits.run_usd:
        return f"{dollars(limits.run_usd)} (limits.run_usd)"
    return ""


def _call_tool(ctx: RunContext, call: ToolCall) -> steps.Action | None:
    tool = model_request.find_tool(ctx, call.name)
    if tool and tool.slow:
        do = cast(steps.ActionFunction, lambda tool_ctx: tool.run(tool_ctx, call.arguments))
        return _unless_blocked(ctx, steps.Action(call.id, do, call.name, _describe(call)))
    try:
        if not tool:
            offered = model_request.tools_of(ctx)
            hint = did_you_mean(call.name, offered) or f" You have: {', '.join(offered)}."
            raise ToolError(f"There is no tool named “{call.name}”.{hint}")
        if isinstance(tool, FunctionTool) and tool.once and _has_succeeded(ctx, call):
            raise ToolError("You have already made this call, and it was not made again.")
        outcome = cast(Outcome, tool.run(ctx, call.arguments))
    except steps.NeedsAnswer as asked:
        _ask(ctx, steps.Ask(call.id, asked.text, asked.choices, tool=call.name))
        return None
    except Refusal as error:
        outcome = Outcome(remark=str(error), ok=False)
    record_outcome(ctx, call.id, call.name or "unnamed", outcome)
    return None


def _has_succeeded(ctx: RunContext, call: ToolCall) -> bool:
    earlier = ctx.journal.calls(call.name)
    return any(each.arguments == call.arguments and result.detail.ok for each, result in earlier)


def _describe(call: ToolCall) -> str:
    """The tool and its first argument, which is its command, path or address."""
    with suppress(ToolError):
        return f"{call.name} {next(iter(read_arguments(call.arguments).values()), '')}"
    return call.name


def _unless_blocked(ctx: RunContext, action: steps.Action) -> steps.Action | None:
    """Return the action, unless a crash cut it off or a person denied it. Then record that."""
    answers = ctx.store.questions.answered_for(ctx.run.id, action.key)

    if ctx.run.started_step == action.key:
        remark, not_run = _CUT_OFF, NotRun.CUT_OFF
    elif answers and answers[-1].is_denied:
        who, comment = answers[-1].answered_by, answers[-1].comment
        why = f"They said: {comment}" if comment else "Do not get round that."
        remark, not_run = f"{who} denied this, so it was not done. {why}", NotRun.DENIED
    else:
        ctx.show_doing(ctx.run.doing if ctx.run.memo else action.doing or ctx.run.doing)
        return action
    record_outcome(ctx, action.key, action.tool, Outcome(remark=remark, ok=False), not_run)
    return None


def _ask(ctx: RunContext, step: steps.Ask) -> None:
    if answers := ctx.store.questions.answered_for(ctx.run.id, step.key):
        last = answers[-1]
        answer = model_request.clip_for_model(ctx, last.answer)
        remark, ok = f"answered by {last.answered_by}", not last.is_denied
        given = answer if answer not in (choice.label for choice in step.choices) else ""
        record_outcome(ctx, step.key, step.tool, Outcome(answer, remark, ok, given=given))
    elif run_state.wait(ctx, "person"):
        chat, text, choices = ctx.chat.id, step.text, step.choices
        _post(ctx, Question(kind=step.kind, chat=chat, step=step.key, text=text, choices=choices))


def ask_approval(ctx: RunContext, action: steps.Action, need: Need) -> None:
    ctx.run.started_step = ""
    if run_state.wait(ctx, "person"):
        _post(ctx, approval_card.question_for(ctx, action.key, need))


def _post(ctx: RunContext, question: Question) -> None:
    run = ctx.run
    question.thread, question.job, question.run = run.thread, run.job, run.id
    questions.put(ctx.store, question, run=run.id, urgent=ctx.person_waits)
    # Nobody in a member's private chat may approve, so the owners get a copy.
    if question.needs_approver and ctx.chat.private and ctx.starter.rank < Rank.APPROVER:
        for chat in owner_chats(ctx.store, ctx.config):
            show_card(ctx.store, chat.id, CardKind.QUESTION, question.id, needs_person=True)


def record_outcome(
    ctx: RunContext, key: str, tool: str, outcome: Outcome, not_run: NotRun | None = None
) -> None:
    """Write a step's outcome into the journal, and post its warnings and its file."""
    secrets = ctx.store.secrets
    entry = ctx.record(
        "tool" if tool else "aside",
        outcome.output,
        key,
        tool,
        remark=outcome.remark and shorten(ctx.store.clean(outcome.remark), 2000),
        ok=outcome.ok,
        not_run=not_run,
        ends_turn=outcome.ends_turn,
        images=outcome.images,
        exposure=outcome.exposure,
        given=exposure.urls_in(ctx.store.clean(outcome.given)),
        data=msgspec.json.decode(secrets.redact_bytes(msgspec.json.encode(outcome.data))),
    )
    if outcome.usage:
        budget.charge(ctx, outcome.usage)
    for warning in outcome.warnings:
        ctx.warn(warning)
    if file := outcome.file:
        ctx.post(
            Post(
                escape(file.name),
                file=msgspec.structs.replace(file, content=secrets.redact_bytes(file.content)),
            )
        )
    if tool:
        ctx.emit("tool_call", tool, tool=tool, ok=outcome.ok, output=shorten(entry.text, 500))
