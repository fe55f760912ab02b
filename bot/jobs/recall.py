"""The `jobs` and `search_history` tools, with which the agent sees its jobs and its past."""

import re
from functools import reduce
from itertools import zip_longest
from operator import or_

from bot.agent.context import without_time
from bot.authority import Exposure
from bot.engine.context import RunContext
from bot.jobs import cards
from bot.jobs.finding import live_jobs, match_job
from bot.markup import dollars, plain, shorten
from bot.store import MAIN, Entry, Job, search
from bot.store.long_reads import long_read
from bot.tools.tool import Outcome
from scheduler import Once, format_minute

JOBS_LISTED = 40
RUNS_LISTED = 5
MATCHES_LISTED = 8
WORDS_SEARCHED = 8
EXCERPT_SIZE = 400


def jobs(ctx: RunContext, name: str = "") -> Outcome:
    """List the existing reminders and jobs. It creates nothing. With a `name`, show what that one
    did and cost."""
    if name.strip().lower() not in ("", "all"):
        return _details(ctx, match_job(ctx.store, ctx.chat.id, name, or_ended=True))
    found = live_jobs(ctx.store, ctx.chat.id, JOBS_LISTED)
    if not found:
        return Outcome(remark="This chat has no reminders or other jobs.")
    left_out = ctx.store.jobs.live_count(ctx.chat.id) - len(found)
    remark = f"There are {left_out} more. Give words of one as `name`." if left_out else ""
    exposure = reduce(or_, (job.origin.exposure for job in found), Exposure.PRIVATE)
    return Outcome("\n".join(_job_line(ctx, job) for job in found), remark, exposure=exposure)


def _time(ctx: RunContext, at: float) -> str:
    return format_minute(at, ctx.config.timezone, ctx.store.now)


def _job_line(ctx: RunContext, job: Job) -> str:
    info = cards.info(ctx.store, ctx.config, job)
    is_once = isinstance(ctx.store.triggers.schedule(job), Once)
    facts = (
        job.label,
        job.state != "active" and job.state,
        info.schedule,
        not is_once and info.next_run and f"next {_time(ctx, info.next_run.timestamp())}",
        job.tokens and f"cost {dollars(job.usd)}",
        job.last_error and "failing",
    )
    known = ", ".join(fact for fact in facts if fact and isinstance(fact, str))
    return f"- {job.name} ({known}){job.prompt and ': '}{shorten(job.prompt, 100)}"


def _details(ctx: RunContext, job: Job) -> Outcome:
    card = cards.job_card(ctx.store, ctx.config, ctx.chat, job.id)
    runs = [
        f"- {_time(ctx, run.ended or 0)}, {run.state}, {dollars(run.usd)}: "
        + shorten(run.outcome, EXCERPT_SIZE)
        for run in ctx.store.runs.log(job.id, RUNS_LISTED)
    ]
    lines = [plain(card.post.text) if card else "", "Latest runs:" if runs else "", *runs]
    return Outcome("\n".join(filter(None, lines)), exposure=Exposure.BOTH)


def search_history(ctx: RunContext, query: str) -> Outcome:
    """Search all that was ever said or reported in this chat, for a few words."""
    words = list(dict.fromkeys(re.findall(r"\w+", query.casefold())))
    words = sorted(words, key=len, reverse=True)[:WORDS_SEARCHED]
    found, remark = _said_before(ctx, words), ""
    if not found and len(words) > 1:
        # The rarest words say most about what is wanted.
        each = sorted((_said_before(ctx, [word]) for word in words if len(word) > 2), key=len)
        found = [entry for row in zip_longest(*each) for entry in row if entry]
        found.sort(key=lambda entry: -sum(word in entry.text.casefold() for word in words))
        remark = "Nothing holds all the words. These hold some."
    distinct = list({entry.text: entry for entry in found}.values())[:MATCHES_LISTED]
    if not distinct:
        return Outcome(remark="Nothing in this chat's history holds those words.")
    lines = (_entry_line(ctx, entry, words) for entry in sorted(distinct, key=lambda e: e.id))
    return Outcome("\n".join(lines), remark, exposure=Exposure.BOTH)


def _said_before(ctx: RunContext, words: list[str]) -> list[Entry]:
    read = long_read(ctx.store, ctx.calls)
    found = search.in_chat(ctx.store.entries, read, ctx.chat.id, words, MATCHES_LISTED * 4)
    return [entry for entry in found if entry.run != ctx.run.id]


def _entry_line(ctx: RunContext, entry: Entry, words: list[str]) -> str:
    thread, said = ctx.store.threads.get(entry.thread).name, without_time(entry.text)
    text = said.casefold()
    first = min((text.find(word) for word in words if word in text), default=0)
    start = max(first - EXCERPT_SIZE // 3, 0)
    who = ("person" if entry.role == "user" else "you") + (f" in {thread}" * (thread != MAIN))
    excerpt = "…" * bool(start) + shorten(said[start:], EXCERPT_SIZE)
    return f"- {_time(ctx, entry.at)}, {who}: {excerpt}"
