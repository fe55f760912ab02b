"""Asks the judge for its verdict on a goal's turn. It may first read files and diffs."""

import zlib
from collections.abc import Awaitable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, cast

from bot.agent.context import shown_text
from bot.agent.journal import Journal, Key
from bot.agent.prompts import prompt
from bot.agent.steps import Action, ModelRequest
from bot.engine.context import RunContext
from bot.jobs.goal.changes import selection_of
from bot.jobs.goal.settings import GoalSettings
from bot.markup import clip, tagged
from bot.models.messages import Message, Request, ToolCall
from bot.store import Entry, Job
from bot.tools.context import ToolContext
from bot.tools.files import read_file
from bot.tools.gate import NeedsApproval
from bot.tools.tool import FunctionTool, Outcome, ToolError

MAX_ROUNDS, MAX_READS = 5, 6  # of reading before a verdict; of calls in one round
MAX_DIFF_SIZE = 24_000


@FunctionTool
def verdict(_: object, met: bool, reason: str, evidence: Sequence[str] | str = ()) -> Outcome:
    """Give your verdict. `evidence` is a list of exact quotes from the tools' output."""
    return Outcome(reason, ok=met, data={"evidence": as_list(evidence)})


def as_list(evidence: Sequence[str] | str) -> list[str]:
    return [evidence] if isinstance(evidence, str) else list(evidence)


def _readers(goal: Job) -> dict[str, FunctionTool]:
    async def show_diff(tool_ctx: ToolContext, path: str) -> Outcome:
        """Show the whole diff of one changed file."""
        name = path.removeprefix("./")
        review = await tool_ctx.workspace.review(selection_of(goal), name.__eq__)
        texts = (each.diff.text for each in review.files if each.diff.change.name == name)
        return Outcome(next(texts, f"{path} has not changed."))

    return {tool.name: tool for tool in (FunctionTool(read_file), FunctionTool(show_diff))}


def terms_of(goal: Job) -> int:
    """A digest of what has to be met. A verdict holds only for the terms that it was given on."""
    return zlib.crc32(
        repr((goal.prompt, goal.progress.subgoals, goal.progress.amendments)).encode()
    )


def diff_size(ctx: RunContext) -> int:
    return min(MAX_DIFF_SIZE, _window(ctx) // 2)


def _window(ctx: RunContext) -> int:
    return ctx.runtime.models.window(ctx.config.judge_model or ctx.model)


def _replies(journal: Journal, *terms: int) -> list[Entry]:
    return [entry for entry in journal.entries if Key.JUDGE.matches(entry.key, *terms)]


def _reads(reply: Entry) -> Sequence[ToolCall]:
    is_reading = all(call.name in ("read_file", "show_diff") for call in reply.detail.calls)
    has_room = int(reply.key.rpartition(":")[2]) < MAX_ROUNDS
    return reply.detail.calls[:MAX_READS] if is_reading and has_room else ()


def verdicts(journal: Journal, *terms: int) -> list[Outcome | None]:
    """The judge's answers in this turn; None for one that cannot be used."""
    return [_verdict_in(reply) for reply in _replies(journal, *terms) if not _reads(reply)]


def _verdict_in(reply: Entry) -> Outcome | None:
    for call in reply.detail.calls:
        if call.name == verdict.name:
            with suppress(ToolError):
                return cast(Outcome, verdict.run(None, call.arguments))
    return None


def next_step(ctx: RunContext, claim: dict[str, Any] | None) -> Action | ModelRequest:
    """The next read that the judge has asked for, or else its next request."""
    terms, readers = terms_of(ctx.job), _readers(ctx.job)
    replies, room = _replies(ctx.journal, terms), min(12_000, _window(ctx))
    messages = [Message("user", ctx.store.clean(_record(ctx, claim, room)))]
    for reply in filter(_reads, replies):
        messages.append(
            Message("assistant", reply.text, tuple(_reads(reply)), opaque=reply.detail.opaque)
        )
        for number, call in enumerate(_reads(reply)):
            if not (read := ctx.journal.get(key := Key.JUDGE_READ.of(reply.id, number))):
                return Action(key, partial(_read, readers[call.name], call, room))
            messages.append(Message("tool", shown_text(read) or "(empty)", call_id=call.id))
    tools = [verdict, *(readers.values() if len(replies) < MAX_ROUNDS else ())]
    specs = tuple(tool.spec for tool in tools)
    request = Request(prompt("judge"), tuple(messages), specs, must_call=True)
    model = ctx.config.judge_model or ctx.model
    return ModelRequest(Key.JUDGE.of(terms, len(replies)), model, request, doing="the judge reads")


async def _read(tool: FunctionTool, call: ToolCall, room: int, tool_ctx: ToolContext) -> Outcome:
    try:
        outcome = await cast(Awaitable[Outcome], tool.run(tool_ctx, call.arguments))
    except NeedsApproval:
        raise ToolError("That is outside the workspace.") from None
    return Outcome(
        clip((await tool_ctx.workspace.secrets()).redact(outcome.output), room), outcome.remark
    )


def _record(ctx: RunContext, claim: dict[str, Any] | None, room: int) -> str:
    job, journal = ctx.job, ctx.journal
    calls = [(call, result) for call, result in journal.calls() if call.name != "finish_goal"]
    each = max(room // max(len(calls), 1), 300)
    record = (
        f"{call.name} {clip(call.arguments, each // 2)}\n→ {clip(shown_text(result), each)}"
        for call, result in calls
    )
    check, ran, survey = (
        job.settings_as(GoalSettings).check,
        journal.get(Key.CHECK),
        journal.get(Key.SURVEY),
    )
    assert survey
    sections = {
        "objective": job.prompt,
        "subgoals": "\n".join(f"- {subgoal}" for subgoal in job.progress.subgoals),
        "what_people_wrote_since": "\n".join(f"- {text}" for text in job.progress.amendments),
        "check": f"`{check}` passed:\n{clip(ran.text, room // 8)}" if ran else "There is none.",
        "claim": clip(claim["summary"], 2000) if claim else "",
        "evidence": clip("\n".join(f"- {q}" for q in claim["evidence"]), 3000) if claim else "",
        "last_words_without_a_claim": "" if claim else clip(journal.answer, 1500),
        "calls_in_this_turn": clip("\n\n".join(record), room * 2) or "None.",
        **(
            survey.detail.data.get("sections")
            or {"files_since_the_goal_began": survey.detail.remark}
        ),
    }
    return f"{tagged(sections)}\nCall `verdict`."
