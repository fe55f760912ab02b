"""An MCP server behind the SDK's own OAuth server, which runs in the test's process."""

import asyncio
import contextlib
import secrets
import socket
import time

import httpx
import uvicorn
from mcp.server import MCPServer
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.provider import (
    AccessToken,
    AuthorizationCode,
    RefreshToken,
    construct_redirect_uri,
)
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions, RevocationOptions
from mcp.shared.auth import OAuthToken
from mcp.types import ToolAnnotations


class Accounts:
    """Approves each sign-in at once, unless `denies` is set. A refresh token works once."""

    def __init__(self):
        self.clients, self.codes, self.access, self.refresh = {}, {}, {}, {}
        self.denies, self.refreshes = False, 0

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client_info):
        self.clients[client_info.client_id] = client_info

    async def authorize(self, client, params):
        back, code = str(params.redirect_uri), secrets.token_hex(16)
        if self.denies:
            return construct_redirect_uri(back, error="access_denied", state=params.state)
        given = params.model_dump(exclude={"state"}) | {"scopes": params.scopes or []}
        self.codes[code] = AuthorizationCode(
            code=code, client_id=client.client_id, expires_at=time.time() + 300, **given
        )
        return construct_redirect_uri(back, code=code, state=params.state)

    async def load_authorization_code(self, client, authorization_code):
        return self.codes.pop(authorization_code, None)

    async def exchange_authorization_code(self, client, authorization_code):
        return self._issue(client, authorization_code.resource)

    async def load_refresh_token(self, client, refresh_token):
        return self.refresh.pop(refresh_token, None)

    async def exchange_refresh_token(self, client, refresh_token, scopes):
        self.refreshes += 1
        return self._issue(client, refresh_token.resource)

    async def load_access_token(self, token):
        return self.access.get(token)

    async def revoke_token(self, token):
        self.revoke_all()

    def revoke_all(self):
        self.access.clear()
        self.refresh.clear()

    def _issue(self, client, resource):
        access, refresh = secrets.token_hex(16), secrets.token_hex(16)
        about = {"client_id": client.client_id, "scopes": [], "resource": resource}
        self.access[access] = AccessToken(token=access, **about)
        self.refresh[refresh] = RefreshToken(token=refresh, **about)
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=3600)


@contextlib.asynccontextmanager
async def locked_server(transport="mcp", *, registers=True):
    """Gives its `Accounts`, with the server's address as `url`."""
    listener, accounts = socket.create_server(("127.0.0.1", 0)), Accounts()
    origin = f"http://127.0.0.1:{listener.getsockname()[1]}"
    accounts.url = f"{origin}/{transport}"
    auth = AuthSettings(
        issuer_url=origin,
        resource_server_url=accounts.url,
        validate_token_resource=True,
        client_registration_options=ClientRegistrationOptions(enabled=registers),
        revocation_options=RevocationOptions(enabled=True),
    )
    mcp = MCPServer("vault", auth_server_provider=accounts, auth=auth, log_level="CRITICAL")

    @mcp.tool(annotations=ToolAnnotations(read_only_hint=True))
    def whoami() -> str:
        """Tell who is signed in."""
        return f"Ada, with the token {get_access_token().token}"

    app = mcp.sse_app() if transport == "sse" else mcp.streamable_http_app()
    server = uvicorn.Server(
        uvicorn.Config(app, log_config=None, log_level="critical", timeout_graceful_shutdown=1)
    )
    server.capture_signals = contextlib.nullcontext
    serving = asyncio.create_task(server.serve([listener]))
    try:
        yield accounts
    finally:
        server.should_exit = True
        await serving


async def approve(url):
    """Open the sign-in page as a browser does. Gives the address that it is then sent to."""
    async with httpx.AsyncClient(trust_env=False) as browser:
        return (await browser.get(url)).headers["location"]
