"""Handles a message that is not a command: it answers a question, or starts the agent's turn."""

from collections.abc import Sequence

from msgspec.structs import replace

from bot.chat_settings import workspace_of
from bot.commands import answers, lookup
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
from bot.store import CardKind, Priority, Question, Thread, Upload, Wake

QUOTE_SIZE = 1500
INPUT_TIMEOUT = 900  # seconds for which a command's question takes the next message as its answer


def handle_text(caller: Caller, text: str, uploads: Sequence[Upload], quoted: str) -> Result:
    if text and not uploads and (question := _awaiting_text(caller)):
        return answers.type_answer(caller, question, text)
    return _send(caller, lookup.addressed(caller), text, uploads, quoted)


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
    return _send(caller, thread, args.text)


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


def _send(
    caller: Caller, thread: Thread, text: str, uploads: Sequence[Upload] = (), quoted: str = ""
) -> Result:
    store = caller.store
    if not (text or uploads):
        cause = "I could see no text in that. Say what you need, with a mention of me."
        raise Refusal(cause, "/help")
    caller.require_thread(thread)
    require_room(store, thread)
    stop_waiting_runs(caller.runtime, thread)
    why = Wake("person", text=text, quoted=clip(quoted, QUOTE_SIZE), uploads=tuple(uploads))
    origin = replace(caller.origin, typed=True)
    job, chat = store.jobs.find(thread.job), store.chats.get(thread.chat)
    path = str(workspace_of(caller.config, chat, job.settings if job else None))
    priority = Priority.PERSON
    run = wake(store, thread, "chat", why, origin, job=job, priority=priority, workspace=path)
    if goal := store.jobs.goal_of(thread.id):
        amend(store, goal, origin, text)
    for other in store.runs.begun_in(thread.id):
        if other.waits_for == "change":
            interrupt_wait(RunContext(caller.runtime, other))
        elif other.state == "running" and other.priority is not Priority.PERSON:
            show_card(store, thread.chat, CardKind.QUEUED, run.id)
    data = {"from": origin.name, "text": clip(text, 4000)}
    emit(store, thread.chat, Event("chat", text, data, run.origin, thread.id))
    return Result(run=run.id)
