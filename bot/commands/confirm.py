"""Lets a command ask for a confirmation, a choice or a typed answer before it acts."""

from collections.abc import Mapping

from bot.commands.records import Args, Caller, Result
from bot.engine import questions
from bot.errors import Refusal
from bot.markup import plain, shorten
from bot.store import CANCEL, Choice, Invocation, Job, Question

PROPOSAL = "@proposal"  # the `step` of a card that the agent offers


def choose(
    caller: Caller,
    text: str,
    choices: Mapping[str, Invocation],
    typed: Invocation | None = None,
    about: Job | None = None,
    decline: str = CANCEL.label,
) -> Result:
    """Post a card whose buttons or typed answer run a command, until the job `about` ends."""
    cancel_pending_input(caller)
    question = Question(
        kind="confirm",
        chat=caller.chat.id,
        thread=caller.thread.id,
        job=about.id if about else None,
        text=text,
        choices=(*(Choice(*pair) for pair in choices.items()), Choice(decline)),
        typed=typed,
        asked_of=caller.origin.who,
    )
    questions.put(caller.store, question)
    return Result(data={"question": question.id, "choices": list(choices)})


def ask(
    caller: Caller, args: Args, text: str, line: str = "", about: Job | None = None
) -> Result | None:
    """Ask, or return None if --yes is given. Confirm runs `line`, or else this command again."""
    if "yes" in args:
        return None
    if not caller.is_interactive:
        raise Refusal("This asks first, and here nobody can answer. Add --yes.")
    confirmed = Invocation(line) if line else args.with_options(yes="")
    return choose(caller, text, {"Confirm": confirmed}, about=about)


def tell_agent(caller: Caller, question: Question, choice: Choice, result: Result) -> None:
    """Let the agent know, with its next request, how its proposal was answered."""
    if question.step == PROPOSAL and question.thread:
        card = shorten(plain(question.text).removeprefix("💡"), 120)
        done = shorten(plain(result.text), 300) or "It was done."
        outcome = done if choice.then else "Nothing was started or changed."
        notice = f"{caller.origin.name} tapped {choice.label} on your card “{card}”. {outcome}"
        caller.store.threads.tell(question.thread, notice)


def cancel_pending_input(caller: Caller) -> int:
    """Withdraw the cards that would take this person's next message as an answer."""
    waiting = caller.store.questions.waiting(caller.chat.id)
    pending = [each for each in waiting if each.typed and each.asked_of == caller.origin.who]
    for question in pending:
        questions.withdraw(caller.store, question, "cancelled")
    return len(pending)


def cancel(caller: Caller, args: Args) -> Result:
    if cancel_pending_input(caller):
        return Result("Cancelled.")
    return Result("No command is waiting for your answer. To end a run, use /stop.")
