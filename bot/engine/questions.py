"""Asks people, shows each question as a card, and takes the first answer."""

from typing import Unpack

import msgspec

from bot.authority import Grant, Origin
from bot.chat import Address, Button, File, Post
from bot.chat_settings import is_remote
from bot.delivery.enqueue import Handling, invalidate, invalidate_boards, post, show_card
from bot.engine.context import RunContext
from bot.engine.desk import Card, Desk
from bot.engine.queue import make_ready
from bot.markup import block, bold, clip, code, escape, shorten
from bot.store.chats import Chat
from bot.store.jobs import StoredGrant
from bot.store.questions import Choice, Question
from bot.tools.gate import Need
from bot.tools.grants import is_about

APPROVE, ALWAYS, DENY, CANCEL = "Approve", "Always", "Deny", "Cancel"
DETAIL_SIZE = 9000  # a longer command or diff comes as a file


def put(desk: Desk, question: Question, **handling: Unpack[Handling]) -> Question:
    question.created, question.text = desk.now, desk.clean(question.text)
    desk.store.questions.add(question)
    handling.setdefault("needs_person", question.kind not in ("confirm", "offer"))
    handling["thread"] = question.thread
    show_card(desk, question.chat, f"question:{question.id}", **handling)
    _touch_subjects(desk, question)
    return question


def approval(ctx: RunContext, step: str, need: Need) -> Question:
    """The question, not yet put, of whether a run may do something."""
    who = ctx.owner.title if ctx.owner else "The agent"
    detail = ctx.desk.clean(need.detail)
    if len(detail) > DETAIL_SIZE:
        whole = Post(
            "The whole of what the next card asks:", file=File("request.txt", detail.encode())
        )
        post(ctx.desk, ctx.chat.id, whole, urgent=ctx.is_awaited)
        detail = clip(detail, 1500, "; the whole is in the file above")
    started = "" if ctx.chat.owned else f"\nStarted by {escape(ctx.starter.name)}"
    labels = [APPROVE]
    if need.always:
        labels.append(ALWAYS)
    if need.wider:
        labels.append(_wider_label(need))
    return Question(
        kind="approval",
        chat=ctx.chat.id,
        step=step,
        text=f"🔐 {bold(who)} wants to {escape(need.action)}:\n"
        f"{block(detail, need.language)}{_changed_files(ctx, need)}{started}",
        choices=tuple(map(Choice, [*labels, DENY])),
        need=msgspec.json.encode(need).decode(),
    )


def _wider_label(need: Need) -> str:
    return f"Any {shorten(need.wider.subject, 40)} …" if need.wider else ""


def _changed_files(ctx: RunContext, need: Need) -> str:
    """Why a command that was granted is asked about again."""
    now = need.always.files if need.always and need.always.kind == "command" else {}
    given = (grant.files for grant in ctx.grants if is_about(grant, need.detail))
    names = {name for files in given for name in files if files[name] != now.get(name)}
    listed = ", ".join(map(code, sorted(names)))
    return listed and f"\n⚠️ Changed since this was allowed: {listed}"


def need_of(question: Question) -> Need:
    return msgspec.json.decode(question.need, type=Need)


def describe_grant(grant: Grant, *, whole: bool = False) -> str:
    subject = code(shorten(grant.subject, 200))
    return {
        "network": "the network",
        "command": f"the command {subject}" if whole else "this exact command",
        "prefix": f"any {subject} …",
        "host": f"fetching from {subject}",
        "tool": f"the tool {subject}",
        "write": f"writing {subject}",
    }[grant.kind]


def settle(desk: Desk, question: Question, answer: str, by: Origin, comment: str = "") -> None:
    """Record the answer to an open question, and let its run go on."""
    question.state, question.answered_by = "answered", by.name
    question.answer, question.comment = desk.clean(answer), desk.clean(comment)
    _close(desk, question)
    job = desk.store.jobs.readable(question.job)
    if question.kind == "approval":
        need = need_of(question)
        offered = {ALWAYS: need.always, _wider_label(need): need.wider}
        if given := offered.get(answer):
            grant(desk, question.chat, question.job, given, by)
        verb = "denied" if answer == DENY else "approved"
        desk.audit(question.chat, by, f"{verb} for {job.name if job else 'main'}: {need.detail}")
    elif question.kind == "review" and job:
        desk.audit(question.chat, by, f"chose {answer} on the changed check of {job.name}")
    if run := desk.store.runs.readable(question.run):
        make_ready(desk, run)


def withdraw(desk: Desk, question: Question, why: str) -> None:
    question.state, question.comment = "withdrawn", why
    _close(desk, question)


def grant(desk: Desk, chat: int, job: int | None, given: Grant, by: Origin) -> None:
    for held in desk.store.grants.held_by(chat, job):
        if (held.what.kind, held.what.subject) == (given.kind, given.subject):
            desk.store.grants.remove(held)
    desk.store.grants.add(StoredGrant(chat=chat, job=job, what=given, given_by=by.name))
    holder = desk.store.jobs.get(job).name if job else "the chat"
    desk.audit(chat, by, f"granted {holder}: {given.kind} {given.subject}")


def view(desk: Desk, chat: Chat, subject: str) -> Card | None:
    if not (question := desk.store.questions.find(int(subject))):
        return None
    text = question.text
    if question.chat != chat.id:
        text = f"In {code(desk.store.chats.get(question.chat).address)}:\n{text}"
    if question.state != "open":
        text = text.partition("\n")[0] if question.asked_of else text  # what follows says the rest
        return Card(Post("\n\n".join(filter(None, (text, _verdict(question))))), live=False)
    buttons = tuple(
        Button(choice.label, f"/choose {question.id} {number}")
        for number, choice in enumerate(question.choices, 1)
    )
    people = desk.config.platforms.get(Address.of(chat.address).platform)
    calls_approvers = people and not chat.private and question.kind in ("approval", "review")
    mentions = tuple(map(str, people.approvers)) if people and calls_approvers else ()
    if question.need and (always := need_of(question).always):
        text += f"\n\nAlways allows {describe_grant(always)} from now on."
    if question.kind == "ask" or question.typed:
        text += f"\n\n{_how_to_type(desk, chat, question)}"
    return Card(Post(text, buttons, mentions=mentions))


def ways_in_a_shell(question: Question) -> str:
    numbered = enumerate(question.choices, 1)
    return "".join(f"\n  keepat choose {question.id} {n}  # {c.label}" for n, c in numbered)


def _how_to_type(desk: Desk, chat: Chat, question: Question) -> str:
    job = desk.store.jobs.find(question.job)
    if job and (job.kind != "goal" or question.chat != chat.id):
        command = code(
            f"/{job.kind if job.kind in ('loop', 'task') else 'job'} answer {job.name} …"
        )
        how = "reply to this, or send" if is_remote(desk, chat) else "send"
        return f"To answer in words, {how} {command}"
    return "Type your answer." if chat.private else "To answer in words, reply to this."


def _verdict(question: Question) -> str:
    by, comment = escape(question.answered_by), escape(shorten(question.comment, 200))
    if question.state == "withdrawn":
        return comment and f"Withdrawn: {comment}."
    if question.kind != "approval":
        return f"→ {bold(shorten(question.answer, 200))} · {by}"
    if question.answer == DENY:
        return f"✖ Denied by {by}" + (comment and f": {comment}")
    scope = "" if question.answer == APPROVE else f" ({escape(question.answer)})"
    return f"✔ Approved by {by}{scope}"


def _close(desk: Desk, question: Question) -> None:
    desk.store.questions.save(question)
    invalidate(desk, f"question:{question.id}")
    _touch_subjects(desk, question)


def _touch_subjects(desk: Desk, question: Question) -> None:
    if question.kind != "offer":
        invalidate(desk, f"job:{question.job}")
        invalidate_boards(desk, question.chat)
