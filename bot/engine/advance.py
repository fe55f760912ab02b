"""Takes a run's steps, inside a transaction, up to one that has to wait for the outside."""

from collections.abc import Awaitable, Callable
from typing import cast

import msgspec

from bot.agent.steps import (
    Action,
    AgentStep,
    Ask,
    CallTool,
    Fail,
    Finish,
    ModelRequest,
    NeedsAnswer,
    Step,
    UserMessage,
)
from bot.authority import Rank
from bot.chat import File, Post
from bot.chat_settings import owner_chats
from bot.delivery.enqueue import show_card
from bot.engine import budget, model_request, questions
from bot.engine.context import RunContext
from bot.engine.run_state import end, fail, wait
from bot.errors import Refusal, did_you_mean
from bot.markup import dollars, escape, shorten
from bot.models.messages import ModelError, ToolCall
from bot.store.questions import Choice, Question
from bot.tools.context import ToolContext
from bot.tools.gate import Gate, Need
from bot.tools.tool import Outcome, ToolError
from bot.workspace.long_output import OUTPUT_SIZE, fit

DENIED = "denied"  # in an outcome's data
UNKNOWN = "unknown"  # likewise
_CUT_OFF = (
    "keepat was restarted while this ran, so its outcome is unknown. It was not run again. "
    "Check what it did before you repeat it."
)


def advance(ctx: RunContext) -> Action | ModelRequest | None:
    """Give the next slow step, or None when the run has ended or is set aside."""
    desk, run = ctx.desk, ctx.run
    while run.state == "running":
        if not ctx.is_awaited and desk.paused:
            run.state = "ready"
        elif slow := _take(ctx, _next(ctx)):
            desk.store.runs.save(run)
            return slow
    if run.state == "ready":
        desk.store.runs.save(run)
    return None


def _next(ctx: RunContext) -> Step:
    try:
        step = ctx.kind.step(ctx)
        if isinstance(step, AgentStep | CallTool) and (limit := _limit_reached(ctx, step)):
            return Fail(
                f"The run was stopped at its limit of {limit}. A message carries it on.",
                permanent=True,
            )
        return model_request.think(ctx) if isinstance(step, AgentStep) else step
    except ModelError as error:
        return Fail(str(error))


def _take(ctx: RunContext, step: Step) -> Action | ModelRequest | None:
    match step:
        case UserMessage():
            ctx.record("user", step.text, step.key, images=step.images)
        case CallTool():
            return _call(ctx, step.call)
        case Action():
            return None if step.spends and budget.hold(ctx) else _admit(ctx, step)
        case Ask():
            _ask(ctx, step)
        case ModelRequest():
            return None if budget.hold(ctx) else step
        case Finish():
            ctx.run.skipped = step.skipped
            end(ctx, "done", step.outcome, step.then)
        case Fail():
            fail(ctx, step.why, permanent=step.permanent)
    return None


def _limit_reached(ctx: RunContext, step: AgentStep | CallTool) -> str:
    run, limits = ctx.run, ctx.desk.config.limits
    if run.seconds >= limits.run_minutes * 60:
        return f"{limits.run_minutes:g} minutes (limits.run_minutes)"
    if isinstance(step, CallTool):
        return ""
    if run.steps >= limits.run_steps:
        return f"{limits.run_steps} steps (limits.run_steps)"
    if limits.run_tokens and run.tokens >= limits.run_tokens:
        return f"{limits.run_tokens:,} tokens (limits.run_tokens)"
    if limits.run_usd and run.usd >= limits.run_usd:
        return f"{dollars(limits.run_usd)} (limits.run_usd)"
    return ""


def _call(ctx: RunContext, call: ToolCall) -> Action | None:
    tool = model_request.find_tool(ctx, call.name)
    if tool and tool.slow:
        do = cast(
            Callable[[ToolContext], Awaitable[Outcome]],
            lambda tool_ctx: tool.run(tool_ctx, call.arguments),
        )
        return _admit(ctx, Action(call.id, do, call.name))
    try:
        if not tool:
            offered = model_request.tools_of(ctx)
            hint = did_you_mean(call.name, offered) or f" You have: {', '.join(offered)}."
            raise ToolError(f"There is no tool named “{call.name}”.{hint}")
        outcome = cast(Outcome, tool.run(ctx, call.arguments))
    except NeedsAnswer as asked:
        _ask(ctx, Ask(call.id, asked.text, asked.choices, tool=call.name))
        return None
    except (ToolError, Refusal) as error:
        outcome = Outcome(remark=str(error), ok=False)
    record_outcome(ctx, call.id, call.name or "unnamed", outcome)
    return None


def _admit(ctx: RunContext, work: Action) -> Action | None:
    """Work goes ahead, unless it was cut off by a crash or a person denied it."""
    answers = ctx.desk.store.questions.answered_for(ctx.run.id, work.key)
    if ctx.run.started_step == work.key:
        outcome = Outcome(remark=_CUT_OFF, ok=False, data={UNKNOWN: True})
    elif answers and answers[-1].answer == questions.DENY:
        who, comment = answers[-1].answered_by, answers[-1].comment
        why = f"They said: {comment}" if comment else "Do not get round that."
        outcome = Outcome(
            remark=f"{who} denied this, so it was not done. {why}", ok=False, data={DENIED: True}
        )
    else:
        return work
    record_outcome(ctx, work.key, work.tool, outcome)
    return None


def _ask(ctx: RunContext, step: Ask) -> None:
    if answers := ctx.desk.store.questions.answered_for(ctx.run.id, step.key):
        said = Outcome(answers[-1].answer, f"answered by {answers[-1].answered_by}")
        record_outcome(ctx, step.key, step.tool, said)
    elif wait(ctx, "person"):
        choices = tuple(map(Choice, step.choices))
        chat = ctx.chat.id
        _put(
            ctx,
            Question(kind=step.kind, chat=chat, step=step.key, text=step.text, choices=choices),
        )


def ask_approval(ctx: RunContext, work: Action, need: Need) -> None:
    ctx.run.started_step = ""
    if wait(ctx, "person"):
        _put(ctx, questions.approval(ctx, work.key, need))


def _put(ctx: RunContext, question: Question) -> None:
    run = ctx.run
    question.thread, question.job, question.run = run.thread, run.job, run.id
    questions.put(ctx.desk, question, run=run.id, urgent=ctx.is_awaited)
    if question.kind != "ask" and ctx.chat.private and ctx.starter.rank < Rank.APPROVER:
        for chat in owner_chats(ctx.desk):  # nobody in a member's private chat may answer it
            show_card(ctx.desk, chat.id, f"question:{question.id}", needs_person=True)


def tool_context(
    ctx: RunContext, step: str, before_change: Callable[[], None] = lambda: None
) -> ToolContext:
    answers = ctx.desk.store.questions.answered_for(ctx.run.id, step)
    approved = [questions.need_of(q) for q in answers if q.need and q.answer != questions.DENY]
    gate = Gate(ctx.authority, ctx.grants, approved, before_change)
    return ToolContext(ctx.desk.services, ctx.workspace, gate)


def fit_for_model(ctx: RunContext, text: str) -> str:
    """Redacted, then clipped to what the model can take."""
    text = ctx.desk.clean(text)
    if len(text) < 1000:
        return text
    limit = min(OUTPUT_SIZE, ctx.desk.models.window(ctx.model) // 2)
    return fit(text, limit, tool_context(ctx, "").spill)


def record_outcome(ctx: RunContext, key: str, tool: str, outcome: Outcome) -> None:
    """Write a step's outcome into the journal, and do what it asks for."""
    desk = ctx.desk
    remark = shorten(desk.clean(outcome.remark), 2000) if outcome.remark else ""
    data = msgspec.json.decode(desk.secrets.redact_bytes(msgspec.json.encode(outcome.data)))
    text = fit_for_model(ctx, outcome.output) if tool else outcome.output
    ctx.record(
        "tool" if tool else "aside", text, key, tool, remark=remark, ok=outcome.ok, data=data
    )
    for warning in data.get("warnings", ()):
        ctx.warn(warning)
    if file := outcome.file:
        safe = File(file.name, desk.secrets.redact_bytes(file.content))
        ctx.post(Post(escape(file.name), file=safe))
    if tool:
        ctx.emit("tool_call", tool, tool=tool, ok=outcome.ok, output=shorten(text, 500))
