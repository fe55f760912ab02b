"""Puts the bot together from its floors, and takes it apart again."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Callable, Coroutine, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from bot.chat import Platform
from bot.commands.console import Console
from bot.commands.proposals import PROPOSE
from bot.commands.status import board_view
from bot.config import Config
from bot.delivery import progress
from bot.engine import budget, questions
from bot.engine.desk import Desk
from bot.engine.engine import Engine
from bot.engine.events import Event, emit
from bot.errors import Refusal
from bot.jobs import cards
from bot.jobs.chat_tools import ASK, FOLLOW_UP_TOOL
from bot.jobs.cleanup import clean_daily
from bot.jobs.inner.file_events import watch_files
from bot.jobs.inner.loops import declare_loops
from bot.jobs.kinds import kinds
from bot.jobs.on_schedule import tick
from bot.models.client import ModelClient
from bot.models.messages import Models
from bot.secrets import Secrets
from bot.store.database import StoreFailure
from bot.store.store import Store
from bot.tools.context import ToolServices
from bot.tools.files import edit_file, read_file, send_file, write_file
from bot.tools.mcp.hub import McpHub
from bot.tools.shell import shell
from bot.tools.tool import FunctionTool, Tool
from bot.tools.web.fetch import fetch
from bot.tools.web.search import web_search
from scheduler import Clock, SystemClock

log = logging.getLogger(__name__)

RESTART_SECONDS = 30
VIEWS = {
    "job": cards.view,
    "question": questions.view,
    "held": budget.held_view,
    "passing": progress.passing_view,
    "queued": progress.queued_view,
    "board": board_view,
}
_TOOLS = [
    FunctionTool(each) for each in (shell, read_file, write_file, edit_file, fetch, send_file)
]


@dataclass(frozen=True)
class Bot:
    engine: Engine
    console: Console

    @property
    def pairing_code(self) -> str:
        return self.console.pairing.code

    async def failure(self) -> str:
        """Returns only if the bot cannot go on."""
        return await asyncio.shield(self.engine.failure)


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
        store = stack.enter_context(contextlib.closing(Store(config.home.store)))
        tools: list[Tool] = [*_TOOLS, ASK, FOLLOW_UP_TOOL]
        desk = Desk(
            store=store,
            config=config,
            home=config.home,
            clock=clock or SystemClock(),
            secrets=Secrets(config),
            models=models or ModelClient(config, store.get_setting, store.set_setting),
            services=ToolServices(config),
            mcp=McpHub(config),
            tools=[*tools, FunctionTool(web_search)] if config.search else tools,
            kinds=kinds(PROPOSE),
            views=VIEWS,
            background=background,
        )
        engine = Engine(desk, platforms, tick)
        for part in (desk.models, desk.services, desk.mcp, *platforms, engine):
            if close := getattr(part, "aclose", None):
                stack.push_async_callback(close)
        console = Console(engine)
        _start(engine)
        services = _services(engine, console, platforms) if background else {}
        tasks = [asyncio.create_task(_keep_up(console, *named)) for named in services.items()]
        try:
            yield Bot(engine, console)
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)


def _start(engine: Engine) -> None:
    desk = engine.desk
    try:
        with desk.store.transaction():
            engine.start()
            declare_loops(desk)
            if desk.background:
                emit(desk, None, Event("startup", "", {}))
    except StoreFailure as failure:
        raise Refusal(str(failure)) from None


Service = Callable[[], Coroutine[Any, Any, None]]


def _services(
    engine: Engine, console: Console, platforms: Sequence[Platform]
) -> dict[str, Service]:
    services: dict[str, Service] = {each.name: partial(each.listen, console) for each in platforms}
    services["files"] = partial(watch_files, engine)
    services["pruning"] = partial(clean_daily, engine.desk)
    if (webhooks := engine.desk.config.webhooks).listen:
        from adapters.webhooks import serve

        services["webhooks"] = partial(
            serve, webhooks, console.accept, partial(console.health, "webhooks")
        )
    return services


async def _keep_up(console: Console, name: str, service: Service) -> None:
    """One that breaks takes no other down, and is started again."""
    with contextlib.suppress(StoreFailure):
        while True:
            try:
                return await service()
            except Exception as error:
                log.exception("%s broke", name)
                console.health(
                    name, f"{name.capitalize()} hit an error, and is restarting: {error!r}"
                )
            await console.desk.clock.sleep(RESTART_SECONDS)
