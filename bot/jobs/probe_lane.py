"""Takes the looks that schedules ask for, apart from runs. Only a look with news becomes a run.

A look that finds nothing writes nothing of its own. Its job's next time and its counters are
deferred, and a crash that loses them only makes the look happen again.
"""

import asyncio
import contextlib
import logging
import random
from dataclasses import dataclass
from datetime import datetime
from functools import partial

from bot.chat_settings import zone_of
from bot.delivery.enqueue import invalidate_boards
from bot.engine.actions import Actions
from bot.engine.context import RunContext, Runtime
from bot.jobs import on_schedule
from bot.jobs.prompted.run import needs_model
from bot.jobs.recurring.settings import RecurringSettings
from bot.jobs.watch import probes
from bot.jobs.watch.assess import assess, save
from bot.jobs.watch.look import HostIsHeld, Look, look
from bot.jobs.watch.prepared import Prepared, PreparedLooks, is_heard
from bot.store import Chat, Job, Priority, Probe, Store, Trigger
from bot.store.database import StoreFailure
from bot.tools.context import ToolContext
from bot.tools.gate import NeedsApproval
from scheduler import Once, Schedule, local

log = logging.getLogger(__name__)

WRITE_AFTER_LOOKS, WRITE_AFTER_SECONDS = 500, 600  # whichever comes first
# A next time this far off is written at once. If a crash lost it, the look would seem missed.
RARE_SECONDS = 6 * 3600


@dataclass
class _Due:
    job: int
    trigger: int
    schedule: Schedule
    slot: str
    at: float  # the earliest time at which the look may start
    is_rare: bool


class ProbeLane:
    def __init__(self, runtime: Runtime, actions: Actions) -> None:
        self._runtime, self._store = runtime, runtime.store
        self._prepared = PreparedLooks(runtime, actions)
        self._waiting: dict[int, _Due] = {}  # by job: for its jitter, a Retry-After or /resume
        self._looking: dict[int, tuple[_Due, asyncio.Task[None]]] = {}
        self._deferred = 0  # ticks since the last write
        self._chats: set[int] = set()  # of those ticks
        self._write_at: float | None = None
        self._store.probes.stop_look = self._stop

    @property
    def is_busy(self) -> bool:
        return bool(self._looking)

    def tick(self, trigger: Trigger) -> None:
        """Handle a schedule that is due."""
        store = self._store
        has_probes = self._prepared.has(trigger.job) or store.probes.any_of(trigger.job)
        if isinstance(trigger.schedule, Once) or not has_probes:
            on_schedule.tick(self._runtime, trigger)
            return
        with store.triggers.deferring():
            on_schedule.tick(self._runtime, trigger, partial(self._queue, trigger))
        if trigger.job not in self._waiting and trigger.job not in self._looking:
            store.triggers.write_deferred([trigger.id])
        self._deferred += 1
        self._chats.add(trigger.chat)
        self._write_at = self._write_at or store.now + WRITE_AFTER_SECONDS

    def _queue(
        self, trigger: Trigger, store: Store, job: Job, schedule: Schedule, slot: str
    ) -> None:
        if job.id not in self._waiting and job.id not in self._looking:
            at = store.now + random.uniform(0, job.settings_as(RecurringSettings).jitter)
            is_rare = (trigger.next_at or 0) - store.now >= RARE_SECONDS
            self._waiting[job.id] = _Due(job.id, trigger.id, schedule, slot, at, is_rare)

    def start_due(self) -> float | None:
        """Start the looks that may start. Returns when to call this again, at the latest."""
        store, now = self._store, self._store.now
        if self._deferred >= WRITE_AFTER_LOOKS or (self._write_at and self._write_at <= now):
            self.write_deferred()
        if not self._waiting or store.paused:
            return self._write_at
        for due in [each for each in self._waiting.values() if each.at <= now]:
            del self._waiting[due.job]
            if (job := store.jobs.readable(due.job)) and job.state == "active":
                self._start(due, job)
        times = (self._write_at, *(each.at for each in self._waiting.values()))
        return min(filter(None, times), default=None)

    def write_deferred(self) -> None:
        store = self._store
        with self._prepared.unaffected():
            for table in (store.jobs, store.triggers, store.probes):
                table.write_deferred()
            for chat in self._chats:
                invalidate_boards(store, chat)
        self._deferred, self._write_at, self._chats = 0, None, set()

    def _start(self, due: _Due, job: Job) -> None:
        if not (prepared := self._prepared.take(job)):
            return
        may_pass = not (due.is_rare or prepared.is_heard or self._needs_model(job))
        now = local(self._store.now, zone_of(self._runtime.config, job.settings))
        task = asyncio.create_task(self._look(due, prepared, now, may_pass))
        self._looking[job.id] = due, task
        task.add_done_callback(partial(self._forget, job.id))

    def _needs_model(self, job: Job) -> bool:
        return job.settings.takes_prompt and needs_model(self._store, self._runtime.config, job)

    async def _look(self, due: _Due, prepared: Prepared, now: datetime, may_pass: bool) -> None:
        """With `may_pass`, looks that find all as it was are only counted."""
        store, pinned = self._store, prepared.pinned
        looks = [self._look_at(prepared.chat, *each) for each in prepared.contexts(now)]
        results = [await looks[0]] if len(looks) == 1 else await asyncio.gather(*looks)
        if held := [each.until for each in results if isinstance(each, HostIsHeld)]:
            due.at, self._waiting[due.job] = max(held), due
            return
        pairs = zip((probe for probe, _ in pinned), results, strict=True)
        found = {probe.id: result for probe, result in pairs if isinstance(result, Look)}
        if may_pass and all(self._is_as_before(probe, found.get(probe.id)) for probe, _ in pinned):
            store.jobs.saved_lately[due.job] += 1
            self._prepared.keep(due.job, prepared)
            return
        with contextlib.suppress(StoreFailure):
            await store.commit(partial(self._settle, due, found))

    async def _look_at(self, chat: Chat, probe: Probe, ctx: ToolContext) -> Look | Exception:
        try:
            return await look(self._runtime, chat, ctx, probe, False)
        except Exception as error:
            if not isinstance(error, HostIsHeld | NeedsApproval):
                log.exception("A look at probe %d broke", probe.id)
            return error

    def _is_as_before(self, probe: Probe, found: Look | None) -> bool:
        if not found or found.content is not None:
            return False
        return assess(probe, found.finding, self._store.now).is_as_before

    def _settle(self, due: _Due, found: dict[int, Look]) -> None:
        """A probe that is not in `found` is left to a run, which can ask for approval or fail."""
        store = self._store
        if not ((job := store.jobs.find(due.job)) and job.state == "active"):
            return
        pinned = store.probes.of(job.id)
        findings = {it.id: found[it.id].stored(store, it) for it in pinned if it.id in found}
        assessed = [assess(it, findings[it.id], store.now) for it in pinned if it.id in findings]
        wakes_model = job.settings.takes_prompt and probes.wakes_model(assessed)
        is_slow = len(findings) < len(pinned) or wakes_model or self._needs_model(job)
        if not (is_slow or is_heard(store, job)) and all(each.is_quiet for each in assessed):
            for each in assessed:
                save(store, each)
            store.jobs.saved_lately[job.id] += 1
            if not due.is_rare:
                return
        elif run := on_schedule.start(store, job, due.schedule, due.slot):
            run.due, run.priority = None, run.priority if is_slow else Priority.INSTANT
            ctx = RunContext(self._runtime, run)
            for number, finding in findings.items():
                probes.record(ctx, number, finding)
            store.runs.save(run)
        store.triggers.write_deferred([due.trigger])

    def _forget(self, job: int, task: asyncio.Task[None]) -> None:
        del self._looking[job]
        if not task.cancelled() and (error := task.exception()):
            log.error("A look of job %d broke", job, exc_info=error)
        if job in self._waiting:
            self._store.on_commit()

    def _stop(self, job: int) -> bool:
        self._waiting.pop(job, None)
        return job in self._looking and self._looking[job][1].cancel()

    async def aclose(self) -> None:
        """The looks that were not finished are still due at the next start."""
        unfinished = [*self._waiting.values(), *(due for due, _ in self._looking.values())]
        tasks = [task for _, task in self._looking.values()]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        for due in unfinished:
            self._store.triggers.drop_deferred(due.trigger)
        self._chats.clear()
        with contextlib.suppress(StoreFailure), self._store.transaction():
            self.write_deferred()
