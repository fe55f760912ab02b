"""What a job's scheduled look needs from the store, which is kept for as long as all is quiet."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime

from msgspec import Struct

from bot.chat_settings import workspace_of
from bot.engine.actions import Actions
from bot.engine.context import Runtime
from bot.jobs.watch import first_probe
from bot.store import Chat, Job, Probe, Store
from bot.tools.context import ToolContext, ToolServices
from bot.tools.gate import Gate
from bot.workspace.workspace import Workspace

MAX_KEPT = 256


class Prepared(Struct, frozen=True):
    chat: Chat
    pinned: list[tuple[Probe, Gate]]
    workspace: Workspace
    services: ToolServices
    is_heard: bool
    as_of: object

    def contexts(self, now: datetime) -> Iterator[tuple[Probe, ToolContext]]:
        for probe, gate in self.pinned:
            yield probe, ToolContext(self.services, self.workspace, gate, now=now)


def is_heard(store: Store, job: Job) -> bool:
    """Whether a tick with no news still matters: it ends a row of failures, or is an event."""
    return bool(job.failures or store.triggers.listening("timer", job.chat))


class PreparedLooks:
    """Any write to the store, and any change of the config, outdates all that is kept."""

    def __init__(self, runtime: Runtime, actions: Actions) -> None:
        """Looks use the `services` of `actions`, which a reload of the config replaces."""
        self._runtime, self._actions = runtime, actions
        self._kept: dict[int, Prepared] = {}
        self._harmless = 0  # how much of the store's version is from writes that outdate nothing

    def has(self, job: int) -> bool:
        return job in self._kept and self._kept[job].as_of == self._state()

    def take(self, job: Job) -> Prepared | None:
        """None if the job cannot be looked at now."""
        return self._kept.pop(job.id) if self.has(job.id) else self._prepare(job)

    def keep(self, job: int, prepared: Prepared) -> None:
        """Only after a look that changed nothing, not even a deferred value."""
        self._kept[job] = prepared
        if len(self._kept) > MAX_KEPT:
            del self._kept[next(iter(self._kept))]

    @contextmanager
    def unaffected(self) -> Iterator[None]:
        """For writing deferred values, which the kept rows already show."""
        before = self._runtime.store.version
        yield
        self._harmless += self._runtime.store.version - before

    def _state(self) -> object:
        return self._runtime.store.version - self._harmless, self._actions.services

    def _prepare(self, job: Job) -> Prepared | None:
        store, runtime = self._runtime.store, self._runtime
        self._kept.pop(job.id, None)
        pinned = store.probes.of(job.id)
        is_new = any(probe.snapshot is None for probe in pinned)
        if is_new and any(run.kind == first_probe.KIND for run in store.runs.open_of(job.id)):
            return None
        if not (chat := store.chats.readable(job.chat)):
            return None
        grants = [
            row.what for who in job.grant_holders for row in store.grants.held_by(chat.id, who)
        ]
        workspace = runtime.workspaces.at(workspace_of(runtime.config, chat, job.settings))
        pairs = [(probe, Gate(job.authority, grants, probe.rules.approved)) for probe in pinned]
        services = self._actions.services
        return Prepared(chat, pairs, workspace, services, is_heard(store, job), self._state())
