"""Holds a chat's answer to what its turn did: a claim of an action needs a call behind it.

Claims are found by their English wording. The test is narrow, since an honest answer that it takes
for a claim costs another request.
"""

import re
from collections.abc import Callable, Iterable

from bot.agent.journal import Journal, Key
from bot.agent.prompts import prompt
from bot.agent.prose import SOURCE, sentences
from bot.agent.steps import UserMessage
from bot.lazy_regex import lazy_regex
from bot.markup import shorten
from bot.store import Entry

MAX_CHALLENGES = 2  # in one turn
MAX_EXAMINED_CHARACTERS = 4000
NOT_DONE = "Nothing was done: the model called no tool for it. Ask again, or see /help."
NOT_TAPPED = "That happens only once you confirm it on the card above."
LOOKING_TOOLS = ("read_file", "fetch", "web_search", "jobs", "search_history", "ask", "mcp_find")
_IN_THE_PROMPT = ("mind.md", "AGENTS.md", "CLAUDE.md")

# No answer in words alone can do the first kind. The second it can: "I have written a poem".
_ACTS = "scheduled|rescheduled|cancell?ed|stopped|paused|resumed|disabled|deleted|saved|emailed"
_EDITS = (
    "set|created|added|appended|written|wrote|updated|changed|moved|renamed|removed|edited|fixed"
    "|replaced|sent|started|turned off|noted|copied"
)
_VERBS = (
    "schedule|reschedule|cancel|stop|pause|resume|disable|delete|save|email|set|create|add|append"
    "|write|update|change|move|rename|remove|edit|fix|replace|send|start|turn off|copy|remind"
)
_THING = lazy_regex(
    r"\b(remind|task|job|watch|schedul|timer|alarm|brief|loop|heartbeat|file|folder|director"
    r"|memory|every (day|week|morning|evening|hour|\d)|daily)|\w\.[a-z]{2,4}\b",
    re.IGNORECASE,
)
_FILLER = r"(?:(?:just|now|also|already|successfully|all|gone ahead and) )*"
_I_DID = lazy_regex(rf"\bI(?:'ve| have)? {_FILLER}(?:(?P<act>{_ACTS})|{_EDITS})\b", re.IGNORECASE)
_IT_IS_DONE = lazy_regex(
    rf"\b(?:has been|have been|is|are|was|were|'s) {_FILLER}(?:{_ACTS}|{_EDITS})\b"
    rf"|\b(?:{_ACTS}|{_EDITS}) successfully|^\W*{_FILLER}(?:{_ACTS}|{_EDITS})\b"
    rf"|\b(?:reminder|task|job|watch|timer|alarm|file) (?:{_ACTS}|{_EDITS})\b"
    rf"|\bI(?:'ll| will) {_FILLER}(?:{_VERBS}|let you know|notify|ping|alert)\b"
    r"|\byou(?:'ll| will) (?:be (?:reminded|notified)|(?:get|receive) a)",
    re.IGNORECASE,
)
_HEDGE = lazy_regex(
    r"\b(not|no|nothing|never|cannot|unable|once you|if you|when you|after you"
    r"|tap|press|confirm|would|could)\b|n't\b|\?",
    re.IGNORECASE,
)
_FROM_BEFORE = lazy_regex(r"(?i)\b(?:already|earlier)\b")
_REQUEST = lazy_regex(
    rf"(?:^|[.,!?;:]|\b(?:please|pls|and|then|you|now|also))\s*(?:{_VERBS}|put|make|remember)\b"
    r"|\bremind (?:me|us)\b|^(?:every|each) ",
    re.IGNORECASE | re.MULTILINE,
)
_QUESTION = lazy_regex(
    r"(?i)\?|^\W*(what|which|who|when|where|how|is|are|does|read|tell|show|list|summari[sz]e)\b"
)
_QUOTED = lazy_regex(r"```.*?```|^>[^\n]*", re.DOTALL | re.MULTILINE)


def challenge(
    journal: Journal, asked: str, history: Callable[[], list[Entry]]
) -> UserMessage | None:
    """What to tell the model if its answer claims too much. `asked` is the person's message."""
    made = sum(Key.NO_CALL.matches(entry.key) for entry in journal.entries)
    if (
        made >= MAX_CHALLENGES
        or _has_offered(journal)
        or not _false_claims(journal, asked, history)
    ):
        return None
    return UserMessage(prompt("no_call", asked=shorten(asked, 300)), Key.NO_CALL.of(made))


def unread_file(
    journal: Journal,
    asked: str,
    history: Callable[[], list[Entry]],
    has_text: Callable[[str], bool],
) -> UserMessage | None:
    """What to tell the model if it answered a question on a file without ever looking at it."""
    asked = asked[:MAX_EXAMINED_CHARACTERS]
    if any(journal.calls()) or journal.get(Key.NOT_READ) or not _QUESTION.search(asked):
        return None
    if not (source := SOURCE.search(asked)) or source["url"] or source[0] in _IN_THE_PROMPT:
        return None
    calls = (call for entry in history() for call in entry.detail.calls)
    if any(source[0] in call.arguments for call in calls) or not has_text(source[0]):
        return None
    return UserMessage(prompt("not_read", name=source[0], asked=shorten(asked, 300)), Key.NOT_READ)


def honest_answer(journal: Journal, asked: str, history: Callable[[], list[Entry]]) -> str:
    """The turn's answer, or what really happened if it still claims too much."""
    answer = journal.answer
    if not (claims := _false_claims(journal, asked, history)):
        return answer
    for claim in claims:
        answer = answer.replace(claim, "")
    # A few words that are left only elaborate the claim. More are an answer of their own.
    rest = answer.strip() if len(answer) > 400 else ""
    return f"{NOT_TAPPED if _has_offered(journal) else NOT_DONE}\n\n{rest}".strip()


def claims_too_much(journal: Journal, asked: str) -> bool:
    return bool(_false_claims(journal, asked, list))


def _false_claims(journal: Journal, asked: str, history: Callable[[], list[Entry]]) -> list[str]:
    if _has_acted(journal.entries):
        return []
    asked = asked[:MAX_EXAMINED_CHARACTERS]
    is_request = bool(_REQUEST.search(asked)) or _has_offered(journal)
    words = _QUOTED.sub("", journal.answer[:MAX_EXAMINED_CHARACTERS])
    claims = [each for each in sentences(words) if _is_claim(each, asked, is_request)]
    # Something may have been done before this turn, unless its own calls have all just failed.
    results = [result.detail.ok for _, result in journal.calls()]
    if any(results) or not results:
        claims = [each for each in claims if not _FROM_BEFORE.search(each)]
    # The answer to a question may be about what was read, or done in an earlier turn.
    if claims and not is_request and (any(journal.calls()) or _has_acted(history())):
        return []
    return claims


def _is_claim(sentence: str, asked: str, is_request: bool) -> bool:
    sentence = sentence.replace("’", "'").replace("*", "")
    if _HEDGE.search(sentence):
        return False
    is_about_a_thing = _THING.search(sentence) or (is_request and _THING.search(asked))
    if own := _I_DID.search(sentence):
        return bool(own["act"] or is_about_a_thing)
    return bool(is_request and is_about_a_thing and _IT_IS_DONE.search(sentence))


def _has_acted(entries: Iterable[Entry]) -> bool:
    return any(
        entry.role == "tool"
        and (entry.detail.ok or entry.detail.changed)
        and entry.name not in LOOKING_TOOLS
        and "question" not in entry.detail.data
        for entry in entries
    )


def _has_offered(journal: Journal) -> bool:
    """Whether a call has put up a card, which does nothing until a person taps it."""
    return any("question" in entry.detail.data for entry in journal.entries)
