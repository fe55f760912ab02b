"""Tells the agent how to ask for more when the sandbox is why a command failed, and only then."""

import re
import shutil

from bot.lazy_regex import lazy_regex
from bot.tools.context import ToolContext
from bot.workspace.process import ProcessResult
from bot.workspace.sandbox.network import listening_ports

NO_ROUTE = lazy_regex(
    r"could(?: not|n't) resolve (?:host|proxy)|(?:unable|failed) to resolve (?:host|address)"
    r"|failure in name resolution|name or service not known|nodename nor servname|no such host"
    r"|network is unreachable|error connecting to|dns error"
    r"|\b(?:ENOTFOUND|EAI_AGAIN|ENETUNREACH)\b",
    re.IGNORECASE,
)
_UNWRITABLE = lazy_regex(r"(?i)read-only file system|\bEROFS\b")
_PINNED = lazy_regex(r"(?i)device or resource busy")
_REFUSED = lazy_regex(r"(?i)(?:localhost|127\.0\.0\.1|::1)\W{1,4}(?:port\W{1,2})?(\d+)")
_LOGIN = lazy_regex(r"auth login|not logged in|\(publickey|could not read Username", re.IGNORECASE)
_NOT_FOUND = lazy_regex(r"([\w.+-]+): (?:command )?not found")
_MISSING = lazy_regex(r"(?i)no such file|ENOENT|does not exist|cannot (?:connect|find)|not a git")
_PATH = lazy_regex(r"(?<![\w.])/[\w.@+-]+(?:/[\w.@+-]+)+")
_ASK = "To ask for more, call again with outside=true."


async def hint_for(
    ctx: ToolContext, line: str, result: ProcessResult, write: bool, network: bool
) -> str:
    # A pipe into `tail` or the like hides the exit status.
    tail = (
        result.output[-4000:] if result.status or re.search(r"\|\s*(tail|head|tee)\b", line) else ""
    )
    if result.refused:
        return (
            f"The network is only the public internet, so not {', '.join(result.refused[:3])}. "
            "To ask for such a host, `fetch` it, or call again with outside=true."
        )
    if NO_ROUTE.search(tail) and not result.was_online:
        if network:
            return f"The sandbox's only way out is the HTTP proxy in $https_proxy. {_ASK}"
        return "The sandbox has no network. To ask for it, call again with network=true."
    if _UNWRITABLE.search(tail):
        limit = "writes only in the workspace, and not to git's config, hooks or packs"
        return f"The sandbox {limit if write else 'is read-only in this run'}. {_ASK}"
    if result.status and _PINNED.search(tail):
        return f"The sandbox keeps a repository in place, with its config and packs. {_ASK}"
    if _LOGIN.search(tail):
        return f"The sandbox hides the user's logins. {_ASK}"
    if hidden := await _hidden_things(ctx, tail):
        return f"{hidden[0]} is on this machine, but the sandbox hides it. {_ASK}"
    if "/tmp/" in line and any(
        "/tmp/" in each and _MISSING.search(each) for each in tail.splitlines()
    ):
        return "Each command has a /tmp of its own. Keep files for later ones in the workspace."
    return ""


async def _hidden_things(ctx: ToolContext, tail: str) -> list[str]:
    """The programs, files and servers that the output misses, and that exist outside."""
    programs = filter(None, map(shutil.which, _NOT_FOUND.findall(tail)))
    paths = (
        path for line in tail.splitlines() if _MISSING.search(line) for path in _PATH.findall(line)
    )
    parents = ctx.workspace.path.parents if "not a git repository" in tail else ()
    wanted = [*programs, *paths, *(f"{parent}/.git" for parent in parents)][:20]
    hidden = [path for path in wanted if await ctx.workspace.is_hidden(path)]
    if re.search(r"(?i)refused|(failed to|couldn't) connect", tail):
        ports = set(map(int, _REFUSED.findall(tail))) & listening_ports()
        hidden += [f"The server on port {port}" for port in ports]
    return hidden
