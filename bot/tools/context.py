"""Where a tool's call happens: the machine, the workspace, and what the call may do."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from bot.config import Config
from bot.secrets import Secrets
from bot.tools.gate import Gate
from bot.workspace.paths import AccessRules, access_rules, own_folder
from bot.workspace.sandbox.runner import Sandbox

if TYPE_CHECKING:
    import httpx

    from bot.tools.web.download import Web

SERVICE_SECONDS = 30


class ToolServices:
    """What all the calls of one process share. Each part is made when it is first needed."""

    def __init__(self, config: Config) -> None:
        self.config = config
        self.home = config.home
        self._http: httpx.AsyncClient | None = None
        self._web: Web | None = None

    @cached_property
    def secrets(self) -> Secrets:
        return Secrets(self.config)

    @cached_property
    def sandbox(self) -> Sandbox:
        return Sandbox(self.config.sandbox.env, self.secrets)

    def http(self) -> "httpx.AsyncClient":
        """For the services that the config names. It checks no address."""
        from bot.http import client

        self._http = self._http or client(SERVICE_SECONDS)
        return self._http

    def web(self) -> "Web":
        """For the addresses that a model or a person names."""
        from bot.tools.web.download import Web

        self._web = self._web or Web(self.config.fetch.allow)
        return self._web

    async def aclose(self) -> None:
        for connections in (self._http, self._web):
            if connections:
                await connections.aclose()
        self._http = self._web = None


@dataclass(frozen=True)
class ToolContext:
    services: ToolServices
    workspace: Path
    gate: Gate

    @property
    def config(self) -> Config:
        return self.services.config

    @property
    def spill(self) -> Path:
        """The folder for long output, which tools can read but not write. It may not exist yet."""
        return own_folder(self.services.home, "spill", self.workspace)

    def view(self) -> AccessRules:
        return access_rules(self.workspace, self.config, self.services.home, self.spill)

    def http(self) -> "httpx.AsyncClient":
        return self.services.http()
