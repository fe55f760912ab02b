"""Handles a message that is not a command: it answers a question, or starts the agent's turn."""

import re

from msgspec.structs import replace

from bot.authority import Exposure
from bot.chat_settings import workspace_of
from bot.commands import answers, follow_ups, lookup
from bot.commands.records import Args, Caller, Result
from bot.delivery.enqueue import show_card
from bot.engine.context import RunContext, Runtime
from bot.engine.events import Event, emit
from bot.engine.queue import make_ready, require_room, wake
from bot.engine.run_state import stop
from bot.engine.steering import interrupt_wait
from bot.errors import Refusal
from bot.jobs.goal.run import amend
from bot.markup import clip
from bot.store import CardKind, Invocation, Priority, Question, Run, Thread, Wake

QUOTE_SIZE = 1500
EDITED = "[They edited an earlier message. It now reads:]"
INPUT_TIMEOUT = 900  # seconds for which a command's question takes the next message as its answer


def as_reminder(text: str) -> str:
    """The /remind command that a message which starts "remind me" stands for, or else ""."""
    found = re.match(r"(?i)(please,?\s+)?remind\s+me\b[,:]?", text)
    return f"/remind me{text[found.end() :]}" if found else ""


def handle_text(caller: Caller, message: Wake, *, gathers: bool, is_edit: bool) -> Result:
    """With `gathers`, the message may share a turn with the person's last one."""
    is_only_text = message.text and not (message.uploads or message.forwards)
    if is_edit:
        message = replace(message, text=f"{EDITED}\n{message.text}")
    elif is_only_text and (question := _awaiting_text(caller)):
        return answers.type_answer(caller, question, message.text)
    thread = lookup.addressed(caller)
    # A goal in another thread of the same channel would answer over there.
    return send(
        caller, thread if thread.chat == caller.chat.id else caller.thread, message, gathers
    )


def chat(caller: Caller, args: Args) -> Result:
    """Handle `keepat chat "message"`."""
    thread = (
        lookup.thread_named(caller, args.value("loop"), "loop")
        if "loop" in args
        else lookup.addressed(caller)
    )
    asked = _asked_on(caller, thread)
    if asked and asked.run:
        return replace(answers.type_answer(caller, asked, args.text), text="", run=asked.run)
    if line := as_reminder(args.text):
        return caller.execute(caller, Invocation(line, from_cli=args.invocation.from_cli))
    return send(caller, thread, Wake("person", text=args.text))


def _awaiting_text(caller: Caller) -> Question | None:
    store = caller.store
    replied = store.questions.find(caller.replied)
    if replied and replied.state == "open" and (replied.kind == "ask" or replied.typed):
        return replied
    for question in reversed(store.questions.waiting(caller.chat.id)):
        is_recent = store.now - question.created < INPUT_TIMEOUT
        if question.typed and is_recent and question.asked_of == caller.origin.who:
            return question
    return _asked_on(caller, lookup.addressed(caller)) if caller.chat.private else None


def _asked_on(caller: Caller, thread: Thread) -> Question | None:
    waiting = caller.store.questions.waiting(thread.chat)
    return next((q for q in waiting if q.kind == "ask" and q.thread == thread.id), None)


def stop_waiting_runs(runtime: Runtime, thread: Thread) -> None:
    """In a private chat, a new message ends the runs on its thread that are waiting."""
    for run in runtime.store.runs.begun_in(thread.id):
        if run.waits_for == "model" and run.priority is Priority.PERSON:
            make_ready(runtime.store, run)  # it still needs its answer, and the model may be back
        elif run.waits_for not in ("", "change") and runtime.store.chats.get(thread.chat).private:
            stop(runtime, run, "a message came instead of an answer")


def send(caller: Caller, thread: Thread, message: Wake, gathers: bool = False) -> Result:
    """Give a person's message to the agent. Only its `text` counts as their own words."""
    store, text = caller.store, message.text
    if not (text or message.uploads or message.forwards):
        if caller.chat.private:
            raise Refusal("I could see no text in that. Send it as text, a photo or a file.")
        cause = "I could see no text in that. Say what you need, with a mention of me."
        raise Refusal(cause, "/help")
    caller.require_thread(thread)
    stop_waiting_runs(caller.runtime, thread)
    message = replace(message, quoted=clip(message.quoted, QUOTE_SIZE))
    run = _turn_for(caller, thread, message, gathers)
    if goal := store.jobs.goal_of(thread.id):
        amend(store, goal, run.origin, text)
    has_card = bool(store.outbox.copies(CardKind.QUEUED, run.id))
    for other in store.runs.begun_in(thread.id):
        if other.waits_for == "change":
            interrupt_wait(RunContext(caller.runtime, other))
        elif other.state == "running" and other.priority is not Priority.PERSON and not has_card:
            show_card(store, thread.chat, CardKind.QUEUED, run.id)
    data = {"from": run.origin.name, "text": clip(text, 4000)}
    emit(store, thread.chat, Event("chat", text, data, run.origin, thread.id))
    return Result(run=run.id)


def _turn_for(caller: Caller, thread: Thread, message: Wake, gathers: bool) -> Run:
    store, origin = caller.store, replace(caller.origin, typed=True)
    if message.forwards:
        origin = replace(origin, exposure=origin.exposure | Exposure.OUTSIDE)
    job, chat = store.jobs.find(thread.job), store.chats.get(thread.chat)
    path = str(workspace_of(caller.config, chat, job.settings if job else None))
    queued = follow_ups.queued_turn(store, thread, origin.who, message) if gathers else None
    if queued and queued.workspace == path:
        queued.origin = replace(queued.origin, exposure=queued.origin.exposure | origin.exposure)
        follow_ups.extend(store, queued, message)
        return queued
    require_room(store, thread)
    photos = follow_ups.take_over(caller.runtime, thread, origin.who) if gathers else None
    message = replace(message, uploads=(*(photos or ()), *message.uploads))
    run = wake(
        store, thread, "chat", message, origin, job=job, priority=Priority.PERSON, workspace=path
    )
    if photos is not None or message.forwards:  # forwards come in a row, and a comment follows
        run.due = store.now + follow_ups.PAUSE_SECONDS
        store.runs.save(run)
    return run
