"""Picks the next step of the agent's turn, from the run's journal alone."""

from bot.agent.journal import Journal
from bot.agent.prompts import prompt
from bot.agent.steps import AgentStep, CallTool, Fail, Step, UserMessage

EMPTY_REPLIES = 3


def next_step(journal: Journal) -> Step | None:
    """Return None once the turn has its answer. The journal must hold the turn's first message."""
    replies, last = journal.replies, journal.messages[-1]
    if last.role == "user":
        return AgentStep()
    if unanswered := journal.unanswered:
        return CallTool(unanswered[0])
    if results := [journal.get(call.id) for call in replies[-1].detail.calls]:
        is_over = any(result and result.detail.ends_turn for result in results)
        return None if is_over else AgentStep()
    if last.text.strip():
        return None
    if sum(not (reply.text.strip() or reply.detail.calls) for reply in replies) >= EMPTY_REPLIES:
        return Fail("The model kept giving empty replies.", permanent=True)
    return UserMessage(prompt("empty"))
