"""Builds the bot from its parts, starts its background tasks, and closes everything again."""

import contextlib
import logging
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from functools import partial

from adapters.app.services import Service, Services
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
from bot.engine.restored import hold_what_may_have_run
from bot.engine.runner import Runner
from bot.engine.spending_cap_card import held_card
from bot.errors import Refusal
from bot.jobs.cards import job_card
from bot.jobs.chat_tools import ask
from bot.jobs.cleanup import clean_daily
from bot.jobs.inner.file_events import watch_files
from bot.jobs.inner.loops import declare_loops
from bot.jobs.kinds import ANY_SETTINGS, run_kinds
from bot.jobs.probe_lane import ProbeLane
from bot.jobs.prompted.follow_up import follow_up
from bot.jobs.recall import jobs, search_history
from bot.live_config import apply_chosen_zone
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
from bot.tools.tool import FunctionTool, Tool
from bot.workspace.workspace import Workspaces
from scheduler import Clock, SystemClock
lazy from adapters.webhooks import serve

log = logging.getLogger(__name__)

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


@dataclass(frozen=True)
class Bot:
    runtime: Runtime
    engine: Engine
    console: LocalConsole
    platforms: dict[str, Platform]  # shared with delivery, and changed when the config changes
    services: Services

    @property
    def pairing_code(self) -> str:
        return self.console.pairing.code


def open_store(config: Config, clock: Clock | None = None) -> Store:
    return Store(config.home.store, clock or SystemClock(), Secrets(config), ANY_SETTINGS)


def tools_for(config: Config) -> list[Tool]:
    return [FunctionTool(tool) for tool in ((*TOOLS, web_search) if config.search else TOOLS)]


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
        apply_chosen_zone(store, config)
        runtime = Runtime(
            store,
            config,
            models or ModelClient(config, Catalog(store.get_setting, store.set_setting)),
            Workspaces(config, store.secrets),
            McpHub(config, lambda key, problem: console.health(key, problem)),  # noqa: PLW0108
            tools_for(config),
            run_kinds(PERSON_TOOLS),
        )
        by_name = {each.name: each for each in platforms}
        engine = _engine(runtime, ToolServices(config, store.secrets), by_name, background)
        console = LocalConsole(runtime, engine, background=background)
        bot = Bot(runtime, engine, console, by_name, Services(store.clock, console.health))
        stack.push_async_callback(_close, bot)
        try:
            with store.transaction():
                unsettled = store.changesets.unsettled()
                hold_what_may_have_run(runtime)
                engine.start()
                declare_loops(runtime, report_errors=background)
                if background:
                    emit(store, None, Event("startup", "", {}))
        except StoreFailure as failure:
            raise Refusal(str(failure)) from None
        async with contextlib.aclosing(BackgroundTasks(log.error)) as tasks:
            for name, service in services_of(bot).items() if background else ():
                bot.services.start(name, service)
            if unsettled:
                tasks.start(settle(runtime, unsettled))
            yield bot


async def _close(bot: Bot) -> None:
    """Close the parts that are in use now, last to first. A reload may have replaced some."""
    runtime, for_tools = bot.runtime, bot.engine.dispatcher.runner.actions.services
    shared = (runtime.models, for_tools, runtime.mcp, runtime.workspaces)
    async with contextlib.AsyncExitStack() as stack:
        for part in (*shared, *bot.platforms.values(), bot.engine, bot.services):
            if close := getattr(part, "aclose", None):
                stack.push_async_callback(close)


def _engine(
    runtime: Runtime, services: ToolServices, by_name: dict[str, Platform], background: bool
) -> Engine:
    store, config = runtime.store, runtime.config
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
    runner = Runner(runtime, services, progress)
    schedules = ProbeLane(runtime, runner.actions) if background else None
    dispatcher = Dispatcher(store, config, runner, schedules)
    return Engine(store, dispatcher, Sender(store, config, by_name, renderer))


def services_of(bot: Bot) -> dict[str, Service]:
    """One that is named after a section of the config is restarted when that section changes."""
    console, config, platforms = bot.console, bot.runtime.config, bot.platforms.values()
    services: dict[str, Service] = {each.name: partial(each.listen, console) for each in platforms}
    services["files"] = partial(watch_files, bot.engine, config)
    services["pruning"] = partial(clean_daily, bot.runtime.store, bot.runtime.workspaces)
    if config.webhooks.listen:
        health = partial(console.health, "webhooks")
        services["webhooks"] = partial(serve, config.webhooks, console.accept, health)
    return services
