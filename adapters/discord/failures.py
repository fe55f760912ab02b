"""Classifies Discord's failures, and retries after the temporary ones."""

import contextlib
import logging
from collections.abc import Awaitable, Callable, Iterator

import aiohttp
import discord

from bot.chat import DeliveryError, Rejected, TryLater, Unreachable
from bot.proxies import ProxyError
from scheduler import Clock

log = logging.getLogger(__name__)

# Discord resets the token of a bot that opens over 1,000 sessions a day: one in 86 seconds.
MAX_BACKOFF_SECONDS = 90

SLOW_DOWN = "Discord asks the bot to slow down."

_TEMPORARY_CODES = {40003, 40004, 40333}
_UNREACHABLE_CODES = {
    10003: "the channel does not exist",
    40058: "a forum takes messages only in its posts",
    50001: "the bot has no access to the channel",
    50007: "this person takes no direct messages from the bot",
    50008: "the channel takes no text",
    50278: "this person shares no server with the bot",
    160005: "the thread is locked",
}


class BadToken(Unreachable):
    def __init__(self) -> None:
        super().__init__(
            "Discord rejected the bot's token. Reset it under Bot in the Developer Portal, "
            "and put the new one in discord.token."
        )


class Forbidden(Rejected):
    """The bot lacks the permission for this one call."""


class Archived(Rejected):
    """The thread is archived, and nothing in it can change until it is reopened."""


@contextlib.contextmanager
def classify_errors() -> Iterator[None]:
    """Turn whatever a request raises into a `DeliveryError`."""
    try:
        yield
    except discord.LoginFailure as error:
        raise BadToken from error
    except discord.HTTPException as error:
        raise _classify(error) from error
    except ProxyError as error:
        raise TryLater(f"Discord cannot be reached: {error}.") from error
    except (aiohttp.ClientError, OSError) as error:
        # The error's own text can hold a URL, and with it an interaction's token.
        raise TryLater(f"Discord cannot be reached ({type(error).__name__}).") from error


def _classify(error: discord.HTTPException) -> DeliveryError:
    if error.status == 401 and error.code != 50027:  # that code is for an interaction's token
        return BadToken()
    if error.code in _UNREACHABLE_CODES:
        return Unreachable(f"Discord: {_UNREACHABLE_CODES[error.code]}.")
    if error.code in _TEMPORARY_CODES or (error.status == 403 and not error.code):
        return TryLater("Discord is turning the bot's requests away for now.")
    error_type = {50013: Forbidden, 50083: Archived}.get(error.code, Rejected)
    return error_type(f"Discord refused it: {error.text[:300]}")


def log_failure(error: BaseException) -> None:
    traceback = None if isinstance(error, DeliveryError) else error
    log.error("A task for Discord failed: %s", error, exc_info=traceback)


def no_retries() -> aiohttp.TraceConfig:
    """A trace that fails a request at its first 429 or 5xx. discord.py would retry for 30 s."""

    async def on_response(
        _session: object, _context: object, end: aiohttp.TraceRequestEndParams
    ) -> None:
        response = end.response
        if response.status != 429 and response.status < 500:
            return
        async with response:
            if response.status != 429:
                raise TryLater(f"Discord is out of order (HTTP {response.status}).")
            after = response.headers.get("Retry-After")  # in whole seconds; the body is exact
            if response.content_type == "application/json":
                after = (await response.json()).get("retry_after", after)
            raise TryLater(SLOW_DOWN, float(after) if after else None)

    trace = aiohttp.TraceConfig()
    trace.on_request_end.append(on_response)
    return trace


async def retry[T](
    clock: Clock, attempt: Callable[[], Awaitable[T]], retry_on: type[Exception] = TryLater
) -> T:
    """Repeat `attempt`, with growing waits, for as long as it raises `retry_on`."""
    wait = 1.0
    while True:
        began = clock.now()
        try:
            with classify_errors():
                return await attempt()
        except retry_on as error:
            if clock.now() - began > MAX_BACKOFF_SECONDS:
                wait = 1.0
            asked = error.after if isinstance(error, TryLater) else None
            unexpected = not isinstance(error, DeliveryError)
            log.warning("%s Trying again in %g s.", error, asked or wait, exc_info=unexpected)
            await clock.sleep(asked or wait)
            wait = min(wait * 2, MAX_BACKOFF_SECONDS)
