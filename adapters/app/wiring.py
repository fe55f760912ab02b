"""Builds the bot from its parts, starts its background tasks, and closes everything again."""

import contextlib
import logging
from collections.abc import AsyncIterator, Callable, Coroutine, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from adapters.async_tasks import BackgroundTasks
from bot.chat import Platform
from bot.commands.job_tools import PERSON_TOOLS
from bot.commands.shell_commands import LocalConsole
from bot.commands.status import board_card
from bot.config import Config
from bot.delivery.cards import Renderer
from bot.delivery.progress import ProgressDisplay, queued_card
from bot.delivery.sender import Sender
from bot.engine.changes import settle
from bot.engine.context import Runtime
from bot.engine.dispatch import Dispatcher
from bot.engine.engine import Engine
from bot.engine.events import Event, emit
from bot.engine.question_cards import question_card
from bot.engine.runner import Runner
from bot.engine.spending_cap_card import held_card
from bot.errors import Refusal
from bot.jobs.cards import job_card
from bot.jobs.chat_tools import ask
from bot.jobs.cleanup import clean_daily
from bot.jobs.inner.file_events import watch_files
from bot.jobs.inner.loops import declare_loops
from bot.jobs.kinds import ANY_SETTINGS, run_kinds
from bot.jobs.on_schedule import tick
from bot.jobs.prompted.follow_up import follow_up
from bot.jobs.recall import jobs, search_history
from bot.models.catalog import Catalog
from bot.models.client import ModelClient
from bot.models.messages import Models
from bot.secrets import Secrets
from bot.store.database import StoreFailure
from bot.store.outbox import CardKind
from bot.store.store import Store
from bot.tools.context import ToolServices
from bot.tools.fetch import fetch
from bot.tools.files import edit_file, read_file, send_file, write_file
from bot.tools.mcp.hub import McpHub
from bot.tools.search import web_search
from bot.tools.shell import shell
from bot.tools.tool import FunctionTool
from bot.workspace.workspace import Workspaces
from scheduler import Clock, SystemClock

log = logging.getLogger(__name__)

RESTART_SECONDS = 30
# The tools that every run is offered.
TOOLS = (
    shell,
    read_file,
    write_file,
    edit_file,
    fetch,
    send_file,
    ask,
    follow_up,
    jobs,
    search_history,
)
Service = Callable[[], Coroutine[Any, Any, None]]


@dataclass(frozen=True)
class Bot:
    runtime: Runtime
    engine: Engine
    console: LocalConsole

    @property
    def pairing_code(self) -> str:
        return self.console.pairing.code


def open_store(config: Config, clock: Clock | None = None) -> Store:
    return Store(config.home.store, clock or SystemClock(), Secrets(config), ANY_SETTINGS)


@contextlib.asynccontextmanager
async def open_bot(
    config: Config,
    platforms: Sequence[Platform],
    *,
    clock: Clock | None = None,
    models: Models | None = None,
    background: bool = True,
) -> AsyncIterator[Bot]:
    """Without `background` it only carries out commands, for a shell while no bot is running."""
    async with contextlib.AsyncExitStack() as stack:
        store = stack.enter_context(contextlib.closing(open_store(config, clock)))
        tools = (*TOOLS, web_search) if config.search else TOOLS
        runtime = Runtime(
            store,
            config,
            models or ModelClient(config, Catalog(store.get_setting, store.set_setting)),
            Workspaces(config, store.secrets),
            McpHub(config),
            [FunctionTool(tool) for tool in tools],
            run_kinds(PERSON_TOOLS),
        )
        services = ToolServices(config, store.secrets)
        engine = _engine(runtime, services, platforms, background)
        for part in (runtime.models, services, runtime.mcp, runtime.workspaces, *platforms, engine):
            if close := getattr(part, "aclose", None):
                stack.push_async_callback(close)
        bot = Bot(runtime, engine, LocalConsole(runtime, engine, background=background))
        try:
            with store.transaction():
                unsettled = store.changesets.unsettled()
                engine.start()
                declare_loops(runtime, report_errors=background)
                if background:
                    emit(store, None, Event("startup", "", {}))
        except StoreFailure as failure:
            raise Refusal(str(failure)) from None
        async with contextlib.aclosing(BackgroundTasks(log.error)) as tasks:
            for name, service in _services(bot, platforms).items() if background else ():
                tasks.start(_supervise(bot, name, service))
            if unsettled:
                tasks.start(settle(runtime, unsettled))
            yield bot


def _engine(
    runtime: Runtime, services: ToolServices, platforms: Sequence[Platform], background: bool
) -> Engine:
    store, config, by_name = runtime.store, runtime.config, {each.name: each for each in platforms}
    progress = ProgressDisplay(store, config, by_name)
    renderer = Renderer(
        store,
        {
            CardKind.JOB: partial(job_card, store, config),
            CardKind.QUESTION: partial(question_card, store, config),
            CardKind.BOARD: partial(board_card, store, config, is_running=background),
            CardKind.HELD: partial(held_card, store, config),
            CardKind.PROGRESS: progress.card,
            CardKind.QUEUED: partial(queued_card, store),
        },
    )
    on_due = partial(tick, runtime) if background else None
    dispatcher = Dispatcher(store, config, Runner(runtime, services, progress), on_due)
    return Engine(store, dispatcher, Sender(store, config, by_name, renderer))


def _services(bot: Bot, platforms: Sequence[Platform]) -> dict[str, Service]:
    console, config = bot.console, bot.runtime.config
    services: dict[str, Service] = {each.name: partial(each.listen, console) for each in platforms}
    services["files"] = partial(watch_files, bot.engine, config)
    services["pruning"] = partial(clean_daily, bot.runtime.store, bot.runtime.workspaces)
    if config.webhooks.listen:
        from adapters.webhooks import serve

        health = partial(console.health, "webhooks")
        services["webhooks"] = partial(serve, config.webhooks, console.accept, health)
    return services


async def _supervise(bot: Bot, name: str, service: Service) -> None:
    """Run a service, and restart it if it raises."""
    with contextlib.suppress(StoreFailure):
        while True:
            try:
                return await service()
            except Exception as error:
                log.exception("%s broke", name)
                problem = f"{name.capitalize()} hit an error, and is restarting: {error!r}"
                bot.console.health(name, problem)
            await bot.runtime.store.clock.sleep(RESTART_SECONDS)
