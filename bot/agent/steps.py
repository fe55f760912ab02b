"""The steps that a run can take. A kind of run picks a step, and the engine takes it."""

from collections.abc import Awaitable, Callable
from typing import Literal

from msgspec import Struct

from bot.authority import Exposure
from bot.config import ModelConfig
from bot.models.messages import Request, ToolCall
from bot.store import Choice, Store
from bot.tools.context import ToolContext
from bot.tools.tool import Outcome

ActionFunction = Callable[[ToolContext], Awaitable[Outcome]]


class UserMessage(Struct, frozen=True):
    """Tell the model something, as the user."""

    text: str
    key: str = ""
    images: tuple[str, ...] = ()
    exposure: Exposure = Exposure.NONE
    given: str = ""  # the part of it that a person or a page wrote, whose URLs may be fetched


class AgentStep(Struct, frozen=True):
    """Call the model on the thread."""


class CallTool(Struct, frozen=True):
    """Make a call that the model asked for."""

    call: ToolCall


class Action(Struct, frozen=True):
    """Await something, such as a command, through the gate. Its outcome is recorded under `key`."""

    key: str
    do: ActionFunction
    tool: str = ""  # the tool's name, if the model called it; the model then sees the outcome
    doing: str = ""  # what a card says meanwhile
    spends: bool = False  # it costs money, so the spending caps apply
    # Writes the outcome's effects, in the transaction that records it.
    then: Callable[[Store, Outcome], object] = lambda *_: None


class Ask(Struct, frozen=True):
    """Wait for a person. Their answer goes into the journal under `key`."""

    key: str
    text: str  # Markdown
    choices: tuple[Choice, ...]
    kind: Literal["ask", "review"] = "ask"
    tool: str = ""


class ModelRequest(Struct, frozen=True):
    """Send a request to a model. The reply goes into the journal under `key`."""

    key: str  # empty for the thread's own request, whose reply joins its history
    model: ModelConfig
    request: Request
    summarizes_to: int = 0  # if the reply is a summary: the id of the last entry that it replaces
    doing: str = ""  # as in `Action`


class Finish(Struct, frozen=True):
    """End the run. `then` writes its effects, in the same transaction."""

    outcome: str
    then: Callable[[], object] = lambda: None
    skipped: bool = False


class Fail(Struct, frozen=True):
    why: str
    permanent: bool = False  # a retry cannot help


Step = UserMessage | AgentStep | CallTool | Action | Ask | ModelRequest | Finish | Fail


class NeedsAnswer(Exception):
    """Raised by a tool whose outcome is a person's answer."""

    def __init__(self, text: str, choices: tuple[Choice, ...]) -> None:
        super().__init__(text)
        self.text = text
        self.choices = choices
