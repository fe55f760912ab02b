"""Keeps keepat's own tokens and keys out of requests, logs, messages and commands."""

import copy
import re
from collections.abc import Collection, Mapping

from bot.config import Config, NotifyTarget
from bot.markup import escape

MIN_SECRET_CHARACTERS = 8  # shorter values are placeholders such as "ollama" or "unused"
REDACTED = "[redacted]"
SECRET_NAME = re.compile(r"key|token|secret|pass|auth|credential|cookie", re.IGNORECASE)


class Secrets:
    def __init__(self, config: Config) -> None:
        values = [section.token for section in config.platforms.values()]
        keyed = (*config.models, config.transcription, config.search)
        values += [service.api_key for service in keyed if service]
        values += [target.secret for target in config.notify if isinstance(target, NotifyTarget)]
        values.append(config.webhooks.secret)
        for server in config.mcp_servers.values():
            named = (server.env | server.headers).items()
            values += [v.removeprefix("Bearer ") for name, v in named if SECRET_NAME.search(name)]
        forms = {form for v in values if len(v) >= MIN_SECRET_CHARACTERS for form in (v, escape(v))}
        self._values = sorted(forms, key=len, reverse=True)

    def plus(self, values: Collection[str]) -> "Secrets":
        if not values:
            return self
        more = copy.copy(self)
        more._values = sorted({*self._values, *values}, key=len, reverse=True)
        return more

    def redact(self, text: str) -> str:
        for value in self._values:
            text = text.replace(value, REDACTED)
        return text

    def redact_bytes(self, content: bytes) -> bytes:
        for value in self._values:
            content = content.replace(value.encode(), REDACTED.encode())
        return content

    def without_secrets(self, environment: Mapping[str, str]) -> dict[str, str]:
        """The environment without the variables that hold a secret."""
        return {name: value for name, value in environment.items() if self.redact(value) == value}
