"""`keepat mcp add`: connects an MCP server, and asks once which of its tools to trust."""

import argparse
import asyncio
import os
import re
import shlex
import sys
from typing import Any, NoReturn

import msgspec

from adapters.app.config.edit import update_config
from adapters.app.config.load import find_home, load, parse_config
from adapters.cli.prompts import ask, pick
from adapters.terminal.client import running_host
from adapters.terminal.text import strip_controls
from bot.errors import Refusal, did_you_mean
from bot.markup import count, shorten
from bot.secrets import Secrets
from bot.tools.mcp.hub import list_tools
from bot.tools.mcp.listing import ListedTool
from bot.tools.tool import ToolError

EXAMPLE = "keepat mcp add time -- uvx mcp-server-time"
TRUST_LEVELS = ("none", "read-only", "all")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise Refusal(f"keepat mcp add: {message}.", EXAMPLE)


def main(arguments: list[str]) -> int:
    if arguments[:1] != ["add"]:
        raise Refusal("keepat mcp has one subcommand, add.", EXAMPLE)
    home, (name, server, trust) = find_home(), _parse(arguments[1:])
    if name in load(home, os.environ).mcp_servers:
        raise Refusal(f"There is already an MCP server {name} in {home.config_file}.")
    section = msgspec.json.encode({"mcpServers": {name: server}}).decode()
    config = parse_config(section, home, os.environ)
    try:
        tools = asyncio.run(list_tools(config.mcp_servers[name]))
    except ToolError as error:
        raise Refusal(Secrets(config).redact(f"{name} was not added. {error}")) from None
    print(f"{name} has {count(len(tools), 'tool')}:")
    for tool in tools:
        hint = " (read-only)" * tool.read_only
        print(strip_controls(f"  {tool.name}{hint}: {shorten(tool.description, 60)}"))
    server["trust"] = _parse_trust(trust or (_ask_trust() if sys.stdin.isatty() else "none"), tools)
    update_config(home, os.environ, {f"mcpServers.{name}": server})
    print(f"Added {name} to {home.config_file}, with trust: {server['trust']}.")
    if running_host(str(home.data)):
        print("A running bot takes it up within seconds.")
    return 0


def _parse(arguments: list[str]) -> tuple[str, dict[str, Any], str]:
    if not arguments and sys.stdin.isatty():
        arguments = [ask("A name for it"), "--", ask("Its command or URL")]
    parser = _Parser(add_help=False)
    parser.add_argument("name")
    parser.add_argument("target", nargs="*")
    parser.add_argument("--env", "-e", action="append", default=[])
    parser.add_argument("--header", "-H", action="append", default=[])
    parser.add_argument("--trust", default="")
    split = arguments.index("--") if "--" in arguments else len(arguments)
    given = parser.parse_intermixed_args(arguments[:split])
    words = [*given.target, *arguments[split + 1 :]]
    if len(words) == 1 and not os.access(words[0], os.F_OK):
        try:
            words = shlex.split(words[0])
        except ValueError:
            parser.error("the command has a quote that is not closed")
    if not (words and re.fullmatch(r"[\w-]{1,32}", given.name, re.ASCII)):
        parser.error("give a name of letters, digits, - and _, then a command or a URL")
    if re.match("https?://", words[0]):
        server: dict[str, Any] = {"url": words[0]}
    else:
        # Relative paths are made absolute, because the bot starts the server in another folder.
        command, *rest = (os.path.abspath(w) if re.match(r"\.\.?/", w) else w for w in words)  # noqa: PTH100
        server = {"command": command, "args": rest}
    server |= {"env": _pairs(given.env, "="), "headers": _pairs(given.header, ":")}
    return given.name, {key: value for key, value in server.items() if value}, given.trust


def _pairs(typed: list[str], separator: str) -> dict[str, str]:
    parts = [pair.partition(separator) for pair in typed]
    if not all(name and found for name, found, _ in parts):
        raise Refusal(f"Write it as NAME{separator}VALUE.", "--env TZ=UTC --header 'X-Key: ${KEY}'")
    return {name.strip(): value.strip() for name, _, value in parts}


def _ask_trust() -> str:
    labels = ["None: each call asks", "Those marked read-only", "All", "Some, by name"]
    index = pick("Which of them may run without asking?", labels)
    return TRUST_LEVELS[index] if index < len(TRUST_LEVELS) else ask("Their names")


def _parse_trust(typed: str, tools: list[ListedTool]) -> str | list[str]:
    if typed.lower() in TRUST_LEVELS:
        return typed.lower()
    names, known = typed.replace(",", " ").split(), [tool.name for tool in tools]
    for name in names:
        if name not in known:
            suggestion = did_you_mean(name, [*known, *TRUST_LEVELS])
            cause = f"It has no tool {name}, so nothing was added.{suggestion}"
            raise Refusal(cause, "--trust read-only")
    return names or "none"
