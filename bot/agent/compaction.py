"""Chooses which entries of a long history to summarize, and builds the request for the summary."""

from bot.agent.context import shown_text, tokens_in
from bot.agent.journal import Key
from bot.agent.prompts import prompt
from bot.agent.steps import ModelRequest
from bot.config import ModelConfig
from bot.markup import clip, tagged
from bot.models.messages import Message, Request
from bot.store import Entry

DEFAULT_THRESHOLD = 80_000  # tokens; it limits each call's cost, however large the window is
SUMMARY_WORDS = 600
_LINE_SIZE = 4000


def threshold(window: int, chosen: int | None) -> int:
    return min(chosen or DEFAULT_THRESHOLD, window * 3 // 4)


def summary_request(
    model: ModelConfig, entries: list[Entry], summary: str, keep: int, room: int
) -> ModelRequest | None:
    """Summarize the oldest entries, in a request of about `room` tokens, and keep `keep` tokens.

    A cut never separates a call from its results. Returns None if nothing can be summarized.
    """
    end, kept = len(entries), 0
    while end and (kept := kept + entries[end - 1].tokens) <= keep:
        end -= 1
    room -= tokens_in(summary)
    lines: list[str] = []
    cut_at = 0
    for number, entry in enumerate(entries[:end]):
        lines.append(clip(_line(entry), min(_LINE_SIZE, max(room, 200))))
        room -= tokens_in(lines[-1])
        if room < 0 and cut_at:
            break
        if number + 1 == len(entries) or entries[number + 1].role != "tool":
            cut_at = number + 1
    if not cut_at:
        return None
    sections = {"earlier_summary": summary, "conversation": "\n\n".join(lines[:cut_at])}
    text = f"{tagged(sections)}\nWrite the summary."
    request = Request(prompt("summary", words=SUMMARY_WORDS), (Message("user", text),))
    last = entries[cut_at - 1].id
    return ModelRequest(Key.SUMMARY.of(last), model, request, summarizes_to=last)


def _line(entry: Entry) -> str:
    calls = "".join(f"\n→ {call.name} {call.arguments}" for call in entry.detail.calls)
    return f"{entry.role}: {shown_text(entry)}{calls}"
