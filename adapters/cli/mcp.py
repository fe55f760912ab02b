"""`keepat mcp`: connects an MCP server, signs in to it, and asks which of its tools to trust."""

import argparse
import asyncio
import os
import re
import shlex
import sys
from collections.abc import Collection
from typing import Any, NoReturn

import msgspec

from adapters.app import folders
from adapters.app.config import yaml_tree
from adapters.app.config.edit import update_config
from adapters.app.config.load import find_home, load, parse_config
from adapters.cli.prompts import ask, pick
from adapters.terminal.client import running_host
from adapters.terminal.text import strip_controls
from bot.config import Config, Home, McpServer
from bot.errors import Refusal, did_you_mean
from bot.markup import count, shorten
from bot.secrets import Secrets
from bot.tools.mcp.hub import list_tools
from bot.tools.mcp.listing import ListedTool
from bot.tools.mcp.replies import SignInNeeded
from bot.tools.tool import ToolError
lazy from adapters.cli.sign_in import sign_in
lazy from bot.tools.mcp.oauth import sign_out

EXAMPLE = "keepat mcp add time -- uvx mcp-server-time"
TRUST_LEVELS = ("none", "read-only", "all")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise Refusal(f"keepat mcp add: {message}.", EXAMPLE)


def main(arguments: list[str]) -> int:
    match arguments:
        case ["add", *rest]:
            _add(find_home(), *_parse(rest))
        case ["login", name]:
            _login(load(find_home(), os.environ), name)
        case ["logout", name]:
            _logout(load(find_home(), os.environ), name)
        case _:
            raise Refusal("keepat mcp takes add NAME …, login NAME or logout NAME.", EXAMPLE)
    return 0


def _add(home: Home, name: str, server: dict[str, Any], trust: str) -> None:
    config = load(home, os.environ)
    known = config.mcp_servers.get(name)
    if known and server == {"url": known.url} and not trust:
        _login(config, name)
        return
    if known or name in _written_servers(home):
        raise Refusal(f"There is already an MCP server {name} in {home.config_file}.")
    section = msgspec.json.encode({"mcpServers": {name: server}}).decode()
    tools = _list_tools(parse_config(section, home, os.environ), name, f"{name} was not added.")
    print(f"{name} has {count(len(tools), 'tool')}:")
    for tool in tools:
        hint = " (read-only)" * tool.read_only
        print(strip_controls(f"  {tool.name}{hint}: {shorten(tool.description, 60)}"))
    server["trust"] = _parse_trust(trust or (_ask_trust() if sys.stdin.isatty() else "none"), tools)
    update_config(home, os.environ, {f"mcpServers.{name}": server})
    print(f"Added {name} to {home.config_file}, with trust: {server['trust']}.")
    if running_host(str(home.data)):
        print("A running bot takes it up within seconds.")


def _written_servers(home: Home) -> Collection[str]:
    """The names in the file, with those of disabled servers."""
    root = yaml_tree.parse(yaml_tree.read_text(home.config_file), home.config_file, os.environ)
    servers = root.content.get("mcpServers") if isinstance(root.content, dict) else None
    return servers.content if servers and isinstance(servers.content, dict) else ()


def _login(config: Config, name: str) -> None:
    _remote_server(config, name)
    tools = _list_tools(config, name, f"{name} is not signed in.", signs_in=True)
    print(f"{name} has {count(len(tools), 'tool')}. A running bot can use them at once.")


def _logout(config: Config, name: str) -> None:
    was_signed_in = asyncio.run(sign_out(_remote_server(config, name), config.home))
    print(f"Signed out of {name}." if was_signed_in else f"{name} was not signed in.")


def _remote_server(config: Config, name: str) -> McpServer:
    if not (server := config.mcp_servers.get(name)):
        hint = did_you_mean(name, config.mcp_servers)
        raise Refusal(f"There is no MCP server {name} in {config.home.config_file}.{hint}")
    if not server.url:
        raise Refusal(f"{name} is a program on this machine, so keepat does not sign in to it.")
    return server


def _list_tools(
    config: Config, name: str, failure: str, signs_in: bool = False
) -> list[ListedTool]:
    """Signs in if the server asks for it, or else if `signs_in` says so."""
    server, home = config.mcp_servers[name], config.home

    async def connect() -> list[ListedTool]:
        try:
            tools = await list_tools(server, home)
            if not signs_in:
                return tools
            refusal = None
        except SignInNeeded as error:
            refusal = error.__cause__
        await sign_in(server, home, refusal)
        return await list_tools(server, home)

    folders.make_private(str(home.data))
    try:
        return asyncio.run(connect())
    except ToolError as error:
        raise Refusal(Secrets(config).redact(f"{failure} {error}")) from None


def _parse(arguments: list[str]) -> tuple[str, dict[str, Any], str]:
    if not arguments and sys.stdin.isatty():
        arguments = [ask("A name for it"), "--", ask("Its command or URL")]
    parser = _Parser(add_help=False)
    parser.add_argument("name")
    parser.add_argument("target", nargs="*")
    parser.add_argument("--env", "-e", action="append", default=[])
    parser.add_argument("--header", "-H", action="append", default=[])
    parser.add_argument("--trust", default="")
    parser.add_argument("--transport", "-t", default="")  # as READMEs give it for other programs
    for option in ("--client-id", "--client-secret"):
        parser.add_argument(option, default="")
    parser.add_argument("--oauth-scope", dest="scope", default="")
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
        server: dict[str, Any] = {"url": words[0], "type": "sse" * (given.transport == "sse")}
        server |= {key: getattr(given, key) for key in ("client_id", "client_secret", "scope")}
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
