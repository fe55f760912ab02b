"""Finds the job that a few words mean, such as "the daily brief" or "call mum"."""

import re
from typing import get_args

from bot.errors import Refusal
from bot.jobs.creation import FILLER
from bot.markup import shorten
from bot.store import Job, JobKind, Store
from scheduler import describe

JOBS_COMPARED = 500  # of each kind
NAMES_SHOWN = 12
STEM_SIZE = 6  # letters, so that "summary" finds "summarize"


def live_jobs(store: Store, chat: int, limit: int) -> list[Job]:
    """Up to `limit` of a chat's jobs. Tasks come last, as there may be thousands."""
    kinds = sorted(get_args(JobKind), key=lambda kind: kind == "task")
    return [job for kind in kinds for job in store.jobs.live(chat, kind, limit)][:limit]


def _stems(text: str) -> set[str]:
    return {word.rstrip("s")[:STEM_SIZE] for word in re.findall(r"[^\W_]+", text[:500].lower())}


def match_job(store: Store, chat: int, words: str, *, or_ended: bool = False) -> Job:
    """The job with that name or id, or else the only one whose name or prompt has the words."""
    name = "-".join(words.lower().removeprefix("#").split())
    exact = store.jobs.named(name, chat) or (store.jobs.with_ref(name, chat) if name[3:] else [])
    if exact and (or_ended or not exact[0].ended):
        return exact[0]
    live = live_jobs(store, chat, JOBS_COMPARED)
    wanted = _stems(" ".join(set(words.lower().split()) - FILLER)) - {"job", "one"}

    def has_words(job: Job) -> bool:
        own = _stems(f"{job.name} {job.label} {_period(store, job)} {job.prompt}")
        return wanted <= own | {stem[:size] for stem in own for size in range(4, STEM_SIZE)}

    found = [job for job in live if wanted and has_words(job)]
    if len(found) == 1:
        return found[0]
    names = ", ".join(job.name for job in (found or live)[:NAMES_SHOWN])
    if found:
        raise Refusal(f"“{shorten(words, 40)}” could be any of these: {names}. Give the name.")
    known = f"These are on: {names}." if live else "This chat has none."
    raise Refusal(f"There is no job like “{shorten(words, 40)}”. {known}")


def nearest_job(store: Store, chat: int, words: str) -> Job | None:
    """The only job whose name or prompt has any of the longer words."""
    wanted = {stem for stem in _stems(" ".join(set(words.lower().split()) - FILLER)) if stem[3:]}
    live = live_jobs(store, chat, JOBS_COMPARED)
    found = [job for job in live if wanted & _stems(f"{job.name} {job.prompt}")]
    return found[0] if len(found) == 1 else None


def _period(store: Store, job: Job) -> str:
    schedule = store.triggers.schedule(job)
    return describe(schedule) if schedule else ""
