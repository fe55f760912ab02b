"""What a tool is given: its workspace, its gate, and the services that all calls share."""

from dataclasses import dataclass, field
from datetime import UTC, datetime

lazy import httpx

from bot.config import Config
from bot.secrets import Secrets
from bot.tools.gate import Gate
from bot.tools.grants import endpoint
from bot.tools.probe_slots import ProbeSlots
from bot.workspace.background import ProcessGroup
from bot.workspace.sandbox.network import listening_ports
from bot.workspace.workspace import Workspace
lazy from bot.http import client
lazy from bot.tools.download import Web

SERVICE_SECONDS = 30


class ToolServices:
    """What all tool calls share. Each HTTP client is created when it is first needed."""

    def __init__(self, config: Config, secrets: Secrets, slots: ProbeSlots | None = None) -> None:
        """A reload passes on `slots`, so that a host that asked for a pause still gets it."""
        self.config, self.secrets = config, secrets
        self._http: httpx.AsyncClient | None = None
        self._web: Web | None = None
        self.probe_slots = slots or ProbeSlots()

    def http(self) -> httpx.AsyncClient:
        """The client for the services that the config names. It does not check addresses."""
        self._http = self._http or client(SERVICE_SECONDS)
        return self._http

    def web(self) -> Web:
        """The client for the addresses that a model or a person names."""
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
    processes: ProcessGroup = field(default_factory=ProcessGroup)
    now: datetime = field(default_factory=lambda: datetime.now(UTC))  # in the run's zone

    async def check_url(self, url: str) -> None:
        if not await self.is_served_inside(url):
            await self.gate.check_url(url)

    async def is_served_inside(self, url: str) -> bool:
        """A server that runs in the sandbox is fetched from there, and needs no approval."""
        if not (network := self.processes.network):
            return False
        host, port = endpoint(url)
        is_local = host in ("localhost", "127.0.0.1", "::1", "0.0.0.0")
        # If nothing listens anywhere, the server in the sandbox is not up yet.
        return is_local and (port in await network.ports() or port not in listening_ports())
