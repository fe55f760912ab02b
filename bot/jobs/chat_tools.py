"""The `ask` and `note` tools."""

from collections.abc import Sequence

from bot.agent.steps import NeedsAnswer
from bot.engine.context import RunContext
from bot.markup import bold, clip, shorten
from bot.sanitize import for_chat
from bot.store import Choice
from bot.tools.tool import FunctionTool, Outcome, ToolError

CHOICES = 8
NOTE_SIZE = 2000


def ask(ctx: RunContext, question: str, choices: Sequence[str] = ()) -> Outcome:
    """Ask a person, and wait for the answer. Give short choices where they fit."""
    if not question.strip():
        raise ToolError("The question is empty.")
    if len(choices) > CHOICES:
        raise ToolError(f"Give at most {CHOICES} choices.")
    who = f"{bold(ctx.optional_job.title)} asks:\n" if ctx.optional_job else ""
    labels = (shorten(ctx.store.clean(for_chat(choice)), 60) for choice in choices)
    text = f"❓ {who}{clip(for_chat(question), 3000)}"
    raise NeedsAnswer(text, tuple(map(Choice, dict.fromkeys(filter(None, labels)))))


@FunctionTool
def note(ctx: RunContext, text: str) -> Outcome:
    """Keep a short note for this job's next runs, in place of the last one."""
    if len(text) > NOTE_SIZE:
        raise ToolError(f"A note holds {NOTE_SIZE} characters; this has {len(text)}.")
    ctx.job.note, ctx.job.note_exposure = text.strip(), ctx.thread.exposure
    ctx.store.jobs.save(ctx.job)
    return Outcome(remark="Noted.")
