"""A user's home with a workspace in it, keepat's home beside it, and a web server."""

from types import SimpleNamespace

import pytest
from aiohttp import web

from bot.authority import Authority
from bot.config import Config, Home
from bot.secrets import Secrets
from bot.tools.context import ToolContext, ToolServices
from bot.tools.gate import Gate
from bot.workspace.workspace import Workspaces
from tests.rig.server import LoopbackServer


@pytest.fixture
def folders(tmp_path, monkeypatch):
    user = tmp_path / "user"
    workspace, own = user / "keepat", user / ".local/share/keepat"
    for folder in (workspace, own, user / ".ssh"):
        folder.mkdir(parents=True)
    (user / ".ssh/key").write_text("the user's secret\n")
    (own / "keepat.db").write_text("keepat's secret\n")
    monkeypatch.setenv("HOME", str(user))
    return SimpleNamespace(user=user, workspace=workspace, own=own)


@pytest.fixture
async def context_at(folders):
    """Makes a ToolContext. Those with the same settings share services, as one bot's runs do."""
    shared = {}

    def make(authority="safe", *, grants=(), approved=(), workspace=None, own=None, **settings):
        config = Config(**settings, home=Home(own or folders.own, own or folders.own))
        parts = ToolServices(config, Secrets(config)), Workspaces(config, Secrets(config))
        services, workspaces = shared.setdefault(repr(config), parts)
        gate = Gate(Authority(authority), grants, approved)
        return ToolContext(services, workspaces.at(workspace or folders.workspace), gate)

    yield make
    for services, workspaces in shared.values():
        await services.aclose()
        await workspaces.aclose()


class Website(LoopbackServer):
    def __init__(self):
        super().__init__()
        self.pages = {}
        self.requests = []
        self.peers = set()
        self.handler = None  # answers in place of the pages
        self.app.router.add_route("*", "/{path:.*}", self._answer)

    def put(self, path, body, media_type="text/html", status=200, **headers):
        body = body.encode() if isinstance(body, str) else body
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        self.pages[path] = (body, status, {"Content-Type": media_type} | headers)
        return self.url + path

    async def _answer(self, request):
        self.requests.append(request)
        self.peers.add(request.transport.get_extra_info("peername"))
        if self.handler:
            return await self.handler(request)
        body, status, headers = self.pages.get(request.path, (b"no such page", 404, {}))
        return web.Response(body=body, status=status, headers=headers)


@pytest.fixture
async def website():
    async with Website() as server:
        yield server


@pytest.fixture
async def other_website():
    async with Website() as server:
        yield server


def workspace_at(path):
    config = Config(home=Home(path.parent / "home", path.parent / "home"))
    return Workspaces(config, Secrets(config)).at(path)
