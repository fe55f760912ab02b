"""Tests a model or a bot token with a real request. A failure raises `Refusal` with advice."""

import httpx

from bot.config import CoreConfig, ModelConfig, PlatformConfig
from bot.errors import Refusal
from bot.http import client
from bot.models.catalog import Catalog
from bot.models.client import ModelClient
from bot.models.messages import Message, ModelError, Request, ToolSpec
from bot.models.served_window import HOW_TO_WIDEN

MODEL_TIMEOUT_SECONDS = 120  # a local server may first have to load the model
TOKEN_TIMEOUT_SECONDS = 15
MIN_WINDOW_TOKENS = 8000
NO_TOOLS = (
    "It answers, but did not call a tool when asked to, so it cannot act or work at goals. "
    "Pick a model that can call tools."
)
_REQUEST = Request(
    "This is a connection test.",
    (Message("user", "Call the tool `ready`."),),
    (ToolSpec("ready", "Says that you can use tools.", {"type": "object", "properties": {}}),),
    must_call=True,
)


async def try_model(model: ModelConfig) -> list[str]:
    """Have the model call a tool. Returns what will hamper it, with advice; [] if nothing will."""
    catalog = Catalog(get_setting=lambda _: "", set_setting=lambda *_: None)
    models = ModelClient(CoreConfig(model=model), catalog, MODEL_TIMEOUT_SECONDS)
    try:
        reply = await models.complete(model, _REQUEST)
        window, server = await models.measure_window(model)
    except ModelError as error:
        raise Refusal(str(error)) from None
    finally:
        await models.aclose()
    problems = [] if reply.message.calls else [NO_TOOLS]
    if (least := min(window, model.context_window or window)) < MIN_WINDOW_TOKENS:
        advice = HOW_TO_WIDEN.get(server, "Pick a model with a larger one.")
        problems.append(
            f"Its context window is too small: {least:,} tokens, of which keepat's prompt "
            "and tools "
            f"take about 2,000. {'Raise context_window.' if least < window else advice}"
        )
    return problems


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
