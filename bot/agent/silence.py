"""Helps a job that waits for something to stay silent until that happens.

Small models forget the system prompt's rule, and report that all is well.
"""

import re

from bot.agent.journal import Journal, Key
from bot.agent.prompts import prompt
from bot.agent.prose import SOURCE
from bot.agent.steps import UserMessage
from bot.lazy_regex import lazy_regex
from bot.markup import shorten
from bot.sanitize import has_heartbeat_ok

MAX_ALL_CLEAR_CHARACTERS = 400

_CONDITION = lazy_regex(r"\b(if|when|whenever|unless|only|as soon as)\b", re.IGNORECASE)
_WAITS_FOR = lazy_regex(
    r"(?i)\b(?:me|us|know) (?:only )?(?:if|when|whenever|as soon as) "
    r"((?:[^.,;\n]|\.\S){1,200})\.?\s*\Z"
)
_DENIAL = lazy_regex(
    r"(?i)\b(has|have|is|was|did|does)( not|n['’]t)\b(?: (?:yet |been )*(?P<what>\w+))?"
)
_FAILED = lazy_regex(r"exit status \d")  # as a probe's output begins
_ALL_CLEAR = lazy_regex(
    r"\bno (further )?(action|need|new|news|change|issue|error|failure|problem|alert|sign)"
    r"|\bnothing (new|to|has|is|needs)"
    r"|(\bnot|n['’]t)( yet| been)? (fail|chang|happen|contain|exceed)"
    r"|\b(is|are|was|looks|seems|appears)( still| to be)?:? \W?"
    r"(ok|okay|fine|normal|healthy|unchanged)\b"
    r"|\bsucceeded|\bsuccessful",
    re.IGNORECASE,
)


def hint(task: str) -> str:
    """The last line of a run that has no probes; "" for a job that reports each time."""
    if not _CONDITION.search(task):
        return ""
    look = ""
    if source := SOURCE.search(task):
        argument = f"url {source[0]}" if source["url"] else f"command `cat {source[0]}`"
        look = prompt("look_first", argument=argument)
    return f"{look} {prompt('silent_unless')}".strip()


def needs_a_look(task: str) -> bool:
    """Whether it waits on a file or an address, so that an answer with no look is made up."""
    return bool(_CONDITION.search(task) and SOURCE.search(task))


def question(journal: Journal, task: str) -> UserMessage | None:
    """Asks once about an answer that sounds like an all-clear, or only copies what was read."""
    answer, results = journal.answer, [result for _, result in journal.calls()]
    if journal.get(Key.ALL_CLEAR) or len(answer) > MAX_ALL_CLEAR_CHARACTERS:
        return None
    # A failure to look is news, whatever the condition says.
    if not results or not all(each.detail.ok and not _FAILED.match(each.text) for each in results):
        return None
    read = " ".join(f"{each.text} {each.detail.remark}" for each in results)
    is_unsure = has_heartbeat_ok(answer) or len(_words(answer) - _words(read)) <= 1
    if not ((waits := _WAITS_FOR.search(task)) and (is_unsure or _ALL_CLEAR.search(answer))):
        return None
    text = prompt("all_clear", read=shorten(results[-1].text, 300), condition=waits[1])
    return UserMessage(text, Key.ALL_CLEAR)


def answer_of(journal: Journal) -> str:
    """The turn's answer. After the question, "false" is silence and all else keeps the report."""
    if not (asked := journal.get(Key.ALL_CLEAR)):
        return journal.answer
    # A model may say "true" and then deny the condition in its own words: "it has not failed".
    condition = asked.text.rpartition("\n")[2]
    denied = {(found["what"] or "").casefold() for found in _DENIAL.finditer(journal.answer)}
    is_denied = denied & _words(condition) - {"a", "an", "the"} and not _DENIAL.search(condition)
    if is_denied or re.match(r"(?i)\W*(false|heartbeat_ok)\b", journal.answer):
        return "HEARTBEAT_OK"
    return next(each.text for each in reversed(journal.replies) if each.id < asked.id)


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.casefold()))
