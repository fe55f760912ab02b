"""Picks the next step of the agent's turn, from the run's journal alone."""

import re
from collections import Counter

from bot.agent.journal import Journal, Key
from bot.agent.prompts import prompt
from bot.agent.steps import AgentStep, CallTool, Fail, Step, UserMessage

_CALL = re.compile(r"""["']name["']:\s*["']\w+["'],\s*["'](?:arguments|parameters)["']:""")
_MAY_POLL = ("shell", "process", "fetch", "wait")
EMPTY_REPLIES = 3
FAILING_REPEATS, REPEATS, ANY_REPEATS = 4, 6, 8  # of one call, with nothing new in between


def next_step(journal: Journal) -> Step | None:
    """Return None once the turn has its answer. The journal must hold the turn's first message."""
    replies, last = journal.replies, journal.messages[-1]
    if last.role == "user":
        return AgentStep()
    if unanswered := journal.unanswered:
        return CallTool(unanswered[0])
    if results := [journal.get(call.id) for call in replies[-1].detail.calls]:
        is_over = any(result and result.detail.ends_turn for result in results)
        return None if is_over else _stuck(journal) or _repeating(journal) or AgentStep()
    if last.text.strip():
        is_call = not journal.get(Key.AS_TEXT) and _shows_a_call(journal)
        return UserMessage(prompt("call_as_text"), Key.AS_TEXT) if is_call else None
    if sum(not (reply.text.strip() or reply.detail.calls) for reply in replies) >= EMPTY_REPLIES:
        return Fail("The model kept giving empty replies.", permanent=True)
    return UserMessage(prompt("empty"))


def _shows_a_call(journal: Journal) -> bool:
    """A call in the middle of a sentence or in a code block is not made: it may be an example."""
    *told, reply = journal.messages
    found = _CALL.search(reply.text)
    return bool(found and not any(_CALL.search(e.text) for e in told if e.role != "assistant"))


def _repeating(journal: Journal) -> UserMessage | None:
    """A small model copies its last call for ever, until a message breaks the pattern."""
    made = [(call.name, call.arguments, result.text) for call, result in journal.calls()]
    is_repeat = len(made) > 1 and made[-1] == made[-2] and made[-1][0] not in _MAY_POLL
    is_in_a_row = [entry.role for entry in journal.messages[-4:]] == ["assistant", "tool"] * 2
    if is_repeat and is_in_a_row and not journal.get(Key.REPEATED):
        return UserMessage(prompt("repeated"), Key.REPEATED)
    return None


def _stuck(journal: Journal) -> Fail | None:
    """A turn is stuck when it keeps making calls that it has made before, with the same results."""
    known, repeats = set(), Counter[object]()
    for call, result in journal.calls():
        ok, made = result.detail.ok, (call.name, call.arguments)
        whole = made, result.text, result.detail.remark
        if (signature := whole if ok else made) not in known:
            known.add(signature)
            repeats.clear()
        repeats.update((made, whole))
        # A failure whose text differs may be progress, or may only hold the time.
        if repeats[whole] >= (REPEATS if ok else FAILING_REPEATS) or repeats[made] >= ANY_REPEATS:
            what = f"the same {'' if ok else 'failing '}{call.name} call {repeats[made]} times"
            return Fail(f"The run was stopped, because it made {what}.", permanent=True)
    return None
