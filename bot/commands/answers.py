"""Answers a question from a button, a command or typed text, and lists the open ones."""

import dataclasses
import re

import msgspec
from msgspec.structs import replace

from bot.authority import Rank
from bot.commands import uploads
from bot.commands.confirm import tell_agent
from bot.commands.lookup import job_of
from bot.commands.records import Args, Caller, Result
from bot.delivery.enqueue import post, show_card
from bot.engine import question_cards, questions
from bot.engine.withheld import ShownFiles
from bot.errors import Refusal
from bot.markup import plain
from bot.permissions import require_rank
from bot.store import CANCEL, CardKind, Choice, Decision, Invocation, Page, Question

WAITING_SHOWN = 10


def _pressed_choice[R: (Question, Page)](
    caller: Caller, args: Args, row: R | None
) -> tuple[R, Choice]:
    number = int(args.text) if re.fullmatch("[0-9]{1,3}", args.text) else 0
    if not row or caller.scope not in (None, row.chat) or not 0 < number <= len(row.choices):
        raise Refusal("That button is no longer in use.")
    return row, row.choices[number - 1]


def press(caller: Caller, args: Args) -> Result:
    question = caller.store.questions.find(int(args.words["N"]))
    return answer(caller, *_pressed_choice(caller, args, question))


def turn_page(caller: Caller, args: Args) -> Result:
    page, choice = _pressed_choice(caller, args, caller.store.pages.find(int(args.words["N"])))
    assert choice.then
    return replace(_execute_stored(caller, page, choice.then), replaces_message=True)


def type_answer(caller: Caller, question: Question, text: str) -> Result:
    """The text fills the waiting command's empty option, or else is appended to its line."""
    invocation = question.typed
    if text.strip().lower() == CANCEL.label.lower() and invocation:
        return answer(caller, question, CANCEL)
    if invocation:
        options = {name: given or [text] for name, given in invocation.options.items()}
        line = f"{invocation.line} {text}" if options == invocation.options else invocation.line
        invocation = replace(invocation, line=line, options=options)
    try:
        return answer(caller, question, Choice(text, invocation))
    except Refusal as refusal:
        hint = "\nAnswer again, or /cancel." if invocation else ""
        raise Refusal(refusal.cause + hint, refusal.example) from None


def answer(caller: Caller, question: Question, choice: Choice, comment: str = "") -> Result:
    store = caller.store
    if question.state == "answered":
        raise Refusal(f"That was already answered by {question.answered_by}.")
    if question.state == "withdrawn":
        raise Refusal(f"That is no longer open{question.comment and ': '}{question.comment}.")
    if question.needs_approver:
        require_rank(caller.origin, Rank.APPROVER, "answer this")
    elif question.kind == "ask" and question.thread and caller.origin.rank < Rank.APPROVER:
        caller.require_thread(store.threads.get(question.thread))
    questions.settle(store, question, choice, caller.origin, comment)
    if choice.then:
        result = _execute_stored(caller, question, choice.then)
    else:
        data = {"question": question.id, "answer": choice.label}
        result = Result("Answered.", data, skip_if_card_changed=True)
    tell_agent(caller, question, choice, result)
    return result


def _execute_stored(caller: Caller, row: Question | Page, invocation: Invocation) -> Result:
    """Run a stored command in the chat and thread where it was offered."""
    chat = caller.store.chats.get(row.chat)
    thread = caller.store.threads.find(row.thread) or caller.store.threads.of_chat(chat.id)
    return uploads.execute(dataclasses.replace(caller, chat=chat, thread=thread), invocation)


def _decide(caller: Caller, args: Args, decision: Decision, text: str) -> Result:
    question = _find_question(caller, args, "approval")
    if not (choice := next((c for c in question.choices if c.decision is decision), None)):
        raise Refusal("This can only be approved once.", "/approve")
    return Result(text, answer(caller, question, choice, args.text).data)


def _find_question(caller: Caller, args: Args, kind: str) -> Question:
    """Find the open question of that kind: the job's, the one replied to, or the only one."""
    store = caller.store
    if "JOB" in args.words:
        job = job_of(caller, args)
        found = [each for each in store.questions.open_of_job(job.id) if each.kind == kind]
    elif (replied := store.questions.find(caller.replied)) and replied.kind == kind:
        return replied
    else:
        scopes = (store.questions.waiting(chat) for chat in (caller.chat.id, caller.scope))
        found = next(filter(None, ([q for q in each if q.kind == kind] for each in scopes)), [])
        found = [each for each in found if each.thread == caller.thread.id] or found
    if not found:
        raise Refusal(f"Nothing is waiting for {'an answer' if kind == 'ask' else 'approval'}.")
    if len(found) > 1 and "JOB" not in args.words:
        cause = f"{len(found)} are waiting. Use a card's buttons, or name the job."
        raise Refusal(cause, f"/job {args.command} NAME")
    return found[0]


def approve(caller: Caller, args: Args) -> Result:
    decision = Decision.ALWAYS if "always" in args else Decision.APPROVE
    return _decide(caller, args, decision, "Approved.")


def deny(caller: Caller, args: Args) -> Result:
    return _decide(caller, args, Decision.DENY, "Denied.")


def reply(caller: Caller, args: Args) -> Result:
    question = _find_question(caller, args, "ask")
    return Result("Answered.", answer(caller, question, Choice(args.text)).data)


def accept_files(caller: Caller, args: Args) -> Result:
    try:
        shown = msgspec.json.decode(args.text, type=ShownFiles)
    except msgspec.DecodeError:
        raise Refusal("Use the Accept button on the card that shows the change.") from None
    checkpoints = caller.runtime.workspaces.at(shown.workspace).checkpoints
    caller.calls.result(checkpoints.accept, shown.contents)
    caller.audit(f"accepted the changes to {', '.join(path for path, _ in shown.contents)}")
    return Result("Accepted.", skip_if_card_changed=True)


def waiting(caller: Caller, args: Args) -> Result:
    store = caller.store
    found = store.questions.waiting(caller.scope, 1000 if "json" in args else WAITING_SHOWN + 1)
    data = [
        {"id": q.id, "kind": q.kind, "text": plain(q.text), "choices": [c.label for c in q.choices]}
        for q in found
    ]
    held = store.runs.waiting_for("cap", caller.chat.id, 1)
    if held and not args.invocation.from_cli:
        show_card(store, caller.chat.id, CardKind.HELD, caller.chat.id)
    if not found:
        return Result("" if held or "quiet" in args else "Nothing is waiting for you.", data)
    if args.invocation.from_cli:
        texts = (f"{q.text}{question_cards.cli_choices(q)}" for q in found)
        return Result("\n\n".join(["**Waiting for you**", *texts]), data)
    more = " (the oldest; ask again for the rest)" if len(found) > WAITING_SHOWN else ""
    post(store, caller.chat.id, f"**Waiting for you**{more}")
    for question in found[:WAITING_SHOWN]:
        show_card(store, caller.chat.id, CardKind.QUESTION, question.id, thread=question.thread)
    return Result(data=data)
