"""Finds the job or thread that a person means, and pages through lists."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from bot.commands import values
from bot.commands.forms import Args, Caller, Paging
from bot.errors import Refusal, did_you_mean
from bot.markup import shorten
from bot.store import MAIN, Chat, Choice, Job, JobKind, Store, Thread

T = TypeVar("T")

PAGE = 20
KINDS: dict[str, JobKind] = dict.fromkeys(("task", "timer", "cron", "watch", "remind"), "task")
KINDS |= {"loop": "loop", "goal": "goal"}


def job_named(caller: Caller, word: str, kind: JobKind | None = None) -> Job:
    """By name, id or unique id prefix: in this chat, or else in any that they can see."""
    jobs, word = caller.store.jobs, word.strip().lower().removeprefix("#")
    other_kind = None
    for chat in dict.fromkeys((caller.chat.id, caller.scope)):
        for found in (jobs.named(word, chat), jobs.with_ref(word, chat) if word else []):
            fitting = [job for job in found if kind in (None, job.kind)]
            other_kind = other_kind or next((job for job in found if job.name == word), None)
            live = [job for job in fitting if not job.ended] or fitting[:1]
            if len(live) > 1:
                ids = ", ".join(f"{job.ref} ({job.name})" for job in live)
                raise Refusal(f"“{word}” could be any of these: {ids}. Use the id.")
            if live:
                return live[0]
    if other_kind:
        cause = f"{word} is a {other_kind.kind}, not a {kind}."
        raise Refusal(cause, f"/job show {word}")
    names = [name for name, its in jobs.live_names(caller.chat.id, "", 200) if kind in (None, its)]
    cause = f"There is no {kind or 'job'} named “{shorten(word, 40)}”."
    raise Refusal(cause + did_you_mean(word[:40], names), f"/{kind} list" if kind else "/status")


def job_of(caller: Caller, args: Args) -> Job:
    return job_named(caller, args.words["JOB"], KINDS.get(args.command))


def live_job(caller: Caller, word: str, kind: JobKind | None = None) -> Job:
    job = job_named(caller, word, kind)
    if job.ended:
        raise Refusal(f"{job.title} has ended ({job.why}), and cannot go on. Start a new one.")
    return job


def live_job_of(caller: Caller, args: Args) -> Job:
    return live_job(caller, args.words["JOB"], KINDS.get(args.command))


def thread_named(caller: Caller, word: str, kind: JobKind | None = None) -> Thread:
    """The selected one, if there is no word."""
    if not word:
        return caller.thread
    if word.lower() == MAIN:
        return caller.store.threads.of_chat(caller.chat.id)
    return caller.store.threads.get(job_named(caller, word, kind).thread)


def _selection_key(chat: Chat, who: str) -> str:
    return f"selected:{chat.id}:{'' if chat.private else who}"


def selected(store: Store, chat: Chat, who: str) -> Thread:
    loop = store.jobs.find(int(store.get_setting(_selection_key(chat, who)) or 0))
    if loop and not loop.ended:
        return store.threads.get(loop.thread)
    return store.threads.of_chat(chat.id)


def select(caller: Caller, loop: Job | None) -> None:
    key = _selection_key(caller.chat, caller.origin.who)
    caller.store.set_setting(key, str(loop.id) if loop else "")


def page_of(
    args: Args, fetch: Callable[[int, int], Sequence[T]], size: int = PAGE
) -> tuple[Sequence[T], Paging]:
    """One page of a list. `fetch` takes a limit and an offset. With --json a page is 10,000."""
    number = values.option(args, "page", values.positive_number) if "page" in args else 1
    size = 10_000 if "json" in args else size
    found = fetch(size + 1, min(number - 1, 10**9) * size)
    moves = {"Previous": number > 1 and number - 1, "Next": len(found) > size and number + 1}
    choices = tuple(Choice(label, args.again(page=str(to))) for label, to in moves.items() if to)
    return found[:size], Paging(choices, f"--page {number + 1}" if len(found) > size else "")
