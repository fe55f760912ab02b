"""A run with all that surrounds it, and what a kind of run has to supply."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec

from bot.agent.context import tokens_in
from bot.agent.steps import Step
from bot.agent.turn import Journal
from bot.authority import Authority, Grant, Origin, Rank
from bot.chat import Post
from bot.chat_settings import authority_of, model_of
from bot.config import ModelConfig
from bot.delivery.enqueue import post, warn
from bot.engine.desk import Desk
from bot.engine.events import Event, emit
from bot.store.jobs import Job, Rules
from bot.store.runs import Detail, Entry, Priority, Role, Run
from bot.tools.tool import Tool


class RunContext:
    """Good for one transaction."""

    def __init__(self, desk: Desk, run: Run) -> None:
        self.desk = desk
        self.run = run
        self.kind = desk.kinds[run.kind]
        self.chat = desk.store.chats.get(run.chat)
        self.thread = desk.store.threads.get(run.thread)
        self.owner = desk.store.jobs.find(run.job)  # the job, for code that may have none
        self.rules = self.owner.rules if self.owner else Rules()
        self.workspace = Path(run.workspace)

    @property
    def job(self) -> Job:
        if self.owner is None:
            raise LookupError(f"a run of kind {self.run.kind} needs a job")
        return self.owner

    @cached_property
    def journal(self) -> Journal:
        return Journal(self.desk.store.entries.journal(self.run.id))

    @property
    def authority(self) -> Authority:
        given = self.owner.authority if self.owner else authority_of(self.desk, self.chat)
        return given.at_most(self.run.origin.ceiling)

    @property
    def grants(self) -> list[Grant]:
        if self.run.origin.rank <= Rank.MEMBER:
            return []
        holders = self.kind.grant_holders(self.owner)
        return [
            row.what for job in holders for row in self.desk.store.grants.held_by(self.chat.id, job)
        ]

    @property
    def model(self) -> ModelConfig:
        return self.desk.models.choose(model_of(self.desk, self.chat, self.rules))

    @property
    def onward(self) -> Origin:
        """The origin of whatever this run causes."""
        origin = self.run.origin
        rank = min(origin.rank, self.owner.origin.rank) if self.owner else origin.rank
        return msgspec.structs.replace(origin, rank=rank, ceiling=self.authority, typed=False)

    @property
    def starter(self) -> Origin:
        """The person behind the run, or else behind its job."""
        return self.owner.origin if self.owner and not self.run.origin.who else self.run.origin

    @property
    def is_awaited(self) -> bool:
        return self.run.priority is Priority.PERSON

    def record(self, role: Role, text: str, key: str = "", name: str = "", **detail: Any) -> Entry:
        journal, text = self.journal, self.desk.clean(text)
        detail["changed"] = bool(key) and key == self.run.started_step
        entry = Entry(
            thread=self.thread.id,
            run=self.run.id,
            role=role,
            key=key,
            name=name,
            shown=role != "aside",
            at=self.desk.now,
            text=text,
            detail=Detail(**detail),
        )
        extras = entry.detail.remark + "".join(call.arguments for call in entry.detail.calls)
        entry.tokens = tokens_in(text + extras) + 4
        journal.append(self.desk.store.entries.add(entry))
        self.run.recoveries, self.run.started_step = 0, ""
        return entry

    def post(self, content: Post | str, *, needs_person: bool = False) -> None:
        """Say something in the chat. A reply to it reaches this thread."""
        content = Post(content) if isinstance(content, str) else content
        post(
            self.desk,
            self.chat.id,
            msgspec.structs.replace(content, thread=self.thread.name),
            thread=self.thread.id,
            run=self.run.id,
            urgent=self.is_awaited,
            needs_person=needs_person,
        )
        self.emit("outbox", content.text, text=content.text)

    def warn(self, text: str) -> None:
        run = self.run
        warn(self.desk, run.chat, text, thread=run.thread, run=run.id, urgent=self.is_awaited)

    def emit(self, event: str, subject: str, /, **data: object) -> None:
        data = {"thread": self.thread.name, **data}
        # What it saw is data to the listener, which may not act above the run that caused it.
        emit(self.desk, self.chat.id, Event(event, subject, data, self.onward, self.thread.id))


class RunKind:
    """What makes one kind of run differ from the others. The engine does the rest."""

    priority = Priority.BACKGROUND

    def step(self, ctx: RunContext) -> Step:
        """The next step, from the journal and the job as they stand. It changes nothing."""
        raise NotImplementedError

    def tools(self, ctx: RunContext) -> Sequence[Tool]:
        """Those that it offers besides the usual ones."""
        return ()

    def brief(self, ctx: RunContext) -> str:
        """Its part of the system prompt, the same from call to call."""
        return ""

    def grant_holders(self, job: Job | None) -> list[int | None]:
        """Whose grants it may use: jobs, and None for the chat."""
        return [job.id if job else None]

    def failed(self, ctx: RunContext, why: str, permanent: bool) -> float | None:
        """Called on each failure. Gives the seconds after which to take the run up again."""
        ctx.warn(why)
        return None

    def ended(self, ctx: RunContext) -> None:
        """Called once for each run, however it ended."""

    def resumed(self, desk: Desk, job: Job) -> None:
        """Called when a person resumes a job that makes this kind of run."""
