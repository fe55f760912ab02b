"""Finds the job or thread that a person means, and pages through lists."""

from collections.abc import Callable, Sequence

from bot.commands import values
from bot.commands.records import Args, Caller, Paging
from bot.errors import Refusal, did_you_mean
from bot.markup import shorten
from bot.store import MAIN, Chat, Choice, Job, JobKind, Store, Thread

PAGE_SIZE = 20
JOB_KIND_BY_COMMAND: dict[str, JobKind] = {"loop": "loop", "goal": "goal"}
JOB_KIND_BY_COMMAND |= dict.fromkeys(("task", "timer", "cron", "watch", "remind"), "task")


def job_named(caller: Caller, word: str, kind: JobKind | None = None) -> Job:
    """Find a job by name, id or id prefix: in this chat, or else in any the caller can see."""
    jobs, word = caller.store.jobs, word.strip().lower().removeprefix("#")
    other_kind = None
    for chat in dict.fromkeys((caller.chat.id, caller.scope)):
        for found in (jobs.named(word, chat), jobs.with_ref(word, chat) if word else []):
            of_kind = [job for job in found if kind in (None, job.kind)]
            other_kind = other_kind or next((job for job in found if job.name == word), None)
            live = [job for job in of_kind if not job.ended] or of_kind[:1]
            if len(live) > 1:
                ids = ", ".join(f"{job.ref} ({job.name})" for job in live)
                raise Refusal(f"“{word}” could be any of these: {ids}. Use the id.")
            if live:
                return live[0]
    if other_kind:
        raise Refusal(f"{word} is a {other_kind.kind}, not a {kind}.", f"/job show {word}")
    known = jobs.live_names(caller.chat.id, "", 200)
    names = [name for name, job_kind in known if kind in (None, job_kind)]
    cause = f"There is no {kind or 'job'} named “{shorten(word, 40)}”."
    raise Refusal(cause + did_you_mean(word[:40], names), f"/{kind} list" if kind else "/status")


def job_of(caller: Caller, args: Args) -> Job:
    return job_named(caller, args.words["JOB"], JOB_KIND_BY_COMMAND.get(args.command))


def live_job(caller: Caller, word: str, kind: JobKind | None = None) -> Job:
    job = job_named(caller, word, kind)
    if job.ended:
        raise Refusal(f"{job.title} has ended ({job.why}), and cannot go on. Start a new one.")
    return job


def live_job_of(caller: Caller, args: Args) -> Job:
    return live_job(caller, args.words["JOB"], JOB_KIND_BY_COMMAND.get(args.command))


def loop_in_chat(caller: Caller, name: str, example: str) -> Job:
    """A loop of this chat that the caller may use. In `example`, {} stands for its name."""
    loop = live_job(caller, name, "loop")
    if loop.chat != caller.chat.id:
        raise Refusal(f"{loop.name} belongs to another chat.", example.format(loop.name))
    caller.require_job(loop)
    return loop


def thread_named(caller: Caller, word: str, kind: JobKind | None = None) -> Thread:
    """An empty word means the selected thread."""
    if not word:
        return caller.thread
    if word.lower() == MAIN:
        return caller.store.threads.of_chat(caller.chat.id)
    return caller.store.threads.get(job_named(caller, word, kind).thread)


def addressed(caller: Caller) -> Thread:
    """The selected thread. If that is main and idle, and the chat's only goal is this person's and
    active on a branch, that goal's thread instead."""
    goals = caller.store.jobs.live(caller.chat.id, "goal", 2)
    is_main = caller.thread.job is None and not caller.store.runs.begun_in(caller.thread.id)
    if is_main and len(goals) == 1 and goals[0].state == "active":
        thread = caller.store.threads.get(goals[0].thread)
        return (
            thread
            if thread.job == goals[0].id and caller.origin.who == goals[0].origin.who
            else caller.thread
        )
    return caller.thread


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


def page_of[*Keys, T](
    args: Args, fetch: Callable[[*Keys, int, int], Sequence[T]], *keys: *Keys, size: int = PAGE_SIZE
) -> tuple[Sequence[T], Paging]:
    """Fetch the page that --page names. `fetch` takes `keys`, a limit and an offset."""
    number = values.option(args, "page", values.positive_number) if "page" in args else 1
    size = 10_000 if "json" in args else size  # scripts get much larger pages
    found = fetch(*keys, size + 1, min(number - 1, 10**9) * size)
    has_more = len(found) > size
    moves = {"Previous": number > 1 and number - 1, "Next": has_more and number + 1}
    choices = [Choice(label, args.with_options(page=str(to))) for label, to in moves.items() if to]
    return found[:size], Paging(tuple(choices), f"--page {number + 1}" if has_more else "")
