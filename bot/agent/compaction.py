"""Chooses what leaves a long context, and asks for the summary that stands for it."""

from collections.abc import Sequence

from msgspec import Struct

from bot.agent.context import shown_text, tokens_in
from bot.agent.prompts import prompt
from bot.markup import clip, tagged
from bot.models.messages import Message, Request
from bot.store import Entry

DEFAULT_THRESHOLD = 80_000  # tokens; a wider window is no reason to pay for it on every call
SUMMARY_WORDS = 600
_LINE_SIZE = 4000


class Cut(Struct, frozen=True):
    last: int  # the id of the last entry that leaves
    request: Request


def threshold(window: int, chosen: int | None) -> int:
    return min(chosen or DEFAULT_THRESHOLD, window * 3 // 4)


def plan(entries: Sequence[Entry], summary: str, keep: int, room: int) -> Cut | None:
    """Summarize the oldest entries, in a request of about `room` tokens, and leave `keep`.

    A cut never parts a call from its results. None if nothing can go.
    """
    end, kept = len(entries), 0
    while end and (kept := kept + entries[end - 1].tokens) <= keep:
        end -= 1
    room -= tokens_in(summary)
    lines: list[str] = []
    whole = 0
    for number, entry in enumerate(entries[:end]):
        lines.append(clip(_line(entry), min(_LINE_SIZE, max(room, 200))))
        room -= tokens_in(lines[-1])
        if room < 0 and whole:
            break
        if number + 1 == len(entries) or entries[number + 1].role != "tool":
            whole = number + 1
    if not whole:
        return None
    sections = {"earlier_summary": summary, "conversation": "\n\n".join(lines[:whole])}
    text = f"{tagged(sections)}\nWrite the summary."
    request = Request(prompt("summary", words=SUMMARY_WORDS), (Message("user", text),))
    return Cut(entries[whole - 1].id, request)


def _line(entry: Entry) -> str:
    calls = "".join(f"\n→ {call.name} {call.arguments}" for call in entry.detail.calls)
    return f"{entry.role}: {shown_text(entry)}{calls}"
