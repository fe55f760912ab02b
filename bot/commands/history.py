"""/history, /clear, /compact, /compaction and /context: what a thread remembers."""

import re

import msgspec

from bot.access import require_rank
from bot.agent.compaction import threshold
from bot.agent.context import shown_text, tokens_in
from bot.authority import Rank
from bot.chat_settings import model_of, settings_of
from bot.commands import job_options, values
from bot.commands.confirm import confirm
from bot.commands.forms import Args, Caller, Paging, Result
from bot.commands.lookup import job_named, thread_named
from bot.engine import model_request
from bot.engine.context import RunContext
from bot.engine.queue import wake
from bot.errors import Refusal
from bot.markup import bar, bold, count, escape, shorten
from bot.sanitize import for_chat
from bot.store import MAIN, Choice, Entry, Invocation, Job, Priority, Run, Thread, Wake
from scheduler import format_time

ENTRIES_SHOWN = 10
RUNS_SHOWN = 5
LOWEST_THRESHOLD = 2000
_STAMP = re.compile(r"\[\w{3} [\d-]{10} [\d:]{5} \S+\]\Z")  # the heading has the time already
_ICONS = {"user": "👤", "assistant": "🤖", "tool": "🔧"}


def history(caller: Caller, args: Args) -> Result:
    name = args.words.get("JOB", "")
    job = job_named(caller, name) if name and name.lower() != MAIN else None
    return page(caller, args, thread_named(caller, name), job)


def page(caller: Caller, args: Args, thread: Thread, job: Job | None = None) -> Result:
    before = values.option(args, "before", values.whole_number) if "before" in args else 0
    role = values.option(args, "role", values.one_of(*_ICONS)) if "role" in args else ""
    size = 200 if "json" in args else ENTRIES_SHOWN
    find, tool = args.value("find"), args.value("tool")
    found, older = caller.store.entries.page(
        thread.id, before or 2**62, size, find=find, tool=tool, role=role
    )
    lines = [_line(caller, entry, find) for entry in reversed(found)]
    if not lines:
        lines = ["Nothing matches here." if find or tool or role else "It is empty."]
    runs = caller.store.runs.log(job.id, RUNS_SHOWN) if job and not before else []
    log = [bold("Latest runs"), *(_run_line(caller, run) for run in runs)] if runs else []
    pages = [Choice("Newest", args.again(before="0"))] if before else []
    pages += [Choice("Older", args.again(before=str(older)))] if older else []
    data = [
        {
            "id": e.id,
            "role": e.role,
            "name": e.name,
            "at": e.at,
            "tokens": e.tokens,
            "text": shown_text(e),
        }
        for e in reversed(found)
    ]
    text = "\n\n".join(filter(None, [bold(f"History of {thread.name}"), *lines, "\n".join(log)]))
    return Result(text, data, pages=Paging(tuple(pages), f"--before {older}" if older else ""))


def _when(caller: Caller, at: float) -> str:
    return format_time(at // 60 * 60, caller.config.timezone, caller.store.now)


def _line(caller: Caller, entry: Entry, find: str) -> str:
    calls = " ".join(f"→ {call.name} {call.arguments}" for call in entry.detail.calls)
    said = _STAMP.sub("", shown_text(entry))
    text = for_chat(f"{said} {calls}") or "(silent)"
    start = max(text.casefold().find(find.casefold()) - 40, 0) if find else 0
    who = entry.name if entry.role == "tool" else entry.role
    heading = f"{who} · {_when(caller, entry.at)} · {count(entry.tokens, 'token')}"
    excerpt = "…" * bool(start) + shorten(text[start:], 140)
    return f"{_ICONS[entry.role]} {escape(heading)}\n{escape(excerpt)}"


def _run_line(caller: Caller, run: Run) -> str:
    outcome = run.outcome if run.state == "done" else f"{run.state}: {run.outcome}"
    return escape(f"{_when(caller, run.ended or 0)} · {shorten(for_chat(outcome), 80)}")


def _idle_thread(caller: Caller) -> Thread:
    thread = caller.thread
    caller.require_thread(thread)
    if caller.store.runs.begun_in(thread.id):
        raise Refusal(f"{thread.name} is in the middle of a turn. Wait for it, or end it.", "/stop")
    return thread


def clear(caller: Caller, args: Args) -> Result:
    store, thread = caller.store, _idle_thread(caller)
    if asked := confirm(
        caller, args, f"Clear the history of {bold(thread.name)}?", Invocation("/clear --yes")
    ):
        return asked
    thread.since = thread.cleared = store.entries.clear(thread.id)
    thread.summary = ""
    store.threads.save(thread)
    caller.audit(f"cleared the history of {thread.name}")
    return Result(f"The history of {bold(thread.name)} is cleared.", {"thread": thread.name})


def compact(caller: Caller, args: Args) -> Result:
    thread = _idle_thread(caller)
    job_options.require_model(caller)
    if not caller.store.entries.tokens_after(thread.id, thread.since):
        return Result("There is nothing new to summarize.")
    origin = msgspec.structs.replace(caller.origin, typed=True)
    return Result(
        run=wake(caller.store, thread, "compact", Wake("hand"), origin, priority=Priority.PERSON).id
    )


def compaction(caller: Caller, args: Args) -> Result:
    store, thread, typed = caller.store, caller.thread, args.words.get("TOKENS", "").lower()
    job_options.require_model(caller)
    if typed:
        require_rank(caller.origin, Rank.OWNER, "change settings")
        try:
            thread.threshold = None if typed == "default" else values.whole_number(typed)
        except Refusal as error:
            raise Refusal(error.cause, "/compaction 40k") from None
        if thread.threshold is not None and thread.threshold < LOWEST_THRESHOLD:
            raise Refusal(f"The least is {LOWEST_THRESHOLD:,} tokens.", "/compaction 40k")
        store.threads.save(thread)
        caller.audit(f"set the compaction of {thread.name} to {typed}")
    window = caller.models.window(
        caller.models.choose(model_of(caller.config, caller.chat, settings_of(store, thread)))
    )
    limit = threshold(window, thread.threshold)
    text = f"{bold(thread.name)} is summarized past {limit:,} tokens. The model reads {window:,}."
    return Result(text, {"thread": thread.name, "threshold": limit, "window": window})


def context(caller: Caller, args: Args) -> Result:
    """Measured on the request that their next message would make."""
    store, thread = caller.store, caller.thread
    job_options.require_model(caller)
    unsent = Run(
        kind="chat",
        chat=caller.chat.id,
        thread=thread.id,
        job=thread.job,
        wake=Wake("person"),
        origin=msgspec.structs.replace(caller.origin, typed=True),
        priority=Priority.PERSON,
        workspace="",
        created=store.now,
    )
    ctx = RunContext(caller.runtime, unsent, caller.calls)
    sizes = {
        name: tokens_in(text) for name, text in model_request.system_parts(ctx).items() if text
    }
    sizes["tools"] = tokens_in(msgspec.json.encode(model_request.empty_request(ctx).tools).decode())
    by_role = store.entries.tokens_after(thread.id, thread.since)
    sizes |= {
        "tool results" if role == "tool" else f"{role} messages": size for role, size in by_role
    }
    total, limit = sum(sizes.values()), model_request.threshold(ctx)
    lines = [f"{bar(size / total)} {size:,} {escape(name)}" for name, size in sizes.items()]
    heading = (
        f"{bold(f'Context of {thread.name}')}: about {total:,} tokens; summarized past {limit:,}."
    )
    return Result(
        "\n".join([heading, *lines]), {"tokens": sizes, "total": total, "threshold": limit}
    )
