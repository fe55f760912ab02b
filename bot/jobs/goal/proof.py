"""Decides, after each of a goal's turns, whether it is done: check, then quotes, then judge."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import msgspec

from bot.agent.context import shown_text
from bot.agent.journal import Journal, Key
from bot.agent.prose import SOURCE
from bot.agent.steps import Action, Ask, Step
from bot.engine.context import RunContext
from bot.jobs.goal import judge
from bot.jobs.goal.check import run_check, summary_of
from bot.jobs.goal.settings import GoalSettings
from bot.jobs.goal.survey import survey
from bot.markup import block, bold, code, shorten
from bot.models.messages import ToolCall
from bot.store import Choice, Decision
from bot.tools.tool import FunctionTool, Outcome, ToolError, read_arguments
from bot.workspace.process import as_seen

SHORTEST_QUOTE = 8  # characters that are not space
BAD_VERDICTS = 3
_HOW_TO_PROVE = "Call `read_file` or `shell` now, to show the result."


class Assessment(msgspec.Struct, frozen=True):
    met: bool
    reason: str  # for the receipt, or for the next turn
    card_text: str = ""
    evidence: Sequence[str] = ()


@FunctionTool
def finish_goal(ctx: RunContext, summary: str, evidence: Sequence[str] | str = ()) -> Outcome:
    """Claim that the goal is met, which ends this turn. `evidence` is a list of short quotes,
    copied exactly from output that your tools gave in this turn."""
    data = {"summary": summary, "evidence": judge.as_list(evidence)}
    return Outcome(remark="The claim is being checked.", data=data, ends_turn=True)


def claim_of(journal: Journal) -> dict[str, Any] | None:
    claims = journal.succeeded(finish_goal.name)
    return claims[-1].detail.data if claims else None


def decide(ctx: RunContext) -> Step | Assessment:
    journal, claim = ctx.journal, claim_of(ctx.journal)
    check = ctx.job.settings_as(GoalSettings).check
    if check and (obstacle := _check(ctx, check)):
        return obstacle
    if claim and (error := _quotes_problem(journal, claim["evidence"], required=not check)):
        reason = f"Your claim was refused: {error} {_HOW_TO_PROVE}"
        return Assessment(False, reason, f"Claim refused: {error}")
    if not journal.get(Key.SURVEY):
        room = judge.diff_size(ctx) // (1 if claim or check else 4)
        return Action(Key.SURVEY, partial(survey, ctx.job, room))
    judged = judge.verdicts(journal, judge.terms_of(ctx.job))
    if not judged or judged[-1] is None:
        # The judge is asked again only about a claim. Without one, the next turn is judged anyway.
        if judged and (not claim or ctx.job.progress.bad_verdicts + len(judged) >= BAD_VERDICTS):
            return Assessment(False, "", "The judge gave no usable verdict.")
        return judge.next_step(ctx, claim)
    reason, quotes = judged[-1].output, judged[-1].data["evidence"]
    if not judged[-1].ok:
        refused = f"Claim refused: {reason}" if claim else ""
        return Assessment(False, f"The judge says that the goal is not met yet: {reason}", refused)
    if claim:
        return Assessment(True, claim["summary"], evidence=claim["evidence"])
    # With neither a claim nor a check, only the output of a call that succeeded is proof.
    outputs = [result.text for _, result in journal.calls() if result.detail.ok]
    quotes = [_quoted_part(quote, outputs) for quote in quotes]
    genuine = [quote for quote in quotes if not _quotes_problem(journal, [quote])]
    shown = " ".join(map(_one_line, outputs))
    if not check and not any(_one_line(as_seen(quote)) in shown for quote in genuine):
        why = "Nothing in the last turn's output proves that the goal is met."
        return Assessment(False, f"{why} {_HOW_TO_PROVE}")
    return Assessment(True, reason, evidence=genuine)


def _check(ctx: RunContext, command: str) -> Step | Assessment | None:
    """Return None if the check has passed and can be trusted."""
    job = ctx.job
    if not (ran := ctx.journal.get(Key.CHECK)):
        return Action(Key.CHECK, partial(run_check, job), doing=f"check {command}")
    if ran.detail.data.get("command", command) != command:
        return Assessment(False, f"The check has just been changed to `{command}`.")
    if not ran.detail.ok:
        refused = "Your claim was refused. " if claim_of(ctx.journal) else ""
        output = shown_text(ran)
        summary = summary_of(ran.text) or ran.detail.remark
        card_text = f"{'Claim refused: the' if refused else 'The'} check fails: {summary}"
        named = (found[0] for found in SOURCE.finditer(job.prompt) if not found["url"])
        at_fault = next((name for name in named if name not in command), "the files at fault")
        advice = f"Read {at_fault}, then make the change."
        reason = f"{refused}The check `{command}` fails:\n{output}\n\n{advice}"
        return Assessment(False, reason, card_text)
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


def _quotes_problem(journal: Journal, quotes: Sequence[str], required: bool = False) -> str:
    if required and not quotes:
        return "it has no evidence. Quote output that a tool gave in this turn."
    sources = [(_one_line(result.text), _arguments_text(call)) for call, result in journal.calls()]
    for quote in (_one_line(as_seen(each)) for each in quotes):
        shown = f"“{shorten(quote, 80)}”"
        if len(quote.replace(" ", "")) < SHORTEST_QUOTE:
            return f"the quote {shown} is too short; it needs {SHORTEST_QUOTE} characters or more."
        echoed = [quote in arguments for output, arguments in sources if quote in output]
        if not echoed:
            return f"the quote {shown} is not in any output that a tool gave in this turn."
        if all(echoed):
            return f"the quote {shown} stands in that call's own arguments, so it proves nothing."
    return ""


def _quoted_part(quote: str, outputs: Sequence[str]) -> str:
    """A judge may put words of its own around a line of output. This gives the line alone."""
    whole = _one_line(as_seen(quote))
    if any(whole in _one_line(output) for output in outputs):
        return quote
    lines = (_one_line(line) for output in outputs for line in output.splitlines())
    return max((line for line in lines if line in whole), key=len, default=quote)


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
