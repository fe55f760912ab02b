"""Delivers messages between threads, by waking a thread or by adding to its history."""

from bot.agent.context import tokens_in
from bot.engine import queue
from bot.engine.context import RunContext
from bot.engine.exposure import given_by, urls_in
from bot.errors import did_you_mean
from bot.markup import clip, shorten
from bot.permissions import require_thread
from bot.store import MAIN, Detail, Entry, Role, Thread, Wake
from bot.tools.tool import FunctionTool, Outcome, Tool, ToolError
from bot.workspace.long_output import OUTPUT_SIZE

LOOPS_LISTED = 32
ADDED_ENTRIES_KEPT = 40  # in one history, so that a busy task's reports do not inflate each request


def add_to_history(ctx: RunContext, thread: Thread, role: Role, text: str) -> None:
    """Add what this run wrote to another thread's history, without waking that thread."""
    store, exposure = ctx.store, ctx.thread.exposure
    text = clip(store.clean(text), OUTPUT_SIZE)
    detail = Detail(exposure=exposure, given=urls_in(given_by(exposure, text)))
    entry = Entry(thread=thread.id, run=None, role=role, at=store.now, text=text, detail=detail)
    entry.tokens = tokens_in(text)
    store.entries.add(entry)
    store.entries.hide_older_joined(thread.id, ADDED_ENTRIES_KEPT)
    store.threads.expose(thread, exposure)


@FunctionTool
def loop_send(ctx: RunContext, loop: str, message: str, wake: bool = True) -> Outcome:
    """Send a message to one of this chat's loops, or to `main`. It sees only this message, so make
    it complete. A woken loop's answer wakes you later: end your turn rather than wait. With
    wake=false it only reads the message on its next run."""
    store, name = ctx.store, loop.strip().lower()
    if name == MAIN:
        target = store.threads.of_chat(ctx.chat.id)
    else:
        named = store.jobs.named(name, ctx.chat.id)
        job = next((job for job in named if job.kind == "loop" and not job.ended), None)
        if not job:
            known = [job.name for job in store.jobs.live(ctx.chat.id, "loop", LOOPS_LISTED)]
            raise ToolError(f"There is no loop named {loop}.{did_you_mean(name, known)}")
        if job.state != "active":
            raise ToolError(f"{name} is off. Only a person can switch it on.")
        target = store.threads.get(job.thread)
    if target.id == ctx.thread.id:
        raise ToolError("That is this thread.")
    require_thread(store, ctx.config, ctx.caused_origin, target)
    if not wake:
        add_to_history(ctx, target, "user", f"Message from {ctx.thread.name}:\n{message}")
        return Outcome(remark=f"Left for {name}.")
    # A task has no history to which an answer could come back.
    sender = store.threads.of_chat(ctx.chat.id) if ctx.settings.sees_chat else ctx.thread
    if not _deliver(ctx, target, f"a message from {ctx.thread.name}", message, sender.id):
        raise ToolError("Not sent: this chain of messages has reached its limit. End your turn.")
    wait = "" if name == MAIN else " Its answer will wake you; do not wait or poll for it."
    return Outcome(remark=f"Sent to {name}.{wait}")


def answer_sender(ctx: RunContext, answer: str) -> None:
    """Wake the thread that woke this run, unless it has been switched off meanwhile."""
    sender = ctx.store.threads.get(ctx.run.wake.sender)
    job = ctx.store.jobs.find(sender.job)
    is_on = sender.job is None or (job and job.state == "active")
    if not (is_on and _deliver(ctx, sender, f"the answer of {ctx.thread.name}", answer, 0)):
        add_to_history(ctx, sender, "user", f"Answer from {ctx.thread.name}:\n{answer}")


def _deliver(ctx: RunContext, target: Thread, mark: str, text: str, sender: int) -> bool:
    store, origin = ctx.store, ctx.caused_origin
    if not queue.extend_chain(store, target, origin):
        return False
    why = Wake("thread", mark, text, sender=sender)
    if job := store.jobs.find(target.job):
        queue.wake_job(store, job, why, origin)
    else:
        queue.wake(store, target, "chat", why, origin)
    return True


def tools(ctx: RunContext) -> list[Tool]:
    return [loop_send] if ctx.store.jobs.live(ctx.chat.id, "loop", 1) else []


def instructions(ctx: RunContext) -> str:
    loops = ctx.store.jobs.live(ctx.chat.id, "loop", LOOPS_LISTED)
    lines = [f"- {job.name}: {shorten(job.prompt, 100)}" for job in loops if job.id != ctx.run.job]
    lines += ["- main: the conversation with the people here"] if loops and ctx.thread.job else []
    return "\n".join(["Threads that `loop_send` reaches:", *lines]) if lines else ""
