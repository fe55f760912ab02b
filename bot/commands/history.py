"""/history, /clear, /compact, /compaction and /context: show and shorten a thread's history."""

import msgspec
from msgspec.structs import replace

from bot.agent.compaction import threshold
from bot.agent.context import shown_text, tokens_in, without_time
from bot.authority import Exposure
from bot.chat_settings import settings_of
from bot.commands import confirm, lookup, values
from bot.commands.records import Args, Caller, Paging, Result
from bot.engine import model_request
from bot.engine.context import RunContext
from bot.engine.queue import wake
from bot.engine.system_prompt import system_parts
from bot.errors import Refusal
from bot.markup import bar, bold, count, escape, shorten
from bot.sanitize import for_chat
from bot.store import MAIN, Choice, Entry, Job, Priority, Run, Thread, Wake, search
from bot.store.long_reads import long_read
from scheduler import format_minute

ENTRIES_SHOWN = 10
RUNS_SHOWN = 5
LOWEST_THRESHOLD = 2000
_ICONS = {"user": "👤", "assistant": "🤖", "tool": "🔧"}


def history(caller: Caller, args: Args) -> Result:
    name, words = args.words.get("JOB", ""), args.options.get("find", [])
    # A job's name may follow the one word of `--find`. Any other word is searched for.
    if not name and len(words) == 2 and _names_thread(caller, words[1]):
        name, args.options["find"] = words[1], words[:1]
    elif name and words and args.invocation.from_cli and not _names_thread(caller, name):
        name, args.options["find"] = "", [*words, name]
    job = lookup.job_named(caller, name) if name and name.lower() != MAIN else None
    return page(caller, args, lookup.thread_named(caller, name), job)


def _names_thread(caller: Caller, word: str) -> bool:
    jobs, word = caller.store.jobs, word.lower()
    is_id = len(word) > 5 and jobs.with_ref(word, caller.scope)
    return word == MAIN or bool(is_id or jobs.named(word, caller.scope))


def page(caller: Caller, args: Args, thread: Thread, job: Job | None = None) -> Result:
    before = values.option(args, "before", values.whole_number) if "before" in args else 0
    role = values.option(args, "role", values.one_of(*_ICONS)) if "role" in args else ""
    size = 200 if "json" in args else ENTRIES_SHOWN
    find, tool = " ".join(args.options.get("find", ())), args.value("tool")
    entries, read = caller.store.entries, long_read(caller.store, caller.calls)
    found, older = search.page(entries, read, thread, before, size, find=find, tool=tool, role=role)
    lines = [_line(caller, entry, find) for entry in reversed(found)]
    runs = caller.store.runs.log(job.id, RUNS_SHOWN) if job and not before else []
    if not lines and (find or tool or role):
        lines = ["Nothing matches here."]
    elif not lines:
        lines = ["It is empty, apart from its runs." if runs else "It is empty."]
    log = [bold("Latest runs"), *(_run_line(caller, run) for run in runs)] if runs else []
    pages = [Choice("Newest", args.with_options(before="0"))] if before else []
    pages += [Choice("Older", args.with_options(before=str(older)))] if older else []
    data = [_entry_data(entry) for entry in reversed(found)]
    text = "\n\n".join(filter(None, [bold(f"History of {thread.name}"), *lines, "\n".join(log)]))
    return Result(text, data, pages=Paging(tuple(pages), f"--before {older}" if older else ""))


def _entry_data(entry: Entry) -> dict[str, object]:
    heading = {"id": entry.id, "role": entry.role, "name": entry.name, "at": entry.at}
    return heading | {"tokens": entry.tokens, "text": shown_text(entry, for_model=False)}


def shown_time(caller: Caller, at: float) -> str:
    return format_minute(at, caller.config.timezone, caller.store.now)


def _line(caller: Caller, entry: Entry, find: str) -> str:
    calls = " ".join(f"→ {call.name} {call.arguments}" for call in entry.detail.calls)
    body = without_time(shown_text(entry))
    text = for_chat(f"{body} {calls}") or "(silent)"
    start = max(text.casefold().find(find.casefold()) - 40, 0) if find else 0
    who = entry.name if entry.role == "tool" else entry.role
    heading = f"{who} · {shown_time(caller, entry.at)} · {count(entry.tokens, 'token')}"
    excerpt = "…" * bool(start) + shorten(text[start:], 140)
    return f"{_ICONS[entry.role]} {escape(heading)}\n{escape(excerpt)}"


def _run_line(caller: Caller, run: Run) -> str:
    outcome = run.outcome if run.state == "done" else f"{run.state}: {run.outcome}"
    return escape(f"{shown_time(caller, run.ended or 0)} · {shorten(for_chat(outcome), 80)}")


def _idle_thread(caller: Caller, name: str = "") -> Thread:
    thread = lookup.thread_named(caller, name, "loop")
    caller.require_thread(thread)
    if caller.store.runs.begun_in(thread.id):
        raise Refusal(f"{thread.name} is in the middle of a turn. Wait for it, or end it.", "/stop")
    return thread


def clear(caller: Caller, args: Args) -> Result:
    store, thread = caller.store, _idle_thread(caller, args.words.get("JOB", ""))
    line = f"/loop clear {args.words['JOB']} --yes" if "JOB" in args.words else "/clear --yes"
    question = f"Clear the history of {bold(thread.name)}?"
    if asked := confirm.ask(caller, args, question, line):
        return asked
    thread.since = thread.cleared = store.entries.clear(thread.id)
    thread.summary, thread.exposure = "", Exposure.NONE
    store.threads.save(thread)
    caller.audit(f"cleared the history of {thread.name}")
    return Result(f"The history of {bold(thread.name)} is cleared.", {"thread": thread.name})


def compact(caller: Caller, args: Args) -> Result:
    thread = _idle_thread(caller)
    caller.require_model()
    if not caller.store.entries.tokens_after(thread.id, thread.since):
        return Result("There is nothing new to summarize.")
    origin = replace(caller.origin, typed=True)
    run = wake(caller.store, thread, "compact", Wake("hand"), origin, priority=Priority.PERSON)
    return Result(run=run.id)


def compaction(caller: Caller, args: Args) -> Result:
    store, thread, typed = caller.store, caller.thread, args.words.get("TOKENS", "").lower()
    caller.require_model()
    if typed:
        caller.require_owner("change settings")
        with values.example_on_error("/compaction 40k"):
            thread.threshold = None if typed == "default" else values.whole_number(typed)
            if thread.threshold is not None and thread.threshold < LOWEST_THRESHOLD:
                raise Refusal(f"The least is {LOWEST_THRESHOLD:,} tokens.")
        store.threads.save(thread)
        caller.audit(f"set the compaction of {thread.name} to {typed}")
    window = caller.runtime.models.window(caller.model(settings_of(store, thread)))
    limit = threshold(window, thread.threshold)
    text = f"{bold(thread.name)} is summarized past {limit:,} tokens. The model reads {window:,}."
    return Result(text, {"thread": thread.name, "threshold": limit, "window": window})


def context(caller: Caller, args: Args) -> Result:
    """Measure the request that the person's next message would make."""
    store, thread = caller.store, caller.thread
    caller.require_model()
    unsent = Run(
        kind="chat",
        chat=caller.chat.id,
        thread=thread.id,
        job=thread.job,
        wake=Wake("person"),
        origin=replace(caller.origin, typed=True),
        priority=Priority.PERSON,
        workspace="",
        created=store.now,
    )
    ctx = RunContext(caller.runtime, unsent, caller.calls)
    parts = system_parts(ctx)
    sizes = {name: tokens_in(text) for name, text in parts.items() if text}
    sizes["tools"] = tokens_in(msgspec.json.encode(model_request.empty_request(ctx).tools).decode())
    for role, size in store.entries.tokens_after(thread.id, thread.since):
        sizes["tool results" if role == "tool" else f"{role} messages"] = size
    total, limit = sum(sizes.values()), model_request.threshold(ctx)
    title = bold(f"Context of {thread.name}")
    lines = [f"{title}: about {total:,} tokens; summarized past {limit:,}."]
    lines += [f"{bar(size / total)} {size:,} {escape(name)}" for name, size in sizes.items()]
    return Result("\n".join(lines), {"tokens": sizes, "total": total, "threshold": limit})
