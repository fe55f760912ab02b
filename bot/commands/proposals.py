"""The `propose` tool. The agent cannot start a job, so it offers a command to a person."""

import msgspec

from bot.commands.records import Caller
from bot.commands.table import execute, read
from bot.engine import questions
from bot.engine.context import RunContext
from bot.markup import block, clip, escape, plain
from bot.sanitize import for_chat
from bot.store import CANCEL, Choice, Invocation, Question
from bot.tools.tool import FunctionTool, Outcome, ToolError

COMMAND_SIZE = 3000
MAX_PROPOSALS = 5  # in one run


def propose(ctx: RunContext, command: str, reason: str = "") -> Outcome:
    """Show the person a keepat command, with a button that runs it. Nothing starts until they
    press it."""
    store, line = ctx.store, "/" + command.strip().removeprefix("keepat ").lstrip("/")
    if len(line) > COMMAND_SIZE:
        raise ToolError(f"A command holds {COMMAND_SIZE} characters.")
    if len(ctx.journal.succeeded("propose")) >= MAX_PROPOSALS:
        raise ToolError(f"You have made {MAX_PROPOSALS} proposals in this turn. Give your answer.")
    origin = msgspec.structs.replace(ctx.run.origin, typed=False)
    caller = Caller(ctx.runtime, ctx.calls, ctx.chat, ctx.thread, origin, execute)
    invocation = Invocation(line)
    form = read(caller, invocation)[1]
    if not (form and form.proposable):
        raise ToolError("Only a command that starts, pauses or resumes a job can be proposed.")
    preview = caller.rehearse(invocation).preview
    heading = f"💡 {escape(clip(plain(for_chat(reason)), 3000))}"
    text = "\n".join(filter(None, (heading, block(line), preview)))
    chat, thread, choices = ctx.chat.id, ctx.thread.id, (Choice("Start", invocation), CANCEL)
    card = Question(kind="confirm", chat=chat, thread=thread, text=text, choices=choices)
    questions.put(store, card, run=ctx.run.id, urgent=True)
    remark = "It is shown, with Start and Cancel. It has not started. Say no more than a line."
    return Outcome(remark=remark)


PROPOSE = FunctionTool(propose)
