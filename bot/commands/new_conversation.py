"""/new: empties the agent's context, and keeps what was said for /history and for search."""

from bot.authority import Exposure
from bot.commands import chat_message
from bot.commands.records import Args, Caller, Result
from bot.engine.run_state import stop
from bot.errors import Refusal
from bot.store import Wake


def new(caller: Caller, args: Args) -> Result:
    store, thread = caller.store, caller.thread
    caller.require_thread(thread)
    for run in store.runs.open_in(thread.id):
        if run.wake.by == "person" and run.origin.who == caller.origin.who:
            stop(caller.runtime, run, "a new conversation began")
    if store.runs.begun_in(thread.id):
        cause = (
            "Other work is in the middle of a turn on this conversation. Wait for it, or end it."
        )
        raise Refusal(cause, "/stop")
    latest = store.entries.after(thread.id, thread.since)
    thread.since = latest[-1].id if latest else thread.since
    thread.summary, thread.exposure, thread.notices = "", Exposure.NONE, ()
    store.threads.save(thread)
    caller.audit(f"began a new conversation on {thread.name}")
    if args.text:
        return chat_message.send(caller, thread, Wake("person", text=args.text))
    text = "This is a new conversation. Your jobs and my notes stay, and /history has the old one."
    return Result(text, {"thread": thread.name})
