"""Answering questions: by button, by command or by typing."""

import dataclasses

import msgspec

from bot.access import require_rank, require_thread
from bot.authority import Rank
from bot.commands.forms import Args, Caller, Result
from bot.commands.lookup import job_of
from bot.delivery.enqueue import post, show_card
from bot.engine import questions
from bot.errors import Refusal
from bot.markup import plain
from bot.store.questions import Choice, Invocation, Question

WAITING_SHOWN = 10


def _question(caller: Caller, args: Args) -> tuple[Question, Choice]:
    question = caller.desk.store.questions.find(int(args.words["N"]))
    number = (
        int(args.text) if args.text.isascii() and args.text.isdigit() and len(args.text) < 4 else 0
    )
    if (
        not question
        or caller.scope not in (None, question.chat)
        or not 0 < number <= len(question.choices)
    ):
        raise Refusal("That button is no longer in use.")
    return question, question.choices[number - 1]


def press(caller: Caller, args: Args) -> Result:
    question, choice = _question(caller, args)
    return answer(caller, question, choice.label, choice.then)


def turn_page(caller: Caller, args: Args) -> Result:
    question, choice = _question(caller, args)
    if question.kind != "pages" or not choice.then:
        raise Refusal("That button is no longer in use.")
    return msgspec.structs.replace(_carry_out(caller, question, choice.then), replaces=True)


def type_answer(caller: Caller, question: Question, text: str) -> Result:
    """It fills the order's empty option, or else goes on the end of its line."""
    invocation = question.typed
    if text.strip().lower() == questions.CANCEL.lower() and invocation:
        return answer(caller, question, questions.CANCEL)
    if invocation:
        options = {name: given or [text] for name, given in invocation.options.items()}
        line = f"{invocation.line} {text}" if options == invocation.options else invocation.line
        invocation = msgspec.structs.replace(invocation, line=line, options=options)
    try:
        return answer(caller, question, text, invocation)
    except Refusal as refusal:
        still = "\nAnswer again, or /cancel." if invocation else ""
        raise Refusal(refusal.cause + still, refusal.example) from None


def answer(
    caller: Caller, question: Question, text: str, then: Invocation | None = None, comment: str = ""
) -> Result:
    desk = caller.desk
    if question.state == "answered":
        raise Refusal(f"That was already answered by {question.answered_by}.")
    if question.state == "withdrawn":
        raise Refusal(f"That is no longer open{question.comment and ': '}{question.comment}.")
    if question.kind in ("approval", "review"):
        require_rank(caller.origin, Rank.APPROVER, "answer this")
    elif question.kind == "ask" and question.thread and caller.origin.rank < Rank.APPROVER:
        require_thread(desk, caller.origin, desk.store.threads.get(question.thread))
    questions.settle(desk, question, text, caller.origin, comment)
    if then:
        return _carry_out(caller, question, then)
    return Result("Answered.", {"question": question.id, "answer": text}, is_on_card=True)


def _carry_out(caller: Caller, question: Question, invocation: Invocation) -> Result:
    store = caller.desk.store
    chat = store.chats.get(question.chat)
    thread = store.threads.find(question.thread) or store.threads.of_chat(chat.id)
    return caller.execute(dataclasses.replace(caller, chat=chat, thread=thread), invocation)


def _meant(caller: Caller, args: Args, kind: str) -> Question:
    """The open question of that kind: the job's, the one replied to, or the only one."""
    store = caller.desk.store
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
    question = _meant(caller, args, "approval")
    if "always" in args and not questions.need_of(question).always:
        raise Refusal("This can only be approved once.", "/approve")
    done = answer(caller, question, questions.ALWAYS if "always" in args else questions.APPROVE)
    return Result("Approved.", done.data)


def deny(caller: Caller, args: Args) -> Result:
    done = answer(caller, _meant(caller, args, "approval"), questions.DENY, comment=args.text)
    return Result("Denied.", done.data)


def reply(caller: Caller, args: Args) -> Result:
    return Result("Answered.", answer(caller, _meant(caller, args, "ask"), args.text).data)


def waiting(caller: Caller, args: Args) -> Result:
    desk = caller.desk
    found = desk.store.questions.waiting(
        caller.scope, 1000 if "json" in args else WAITING_SHOWN + 1
    )
    data = [
        {"id": q.id, "kind": q.kind, "text": plain(q.text), "choices": [c.label for c in q.choices]}
        for q in found
    ]
    held = desk.store.runs.waiting_for("cap", caller.chat.id, 1)
    if held and not args.invocation.shell:
        show_card(desk, caller.chat.id, f"held:{caller.chat.id}")
    if not found:
        return Result("" if held or "quiet" in args else "Nothing is waiting for you.", data)
    if args.invocation.shell:
        shown = (f"{q.text}{questions.ways_in_a_shell(q)}" for q in found)
        return Result("\n\n".join(["**Waiting for you**", *shown]), data)
    more = " (the oldest; ask again for the rest)" if len(found) > WAITING_SHOWN else ""
    post(desk, caller.chat.id, f"**Waiting for you**{more}")
    for question in found[:WAITING_SHOWN]:
        show_card(desk, caller.chat.id, f"question:{question.id}", thread=question.thread)
    return Result(data=data)
