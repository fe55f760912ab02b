"""Gathers the messages that a person sends in quick succession into one turn."""

from msgspec.structs import replace

from bot.agent.journal import Key
from bot.engine.context import RunContext, Runtime
from bot.engine.run_state import stop
from bot.store import Run, Store, Thread, Upload, Wake

QUICK_SECONDS = 5  # after a message, for which another one starts its turn again
PAUSE_SECONDS = 1  # for which a turn waits when more of it is likely to come
MAX_CHARACTERS = 50_000  # of the messages in one turn


def queued_turn(store: Store, thread: Thread, who: str, message: Wake) -> Run | None:
    """The person's turn that has not begun and has room for this message, if it is the last."""
    queued = store.runs.queued_messages(thread.id)
    if not queued or not _is_turn_of(last := queued[-1], who):
        return None
    fits = _size(last.wake) + _size(message) <= MAX_CHARACTERS
    return last if fits and not (last.wake.quoted and message.quoted) else None


def extend(store: Store, run: Run, message: Wake) -> None:
    run.wake = replace(
        run.wake,
        text="\n\n".join(filter(None, (run.wake.text, message.text))),
        quoted=run.wake.quoted or message.quoted,
        forwards=(*run.wake.forwards, *message.forwards),
        uploads=(*run.wake.uploads, *message.uploads),
    )
    if run.due or message.forwards:
        run.due = min(store.now + PAUSE_SECONDS, run.created + QUICK_SECONDS)
    store.runs.save(run)


def take_over(runtime: Runtime, thread: Thread, who: str) -> tuple[Upload, ...] | None:
    """Stop the person's turn if it has only just begun, and the model has not answered it yet.

    Its message stays in the history. Returns its photos, which a model sees only in a turn that it
    answers, or None if no turn was stopped.
    """
    store = runtime.store
    for run in store.runs.begun_in(thread.id):
        is_new = run.state == "running" and store.now - run.created < QUICK_SECONDS
        if is_new and _is_turn_of(run, who):
            journal = RunContext(runtime, run).journal
            has_worker = any(Key.WORKER.matches(entry.key) for entry in journal.entries)
            if journal.messages and not (journal.replies or has_worker):
                stop(runtime, run, "more of the message came")
                return tuple(each for each in run.wake.uploads if each.kind == "photo")
    return None


def has_just_written(store: Store, chat: int, who: str) -> bool:
    runs = store.runs.open_in(store.threads.of_chat(chat).id)
    return any(_is_turn_of(run, who) and store.now - run.created < QUICK_SECONDS for run in runs)


def _is_turn_of(run: Run, who: str) -> bool:
    return run.kind == "chat" and run.wake.by == "person" and run.origin.who == who


def _size(message: Wake) -> int:
    return len(message.text) + sum(len(each.text) for each in message.forwards)
