"""Decides, after each of a goal's turns, whether it is done: check, then quotes, then judge."""

import zlib
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any, cast

import msgspec
from msgspec.structs import replace

from bot.agent.context import shown_text
from bot.agent.journal import Journal, Key
from bot.agent.prompts import prompt
from bot.agent.steps import Action, Ask, ModelRequest, Step
from bot.diff import hunks
from bot.engine.context import RunContext
from bot.jobs.goal.changes import selection_of
from bot.jobs.goal.settings import GoalSettings
from bot.markup import block, bold, clip, code, count, shorten, tagged
from bot.models.messages import Message, Request, ToolCall
from bot.store import CheckFile, Choice, Decision, Entry, Job
from bot.tools.context import ToolContext
from bot.tools.shell import run_check
from bot.tools.tool import FunctionTool, Outcome, ToolError, read_arguments
from bot.workspace.checkpoint.records import Change
from bot.workspace.workspace import Workspace

SHORTEST_QUOTE = 8  # characters that are not space
BAD_VERDICTS = 3
CHECK_OUTPUT = 5000
CHECK_FILE_SIZE = 20_000
FILES_LISTED = 100  # of each kind of change
KINDS_OF_CHANGE = ("deleted", "changed", "added")


class Assessment(msgspec.Struct, frozen=True):
    met: bool
    reason: str  # for the receipt, or for the next turn
    card_text: str = ""
    evidence: Sequence[str] = ()


@FunctionTool
def finish_goal(ctx: RunContext, summary: str, evidence: Sequence[str] | str = ()) -> Outcome:
    """Claim that the goal is met, which ends this turn. `evidence` is a list of short quotes,
    copied exactly from output that your tools gave in this turn."""
    data = {"summary": summary, "evidence": _as_list(evidence)}
    return Outcome(remark="The claim is being checked.", data=data, ends_turn=True)


@FunctionTool
def verdict(_: object, met: bool, reason: str, evidence: Sequence[str] | str = ()) -> Outcome:
    """Give your verdict. `evidence` is a list of exact quotes from the tools' output."""
    return Outcome(reason, ok=met, data={"evidence": _as_list(evidence)})


def _as_list(evidence: Sequence[str] | str) -> list[str]:
    return [evidence] if isinstance(evidence, str) else list(evidence)


def claim_of(journal: Journal) -> dict[str, Any] | None:
    claims = journal.succeeded(finish_goal.name)
    return claims[-1].detail.data if claims else None


def decide(ctx: RunContext) -> Step | Assessment:
    journal, claim = ctx.journal, claim_of(ctx.journal)
    check = ctx.job.settings_as(GoalSettings).check
    if check and (obstacle := _check(ctx, check)):
        return obstacle
    if claim and (error := _quotes_problem(journal, claim["evidence"], required=not check)):
        return Assessment(False, f"Your claim was refused: {error}", f"Claim refused: {error}")
    if not journal.get(Key.CHANGES):
        return Action(Key.CHANGES, partial(_list_changes, ctx.job, with_diff=bool(claim or check)))
    # A verdict holds only for the subgoals that the judge was shown.
    digest = zlib.crc32(repr(ctx.job.progress.subgoals).encode())
    judged = verdicts(journal, digest)
    if not judged or judged[-1] is None:
        # The judge is asked again only about a claim. Without one, the next turn is judged anyway.
        if judged and (not claim or ctx.job.progress.bad_verdicts + len(judged) >= BAD_VERDICTS):
            return Assessment(False, "", "The judge gave no usable verdict.")
        return _ask_judge(ctx, Key.JUDGE.of(digest, len(judged)), check, claim)
    reason, quotes = judged[-1].output, judged[-1].data["evidence"]
    if not judged[-1].ok:
        refused = f"Claim refused: {reason}" if claim else ""
        return Assessment(False, f"The judge says that the goal is not met yet: {reason}", refused)
    if claim:
        return Assessment(True, claim["summary"], evidence=claim["evidence"])
    if not check and _quotes_problem(journal, quotes, required=True):
        return Assessment(False, "Nothing in the last turn's output proves that the goal is met.")
    genuine = [quote for quote in quotes if not _quotes_problem(journal, [quote])]
    return Assessment(True, reason, evidence=genuine)


def _check(ctx: RunContext, command: str) -> Step | Assessment | None:
    """Return None if the check has passed and can be trusted."""
    job = ctx.job
    if not (ran := ctx.journal.get(Key.CHECK)):
        return Action(Key.CHECK, partial(_run_check, command, job.progress.check_files))
    if not ran.detail.ok:
        refused = "Your claim was refused. " if claim_of(ctx.journal) else ""
        output = shown_text(ran)
        card_text = f"{'Claim refused: the' if refused else 'The'} check fails: {output[-200:]}"
        return Assessment(False, f"{refused}The check `{command}` fails:\n{output}", card_text)
    if not (diff := ran.detail.data["diff"]):
        return None
    if not (review := ctx.journal.get(Key.REVIEW)):
        text = (
            f"🔍 {bold(job.title)}: the check {code(command)} passes, but it has changed since the "
            f"goal began.\n{block(diff, 'diff')}\nAccept the changed check, or continue without it?"
        )
        choices = Choice("Accept", None, Decision.APPROVE), Choice("Continue", None, Decision.DENY)
        return Ask(Key.REVIEW, text, choices, "review")
    if review.detail.ok:
        return None
    reason = f"A person rejected this change to the check. Undo it, and meet the goal:\n{diff}"
    return Assessment(False, reason, "The changed check was not accepted.")


async def check_files(workspace: Workspace, command: str) -> dict[str, CheckFile]:
    return {
        path: CheckFile(digest, await workspace.read_text(path, CHECK_FILE_SIZE))
        for path, digest in (await workspace.command_files(command)).items()
    }


async def _run_check(command: str, trusted: dict[str, CheckFile], tool_ctx: ToolContext) -> Outcome:
    """Read the check's files and only then run it, so that it cannot hide a change to itself."""
    found = await check_files(tool_ctx.workspace, command)
    ran = await run_check(tool_ctx, command)
    redact = (await tool_ctx.workspace.secrets()).redact
    present = {path: found.get(path, CheckFile("", "")) for path in trusted}
    changed = (path for path in trusted if trusted[path].digest != present[path].digest)
    diff = "\n".join(_diff(path, trusted[path].text, present[path].text) for path in changed)
    data = {"diff": clip(redact(diff), 3000), "files": present if diff else {}}
    return replace(ran, output=clip(ran.output, CHECK_OUTPUT), data=data)


def _diff(path: str, old: str, new: str) -> str:
    lines = hunks(old, new)
    return (
        "\n".join([f"--- {path}", f"+++ {path}", *lines])
        if lines
        else f"{path} has changed beyond what can be shown."
    )


def accepted_files(journal: Journal) -> dict[str, CheckFile] | None:
    ran, review = journal.get(Key.CHECK), journal.get(Key.REVIEW)
    if ran and review and review.detail.ok:
        return msgspec.convert(ran.detail.data["files"], dict[str, CheckFile])
    return None


def _quotes_problem(journal: Journal, quotes: Sequence[str], required: bool = False) -> str:
    if required and not quotes:
        return "it has no evidence. Quote output that a tool gave in this turn."
    sources = [(_one_line(result.text), _arguments_text(call)) for call, result in journal.calls()]
    for quote in map(_one_line, quotes):
        shown = f"“{shorten(quote, 80)}”"
        if len(quote.replace(" ", "")) < SHORTEST_QUOTE:
            return f"the quote {shown} is too short; it needs {SHORTEST_QUOTE} characters or more."
        echoed = [quote in arguments for output, arguments in sources if quote in output]
        if not echoed:
            return f"the quote {shown} is not in any output that a tool gave in this turn."
        if all(echoed):
            return f"the quote {shown} stands in that call's own arguments, so it proves nothing."
    return ""


def _one_line(text: str) -> str:
    return " ".join(text.split())


def _arguments_text(call: ToolCall) -> str:
    """A call's arguments on one line, then again without quotes, as a shell would join them."""
    try:
        text = " ".join(map(str, read_arguments(call.arguments).values()))
    except ToolError:
        text = call.arguments
    unquoted = text.replace("\\n", " ").translate(dict.fromkeys(map(ord, "'\"\\")))
    return _one_line(f"{text} {unquoted}")


async def _list_changes(job: Job, tool_ctx: ToolContext, *, with_diff: bool) -> Outcome:
    """The judge is shown every change, whoever made it. The receipt lists the goal's own."""
    found = await tool_ctx.workspace.changes(selection_of(job), 6000 if with_diff else 0)
    own = {"count": len(found.selected), **_by_kind(found.selected)}
    return Outcome(
        found.diff, data={**_by_kind(found.every), "count": len(found.every), "own": own}
    )


def _by_kind(changes: list[Change]) -> dict[str, list[str]]:
    listed = {}
    for kind in KINDS_OF_CHANGE:
        names = [change.name for change in changes if change.kind == kind]
        more = [f"and {count(len(names) - FILES_LISTED, 'more file')}"]
        listed[kind] = names[:FILES_LISTED] + (more if len(names) > FILES_LISTED else [])
    return listed


def verdicts(journal: Journal, *subgoals_digest: int) -> list[Outcome | None]:
    """The judge's answers in this turn; None for one that cannot be used."""
    replies = (entry for entry in journal.entries if Key.JUDGE.matches(entry.key, *subgoals_digest))
    return [_verdict_in(reply) for reply in replies]


def _verdict_in(reply: Entry) -> Outcome | None:
    for call in reply.detail.calls:
        if call.name == verdict.name:
            with suppress(ToolError):
                return cast(Outcome, verdict.run(None, call.arguments))
    return None


def _ask_judge(ctx: RunContext, key: str, check: str, claim: dict[str, Any] | None) -> ModelRequest:
    job, journal, model = ctx.job, ctx.journal, ctx.config.judge_model or ctx.model
    room = min(12_000, ctx.runtime.models.window(model))
    calls = [(call, result) for call, result in journal.calls() if call.name != finish_goal.name]
    each = max(room // max(len(calls), 1), 300)
    record = (
        f"{call.name} {clip(call.arguments, each // 2)}\n→ {clip(shown_text(result), each)}"
        for call, result in calls
    )
    ran, changes = journal.get(Key.CHECK), journal.get(Key.CHANGES)
    assert changes
    listed = (f"{k}: {', '.join(v)}" for k in KINDS_OF_CHANGE if (v := changes.detail.data.get(k)))
    sections = {
        "objective": job.prompt,
        "subgoals": "\n".join(f"- {subgoal}" for subgoal in job.progress.subgoals),
        "check": f"`{check}` passed:\n{clip(ran.text, room // 8)}" if ran else "There is none.",
        "claim": clip(claim["summary"], 2000) if claim else "",
        "evidence": clip("\n".join(f"- {q}" for q in claim["evidence"]), 3000) if claim else "",
        "last_words_without_a_claim": "" if claim else clip(journal.answer, 1500),
        "calls_in_this_turn": clip("\n\n".join(record), room * 2) or "None.",
        "files_since_the_goal_began": "\n".join(listed) or changes.detail.remark or "No changes.",
        "diff": clip(changes.text, room // 2),
    }
    message = Message("user", ctx.store.clean(f"{tagged(sections)}\nCall `verdict`."))
    return ModelRequest(key, model, Request(prompt("judge"), (message,), (verdict.spec,)))
