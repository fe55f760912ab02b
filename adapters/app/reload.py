"""Puts a saved config in force while the bot runs. A broken one is reported, and changes nothing.

Most keys need nothing here, because the bot reads them when it needs them. Only the parts that are
built from the config are built again.
"""

import asyncio
import contextlib
import logging
from collections.abc import Callable, Mapping

from msgspec.structs import replace

from adapters.app import wiring
from adapters.app.config import yaml_tree
from adapters.app.config.load import parse_in_child
from adapters.app.config.watch import saves
from adapters.async_tasks import BackgroundTasks
from adapters.notify import Notify
from bot import live_config
from bot.chat import Platform
from bot.chat_settings import owner_chats
from bot.config import Announce, Config, PlatformConfig
from bot.delivery.enqueue import post
from bot.engine.recovery import retry_under_new_config
from bot.errors import Refusal
from bot.jobs.inner.loops import declare_loops
from bot.permissions import Pairing
from bot.tools.context import ToolServices
from bot.tools.mcp.hub import McpHub
from bot.workspace.sandbox.runner import Sandbox
from scheduler import SystemClock

log = logging.getLogger(__name__)

Connected = Mapping[str, Platform | None]

FIRST_CHECK_SECONDS = 1  # so that reading the file again does not slow the start


class Reloader:
    def __init__(
        self,
        bot: wiring.Bot,
        environ: Mapping[str, str],
        announce: Announce,
        on_change: Callable[[], None] = lambda: None,
    ) -> None:
        self._bot, self._store, self._config = bot, bot.runtime.store, bot.runtime.config
        self._environ, self._announce, self._on_change = environ, announce, on_change
        self._retiring = BackgroundTasks(log.error)
        self._had_text = bool(yaml_tree.read_text(self._config.home.config_file).strip())

    async def watch(self) -> None:
        await asyncio.sleep(FIRST_CHECK_SECONDS)
        changes = saves(self._config.home.config_file)
        async with contextlib.aclosing(self._retiring), contextlib.aclosing(changes):
            async for _ in changes:
                await self.reload()

    async def reload(self) -> None:
        console, store = self._bot.console, self._store
        try:
            new = await self._read()
            connected = self._connect(new)
        except Exception as error:
            why = str(error) if isinstance(error, Refusal) else repr(error)
            console.health("config", f"config.yaml was not loaded, so the old settings stay. {why}")
            return
        live_config.apply_chosen_zone(store, new)
        store.secrets.learn(new)
        platforms_before = self._config.platforms
        if changed := live_config.update(self._config, new):
            self._on_change()
            self._announce(f"config.yaml has changed: {', '.join(sorted(changed))}.")
            if "notify" in changed:
                connected["notify"] = Notify(new.notify)
            self._rebuild(changed, connected)
            self._resume_work(changed, connected)
            await self._restart_services(changed, connected)
        if _owners(platforms_before) != _owners(new.platforms):
            console.pairing = Pairing(store, self._config)
            if code := console.pairing.code:
                self._announce(f"To become its owner, send the bot this message: /start {code}")
        with store.transaction():
            if store.get_setting("trouble:config"):
                console.health("config", "")
                for chat in owner_chats(store, self._config):
                    post(store, chat.id, "✅ The config has loaded, and is in force.")

    async def _read(self) -> Config:
        home = self._config.home
        text = await asyncio.to_thread(yaml_tree.read_text, home.config_file)
        if self._had_text and not text.strip():  # as after a failed save; the tokens would be lost
            raise Refusal("The file is missing or empty.")
        self._had_text = bool(text.strip())
        return await parse_in_child(text, home, self._environ)

    def _connect(self, new: Config) -> dict[str, Platform | None]:
        """An adapter for each platform whose connection has changed, or None if it is now off."""
        return {
            name: section.connect(SystemClock(), self._announce) if section.token else None
            for name, section in new.platforms.items()
            if _connection(section) != _connection(self._config.platforms[name])
        }

    def _rebuild(self, changed: set[str], connected: Connected) -> None:
        bot, config, secrets = self._bot, self._config, self._store.secrets
        runtime, actions = bot.runtime, bot.engine.dispatcher.runner.actions
        old: list[object] = [
            actions.services,
            *(bot.platforms.pop(name, None) for name in connected),
        ]
        bot.platforms.update({name: each for name, each in connected.items() if each})
        runtime.tools = wiring.tools_for(config)
        actions.services = ToolServices(config, secrets, actions.services.probe_slots)
        if "mcp_servers" in changed:
            old.append(runtime.mcp)
            runtime.mcp = McpHub(config, runtime.mcp.report)
        if "sandbox" in changed:
            runtime.workspaces.sandbox = Sandbox(config.sandbox.env, secrets)
        self._retiring.start(self._close_when_unused(old))

    async def _close_when_unused(self, parts: list[object]) -> None:
        """A step or a send that is under way ends with the parts that it began with."""
        engine = self._bot.engine
        async with contextlib.AsyncExitStack() as stack:
            for part in parts:
                if close := getattr(part, "aclose", None):
                    stack.push_async_callback(close)
            if at_work := [*engine.dispatcher.tasks.values(), *engine.sender.sending]:
                await asyncio.wait(at_work)

    def _resume_work(self, changed: set[str], connected: Connected) -> None:
        """Whatever waits for a model, a cap or a platform may be able to go on now."""
        store = self._store
        with store.transaction():
            retry_under_new_config(store)
            if changed & {"loops", "agents", "platforms"}:
                declare_loops(self._bot.runtime)
            for name in (*changed, *connected):
                self._bot.console.health(name, "")
            store.outbox.changed += [(chat, 0) for chat in store.outbox.chats_with_unsent()]
        store.on_commit()

    async def _restart_services(self, changed: set[str], connected: Connected) -> None:
        await self._bot.services.stop(*changed, *connected)
        for name, service in wiring.services_of(self._bot).items():
            self._bot.services.start(name, service)


def _connection(section: PlatformConfig) -> PlatformConfig:
    return replace(section, owners=(), approvers=(), members=())


def _owners(platforms: Mapping[str, PlatformConfig]) -> dict[str, tuple[int, ...]]:
    return {name: section.owners for name, section in platforms.items() if section.token}
