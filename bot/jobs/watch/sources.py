"""The kinds of probe. A target that no row of `SOURCES` takes is a URL or else a command."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import lru_cache

from msgspec.structs import replace

from bot.addresses import is_url
from bot.authority import Exposure
from bot.chat_settings import mcp_servers_of
from bot.engine.context import Runtime
from bot.readings import Aspect, Content, Reading
from bot.store import Chat, Probe
from bot.tools.context import ToolContext
from bot.tools.grants import host_grant
lazy from bot.tools import account_probes
lazy from bot.tools.probe import narrow_text, read_command, read_url


@dataclass(frozen=True)
class Source:
    takes: Callable[[Runtime, str], bool]
    # Given the target and the cursor of the last reading's version. It raises `ProbeError`.
    read: Callable[[Runtime, Chat, ToolContext, str, str], Awaitable[Reading]]


async def _read_mcp(runtime: Runtime, chat: Chat, ctx: ToolContext, target: str, _: str) -> Reading:
    text = await runtime.mcp.read_probe(mcp_servers_of(runtime.config, chat), ctx.gate, target)
    return Reading(Content(text), exposure=Exposure.BOTH)


SOURCES = (
    Source(lambda runtime, target: runtime.mcp.is_probe(target), _read_mcp),
    Source(
        lambda runtime, target: account_probes.takes(runtime.config, target),
        lambda runtime, *rest: account_probes.read(runtime.config, *rest),
    ),
)


async def read(runtime: Runtime, chat: Chat, ctx: ToolContext, probe: Probe) -> Reading:
    target, view, rules, known = probe.target, probe.view, probe.rules, probe.state.version
    if is_url(target):
        return await read_url(ctx, target, view, rules.headers, known)
    if not (source := next((each for each in SOURCES if each.takes(runtime, target)), None)):
        return await read_command(ctx, target, view, outside=rules.outside, network=rules.network)
    reading = await source.read(runtime, chat, ctx, target, known.cursor)
    if view.select or view.aspect is not Aspect.TEXT:
        return replace(reading, content=await narrow_text(ctx, reading.text, view))
    return reading


@lru_cache(256)
def host_of(target: str) -> str:
    """What a look may have to wait for: a URL's host and port, or else the program or tool."""
    return host_grant(target).subject if is_url(target) else "".join(target.split()[:1])
