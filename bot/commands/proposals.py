"""Runs a command for the agent: at once if it is harmless, and otherwise behind a card."""

from collections.abc import Mapping

import msgspec

from bot.commands.confirm import PROPOSAL
from bot.commands.records import Caller
from bot.commands.table import execute, read
from bot.engine import questions
from bot.engine.context import RunContext
from bot.markup import block, clip, escape, plain
from bot.sanitize import for_chat
from bot.store import CANCEL, Choice, Invocation, Question
from bot.tools.tool import Outcome, ToolError

COMMAND_SIZE = 3000
MAX_PROPOSALS = 5  # in one run

# By a command's verb: the button that runs it, and the one that leaves things as they are.
_LABELS = {
    "cancel": ("Cancel it", "Keep it"),
    "pause": ("Pause it", "Keep it on"),
    "disable": ("Switch it off", "Keep it on"),
    "resume": ("Resume it", "Keep it paused"),
    "edit": ("Change it", "Keep as it is"),
    "run": ("Run now", "Not now"),
}


def caller_for(ctx: RunContext) -> Caller:
    """The person whose turn it is. What the agent writes for them carries what it has read."""
    origin = msgspec.structs.replace(ctx.run.origin, typed=False, exposure=ctx.thread.exposure)
    return Caller(ctx.runtime, ctx.calls, ctx.chat, ctx.thread, origin, execute)


def propose(ctx: RunContext, command: str, reason: str = "") -> Outcome:
    """Show the person a keepat command, with a button that runs it. Nothing starts until they
    press it."""
    line = "/" + command.strip().removeprefix("keepat ").lstrip("/")
    if len(line) > COMMAND_SIZE:
        raise ToolError(f"A command holds {COMMAND_SIZE} characters.")
    heading = f"💡 {escape(clip(plain(for_chat(reason)), 3000))}"
    return offer(ctx, f"{heading}\n{block(line)}", {"": Invocation(line)})


def offer(ctx: RunContext, text: str, ways: Mapping[str, Invocation]) -> Outcome:
    """Post a card with a command's preview. It replaces an open card for the same prompt.

    If the command's time has several readings, `ways` has each under the label of its button.
    """
    store, caller, invocation = ctx.store, caller_for(ctx), next(iter(ways.values()))
    if sum("question" in entry.detail.data for entry in ctx.journal.entries) >= MAX_PROPOSALS:
        raise ToolError(f"You have made {MAX_PROPOSALS} proposals in this turn. Give your answer.")
    form = read(caller, invocation)[1]
    if not (form and form.proposable):
        raise ToolError("Only a command that starts, pauses or resumes a job can be proposed.")
    result = caller.rehearse(invocation)
    if isinstance(result.data, dict) and "unread" in result.data:
        raise ToolError(result.data["unread"])
    _withdraw_earlier(ctx, invocation)
    accept, decline = _LABELS.get(form.verb, ("Start", CANCEL.label))
    choices = [Choice(label if len(ways) > 1 else accept, each) for label, each in ways.items()]
    preview, accept = ("Which do you mean?", "a time") if choices[1:] else (result.preview, accept)
    card = Question(
        kind="confirm",
        chat=ctx.chat.id,
        thread=ctx.thread.id,
        step=PROPOSAL,
        text=f"{text}\n{preview}".strip(),
        choices=(*choices, Choice(decline)),
    )
    questions.put(store, card, run=ctx.run.id, urgent=True)
    remark = f"A card now asks the person to confirm this. Tell them to tap “{accept}” on it."
    return Outcome(remark=remark, data={"question": card.id})


def _withdraw_earlier(ctx: RunContext, invocation: Invocation) -> None:
    this_turn = {entry.detail.data.get("question") for entry in ctx.journal.entries}
    for question in ctx.store.questions.waiting(ctx.chat.id):
        earlier = question.choices[0].then if question.step == PROPOSAL else None
        is_same = earlier and earlier.options.get("prompt") == invocation.options.get("prompt", [])
        if is_same and question.id not in this_turn:
            questions.withdraw(ctx.store, question, "a newer card replaces it")
