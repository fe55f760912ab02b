"""Classifies a provider's error as an outage, an overflow, or a problem for a person to fix."""

import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from typing import Any

import msgspec

from bot.config import ModelConfig
from bot.lazy_regex import lazy_regex
from bot.models.messages import ContextOverflow, ModelError, ModelOutage, Quirk
from bot.models.presets import PRESETS, host_of, is_hosted

MAX_QUOTED_CHARACTERS = 300  # of the provider's own message
MIN_REPLY_TOKENS = 200  # a balance that pays for fewer counts as empty
MAX_WAIT_SECONDS = 6 * 3600


class ImagesRefused(ModelError):
    """The model cannot read an image in the request."""


class ReasoningRefused(ModelError):
    """Earlier reasoning was signed for a prompt that has since changed."""


class WantsResponses(ModelError):
    """The model takes this request only in the Responses format."""


class RanOn(ModelError):
    """A reply that had to be a call went on in words, and was cut off."""


class HasQuirk(ModelError):
    """The server would take the request in a slightly different form."""

    def __init__(self, why: str, quirk: Quirk) -> None:
        super().__init__(why)
        self.quirk = quirk


class ReplyLimitRefused(ModelError):
    """The request allows a longer reply than the model can write, or the balance can pay for."""

    def __init__(self, why: str, most: int) -> None:
        super().__init__(why)
        self.most = most


_QUIRKS = {
    Quirk.NO_TOOL_CHOICE: re.compile(
        r"tool[_ ]choice|forc(e[ds]|ing) tool|json.schema|grammar", re.IGNORECASE
    ),
    Quirk.MAX_COMPLETION_TOKENS: re.compile(r"Use .max_completion_tokens"),
    Quirk.REASONING_ALWAYS: re.compile(
        r"reasoning_content.*(passed back|missing)|Missing .reasoning_c"
    ),
    Quirk.ALTERNATING_ROLES: re.compile(r"roles must alternate|successive user", re.IGNORECASE),
}
_AFFORDABLE = lazy_regex(r"can only afford (\d+)")
_LONGEST_REPLY = lazy_regex(r"max_tokens: \d+ > (\d+)")
_NO_QUOTA = lazy_regex(r"\blimit:? 0\b(?![.,]\d)", re.IGNORECASE)
_OVER_RATE = lazy_regex(r"request too large", re.IGNORECASE)  # for a whole minute's tokens
_OVERFLOW = lazy_regex(
    r"request too large|context[_ ]length[_ ]exceeded|exceed_context_size|request_too_large"
    r"|(prompt|input) (is )?too long|exceeded model token limit"
    r"|maximum (context|prompt|model) length|exceeds? (the )?(available |model's )?context"
    r"|input token count.{0,40}exceeds|context length is only|longer than the model's context",
    re.IGNORECASE,
)
_WINDOW = lazy_regex(
    r'(?:"n_ctx":|(?:context|prompt|model) length (?:is only|is|of)|tokens allowed|limit of|: Limit'
    r"|tokens >|\+ \d+ >)[ (]*(\d{3,})"
)
_NO_CREDIT = lazy_regex(r"insufficient_quota|billing_error|credit balance is too low")
_BAD_KEY = lazy_regex(r"API_KEY_INVALID|valid API key|API key not valid")
_NO_IMAGES = lazy_regex(r"\bimage(s|_url)?\b|multi-?modal|\bvision\b", re.IGNORECASE)
_NO_TOOLS = lazy_regex(r"not support tools|support tool use|--jinja|--enable-auto-tool-choice")
_NO_MODEL = lazy_regex(r"model_not_found|not a valid model|invalid model", re.IGNORECASE)
_STALE_REASONING = lazy_regex(
    r"invalid .?signature|thinking.{0,60}cannot be modified|invalid_encrypted_content"
    r"|(corrupted|invalid) thought signature",
    re.IGNORECASE,
)
_STATUS_OF_KIND = {
    "invalid_request_error": 400,
    "invalid_prompt": 400,
    "context_length_exceeded": 400,
    "authentication_error": 401,
    "permission_error": 403,
    "not_found_error": 404,
}


def classify(
    model: ModelConfig, status: int | None, body: str, headers: Mapping[str, str]
) -> ModelError:
    """`status` is None for an error that came inside a stream."""
    error = _error_in(body)
    status = status or _status_of(error)
    text = _error_text(error, body)
    if model.api_key:
        text = text.replace(model.api_key, "[redacted]")
    quote = f"{host_of(model)} said ({status}): {text[:MAX_QUOTED_CHARACTERS] or 'nothing more'}"
    if status == 402 or _NO_CREDIT.search(body):
        why = f"The account is out of credit. Add some at the provider. {quote}"
        # OpenRouter holds the price of the longest possible reply against the balance.
        most = int(found[1]) * 9 // 10 if (found := _AFFORDABLE.search(text)) else 0
        return ReplyLimitRefused(why, most) if most >= MIN_REPLY_TOKENS else ModelError(why)
    if status == 429 and _NO_QUOTA.search(text):
        return ModelError(
            f"The account's plan has no quota for {model.name}: its limit is 0. Turn on billing at "
            f"the provider, or pick another model with /model. {quote}"
        )
    if status == 401 or _BAD_KEY.search(body):
        return ModelError(f"The API key was refused. {key_advice(model)} {quote}")
    is_rate_limit = status == 429 and not _OVER_RATE.search(text)
    if not is_rate_limit and (by_wording := _classify_by_wording(model, status, body, text, quote)):
        return by_wording
    if status in (408, 409, 429) or status >= 500:
        return ModelOutage(quote, _retry_after(headers, body))
    if status in (404, 405) or status < 400 or _NO_MODEL.search(body):
        return ModelError(
            f"The model {model.name!r} was not found. Check its name and base_url in config.yaml, "
            f"or pick another with /model. {quote}"
        )
    if status == 403:
        return ModelError(f"Access was denied. Check what the key is allowed to use. {quote}")
    return ModelError(f"The request was refused. {quote}")


def key_advice(model: ModelConfig) -> str:
    variable = f", or {PRESETS[model.provider].key_variable}" if is_hosted(model) else ""
    return f"Set the model's api_key in config.yaml{variable}."


def _classify_by_wording(
    model: ModelConfig, status: int, body: str, text: str, quote: str
) -> ModelError | None:
    """Classify by the message's wording: servers give these errors many statuses, even 500."""
    if longest := _LONGEST_REPLY.search(text):
        return ReplyLimitRefused(f"Lower the model's max_tokens. {quote}", int(longest[1]))
    if status == 413 or _OVERFLOW.search(body):
        window = _WINDOW.search(f"{text} {body}")
        why = f"The request is too long for {model.name}. {quote}"
        return ContextOverflow(why, int(window[1]) if window else None)
    if "v1/responses" in text:
        return WantsResponses(quote)
    if _STALE_REASONING.search(body):
        return ReasoningRefused(f"The history was refused. /clear starts afresh. {quote}")
    if _NO_TOOLS.search(text):
        return ModelError(f"{model.name} cannot call tools. Pick a model that can. {quote}")
    for quirk, wording in _QUIRKS.items():
        if wording.search(text):
            return HasQuirk(f"The request was refused. {quote}", quirk)
    about_images = _NO_IMAGES.search(text.replace(model.name, ""))
    if about_images and (status < 500 or "support" in text):
        return ImagesRefused(
            f"{model.name} could not read the picture. Pick a model that sees with /model, or "
            f"describe it in words. {quote}"
        )
    return None


def _error_in(body: str) -> dict[str, Any]:
    try:
        found = msgspec.json.decode(body)
    except msgspec.DecodeError, RecursionError:
        return {}
    if isinstance(found, list) and found:  # Gemini wraps it in a list
        found = found[0]
    if isinstance(found, dict):
        found = found.get("error") or found
    return found if isinstance(found, dict) else {"message": found}


def _error_text(error: dict[str, Any], body: str) -> str:
    text = str(error.get("message") or error.get("detail") or re.sub(r"<[^<>]*>", " ", body))
    metadata = error.get("metadata")
    if isinstance(metadata, dict) and metadata.get("raw"):  # OpenRouter quotes its upstream
        text += f": {metadata['raw']}"
    return " ".join(text.split())


def _status_of(error: dict[str, Any]) -> int:
    code = error.get("code")
    if isinstance(code, int) and 400 <= code < 600:
        return code
    return _STATUS_OF_KIND.get(str(code)) or _STATUS_OF_KIND.get(str(error.get("type")), 500)


def _retry_after(headers: Mapping[str, str], body: str) -> float | None:
    asked = headers.get("retry-after", "")
    try:
        if milliseconds := headers.get("retry-after-ms"):
            seconds = float(milliseconds) / 1000
        elif delay := re.search(r'"retryDelay":\s*"([\d.]+)s"', body):  # Gemini's way
            seconds = float(delay[1])
        elif asked[:1].isdigit():
            seconds = float(asked)
        else:
            seconds = parsedate_to_datetime(asked).timestamp() - time.time()
    except ValueError:
        return None
    return min(seconds, MAX_WAIT_SECONDS) if seconds > 0 else None
