"""What a tool is given: its workspace, its gate, and the services that all calls share."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from bot.config import Config
from bot.secrets import Secrets
from bot.tools.gate import Gate
from bot.workspace.workspace import Workspace

if TYPE_CHECKING:
    import httpx

    from bot.tools.web.download import Web

SERVICE_SECONDS = 30


class ToolServices:
    """What all tool calls share. Each HTTP client is created when it is first needed."""

    def __init__(self, config: Config, secrets: Secrets) -> None:
        self.config, self.secrets = config, secrets
        self._http: httpx.AsyncClient | None = None
        self._web: Web | None = None

    def http(self) -> "httpx.AsyncClient":
        """The client for the services that the config names. It does not check addresses."""
        from bot.http import client

        self._http = self._http or client(SERVICE_SECONDS)
        return self._http

    def web(self) -> "Web":
        """The client for the addresses that a model or a person names."""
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
    workspace: Workspace
    gate: Gate
