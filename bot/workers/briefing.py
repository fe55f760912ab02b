"""Writes a worker's prompt from the entries that its session has not seen."""

from collections.abc import Sequence

from bot.agent.context import shown_text
from bot.agent.journal import Key
from bot.agent.prompts import prompt
from bot.markup import clip, tagged
from bot.models.messages import Request
from bot.store import Entry

PAST_SIZE, PAST_ENTRY_SIZE = 30_000, 1500


def briefing(
    instructions: str, past: Sequence[Entry], own: Sequence[Entry], is_resumed: bool
) -> str:
    """`past` is from earlier runs, and `own` from this one, which a new process may be resuming."""
    earlier = "\n".join(clip(_line(entry), PAST_ENTRY_SIZE) for entry in past)[-PAST_SIZE:]
    parts = [tagged({"instructions": instructions}) if instructions else ""]
    parts.append(tagged({"earlier_in_this_thread": earlier}) if earlier else "")
    for entry in own:
        is_whole = entry is own[-1] or entry.role == "user"
        line = entry.text if entry.role == "user" else _line(entry)
        parts.append(line if is_whole else clip(line, PAST_ENTRY_SIZE))
    if is_resumed or not (own and own[-1].role == "user"):
        parts.append(prompt("worker_resumed" if is_resumed else "worker_go_on"))
    text = "\n\n".join(filter(None, parts))
    # An agent takes a prompt that starts with a slash as one of its own commands.
    return f"Message: {text}" if text.lstrip().startswith(("/", "!")) else text


def is_told(entry: Entry) -> bool:
    """Whether an entry belongs in a prompt. A permission that was given at once does not."""
    if Key.PERMIT.matches(entry.key):
        return not entry.detail.ok or bool(entry.detail.data.get("is_late"))
    return entry.role != "aside" or Key.REQUEST.matches(entry.key)


def _line(entry: Entry) -> str:
    if Key.REQUEST.matches(entry.key):
        return f"You asked for permission: {entry.text}"
    if Key.PERMIT.matches(entry.key):
        approved = "That has been approved, and is not done yet. Make exactly the same call again."
        return approved if entry.detail.ok else entry.detail.remark
    if entry.role == "tool":
        return f"Result of {entry.name}: {shown_text(entry) or 'done'}"
    calls = (f"[called {call.name} {call.arguments}]" for call in entry.detail.calls)
    return " ".join(["You:" if entry.role == "assistant" else "User:", entry.text, *calls])


def as_prompt(request: Request) -> str:
    """A whole request to a model, as the first prompt of a session."""
    parts = [tagged({"instructions": request.system})]
    for message in request.messages:
        calls = (f"[You called {call.name} {call.arguments}]" for call in message.calls)
        parts.append(tagged({"result": message.text}) if message.role == "tool" else message.text)
        parts += calls
    if request.tools:
        parts.append(prompt("worker_tools", names=", ".join(tool.name for tool in request.tools)))
    return "\n\n".join(filter(None, parts))
