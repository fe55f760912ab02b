"""Keeps keepat's own tokens and keys out of requests, logs, messages and commands."""

import copy
import re
from collections.abc import Collection, Mapping
from itertools import pairwise
from urllib.parse import parse_qsl, unquote

from bot.config import Config, McpServer, NotifyTarget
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
        for model in filter(None, (*config.models, config.transcription)):
            headers = model.headers.items()
            values += [v.removeprefix("Bearer ") for name, v in headers if SECRET_NAME.search(name)]
        for worker in config.workers.values():
            values += [v for name, v in worker.env.items() if SECRET_NAME.search(name)]
        for server in config.mcp_servers.values():
            values += _of_server(server)
        for calendar in config.calendars.values():
            values += _of_private_url(calendar.url)
        values = [value for value in values if len(value) >= MIN_SECRET_CHARACTERS]
        if config.mail:
            values += _of_password(config.mail.password)
        forms = {form for value in values for form in (value, escape(value))}
        self._values = sorted(forms, key=len, reverse=True)

    def plus(self, values: Collection[str]) -> Secrets:
        if not values:
            return self
        more = copy.copy(self)
        more._values = sorted({*self._values, *values}, key=len, reverse=True)
        return more

    def learn(self, config: Config) -> None:
        """Add the secrets of a changed config. Those that it no longer has are still redacted."""
        self._values = self.plus(Secrets(config)._values)._values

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


def _of_server(server: McpServer) -> list[str]:
    """Its variables, headers, options and URL parameters whose names say that they are secret."""
    options = [arg.partition("=")[::2] for arg in server.args if "=" in arg]
    options += [pair for pair in pairwise(server.args) if re.fullmatch(r"--[\w-]+", pair[0])]
    options = [
        (name, v) for name, v in options if re.search(r"(?i)(key|token|secret|password)$", name)
    ]
    parameters = parse_qsl(server.url.partition("?")[2])
    named = [*server.env.items(), *server.headers.items(), *options, *parameters]
    secret = (value.removeprefix("Bearer ") for name, value in named if SECRET_NAME.search(name))
    return [server.client_secret, *secret]


def _of_private_url(url: str) -> list[str]:
    """The address, whatever its scheme, and each long part of it, which may be its key."""
    rest = url.partition("://")[2]
    parts = re.findall(r"[\w-]{20,}", rest.partition("/")[2])
    return [url, rest, unquote(rest), *parts, *re.findall(r"^[^/:]*:([^/]*)@", rest)]


def _of_password(password: str) -> list[str]:
    """People choose short ones too. A short plain word is left, or it would vanish everywhere."""
    is_distinct = len(password) >= 6 and not password.isalpha()
    if len(password) >= MIN_SECRET_CHARACTERS or is_distinct:
        return [password, password.replace(" ", "")]  # Google shows app passwords with spaces
    return []
