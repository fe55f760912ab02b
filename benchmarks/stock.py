"""Fills a stopped bot's store with copies of the rows that it made itself."""

import contextlib
from collections.abc import Iterator

from msgspec.structs import replace

from adapters.app.wiring import open_store
from benchmarks.harness import Keepat
from bot.config import Config, Home
from bot.store.chats import Chat
from bot.store.jobs import Job
from bot.store.store import Store


@contextlib.contextmanager
def store_of(bot: Keepat) -> Iterator[Store]:
    config = Config(home=Home(bot.home, bot.home))
    with contextlib.closing(open_store(config)) as store, store.transaction():
        yield store


def job_named(store: Store, name: str) -> Job:
    return store.jobs.named(name, None)[0]


def new_chats(store: Store, number: int) -> list[Chat]:
    """People's private chats in Telegram."""
    addresses = (f"telegram:{100_000 + n}" for n in range(number))
    return [store.chats.add(Chat(address=address, private=True)) for address in addresses]


def copy_job(store: Store, job: Job, chat: Chat, number: int, next_at: float) -> Job:
    """With its thread, its schedule, its run log and its probes, whose URLs get the number."""
    name = f"{job.name}-{number}"
    thread = store.threads.add(replace(store.threads.get(job.thread), chat=chat.id, name=name))
    home = {"chat": chat.id, "thread": thread.id}
    copy = store.jobs.add(replace(job, ref=f"{job.id:02x}{number:06x}", name=name, **home))
    thread.job = copy.id
    store.threads.save(thread)
    for trigger in store.triggers.of(job.id):
        store.triggers.add(replace(trigger, job=copy.id, chat=chat.id, next_at=next_at))
    for run in store.runs.log(job.id, -1):
        store.runs.add(replace(run, job=copy.id, slot=None, **home))
    for probe in store.probes.of(job.id):
        twin = store.probes.add(replace(probe, job=copy.id, target=f"{probe.target}?{number}"))
        if snapshot := store.snapshots.find(probe.snapshot):
            twin.snapshot = store.snapshots.add(replace(snapshot, probe=twin.id)).id
            store.probes.save(twin)
    return copy


def add_history(store: Store, like: int, thread: int, number: int, *, summarized: bool) -> None:
    """Repeat the first question and answer of the thread `like`, to `number` entries."""
    names = [row[1] for row in store.execute("PRAGMA table_info(entries)")]
    copied = ", ".join(name for name in names if name not in ("id", "thread"))
    last = store.execute(
        f"""INSERT INTO entries (thread, {copied})
        WITH RECURSIVE turns(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM turns WHERE n < ?3 / 2),
        turn AS MATERIALIZED (SELECT * FROM entries WHERE thread = ?1 AND shown ORDER BY id LIMIT 2)
        SELECT ?2, {copied} FROM turns CROSS JOIN turn""",
        (like, thread, number),
    ).lastrowid
    if summarized:
        row = store.threads.get(thread)
        row.since, row.summary = last, "They talked about the weather."
        store.threads.save(row)
