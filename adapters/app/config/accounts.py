"""Checks and completes the config's mailbox, calendars and MCP servers."""

import os
import re
from contextlib import suppress
from ipaddress import ip_address
from typing import Any
from urllib.parse import urlsplit

from msgspec.structs import replace

from adapters.app.config.validate import Keys
from bot.addresses import is_nearby
from bot.config import MailConfig, McpServer
from bot.errors import Refusal
lazy from bot.tools.mail import providers

MAX_TIMEOUT_SECONDS = 3600  # a larger number is in milliseconds, as some programs write it


def check(keys: Keys, value: Any) -> Any:
    match keys, value:
        case ("mail",), MailConfig():
            return _mailbox(value)
        case ("calendars", _, "url"), str():
            return web_address(re.sub(r"(?i)^webcals?://", "https://", value))
        case ("mcpServers", _), McpServer():
            return _server(value)
    return value


def web_address(typed: str) -> str:
    if not re.match(r"https?://[^\s/]", typed, re.IGNORECASE):
        raise Refusal("an address starts with http:// or https://.")
    return typed


def _mailbox(mail: MailConfig) -> MailConfig:
    if mail.host:
        host, port = _host_and_port(mail.host)
    elif provider := providers.of_address(mail.user):
        host, port = provider.host, provider.port
    else:
        raise Refusal("give the host of your provider's IMAP server.", "host: imap.example.org")
    if mail.security == "plain" and not is_nearby(host):
        cause = f"without encryption, anyone on the way to {host} could read your password."
        raise Refusal(cause, "security: starttls")
    return replace(mail, host=host, port=mail.port or port)


def _host_and_port(typed: str) -> tuple[str, int]:
    with suppress(ValueError):
        return str(ip_address(typed)), 0
    with suppress(ValueError):
        parts = urlsplit(typed if "//" in typed else f"//{typed}")
        if parts.hostname and not re.search(r"[\s@]", parts.netloc):
            return parts.hostname, parts.port or 0
    raise Refusal("host is the name of a server.", "host: imap.example.org")


def _server(server: McpServer) -> McpServer:
    if server.problem:
        return server
    if bool(server.command) == bool(server.url):
        raise Refusal("give either command or url.", "command: mcp-server-time")
    timeout = server.timeout / 1000 if server.timeout > MAX_TIMEOUT_SECONDS else server.timeout
    url, cwd = server.url and web_address(server.url), os.path.expanduser(server.cwd)  # noqa: PTH111
    return replace(server, timeout=timeout, url=url, cwd=cwd)
