"""Makes a checkpoint around each step that may write, and records what its run has changed."""

import asyncio
import copy
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bot.authority import Authority, Need, Origin, Trust
from bot.chat import Button, Post
from bot.delivery.enqueue import post
from bot.engine.context import RunContext, Runtime
from bot.errors import Refusal
from bot.markup import code, count, escape, shorten
from bot.store import Changeset, Store
from bot.tools.gate import NeedsApproval, Writes
from bot.workspace.checkpoint.checkpoints import Report
from bot.workspace.checkpoint.records import Author
from bot.workspace.checkpoint.steps import Step

NAMES_SHOWN = 5
_UNPROTECTED = "change files that /undo cannot take back. You are asked only once for this folder"


@dataclass
class WriteSpan:
    """A time, by the machine's own clock, during which a run may have changed files."""

    workspace: Path
    thread: int
    origin: Origin
    began: float = 0
    ended: float | None = None


class StepWriter:
    """For one step of a run: `begin` precedes its first change, and `end` follows its last."""

    def __init__(
        self, ctx: RunContext, key: str, approved: list[Need], spans: deque[WriteSpan]
    ) -> None:
        self._runtime, self._store, self._workspace = ctx.runtime, ctx.store, ctx.workspace
        self._run, self._key = ctx.run.id, key
        self._is_waived = any(need.action == _UNPROTECTED for need in approved)
        self._step: Step | None = None
        self._changeset: Changeset | None = None
        self._spans = spans
        self._span = WriteSpan(ctx.workspace.path, ctx.run.thread, ctx.caused_origin)

    async def begin(self, writes: Writes | None) -> None:
        checkpoints, waiver = self._workspace.checkpoints, f"unprotected:{self._workspace.path}"
        saved = await checkpoints.save(writes.paths) if writes and not self._step else None
        if saved and saved.problem and not (self._is_waived or self._store.get_setting(waiver)):
            detail = f"{self._workspace.path}\n{saved.problem}"
            raise NeedsApproval(Need(None, _UNPROTECTED, detail))
        with self._store.transaction():
            ctx = RunContext(self._runtime, self._store.runs.get(self._run))
            if ctx.run.state != "running":
                raise asyncio.CancelledError
            ctx.run.started_step = self._key
            self._store.runs.save(ctx.run)
            if self._is_waived:
                self._store.set_setting(waiver, "approved")
            if not self._span.began:
                self._span.began = time.time()
                self._spans.append(self._span)
            if writes and saved:
                self._changeset = _mark_pending(ctx, saved.mark, writes)
                author = Author(ctx.run.id, ctx.run.job or 0, _trust_of(ctx, writes))
                self._step = checkpoints.begin(author, writes.paths, writes.command)
        await self._store.synced()

    def go_on_in_background(self) -> StepWriter:
        """A writer for the process that this step leaves running."""
        later = copy.copy(self)
        later._span = copy.copy(self._span)
        later._step = self._step and self._workspace.checkpoints.begin(
            self._step.author, None, self._step.command, is_background=True
        )
        return later

    async def end(self) -> Report | None:
        """None if the step did not begin to write."""
        try:
            return await self._workspace.checkpoints.end(self._step) if self._step else None
        finally:
            self._span.ended = time.time()

    def record(self, report: Report | None) -> None:
        if report and self._changeset:
            if report.changed and not self._store.changesets.of_run(self._run):
                self._store.changesets.add(self._changeset)
            _record(self._store, self._run, report, self._store.now)


def _trust_of(ctx: RunContext, writes: Writes) -> Trust:
    if not (writes.confined or writes.copies_unseen) or (
        writes.confined and ctx.authority is Authority.YOLO
    ):
        return Trust.FULL
    return min(ctx.caused_origin.rank.trust, Trust.SANDBOXED)


def _mark_pending(ctx: RunContext, mark: int, writes: Writes) -> Changeset:
    changesets = ctx.store.changesets
    row = changesets.of_run(ctx.run.id) or changesets.add(new_changeset(ctx, mark))
    row.pending, row.at = True, ctx.store.now
    row.unconfined |= bool(writes.command) and not writes.confined
    changesets.save(row)
    return row


def new_changeset(ctx: RunContext, mark: int) -> Changeset:
    run, job = ctx.run, ctx.optional_job
    asked = f"the turn on “{shorten(run.wake.text, 50)}”" if run.wake.text else "a turn"
    return Changeset(
        run=run.id,
        chat=run.chat,
        job=run.job,
        title=f"a run of {job.title}" if job and run.wake.by != "person" else asked,
        workspace=str(ctx.workspace.path),
        authority=ctx.authority,
        since=mark,
        at=ctx.store.now,
    )


def _record(store: Store, run: int, report: Report, at: float = 0) -> None:
    """Store what a run has changed, once one of its steps has ended. After a crash the time of
    that is not known, and the run must keep its place before those that followed it."""
    if not (row := store.changesets.of_run(run)):
        return
    if not report.changed:
        store.changesets.remove(row)
        return
    row.pending, row.changed, row.at = False, True, at or row.at
    row.deleted = report.deleted if len(report.deleted) > row.announced else ()
    store.changesets.save(row)
    if not (found := store.runs.readable(run)) or found.ended is not None:
        announce_deletions(store, run)


def announce_deletions(store: Store, run: int, *, urgent: bool = False) -> None:
    if not (row := store.changesets.of_run(run)) or not row.deleted or row.pending:
        return
    names, more = ", ".join(map(code, row.deleted[:NAMES_SHOWN])), len(row.deleted) - NAMES_SHOWN
    who = job.title if (job := store.jobs.readable(row.job)) else "This turn"
    noun = "item" if any(name.endswith("/") for name in row.deleted) else "file"
    text = f"🗑 {escape(who)} deleted {count(len(row.deleted), noun)}: {names}"
    text += f" and {more:,} more" if more > 0 else ""
    notice = Post(text, (Button("Undo", f"/undo {row.id}"),), silent=True)
    post(store, row.chat, notice, run=run, urgent=urgent)
    row.announced, row.deleted = len(row.deleted), ()
    store.changesets.save(row)


async def settle(runtime: Runtime, rows: list[Changeset]) -> None:
    """After a crash, find out what the steps that it cut off had changed."""
    for row in rows:
        report = Report(changed=True)
        with suppress(Refusal):
            report = await runtime.workspaces.at(row.workspace).checkpoints.report(row.run)
        await runtime.store.commit(partial(_record_unless_writing, runtime.store, row.run, report))


def _record_unless_writing(store: Store, run: int, report: Report) -> None:
    """The run may have gone on to another step meanwhile, which will then record for both."""
    found = store.runs.readable(run)
    if not (found and found.state == "running" and found.started_step):
        _record(store, run, report)
