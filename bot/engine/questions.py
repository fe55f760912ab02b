"""Posts questions, and records their answers and the grants that follow from them."""

from typing import Unpack

from bot.agent.journal import Key
from bot.authority import Grant, Origin
from bot.delivery.enqueue import ItemOptions, invalidate, invalidate_boards, show_card
from bot.engine.queue import make_ready
from bot.store import CardKind, Choice, Decision, Invocation, Job, Question, Store, StoredGrant


def job_offer(job: Job, text: str, label: str, verb: str) -> Question:
    """An offer with one button, which runs `/job VERB` on the job."""
    choice = Choice(label, Invocation(f"/job {verb} {job.ref}"))
    return Question(kind="offer", chat=job.chat, job=job.id, text=text, choices=(choice,))


def put(store: Store, question: Question, **options: Unpack[ItemOptions]) -> Question:
    question.created, question.text = store.now, store.clean(question.text)
    store.questions.add(question)
    options.setdefault("needs_person", question.kind not in ("confirm", "offer"))
    options["thread"] = question.thread
    show_card(store, question.chat, CardKind.QUESTION, question.id, **options)
    _invalidate_related(store, question)
    return question


def settle(store: Store, question: Question, choice: Choice, by: Origin, comment: str = "") -> None:
    """Record the answer to an open question, and let its run go on."""
    question.state, question.answered_by, question.decision = "answered", by.name, choice.decision
    question.answer, question.comment = store.clean(choice.label), store.clean(comment)
    _close(store, question)
    job = store.jobs.readable(question.job)
    if need := question.need:
        grants = {Decision.ALWAYS: need.always, Decision.PREFIX: need.wider}
        if choice.decision and (what := grants.get(choice.decision)):
            grant(store, question.chat, question.job, what, by)
        verb = "denied" if choice.decision is Decision.DENY else "approved"
        store.audit(question.chat, by, f"{verb} for {job.name if job else 'main'}: {need.detail}")
    elif question.step == Key.REVIEW and job:
        store.audit(question.chat, by, f"chose {choice.label} on the changed check of {job.name}")
    if run := store.runs.readable(question.run):
        make_ready(store, run)


def withdraw(store: Store, question: Question, why: str) -> None:
    question.state, question.comment = "withdrawn", why
    _close(store, question)


def grant(store: Store, chat: int, job: int | None, what: Grant, by: Origin) -> None:
    for held in store.grants.held_by(chat, job):
        if (held.what.kind, held.what.subject) == (what.kind, what.subject):
            store.grants.remove(held)
    store.grants.add(StoredGrant(chat=chat, job=job, what=what, given_by=by.name))
    holder = store.jobs.get(job).name if job else "the chat"
    store.audit(chat, by, f"granted {holder}: {what.kind} {what.subject}")


def _close(store: Store, question: Question) -> None:
    store.questions.save(question)
    invalidate(store, CardKind.QUESTION, question.id)
    _invalidate_related(store, question)


def _invalidate_related(store: Store, question: Question) -> None:
    if question.kind != "offer":
        invalidate(store, CardKind.JOB, question.job)
        invalidate_boards(store, question.chat)
