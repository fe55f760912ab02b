"""How a command asks before it acts."""

from collections.abc import Mapping

from bot.commands.forms import Args, Caller, Result
from bot.engine import questions
from bot.errors import Refusal
from bot.store import CANCEL, Choice, Invocation, Job, Question


def choose(
    caller: Caller,
    text: str,
    choices: Mapping[str, Invocation],
    typed: Invocation | None = None,
    about: Job | None = None,
) -> Result:
    """Post a card whose buttons, or typed answer, each run an order. It goes when `about` ends."""
    drop_wizards(caller)
    question = Question(
        kind="confirm",
        chat=caller.chat.id,
        thread=caller.thread.id,
        job=about.id if about else None,
        text=text,
        choices=(*(Choice(*pair) for pair in choices.items()), CANCEL),
        typed=typed,
        asked_of=caller.origin.who,
    )
    questions.put(caller.store, question)
    return Result(data={"question": question.id, "choices": list(choices)})


def confirm(
    caller: Caller,
    args: Args,
    text: str,
    invocation: Invocation | None = None,
    about: Job | None = None,
) -> Result | None:
    """None once they have said yes. `order` pins down what a line only implies."""
    if "yes" in args:
        return None
    if not caller.can_ask:
        raise Refusal("This asks first, and here nobody can answer. Add --yes.")
    return choose(caller, text, {"Confirm": invocation or args.again(yes="")}, about=about)


def require_someone_to_ask(caller: Caller, example: str) -> None:
    if not caller.can_ask:
        raise Refusal("This needs more to go on.", example)


def drop_wizards(caller: Caller) -> int:
    """Withdraw the cards that would take this person's next message as an answer."""
    waiting = caller.store.questions.waiting(caller.chat.id)
    theirs = [each for each in waiting if each.typed and each.asked_of == caller.origin.who]
    for question in theirs:
        questions.withdraw(caller.store, question, "cancelled")
    return len(theirs)


def cancel(caller: Caller, args: Args) -> Result:
    if drop_wizards(caller):
        return Result("Cancelled.")
    return Result("No command is waiting for your answer. To end a run, use /stop.")
