"""`RunContext`, which gives a step its run, and `RunKind`, which each kind of run implements."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from bot.agent.context import TAIL_ENTRIES, tokens_in
from bot.agent.journal import Journal, Key
from bot.agent.steps import Step
from bot.async_calls import AsyncCalls
from bot.authority import Authority, Grant, Origin, Rank
from bot.chat import Post
from bot.chat_settings import authority_of, workspace_of
from bot.config import Config, ModelConfig
from bot.delivery.enqueue import invalidate, post, warn
from bot.engine.cached_prefix import Prefixes
from bot.engine.events import Event, emit
from bot.markup import shorten
from bot.models.messages import Models
from bot.store import CardKind, Chat, Detail, Entry, Job, JobSettings, Priority, Role, Run, Store
from bot.tools import accounts
from bot.tools.mcp.hub import McpHub
from bot.tools.tool import Tool
from bot.workers.choice import model_for, worker_of
from bot.workspace.workspace import Workspaces

if TYPE_CHECKING:  # A dataclass evaluates its annotations, which would load a lazy import.
    from bot.workers.live import LiveWorker


@dataclass
class Runtime:
    """The services that runs need. Code that does not start or stop one takes a `Store` instead."""

    store: Store
    config: Config
    models: Models
    workspaces: Workspaces
    mcp: McpHub
    tools: Sequence[Tool]  # the tools that every kind of run offers
    kinds: Mapping[str, RunKind]
    workers: dict[int, LiveWorker] = field(default_factory=dict)  # by the run that each serves
    prefixes: Prefixes = field(default_factory=Prefixes)

    def tools_in(self, chat: Chat) -> list[Tool]:
        """`tools`, and those of the accounts that the chat may read."""
        return [*self.tools, *accounts.tools_for(self.config, chat)]


class RunContext:
    """A run with its chat, thread and job. It is valid for one transaction."""

    def __init__(self, runtime: Runtime, run: Run, calls: AsyncCalls | None = None) -> None:
        self.runtime, self.store, self.config = runtime, runtime.store, runtime.config
        self.run = run
        self.calls = calls or AsyncCalls()
        self.kind = runtime.kinds[run.kind]
        self.chat = self.store.chats.get(run.chat)
        self.thread = self.store.threads.get(run.thread)
        self.optional_job = self.store.jobs.find(run.job)
        self.settings = self.optional_job.settings if self.optional_job else JobSettings()
        path = run.workspace or workspace_of(self.config, self.chat, self.settings)
        self.workspace = runtime.workspaces.at(path)

    @property
    def job(self) -> Job:
        if self.optional_job is None:
            raise LookupError(f"a run of kind {self.run.kind} needs a job")
        return self.optional_job

    @cached_property
    def journal(self) -> Journal:
        return Journal(self.store.entries.journal(self.run.id))

    @property
    def authority(self) -> Authority:
        wanted = self.job.authority if self.optional_job else authority_of(self.config, self.chat)
        return wanted.at_most(self.run.origin.ceiling)

    @property
    def grants(self) -> list[Grant]:
        if self.run.origin.rank <= Rank.MEMBER:
            return []
        holders = self.job.grant_holders if self.optional_job else [None]
        return [row.what for job in holders for row in self.store.grants.held_by(self.chat.id, job)]

    @property
    def model(self) -> ModelConfig:
        return model_for(self.runtime.models, self.config, self.chat, self.settings)

    @property
    def worker(self) -> str:
        """The worker that takes this run's turn; empty for keepat's own agent."""
        return worker_of(self.config, self.chat, self.settings)

    @property
    def caused_origin(self) -> Origin:
        """The origin of the events and wakes that this run causes."""
        origin = self.run.origin
        rank = min(origin.rank, self.job.origin.rank) if self.optional_job else origin.rank
        return replace(
            origin, rank=rank, ceiling=self.authority, typed=False, exposure=self.thread.exposure
        )

    @property
    def starter(self) -> Origin:
        """The person who started the run, or else the person who started its job."""
        return self.job.origin if self.optional_job and not self.run.origin.who else self.run.origin

    @property
    def person_waits(self) -> bool:
        return self.run.priority is Priority.PERSON

    def chat_background(self) -> list[Entry]:
        """The main thread's latest messages before this run began, for a job that `sees_chat`."""
        main, first = self.store.threads.of_chat(self.chat.id), self.journal.entries[0]
        return self.store.entries.messages_before(main.id, first.id, TAIL_ENTRIES)

    def record(self, role: Role, text: str, key: str = "", name: str = "", **detail: Any) -> Entry:
        """Add an entry to the journal."""
        journal, text = self.journal, self.store.clean(text)
        entry = Entry(
            thread=self.thread.id,
            run=self.run.id,
            role=role,
            key=key,
            name=name,
            shown=role != "aside",
            at=self.store.now,
            text=text,
            detail=Detail(changed=bool(key) and key == self.run.started_step, **detail),
        )
        is_conversation = self.run.wake.by == "person" or key.startswith(Key.STEER)
        entry.kept = is_conversation and role in ("user", "assistant") and bool(text)
        extras = entry.detail.remark + "".join(call.arguments for call in entry.detail.calls)
        entry.tokens = tokens_in(text + extras) + 4
        journal.append(self.store.entries.add(entry))
        self.run.recoveries, self.run.started_step, self.run.memo = 0, "", {}
        self.store.threads.expose(self.thread, entry.detail.exposure)
        return entry

    def post(self, content: Post | str, *, needs_person: bool = False) -> None:
        """Post in the chat. A reply to the post goes to this thread."""
        content = Post(content) if isinstance(content, str) else content
        content = replace(content, thread=self.thread.name)
        post(self.store, self.chat.id, content, needs_person=needs_person, **self._post_options())
        self.emit("outbox", content.text, text=content.text)

    def warn(self, text: str) -> None:
        warn(self.store, self.chat.id, text, **self._post_options())

    def show_doing(self, text: str) -> None:
        """Say on the job's card what the run is doing, if that kind's card shows it."""
        text = (
            shorten(self.workspace.known_secrets.redact(self.store.clean(text)), 120)
            if self.kind.shows_doing
            else ""
        )
        if text != self.run.doing:
            self.run.doing = text
            invalidate(self.store, CardKind.JOB, self.run.job)

    def _post_options(self) -> dict[str, Any]:
        return {"thread": self.thread.id, "run": self.run.id, "urgent": self.person_waits}

    def emit(self, event_type: str, subject: str, /, **data: object) -> None:
        """Fire the chat's triggers. A loop that this wakes gets no more authority than this run."""
        data = {"thread": self.thread.name, **data}
        event = Event(event_type, subject, data, self.caused_origin, self.thread.id)
        emit(self.store, self.chat.id, event)


class RunKind:
    """What makes one kind of run differ from the others. The engine does the rest."""

    own_tools_first = True  # a small model leans towards the first tools that it is offered
    may_join = False  # its first message can go into a turn that is under way, in its place
    person_tools: Sequence[Tool] = ()  # those of its tools that only a person's own turn has
    posts_answer = True  # the turn's last reply is posted
    shows_doing = False  # its job's card shows its current step

    def step(self, ctx: RunContext) -> Step:
        """Pick the next step from the journal and the job. This must not change anything."""
        raise NotImplementedError

    def tools(self, ctx: RunContext) -> Sequence[Tool]:
        """The tools that this kind offers besides those in `Runtime.tools`."""
        return ()

    def instructions(self, ctx: RunContext) -> str:
        """This kind's part of the system prompt. Keep it the same in each call, for caching."""
        return ""

    def must_call(self, ctx: RunContext) -> bool:
        """Whether the turn's first reply has to be a tool call. It may cost a provider's cache."""
        return False

    def failed(self, ctx: RunContext, why: str, permanent: bool) -> float | None:
        """Called on each failure. Returns the seconds after which to retry, or None to end."""
        ctx.warn(why)
        return None

    def ended(self, ctx: RunContext) -> None:
        """Called once for each run, however it ended."""

    def resumed(self, store: Store, job: Job) -> None:
        """Called when a person resumes a job that makes this kind of run."""
