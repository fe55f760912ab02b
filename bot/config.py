"""The settings, as typed records. `config.example.yaml` explains each of them."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, ClassVar, Literal

from msgspec import Meta, Struct, field

from bot.authority import Authority
from bot.chat import TERMINAL, Address, Platform
from bot.errors import Refusal
from scheduler import Clock

Count = Annotated[int, Meta(ge=0)]
Positive = Annotated[int, Meta(gt=0)]
Amount = Annotated[float, Meta(ge=0)]
Announce = Callable[[str], None]  # prints a line for whoever runs the bot


class Home(Struct, frozen=True):
    """Where keepat keeps its own files. Under `$KEEPAT_HOME` both are that one folder."""

    config: Path
    data: Path

    @property
    def config_file(self) -> Path:
        return self.config / "config.yaml"

    @property
    def store(self) -> Path:
        return self.data / "keepat.db"


class Section(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


class Price(Section, frozen=True):
    """USD per million tokens."""

    input: Amount
    output: Amount
    cached: Amount | None = None


class ModelConfig(Section, frozen=True):
    name: str = ""
    provider: str = ""
    base_url: str = ""
    api_key: str = ""
    context_window: Positive | None = None
    max_tokens: Positive | None = None
    price: Price | None = None
    headers: dict[str, str] = {}

    def __hash__(self) -> int:
        return hash((self.name, self.base_url))


class PlatformConfig(Section, frozen=True):
    """A platform's section of the config. Each adapter subclasses it to describe its platform."""

    token: str = ""
    owners: tuple[int, ...] = ()
    approvers: tuple[int, ...] = ()
    members: tuple[int, ...] = ()
    api_url: str = ""

    chat_id_pattern: ClassVar[str] = r"[\w.-]+"  # what follows `NAME:` in a chat's address
    chat_id_forms: ClassVar[tuple[str, ...]] = ("ID",)  # the same pattern, as shown to people
    private_chat_has_user_id: ClassVar[bool] = False
    token_help: ClassVar[str] = ""  # where to get a token
    people_help: ClassVar[str] = ""  # the comment that set-up writes above the section
    pairing_link: ClassVar[str] = ""  # a URL that sends `/start {code}` to the bot `{username}`

    def connect(self, clock: Clock, announce: Announce) -> Platform:
        """Import the platform's adapter, and create it."""
        raise NotImplementedError

    def identity_request(self) -> tuple[str, dict[str, str]]:
        """The URL and headers of a GET whose JSON answer has the bot's `username`."""
        raise NotImplementedError


class Limits(Section, frozen=True):
    """A cap that is None is off."""

    daily_usd: Amount | None = 5
    monthly_usd: Amount | None = 50
    daily_tokens: Count | None = 5_000_000
    parallel_runs: Positive = 64
    parallel_calls: Positive = 18
    run_steps: Positive = 100
    run_minutes: Annotated[float, Meta(gt=0)] = 30
    run_tokens: Positive | None = None
    run_usd: Amount | None = None


class GoalsConfig(Section, frozen=True):
    max_turns: Count = 20


class WatchConfig(Section, frozen=True):
    recheck: str = "12h"


class SandboxConfig(Section, frozen=True):
    read: tuple[str, ...] = ()
    env: tuple[str, ...] = ()


class FetchConfig(Section, frozen=True):
    allow: tuple[str, ...] = ()


class WebhooksConfig(Section, frozen=True):
    listen: str = ""
    secret: str = ""


class SearchConfig(Section, frozen=True):
    provider: Literal["searxng", "brave", "tavily"]
    base_url: str = ""
    api_key: str = ""


class NotifyTarget(Section, frozen=True):
    """Exactly one of `ntfy` and `webhook`."""

    ntfy: str = ""
    webhook: str = ""
    secret: str = ""  # ntfy's access token, or the key that signs a webhook


class McpServer(Section, frozen=True):
    command: str = ""
    args: tuple[str, ...] = ()
    env: dict[str, str] = {}
    url: str = ""
    headers: dict[str, str] = {}
    type: str = ""
    cwd: str = ""
    timeout: Amount = 0  # seconds for one call; 0 for the default
    client_id: str = ""  # for a server that does not let clients register themselves
    client_secret: str = ""
    scope: str = ""
    trust: Literal["none", "read-only", "all"] | tuple[str, ...] = "none"
    disabled_tools: tuple[str, ...] = ()
    chats: tuple[str, ...] = ()  # besides the owners' private chats
    # Set while the config is read: why it cannot start as it is written, and the keys of other
    # programs that have no effect here.
    problem: str = ""
    ignored: tuple[str, ...] = ()

    derived: ClassVar = ("problem", "ignored")


class MailConfig(Section, frozen=True):
    user: str
    password: str
    host: str = ""  # filled in for the usual providers when the config is read
    port: Annotated[int, Meta(ge=0, le=65535)] = 0  # 0 for the usual one
    security: Literal["auto", "tls", "starttls", "plain"] = "auto"
    folder: str = "INBOX"
    chats: tuple[str, ...] = ()  # besides the owners' private chats


class CalendarConfig(Section, frozen=True):
    url: str
    chats: tuple[str, ...] = ()  # besides the owners' private chats


class WorkerConfig(Section, frozen=True):
    command: str = ""
    args: tuple[str, ...] = ()
    env: dict[str, str] = {}
    paths: tuple[str, ...] = ()


class LoopConfig(Section, frozen=True):
    goal: str = ""
    template: str = ""
    schedule: str = ""
    tools: tuple[str, ...] | None = None
    model: str = ""
    authority: Authority = Authority.SAFE
    chat: str = ""


class AgentConfig(Section, frozen=True):
    instructions: str = ""
    model: str = ""
    workspace: str = ""
    tools: tuple[str, ...] | None = None
    loops: dict[str, LoopConfig] = {}


class ServiceConfig(Section, frozen=True):
    memory_mb: Positive = 1024


class CoreConfig(Section, frozen=True):
    """The keys of config.yaml, except the platforms' sections."""

    timezone: str = ""  # the machine's zone is filled in when the config is read
    workspace: str = "~/keepat"
    authority: Authority = Authority.SAFE
    quiet_hours: str = ""
    model: ModelConfig | None = None
    judge_model: ModelConfig | None = None
    fallback: tuple[ModelConfig, ...] = ()
    transcription: ModelConfig | None = None
    workers: dict[str, WorkerConfig] = {}
    limits: Limits = Limits()
    goals: GoalsConfig = GoalsConfig()
    watch: WatchConfig = WatchConfig()
    sandbox: SandboxConfig = SandboxConfig()
    fetch: FetchConfig = FetchConfig()
    search: SearchConfig | None = None
    webhooks: WebhooksConfig = WebhooksConfig()
    notify: tuple[str | NotifyTarget, ...] = ("desktop",)  # a string is `desktop` or a chat address
    agents: dict[str, AgentConfig] = {}
    loops: dict[str, LoopConfig] = {}
    mail: MailConfig | None = None
    calendars: dict[str, CalendarConfig] = {}
    mcp_servers: dict[str, McpServer] = field(default_factory=dict, name="mcpServers")
    service: ServiceConfig = ServiceConfig()

    @property
    def models(self) -> list[ModelConfig]:
        return [model for model in (self.model, *self.fallback, self.judge_model) if model]


class Config(CoreConfig, frozen=True, kw_only=True):
    """The config as it is loaded: with its home, and a section for each registered platform."""

    home: Home
    platforms: dict[str, PlatformConfig] = {}


def parse_address(
    typed: str, platforms: Mapping[str, PlatformConfig | type[PlatformConfig]]
) -> Address:
    address = typed.strip().lower()
    patterns = [f"{name}:(?:{each.chat_id_pattern})" for name, each in platforms.items()]
    if not re.fullmatch("|".join([*patterns, rf"{TERMINAL}(:[\w.-]+)?"]), address):
        forms = [f"{name}:{id_}" for name, each in platforms.items() for id_ in each.chat_id_forms]
        listed = f"{', '.join([*forms, TERMINAL])} or {TERMINAL}:NAME"
        raise Refusal(f"“{typed}” is not a chat's address. Use {listed}.", "telegram:1001")
    return Address.of(address)
