"""One turn of the agent. What it does next follows from its journal alone."""

from collections.abc import Iterator

from bot.agent.prompts import prompt
from bot.agent.steps import AgentStep, CallTool, Fail, Step, UserMessage
from bot.models.messages import ToolCall
from bot.store.runs import Entry

EMPTY_REPLIES = 3
FINAL = "final"  # in a tool's data: the turn ends with this call


class Journal:
    """A run's entries, oldest first."""

    def __init__(self, entries: list[Entry]) -> None:
        self.entries: list[Entry] = []
        self._by_key: dict[str, Entry] = {}
        for entry in entries:
            self.append(entry)

    def append(self, entry: Entry) -> None:
        self.entries.append(entry)
        if entry.key:
            self._by_key[entry.key] = entry

    def get(self, key: str) -> Entry | None:
        return self._by_key.get(key)

    @property
    def spoken(self) -> list[Entry]:
        """What the model has seen or said."""
        return [entry for entry in self.entries if entry.role != "aside"]

    @property
    def replies(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.role == "assistant"]

    @property
    def answer(self) -> str:
        if not (replies := self.replies):
            return ""
        cut = "\n\n[cut off at the model's limit]" if replies[-1].detail.truncated else ""
        return replies[-1].text.strip() + cut

    @property
    def unanswered(self) -> list[ToolCall]:
        calls = (call for reply in self.replies[-1:] for call in reply.detail.calls)
        return [call for call in calls if not self.get(call.id)]

    def calls(self, *tools: str) -> Iterator[tuple[ToolCall, Entry]]:
        """The model's finished calls, of these tools or of all, each with its result."""
        for reply in self.replies:
            for call in reply.detail.calls:
                if (not tools or call.name in tools) and (result := self.get(call.id)):
                    yield call, result

    def succeeded(self, tool: str) -> list[Entry]:
        return [result for _, result in self.calls(tool) if result.detail.ok]


def next_step(journal: Journal) -> Step | None:
    """The turn's next step, or None once it has its answer. The journal has its opening."""
    replies, last = journal.replies, journal.spoken[-1]
    if last.role == "user":
        return AgentStep()
    if unanswered := journal.unanswered:
        return CallTool(unanswered[0])
    if results := [journal.get(call.id) for call in replies[-1].detail.calls]:
        is_over = any(result and result.detail.data.get(FINAL) for result in results)
        return None if is_over else AgentStep()
    if last.text.strip():
        return None
    if sum(not (reply.text.strip() or reply.detail.calls) for reply in replies) >= EMPTY_REPLIES:
        return Fail("The model kept giving empty replies.", permanent=True)
    return UserMessage(prompt("empty"))
