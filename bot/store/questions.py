"""The tables of questions, with what each answer does, and of paging buttons."""

from enum import StrEnum
from typing import Literal

from msgspec import Struct, field

from bot.authority import Need
from bot.store.table import Row, Table

# approval:  a run needs more than its authority.
# ask:       a run has a question.
# review:    a run has a question that only an approver may answer.
# confirm:   a command waits for a yes, a choice or a missing part.
# attention: a job has stopped for a person.
# offer:     a button that nobody has to press.
QuestionKind = Literal["approval", "ask", "review", "confirm", "attention", "offer"]


class Decision(StrEnum):
    """What an approver can answer to an approval or a review."""

    APPROVE = "approve"
    ALWAYS = "always"  # approve, and give the need's `always` grant
    PREFIX = "prefix"  # approve, and give the need's `wider` grant
    DENY = "deny"


class Invocation(Struct, frozen=True, omit_defaults=True):
    """A command line, with options that count as if they were typed in it."""

    line: str
    options: dict[str, list[str]] = {}
    from_cli: bool = field(default=False, name="shell")  # `keepat …` accepts a few more forms
    folder: str = ""


class Choice(Struct, frozen=True, omit_defaults=True):
    label: str
    then: Invocation | None = None  # run with the rights of whoever chooses it
    decision: Decision | None = None


CANCEL = Choice("Cancel")


class Question(Row, kw_only=True):
    kind: QuestionKind
    chat: int
    thread: int | None = None
    job: int | None = None
    run: int | None = None
    step: str = ""
    text: str  # Markdown
    choices: tuple[Choice, ...]
    typed: Invocation | None = None  # what a typed answer is appended to
    need: Need | None = None  # what an approval is about
    asked_of: str = ""  # the person whose command it came from
    created: float = 0
    state: Literal["open", "answered", "withdrawn"] = "open"
    answer: str = ""  # the label of the choice, or the text that was typed
    decision: Decision | None = None
    comment: str = ""  # why it was denied or withdrawn
    answered_by: str = ""

    @property
    def needs_approver(self) -> bool:
        return self.kind in ("approval", "review")

    @property
    def is_denied(self) -> bool:
        """For an answered question. An answer without a decision approves nothing."""
        return self.needs_approver and self.decision in (None, Decision.DENY)


class Page(Row, kw_only=True):
    """The commands behind a list's paging buttons, which are too long for the buttons to carry."""

    chat: int
    thread: int
    created: float
    choices: tuple[Choice, ...]


class Pages(Table[Page]):
    pass


class Questions(Table[Question]):
    def waiting(self, chat: int | None, limit: int = -1) -> list[Question]:
        """Open questions other than offers, oldest first."""
        return self._in(chat, "state = 'open' AND kind <> 'offer' ORDER BY +id LIMIT ?", limit)

    def open_of_job(self, job: int) -> list[Question]:
        return self._all("job = ? AND state = 'open' ORDER BY id", job)

    def open_of_run(self, run: int) -> list[Question]:
        return self._all("run = ? AND state = 'open'", run)

    def answered_for(self, run: int, step: str) -> list[Question]:
        return self._all("run = ? AND step = ? AND state = 'answered' ORDER BY id", run, step)

    def unanswered_before(self, before: float, limit: int) -> list[Question]:
        """Old confirmations and offers that were delivered and never answered."""
        where = """state = 'open' AND kind IN ('confirm', 'offer') AND created < ? AND NOT EXISTS (
            SELECT 1 FROM outbox WHERE card <> '' AND card = 'question'
            AND subject = questions.id AND outbox.state = 'pending') LIMIT ?"""
        return self._all(where, before, limit)
