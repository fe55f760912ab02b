"""Helps a job that waits for something to stay silent until that happens.

Small models forget the system prompt's rule, and report that all is well.
"""

import re

from bot.agent.claims import SOURCE
from bot.agent.journal import Journal, Key
from bot.agent.prompts import prompt
from bot.agent.steps import UserMessage
from bot.markup import shorten

MAX_ALL_CLEAR_CHARACTERS = 400

_CONDITION = re.compile(r"\b(if|when|whenever|unless|only|as soon as)\b", re.IGNORECASE)
_ALL_CLEAR = re.compile(
    r"\bno (further )?(action|need|new|news|change|issue|error|failure|problem|alert|sign)"
    r"|\bnothing (new|to|has|is|needs)"
    r"|(\bnot|n['’]t)( yet| been)? (fail|chang|happen|contain|exceed)"
    r"|\b(is|are|was|looks|seems|appears)( still| to be)?:? \W?"
    r"(ok|okay|fine|normal|healthy|unchanged)\b"
    r"|\bsucceeded|\bsuccessful",
    re.IGNORECASE,
)


def hint(task: str, *, has_probes: bool) -> str:
    """The last line of a run's first message; "" for a job that reports each time."""
    if not _CONDITION.search(task):
        return ""
    look = ""
    if not has_probes and (source := SOURCE.search(task)):
        argument = f"url {source[0]}" if source["url"] else f"command `cat {source[0]}`"
        look = prompt("look_first", argument=argument)
    return f"{look} {prompt('silent_unless')}".strip()


def needs_a_look(task: str) -> bool:
    """Whether it waits on a file or an address, so that an answer with no look is made up."""
    return bool(_CONDITION.search(task) and SOURCE.search(task))


def question(journal: Journal, task: str) -> UserMessage | None:
    """Asks once whether an answer that sounds like an all-clear is worth a post."""
    answer = journal.answer
    is_all_clear = len(answer) <= MAX_ALL_CLEAR_CHARACTERS and _ALL_CLEAR.search(answer)
    if journal.get(Key.ALL_CLEAR) or not (is_all_clear and _CONDITION.search(task)):
        return None
    return UserMessage(prompt("all_clear", task=shorten(task, 300)), Key.ALL_CLEAR)
