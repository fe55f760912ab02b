"""The records that define a command: its forms, its caller, its arguments and its result."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from msgspec import Struct, structs

from bot import permissions
from bot.async_calls import AsyncCalls
from bot.authority import Origin, Rank
from bot.chat import Button
from bot.chat_settings import workspace_of
from bot.config import Config, ModelConfig
from bot.engine.context import Runtime
from bot.errors import Refusal
from bot.jobs.cards import JobInfo, info
from bot.models.messages import ModelError
from bot.store import Chat, Choice, Invocation, Job, JobSettings, Store, Thread
from bot.workers.choice import model_for, stored_name, worker_of
from bot.workspace.workspace import Workspace

STEP = "asking"  # an option that only a card sets: which part the command is asking for


@dataclass(frozen=True)
class Caller:
    """Who runs a command, and where."""

    runtime: Runtime
    calls: AsyncCalls
    chat: Chat
    thread: Thread  # the thread that the person is talking to
    origin: Origin
    execute: Callable[[Caller, Invocation], Result]  # `table.execute`, which imports this
    replied: int | None = None  # the question whose card the message replies to
    is_interactive: bool = True  # false in a script, where nobody can answer a question
    bot_is_running: bool = True  # false in a process that only serves shell commands

    @property
    def store(self) -> Store:
        return self.runtime.store

    @property
    def config(self) -> Config:
        return self.runtime.config

    @property
    def scope(self) -> int | None:
        """The chat that the caller can see. None means all, for an owner in a private chat."""
        return None if self.chat.owned and self.origin.rank is Rank.OWNER else self.chat.id

    @property
    def job_context(self) -> tuple[Store, Config, Chat, Origin]:
        """The first arguments of the functions that create a job."""
        return self.store, self.config, self.chat, self.origin

    def rehearse(self, invocation: Invocation) -> Result:
        """Run a command and undo it, to raise its refusals now or to get its preview."""
        with self.store.rehearsal():
            return self.execute(self, invocation)

    def model(self, settings: JobSettings | None = None) -> ModelConfig:
        return model_for(self.runtime.models, self.config, self.chat, settings)

    def workspace(self, job: Job) -> Workspace:
        chat = self.store.chats.get(job.chat)
        return self.runtime.workspaces.at(workspace_of(self.config, chat, job.settings))

    def job_info(self, job: Job) -> JobInfo:
        return info(self.store, self.config, job)

    def require_model(self, worker: str = "") -> None:
        """`worker` is the one that the command names, which will do in place of a model."""
        if worker_of(self.config, self.chat, JobSettings(worker=stored_name(self.config, worker))):
            return
        try:
            self.runtime.models.choose()
        except ModelError as error:
            raise Refusal(str(error)) from None

    def require_interactive(self, example: str) -> None:
        if not self.is_interactive:
            raise Refusal("A chat would ask you first. Here, it all goes on one line.", example)

    def require_owner(self, action: str) -> None:
        permissions.require_rank(self.origin, Rank.OWNER, action)

    def require_job(self, job: Job) -> None:
        permissions.require_job(self.store, self.config, self.origin, job)

    def require_thread(self, thread: Thread) -> None:
        permissions.require_thread(self.store, self.config, self.origin, thread)

    def audit(self, action: str, chat: int | None = None) -> None:
        self.store.audit(chat or self.chat.id, self.origin, action)


@dataclass
class Args:
    invocation: Invocation
    command: str
    words: dict[str, str] = field(default_factory=dict)  # keyed by the names in `Form.params`
    options: dict[str, list[str]] = field(default_factory=dict)
    schedule: str = ""
    text: str = ""  # the rest of the line, verbatim

    def __contains__(self, option: str) -> bool:
        return option in self.options

    def value(self, option: str) -> str:
        return self.options[option][-1] if self.options.get(option) else ""

    def with_options(self, **options: str | None) -> Invocation:
        """The same invocation with more options. A typed answer fills one that is None."""
        more = {name: [] if value is None else [value] for name, value in options.items()}
        return structs.replace(self.invocation, options=self.invocation.options | more)


class Paging(Struct, frozen=True):
    choices: tuple[Choice, ...] = ()  # buttons that show another page in this one's place
    next_option: str = ""  # what a shell adds to the command for the next page


class Result(Struct, frozen=True):
    text: str = ""  # Markdown; empty if the command posted a card instead
    data: Any = None  # for `--json`
    buttons: tuple[Button, ...] = ()
    pages: Paging = Paging()
    skip_if_card_changed: bool = False  # a tap that changed a card needs no text
    replaces_message: bool = False  # after a tap, the text replaces the tapped message
    preview: str = ""  # what a proposal of the command shows
    run: int | None = None  # a shell waits for this run, and prints its posts
    job: int | None = None  # `--wait` follows this goal


class Form(Struct, frozen=True):
    """One way to call a command.

    In `params`, a word in capitals is one word, `N` a number, `SCHEDULE` a schedule, and a name
    that ends in `…` the rest, verbatim. Lower-case words are literal; brackets mean optional.
    """

    names: str  # of the subcommand, with `|` between them; empty for the command alone
    params: str
    run: Callable[[Caller, Args], Result]
    summary: str
    example: str = ""  # what follows the command's name
    options: tuple[str, ...] = ()
    rank: Rank = Rank.MEMBER
    proposable: bool = False
    shell_only: bool = False

    @property
    def verb(self) -> str:
        return self.names.split("|")[0]


class Command(Struct, frozen=True):
    names: tuple[str, ...]
    summary: str
    forms: tuple[Form, ...]
    listed: bool = True  # in menus and in the overview

    @property
    def name(self) -> str:
        return self.names[0]

    @property
    def verbs(self) -> list[str]:
        return [verb for form in self.forms for verb in form.names.split("|") if verb]

    def usage(self, form: Form) -> str:
        return " ".join(filter(None, (f"/{self.name}", form.names, form.params)))

    def example(self, form: Form) -> str:
        return f"/{self.name} {form.example or form.verb}".strip()
