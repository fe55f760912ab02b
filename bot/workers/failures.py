"""Says what a worker's error means, and what a person can do about it."""

import re

from bot.markup import shorten
from bot.models.messages import ModelError, ModelOutage
from bot.workers.choice import Worker
from bot.workers.rpc import RpcError

AUTH_REQUIRED, QUOTA_EXCEEDED = -32000, -32003
_LIMIT = re.compile(
    r"(?i)(usage|rate|spend|weekly|session).?limit|limit (reached|exceeded)|(hit|reached) your"
    r"|quota|resource.exhausted|too many requests|\b429\b"
)
_SIGNED_OUT = re.compile(
    r"(?i)authenticat|unauthori[sz]ed|/login|not (logged|signed) in|api.key|\b401\b"
)
_OUTAGE = re.compile(
    r"(?i)overloaded|unavailable|server.?error|timed? ?out|\b5\d\d\b|ECONN|EAI_AGAIN|ENOTFOUND"
    r"|(connection|network) (error|refused|reset|failed)|(unable to|cannot) connect|fetch failed"
    r"|disconnected"
)


class SessionDamaged(ModelError):
    """The worker hung or ended while it loaded a session, which a kill can leave half written."""


class UsageLimit(ModelOutage):
    """The worker's plan is used up for now, which can last for days."""


def failure_of(worker: Worker, error: RpcError) -> ModelError:
    data = error.data if isinstance(error.data, dict) else {"details": error.data}
    detail = data.get("message") or data.get("details") or ""
    said = shorten(f"{error} {detail if str(detail) not in str(error) else ''}", 400)
    said = said.removeprefix("Internal error").lstrip(": ") or said
    whole = f"{error} {error.data}"
    if error.code in (QUOTA_EXCEEDED, 429) or _LIMIT.search(whole):
        return UsageLimit(f"{worker.name} has reached a usage limit: {said}")
    if error.code == AUTH_REQUIRED or _SIGNED_OUT.search(whole):
        how = f"{worker.preset.sign_in}, on the machine and as the user that keepat runs as."
        return ModelError(f"The worker {worker.name} is not signed in. {how} It said: {said}")
    kind = ModelOutage if _OUTAGE.search(whole) else ModelError
    return kind(f"The worker {worker.name} failed: {said}")
