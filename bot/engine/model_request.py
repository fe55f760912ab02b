"""Builds a run's next request: its prompt, tools and history, summarized first if too long."""

from functools import partial
lazy import mimetypes

from msgspec.structs import replace

from bot.agent import compaction, context
from bot.agent.journal import Key
from bot.agent.steps import Action, Fail, ModelRequest, Step
from bot.chat_settings import may_use, mcp_servers_of
from bot.engine import withheld
from bot.engine.cached_prefix import LONG_TOKENS, Prefix, Sections
from bot.engine.context import RunContext
from bot.engine.system_prompt import system_parts
from bot.markup import clip
from bot.models.messages import Image, Request, ToolSpec
from bot.store import Entry
from bot.tools.context import ToolContext
from bot.tools.processes import PROCESS
from bot.tools.tool import Outcome, Tool
from bot.workspace.long_output import OUTPUT_SIZE

PHOTO_SIZE = 5_000_000
MAX_OVERFLOWS = 3  # in a row, before the run fails


def tools_of(ctx: RunContext) -> dict[str, Tool]:
    allowed = partial(may_use, ctx.config, ctx.chat, ctx.settings)
    usual = [tool for tool in ctx.runtime.tools_in(ctx.chat) if allowed(tool.spec.name)]
    from_mcp = ctx.runtime.mcp.offered(mcp_servers_of(ctx.config, ctx.chat), allowed)
    has_processes = (ctx.run.thread, ctx.run.job) in ctx.runtime.workspaces.groups
    own = *ctx.kind.tools(ctx), *[PROCESS] * has_processes
    tools = (*own, *usual) if ctx.kind.own_tools_first else (*usual, *own)
    return {tool.spec.name: tool for tool in (*tools, *from_mcp)}


def find_tool(ctx: RunContext, name: str) -> Tool | None:
    """An MCP tool can be called by name even where only a directory of them is offered."""
    allowed = partial(may_use, ctx.config, ctx.chat, ctx.settings)
    servers = mcp_servers_of(ctx.config, ctx.chat)
    return tools_of(ctx).get(name) or ctx.runtime.mcp.find(servers, name, allowed)


def empty_request(ctx: RunContext) -> Request:
    """The request without its messages."""
    return _request(ctx, system_parts(ctx), _specs(ctx))


def _specs(ctx: RunContext) -> tuple[ToolSpec, ...]:
    return tuple(tool.spec for tool in tools_of(ctx).values())


def _request(ctx: RunContext, sections: Sections, tools: tuple[ToolSpec, ...]) -> Request:
    return Request(ctx.store.clean("\n\n".join(filter(None, sections.values()))), (), tools)


def _prefix(
    ctx: RunContext, sections: Sections, tools: tuple[ToolSpec, ...], entries: list[Entry]
) -> Prefix:
    goal = ctx.store.jobs.goal_of(ctx.thread.id)
    if goal and sum(entry.tokens for entry in entries) >= LONG_TOKENS:
        # A person's turn may come between the goal's, and must not have to change the tools.
        theirs = (tool.spec for kind in ctx.runtime.kinds.values() for tool in kind.person_tools)
        tools += tuple(spec for spec in theirs if spec not in tools)
    # What one run may be told by a file, a more trusted run may not.
    trust, thread = withheld.required_trust(ctx), ctx.thread
    key = thread.id, thread.since, goal and goal.id, ctx.workspace.path, trust, ctx.model.name
    clean = {name: ctx.store.clean(text) for name, text in sections.items()}
    return ctx.runtime.prefixes.reuse(key, Prefix(clean, tools), entries, ctx.store.now)


def threshold(ctx: RunContext) -> int:
    return compaction.threshold(ctx.runtime.models.window(ctx.model), ctx.thread.threshold)


def mcp_listing(ctx: RunContext) -> Action | None:
    """The step that lists the MCP servers' tools, if the run has yet to take it."""
    if not (servers := mcp_servers_of(ctx.config, ctx.chat)) or ctx.journal.get(Key.MCP):
        return None

    async def list_tools(_: ToolContext) -> Outcome:
        return Outcome(warnings=tuple(await ctx.runtime.mcp.prepare(servers)))

    return Action(Key.MCP, list_tools)


def next_request(ctx: RunContext) -> Step:
    """The request for the model's next reply, or a step that has to come before it."""
    store, journal = ctx.store, ctx.journal
    if listing := mcp_listing(ctx):
        return listing
    sections, entries = system_parts(ctx), store.entries.after(ctx.thread.id, ctx.thread.since)
    request = _request(ctx, sections, _specs(ctx))
    overflows, limit = _overflows(ctx), _limit(ctx)
    room = max(limit - context.overhead_tokens(request), limit // 4)
    must_shrink = len(overflows) < MAX_OVERFLOWS and _needs_summary(ctx, entries, room)
    if must_shrink and (step := _summarize(ctx, entries[:-1], keep=room // 4)):
        return step
    if len(overflows) >= MAX_OVERFLOWS or journal.entries[-1].key == Key.OVERFLOW:
        why = f"This is too long for the model, even when summarized. {overflows[-1].text}"
        return Fail(why, permanent=True)
    ordered = context.in_order(entries, journal.messages, ctx.thread.since)
    prefix = _prefix(ctx, sections, request.tools, ordered)
    request, ordered = (
        _request(ctx, prefix.sections, prefix.tools),
        [*map(prefix.with_changes, ordered)],
    )
    messages = context.messages(ordered, ctx.run.id, partial(_photo, ctx))
    if ctx.settings.sees_chat:
        messages = context.tail(ctx.chat_background()) + messages
    if (secrets := ctx.workspace.known_secrets) is not store.secrets:
        messages = [replace(each, text=secrets.redact(each.text)) for each in messages]
    is_challenged = journal.messages[-1].key in (Key.NO_CALL.of(0), Key.NOT_READ)
    must_call = is_challenged or (len(journal.messages) == 1 and ctx.kind.must_call(ctx))
    return ModelRequest(
        "", ctx.model, replace(request, messages=tuple(messages), must_call=must_call)
    )


def summarize_all(ctx: RunContext) -> ModelRequest | Fail | None:
    overflows = _overflows(ctx)
    if len(overflows) >= MAX_OVERFLOWS:
        return Fail(overflows[-1].text)
    return _summarize(ctx, ctx.store.entries.after(ctx.thread.id, ctx.thread.since), keep=0)


def _limit(ctx: RunContext) -> int:
    """The threshold, or less if the model has refused a smaller request than that."""
    refused = (entry.detail.data["tokens"] * 2 // 3 for entry in _overflows(ctx))
    return min([threshold(ctx), *refused])


def _summarize(ctx: RunContext, entries: list[Entry], keep: int) -> ModelRequest | None:
    """The next request of a compaction, or None if none of these entries can be summarized."""
    if replies := ctx.journal.replies:  # keep the calls and results that the model has not read
        while entries and entries[-1].run == ctx.run.id and entries[-1].id >= replies[-1].id:
            entries = entries[:-1]
    window = ctx.runtime.models.window(ctx.model)
    room = _limit(ctx) if _overflows(ctx) else min(window // 2, compaction.DEFAULT_THRESHOLD)
    return compaction.summary_request(ctx.model, entries, ctx.thread.summary, keep, room)


def keep_summary(ctx: RunContext, summary: str, last_entry: int) -> None:
    size = min(compaction.SUMMARY_WORDS * 12, threshold(ctx))
    ctx.thread.since, ctx.thread.summary = last_entry, clip(summary, size)
    ctx.store.threads.save(ctx.thread)


def _needs_summary(ctx: RunContext, entries: list[Entry], room: int) -> bool:
    """A compaction, once begun, goes on until half the room is free."""
    last = ctx.journal.entries[-1].key
    size = sum(entry.tokens for entry in entries)
    return last == Key.OVERFLOW or size > (room // 2 if Key.SUMMARY.matches(last) else room)


def _overflows(ctx: RunContext) -> list[Entry]:
    """The overflow errors that were recorded since the model last replied."""
    entries, replies = ctx.journal.entries, ctx.journal.replies
    since = replies[-1].id if replies else 0
    return [entry for entry in entries if entry.key == Key.OVERFLOW and entry.id > since]


def _photo(ctx: RunContext, name: str) -> Image | None:
    content = ctx.calls.result(ctx.workspace.read_image, name, PHOTO_SIZE)
    return Image(mimetypes.guess_type(name)[0] or "image/jpeg", content) if content else None


def output_limit(ctx: RunContext) -> int:
    """How many characters of one output or event the model is shown."""
    window = ctx.runtime.models.window(ctx.model) if ctx.config.model else 2 * OUTPUT_SIZE
    return max(min(OUTPUT_SIZE, window // 2), 1000)


def clip_for_model(ctx: RunContext, text: str) -> str:
    if len(text) <= (limit := output_limit(ctx)):
        return text
    return ctx.calls.result(ctx.workspace.clip_output, text, limit)
