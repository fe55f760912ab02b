"""Signs in to an MCP server with OAuth. The SDK keeps the tokens, and refreshes them."""

import secrets
from collections.abc import Awaitable, Callable
from functools import partial

import httpx2
from mcp.client.oauth import (
    AuthorizationRequiredError,
    FileOAuthStore,
    OAuthApp,
    OAuthError,
    PreRegistrationRequiredError,
    RegisteredClient,
    ServerSettings,
    UserAuth,
)

from bot.config import Home, McpServer
from bot.http import options_for
from bot.tools.tool import ToolError

FIXED_PORT = 8765  # for an OAuth app that the user registers, which must name its redirect
FIXED_REDIRECT = f"http://localhost:{FIXED_PORT}/callback"

# Is given the address to open and its `state`. Returns the address that the browser is sent to.
Visit = Callable[[str, str], Awaitable[str]]


async def auth_for(server: McpServer, home: Home, issuer: str = "") -> UserAuth:
    """What adds the stored token to a request. It never asks anyone to sign in."""
    client = None
    if server.client_id:
        if not issuer and (tokens := await _auth(server, home, None).get_tokens()):
            issuer = tokens.authorization_server.issuer
        secret = server.client_secret or None
        if issuer:
            client = RegisteredClient(
                issuer=issuer, client_id=server.client_id, client_secret=secret
            )
    return _auth(server, home, client)


def _auth(server: McpServer, home: Home, client: RegisteredClient | None) -> UserAuth:
    settings = ServerSettings(
        client=client,
        scopes=server.scope.replace(",", " ").split() or None,
        allow_fixed_redirect_uri=client is not None,
    )
    app = OAuthApp(
        "keepat",
        store=FileOAuthStore(home.data / "mcp", encryption_key=None),  # the file has mode 600
        server_settings={server.url: settings},
        http_client_factory=partial(httpx2.AsyncClient, **options_for(server.url)),
    )
    return app.auth(server.url, user_id="owner")


async def sign_in(
    server: McpServer, home: Home, port: int, visit: Visit, refusal: BaseException | None = None
) -> None:
    """The browser is sent back to `port` on its own machine. `refusal` is the server's, if any."""
    challenge = refusal.challenge if isinstance(refusal, AuthorizationRequiredError) else None
    request = None
    session, redirect = secrets.token_hex(16), f"http://127.0.0.1:{port}/{{issuer_hash}}/callback"
    try:
        auth = _auth(server, home, None)
        if server.client_id:
            issuer = (await auth.discover()).authorization_server.issuer
            auth, redirect = await auth_for(server, home, issuer), FIXED_REDIRECT
        request = await auth.start_authorization(
            challenge, session_id=session, redirect_uri=redirect
        )
        await auth.finish_authorization(await visit(request.url, request.state), session_id=session)
    except PreRegistrationRequiredError as error:
        raise ToolError(
            "It wants a key, or an OAuth app that you register yourself. Give a key with --header. "
            f"For an app, register the redirect {FIXED_REDIRECT} at {error.issuer}, and give its "
            "--client-id and --client-secret."
        ) from None
    except OAuthError as error:
        why = "Access was denied" if error.reason == "access_denied" else str(error).rstrip(".")
        hint = "" if request else " If it takes a key instead, give that with --header."
        raise ToolError(f"The sign-in failed. {why}.{hint}") from None


async def sign_out(server: McpServer, home: Home) -> bool:
    """Delete the tokens, and have the server revoke them. Returns whether there were any."""
    auth = await auth_for(server, home)
    had_tokens = await auth.get_tokens() is not None
    await auth.delete_tokens()
    return had_tokens
