"""Brings what happens meanwhile into a turn that is under way: people's messages, and notices."""

from msgspec.structs import replace

from bot.agent.context import tokens_in
from bot.agent.journal import Key
from bot.agent.steps import UserMessage
from bot.delivery.enqueue import invalidate
from bot.engine import budget, exposure, queue, run_state
from bot.engine.context import RunContext
from bot.sanitize import for_chat
from bot.store import CardKind, Entry, Run

_INTRO = "[A person has written while you work. Act on it from now on, and say a line in answer.]"


def take_messages(ctx: RunContext) -> None:
    """Add the messages that are queued behind this run to its turn."""
    for other, message in _joinable(ctx):
        given = exposure.urls_in(message.given)
        ctx.record(
            "user",
            f"{_INTRO}\n{message.text}",
            Key.STEER.of(other.run.id),
            images=message.images,
            exposure=message.exposure,
            given=given,
        )
        other.run.joined = ctx.run.id
        run_state.end(other, "done", "it joined the turn under way")
        invalidate(ctx.store, CardKind.QUEUED, other.run.id)


def interrupt_wait(ctx: RunContext) -> None:
    """If a person has written, end the wait of a run that waits for a change."""
    if _joinable(ctx) and not ctx.store.paused:
        for call in ctx.journal.unanswered:
            ctx.record(
                "tool", "", call.id, call.name, remark="Cut short: a person wrote.", ok=False
            )
        take_messages(ctx)
        queue.make_ready(ctx.store, ctx.run)


def _joinable(ctx: RunContext) -> list[tuple[RunContext, UserMessage]]:
    """Each is a plain message from someone who could have started this run."""
    found = []
    for run in ctx.store.runs.queued_messages(ctx.thread.id):
        other = RunContext(ctx.runtime, run)
        message = other.kind.step(other) if other.kind.may_join and _may_steer(ctx, run) else None
        if not isinstance(message, UserMessage):
            break
        found.append((other, message))
    return found


def _may_steer(ctx: RunContext, run: Run) -> bool:
    if run.wake.uploads and run.workspace != ctx.run.workspace:
        return False
    if ctx.person_waits:
        return run.origin.who == ctx.run.origin.who
    is_held = budget.reached(ctx.store, ctx.config, ctx.optional_job)
    return run.origin.rank.trust >= ctx.caused_origin.rank.trust and not is_held


def post_answer(ctx: RunContext, reply: Entry) -> None:
    """Post the first words after a person's message, unless the run's end posts them anyway."""
    answers = [each for each in ctx.journal.since_steering or () if each.text.strip()]
    is_posted_later = ctx.kind.posts_answer and not reply.detail.calls
    if answers == [reply] and not is_posted_later and (text := for_chat(reply.text)):
        ctx.post(text)


def add_notices(ctx: RunContext) -> None:
    """They go at the end of the last message, which leaves the provider's cache of the rest."""
    if not (notices := ctx.store.clean(" ".join(ctx.thread.notices))):
        return
    last = ctx.journal.messages[-1]
    if last.role == "tool":
        last.detail = replace(
            last.detail, remark=f"{last.detail.remark} Meanwhile: {notices}".strip()
        )
    else:
        last.text += f"\n[Meanwhile: {notices}]"
    last.tokens, ctx.thread.notices = last.tokens + tokens_in(notices), ()
    ctx.store.entries.save(last)
    ctx.store.threads.save(ctx.thread)
