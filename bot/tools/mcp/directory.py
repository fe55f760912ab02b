"""The tools `mcp_find` and `mcp_call`, which replace a list of MCP tools that is too long."""

import re
from collections.abc import Mapping
from typing import Any

import msgspec

from bot.errors import did_you_mean
from bot.models.messages import ToolSpec
from bot.tools.context import ToolContext
from bot.tools.mcp.server import McpTool
from bot.tools.tool import FunctionTool, Outcome, Tool, ToolError, read_arguments

NAMES = ("mcp_find", "mcp_call")
MAX_FOUND = 5
MAX_NAMES = 300


def directory(tools: Mapping[str, McpTool]) -> list[Tool]:
    async def mcp_find(ctx: ToolContext, query: str = "") -> Outcome:
        """Find tools by keyword or name, with their parameters. An empty query lists all names."""
        # A description must not count as proof for a goal, so it goes in the remark.
        return Outcome(remark=_search(tools, query))

    async def mcp_call(ctx: ToolContext, name: str, arguments: str = "{}") -> Outcome:
        """Call a tool that mcp_find gave. `arguments` is a JSON object."""
        if name not in tools:
            raise ToolError(f"There is no tool {name}.{did_you_mean(name, tools)} Use mcp_find.")
        return await tools[name].run(ctx, arguments)

    servers = ", ".join(dict.fromkeys(tool.server.name for tool in tools.values()))
    return [FunctionTool(mcp_find, note=f" There are tools for: {servers}."), _CallTool(mcp_call)]


class _CallTool(FunctionTool):
    """`arguments` is declared as text, since some providers let a model put nothing in an object
    without named properties. Models write an object there all the same."""

    def run(self, context: Any, arguments: str) -> Any:
        given = read_arguments(arguments)
        if isinstance(given.get("arguments"), dict):
            given["arguments"] = msgspec.json.encode(given["arguments"]).decode()
        return super().run(context, msgspec.json.encode(given).decode())


def _search(tools: Mapping[str, McpTool], query: str) -> str:
    words = {word.removesuffix("s") for word in re.findall(r"[^\W_]{2,}", query.lower()[:500])}
    scores = {name: _score(tool.spec, words) for name, tool in tools.items()}
    found = sorted((name for name in tools if scores[name]), key=lambda name: -scores[name])
    if query.strip() in tools:
        found = [query.strip()]
    if not found:
        return f"{'Nothing matches. ' if words else ''}The tools are: {_names([*tools])}"
    lines = [msgspec.json.encode(tools[name].spec).decode() for name in found[:MAX_FOUND]]
    if rest := found[MAX_FOUND:]:
        lines.append(f"Also: {_names(rest)}")
    return "\n".join(lines)


def _score(spec: ToolSpec, words: set[str]) -> int:
    name, description = spec.name.lower(), spec.description.lower()
    return sum(3 * (word in name) + (word in description) for word in words)


def _names(names: list[str]) -> str:
    more = len(names) - MAX_NAMES
    return ", ".join(names[:MAX_NAMES]) + (f" and {more} more" if more > 0 else "")
