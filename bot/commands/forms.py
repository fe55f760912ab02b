"""What a command is: its forms, what each is given, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import msgspec
from msgspec import Struct

from bot import access
from bot.async_calls import AsyncCalls
from bot.authority import Origin, Rank
from bot.chat import Button
from bot.chat_settings import workspace_of
from bot.config import Config
from bot.engine.context import Runtime
from bot.jobs.cards import JobInfo, info
from bot.models.messages import Models
from bot.store import Chat, Choice, Invocation, Job, Store, Thread
from bot.workspace.workspace import Workspace

ASKING = "asking"  # an option that only a card can give: the part that is being asked for


@dataclass(frozen=True)
class Caller:
    """Who runs a command, and where."""

    runtime: Runtime
    calls: AsyncCalls
    chat: Chat
    thread: Thread  # the thread that they are talking to
    origin: Origin
    execute: Callable[["Caller", Invocation], "Result"]  # runs another command as them
    replied: int | None = None  # the question whose card they replied to
    can_ask: bool = True  # false in a script
    bot_is_running: bool = True  # false in a process that only serves shell commands

    @property
    def store(self) -> Store:
        return self.runtime.store

    @property
    def config(self) -> Config:
        return self.runtime.config

    @property
    def models(self) -> Models:
        return self.runtime.models

    @property
    def scope(self) -> int | None:
        """The chat that they can see, or None for all: an owner's private chat shows everything."""
        return None if self.chat.owned and self.origin.rank is Rank.OWNER else self.chat.id

    def workspace(self, job: Job) -> Workspace:
        chat = self.store.chats.get(job.chat)
        return self.runtime.workspaces.at(workspace_of(self.config, chat, job.settings))

    def job_info(self, job: Job) -> JobInfo:
        return info(self.store, self.config, job)

    def require_job(self, job: Job) -> None:
        access.require_job(self.store, self.config, self.origin, job)

    def require_thread(self, thread: Thread) -> None:
        access.require_thread(self.store, self.config, self.origin, thread)

    def audit(self, did: str, chat: int | None = None) -> None:
        self.store.audit(chat or self.chat.id, self.origin, did)


@dataclass
class Args:
    invocation: Invocation
    command: str
    words: dict[str, str] = field(default_factory=dict)  # by the form's names for them
    options: dict[str, list[str]] = field(default_factory=dict)
    schedule: str = ""
    text: str = ""  # the verbatim rest

    def __contains__(self, option: str) -> bool:
        return option in self.options

    def value(self, option: str) -> str:
        return self.options[option][-1] if self.options.get(option) else ""

    def again(self, **options: str | None) -> Invocation:
        """The same invocation with more options. None leaves a slot for a typed answer."""
        more = {name: [] if value is None else [value] for name, value in options.items()}
        return msgspec.structs.replace(self.invocation, options=self.invocation.options | more)


class Paging(Struct, frozen=True):
    choices: tuple[Choice, ...] = ()  # buttons that show another page in this one's place
    next_option: str = ""  # what a shell adds to the command for the next page


class Result(Struct, frozen=True):
    text: str = ""  # Markdown; empty if a card says it all
    data: Any = None  # for `--json`
    buttons: tuple[Button, ...] = ()
    pages: Paging = Paging()
    is_on_card: bool = False  # after a tap, the rewritten card is answer enough
    replaces: bool = False  # after a tap, it takes the place of the message that was tapped
    preview: str = ""  # what a proposal shows of it
    run: int | None = None  # a shell waits for this run, and prints its posts
    job: int | None = None  # `--wait` follows this goal


class Form(Struct, frozen=True):
    """One way to call a command.

    In `params`, a word in capitals is one word, `N` a number, `SCHEDULE` a schedule, and a name
    that ends in `…` the verbatim rest. Lower-case words are literal, and brackets make optional.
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


class Command(Struct, frozen=True):
    names: tuple[str, ...]
    summary: str
    forms: tuple[Form, ...]
    listed: bool = True  # in menus and in the overview

    @property
    def name(self) -> str:
        return self.names[0]

    def usage(self, form: Form) -> str:
        return " ".join(filter(None, (f"/{self.name}", form.names, form.params)))

    def example(self, form: Form) -> str:
        return f"/{self.name} {form.example or form.names.split('|')[0]}".strip()
