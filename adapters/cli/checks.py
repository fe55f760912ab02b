"""Tests a model or a bot token with a real request. A failure raises `Refusal` with advice."""

import httpx

from bot.config import CoreConfig, ModelConfig, PlatformConfig
from bot.errors import Refusal
from bot.http import client
from bot.models.catalog import Catalog
from bot.models.client import ModelClient
from bot.models.messages import Message, ModelError, Request, ToolSpec

MODEL_TIMEOUT_SECONDS = 120  # a local server may first have to load the model
TOKEN_TIMEOUT_SECONDS = 15
_REQUEST = Request(
    "This is a connection test.",
    (Message("user", "Call the tool `ready`."),),
    (ToolSpec("ready", "Says that you can use tools.", {"type": "object", "properties": {}}),),
)


async def try_model(model: ModelConfig) -> bool:
    """Send the model one request, and return whether it called the tool as asked."""
    catalog = Catalog(get_setting=lambda _: "", set_setting=lambda *_: None)
    models = ModelClient(CoreConfig(model=model), catalog, MODEL_TIMEOUT_SECONDS)
    try:
        reply = await models.complete(model, _REQUEST)
    except ModelError as error:
        raise Refusal(str(error)) from None
    finally:
        await models.aclose()
    return bool(reply.message.calls)


async def try_token(platform: str, section: PlatformConfig) -> str:
    """Return the user name of the bot that the token belongs to."""
    token, base = section.token, section.api_url.rstrip("/")
    rejected = Refusal(f"{platform.title()} does not know this token. {section.token_help}")
    if not (token.isascii() and token.isprintable()) or " " in token:
        raise rejected
    url, headers = section.identity_request()
    try:
        async with client(TOKEN_TIMEOUT_SECONDS) as http:
            response = await http.get(url, headers=headers)
        if response.status_code in (401, 404):
            raise rejected
        found = response.raise_for_status().json()
        return str(found.get("result", found)["username"])
    except httpx.ConnectError as error:
        raise Refusal(f"Cannot connect to {platform.title()} at {base}: {error}.") from None
    except (httpx.HTTPError, ValueError, KeyError, AttributeError) as error:
        # The error's own text has the URL, and so Telegram's token.
        cause = f"{platform.title()} did not answer at {base} ({type(error).__name__})."
        raise Refusal(f"{cause} Check the network and api_url.") from None
