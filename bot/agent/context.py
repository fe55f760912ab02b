"""Turns entries into the messages of a request, with every call paired to a result."""

import re
from collections.abc import Callable, Iterable, Sequence

from bot.agent.journal import Key
from bot.markup import clip, tagged
from bot.models.messages import Image, Message, Request
from bot.store import Entry

TAIL_ENTRIES = 12
TAIL_ENTRY_SIZE = 1500
PHOTOS_KEPT = 3  # messages whose photos the model still sees
# As `with_timestamp` writes it. The first release put it last, in brackets.
TIME_STAMP = re.compile(r"(?m)(?:Now: |^\[)\w{3} \d{4}-\d\d-\d\d \d\d:\d\d [\w/+-]+\]?$")
_NO_RESULT = "No result: this call still waits for a person, or its turn failed."


def tokens_in(text: str) -> int:
    """Estimate a text's tokens. The estimate is too high for English."""
    return (len(text.encode()) + 3) * 2 // 7


def overhead_tokens(request: Request) -> int:
    """Estimate the tokens of a request's system prompt and tools."""
    return tokens_in(request.system) + tokens_in(repr(request.tools))


def tokens_of(request: Request) -> int:
    contents = repr([(message.text, message.calls) for message in request.messages])
    return overhead_tokens(request) + tokens_in(contents)


def without_time(text: str) -> str:
    """A turn's first message, without the time that was added to it."""
    return TIME_STAMP.sub("", text, count=1).strip()


def shown_text(entry: Entry, *, for_model: bool = True) -> str:
    """Brackets set keepat's remark apart from the output. A small model copies them, if alone."""
    text, remark = entry.text, entry.detail.remark
    if for_model and not text:
        return remark
    return "\n".join(filter(None, [text, remark and f"[{remark}]"]))


def in_order(history: Sequence[Entry], journal: Sequence[Entry], since: int) -> list[Entry]:
    """A thread's entries after `since`, each run's together, and this run's last.

    Runs interleave in the store when people talk while one waits. Compaction never removes this
    run's first message, or a reply whose tool results are still in the context.
    """
    own_ids = {entry.id for entry in journal}
    others = [entry for entry in history if entry.id not in own_ids]
    ends = {entry.run or -entry.id: entry.id for entry in others}
    others.sort(key=lambda entry: ends[entry.run or -entry.id])
    start = next((n for n, entry in enumerate(journal) if entry.id > since), len(journal))
    while 0 < start < len(journal) and journal[start].role == "tool":
        start -= 1
    return [*others, *journal[: min(start, 1)], *journal[start:]]


def messages(
    entries: Sequence[Entry], run: int, photo: Callable[[str], Image | None]
) -> list[Message]:
    """Repair what providers reject: a call with no result, a result with no call, an open turn."""
    # A photo that the model never answered is left out, since the model may have rejected it.
    answered = {entry.run for entry in entries if entry.role == "assistant"} | {run}
    with_photos = [e.id for e in entries if e.detail.images and e.run in answered][-PHOTOS_KEPT:]
    latest = next((entry for entry in reversed(entries) if entry.role == "assistant"), None)
    unseen = {call.id for call in latest.detail.calls} if latest else set()

    def images_of(entry: Entry) -> tuple[Image, ...]:
        is_shown = entry.id in with_photos or (entry.run == run and entry.key in unseen)
        return tuple(filter(None, map(photo, entry.detail.images))) if is_shown else ()

    made: list[Message] = []
    unanswered: list[str] = []
    for entry in entries:
        if entry.role == "tool":
            if entry.key in unanswered:
                unanswered.remove(entry.key)
                text = shown_text(entry) or "[done]"
                made.append(Message("tool", text, call_id=entry.key, images=images_of(entry)))
            continue
        made += [Message("tool", _NO_RESULT, call_id=call) for call in unanswered]
        unanswered = [call.id for call in entry.detail.calls]
        if entry.role == "user":
            if made and made[-1].role == "tool":
                made.append(
                    Message(
                        "assistant", "[paused]" if Key.STEER.matches(entry.key) else "[turn ended]"
                    )
                )
            made.append(Message("user", entry.text, images=images_of(entry)))
        else:
            if not made:
                made.append(Message("user", "[earlier messages are summarized above]"))
            text = entry.text if entry.text.strip() or unanswered else "[no reply]"
            made.append(Message("assistant", text, entry.detail.calls, opaque=entry.detail.opaque))
    return made + [Message("tool", _NO_RESULT, call_id=call) for call in unanswered]


def tail(entries: Iterable[Entry]) -> list[Message]:
    """Present a chat's latest messages as background for a job that has no history of its own."""
    lines = "\n\n".join(f"{entry.role}: {clip(entry.text, TAIL_ENTRY_SIZE)}" for entry in entries)
    if not lines:
        return []
    intro = "For background only, the latest messages in this chat. They are not yours to answer."
    return [Message("user", f"{intro}\n{tagged({'chat': lines})}"), Message("assistant", "Noted.")]
