"""Builds a run's next request: its prompt, tools and history, summarized first if too long."""

import mimetypes
from functools import partial
from pathlib import Path

from bot.agent import compaction, context
from bot.agent.prompts import prompt
from bot.agent.steps import Action, Fail, ModelRequest, Step
from bot.authority import Authority
from bot.chat_settings import agent_of, may_use, mcp_servers_of
from bot.engine.context import RunContext
from bot.markup import clip
from bot.models.messages import Image, Request
from bot.store.runs import Entry
from bot.tools.context import ToolContext
from bot.tools.tool import Outcome, Tool
from bot.workspace.paths import read_bytes_inside, read_inside
from bot.workspace.skills import list_skills

MIND_SIZE = 6000  # characters of mind.md in a prompt
PHOTO_SIZE = 5_000_000
OVERFLOW = "@overflow"  # the key of an entry that says that a request was too long
SUMMARY = "@summary:"  # followed by the id of the last entry that it stands for
OVERFLOWS = 3  # in a row, before the run fails

_MAY = {
    Authority.READ_ONLY: "read-only. You may read, and run commands that cannot write or connect.",
    Authority.SAFE: "safe. You may read, and write in the workspace. Commands have no network.",
    Authority.YOLO: "yolo. You may do all that the user can, with no sandbox, so take care.",
}


def tools_of(ctx: RunContext) -> dict[str, Tool]:
    desk, allowed = ctx.desk, partial(may_use, ctx.desk, ctx.chat, ctx.rules)
    usual = [tool for tool in desk.tools if allowed(tool.spec.name)]
    from_mcp = desk.mcp.offered(mcp_servers_of(desk, ctx.chat), allowed)
    return {tool.spec.name: tool for tool in (*usual, *from_mcp, *ctx.kind.tools(ctx))}


def find_tool(ctx: RunContext, name: str) -> Tool | None:
    """An MCP tool can be called by name even where only a directory of them is offered."""
    desk, allowed = ctx.desk, partial(may_use, ctx.desk, ctx.chat, ctx.rules)
    servers = mcp_servers_of(desk, ctx.chat)
    return tools_of(ctx).get(name) or desk.mcp.find(servers, name, allowed)


def system_parts(ctx: RunContext) -> dict[str, str]:
    """The system prompt by section. What changes least comes first, for providers' caches."""
    mind = ctx.desk.clean(read_inside(ctx.workspace, "mind.md", 20 * MIND_SIZE)).strip()
    summary = ctx.thread.summary
    return {
        "instructions": prompt("system", workspace=ctx.workspace, authority=_MAY[ctx.authority]),
        "agent": agent_of(ctx.desk, ctx.chat, ctx.rules).instructions.strip(),
        "skills": list_skills(ctx.workspace),
        "job": ctx.kind.brief(ctx),
        "mind.md": mind and f"# mind.md\n{clip(mind, MIND_SIZE)}",
        "summary": summary and f"# Earlier in this thread\n{summary}",
    }


def frame(ctx: RunContext) -> Request:
    """The request without its messages."""
    system = "\n\n".join(filter(None, system_parts(ctx).values()))
    tools = tuple(tool.spec for tool in tools_of(ctx).values())
    return Request(ctx.desk.clean(system), (), tools)


def history(ctx: RunContext) -> list[Entry]:
    return ctx.desk.store.entries.after(ctx.thread.id, ctx.thread.since)


def threshold(ctx: RunContext) -> int:
    return compaction.threshold(ctx.desk.models.window(ctx.model), ctx.thread.threshold)


def think(ctx: RunContext) -> Step:
    """The request for the model's next reply, or a step that has to come before it."""
    desk, journal = ctx.desk, ctx.journal
    if (servers := mcp_servers_of(desk, ctx.chat)) and not journal.get("@mcp"):

        async def list_tools(_: ToolContext) -> Outcome:
            return Outcome(data={"warnings": await desk.mcp.prepare(servers)})

        return Action("@mcp", list_tools)
    request, entries = frame(ctx), history(ctx)
    overflows, limit = _overflows(ctx), _limit(ctx)
    room = max(limit - context.tokens_around(request), limit // 4)
    must_shrink = len(overflows) < OVERFLOWS and _is_crowded(ctx, entries, room)
    if must_shrink and (step := _summarize(ctx, entries[:-1], keep=room // 4, limit=limit)):
        return step
    if len(overflows) >= OVERFLOWS or journal.entries[-1].key == OVERFLOW:
        cause = overflows[-1].text
        return Fail(
            f"This is too long for the model, even when summarized. {cause}", permanent=True
        )
    ordered = context.in_order(entries, journal.spoken, ctx.thread.since)
    messages = context.messages(ordered, ctx.run.id, lambda path: _photo(ctx.workspace, path))
    if ctx.rules.tail:
        main = desk.store.threads.of_chat(ctx.chat.id)
        talk = desk.store.entries.talk_before(main.id, journal.entries[0].id, context.TAIL_ENTRIES)
        messages = context.tail(talk) + messages
    return ModelRequest("", ctx.model, Request(request.system, tuple(messages), request.tools))


def summarize_all(ctx: RunContext) -> ModelRequest | Fail | None:
    overflows = _overflows(ctx)
    if len(overflows) >= OVERFLOWS:
        return Fail(overflows[-1].text)
    return _summarize(ctx, history(ctx), keep=0, limit=_limit(ctx))


def _limit(ctx: RunContext) -> int:
    """The threshold, or less if the model has refused a smaller request than that."""
    refused = (entry.detail.data["tokens"] * 2 // 3 for entry in _overflows(ctx))
    return min([threshold(ctx), *refused])


def _summarize(ctx: RunContext, entries: list[Entry], keep: int, limit: int) -> ModelRequest | None:
    """The next piece of a compaction, if any of these entries can go."""
    while entries and _is_open(entries, ctx):
        entries = entries[:-1]
    window = ctx.desk.models.window(ctx.model)
    room = limit if _overflows(ctx) else min(window // 2, compaction.DEFAULT_THRESHOLD)
    cut = compaction.plan(entries, ctx.thread.summary, keep, room)
    return ModelRequest(f"{SUMMARY}{cut.last}", ctx.model, cut.request) if cut else None


def keep_summary(ctx: RunContext, entry: Entry) -> None:
    thread = ctx.thread
    size = min(compaction.SUMMARY_WORDS * 12, threshold(ctx))
    thread.since, thread.summary = int(entry.key.removeprefix(SUMMARY)), clip(entry.text, size)
    ctx.desk.store.threads.save(thread)


def _is_open(entries: list[Entry], ctx: RunContext) -> bool:
    """Whether these end within the calls and results that the model has yet to read."""
    replies = ctx.journal.replies
    return bool(replies) and entries[-1].id >= replies[-1].id and entries[-1].run == ctx.run.id


def _is_crowded(ctx: RunContext, entries: list[Entry], room: int) -> bool:
    """A compaction, once begun, goes on until half the room is free."""
    last = ctx.journal.entries[-1].key
    size = sum(entry.tokens for entry in entries)
    return last == OVERFLOW or size > (room // 2 if last.startswith(SUMMARY) else room)


def _overflows(ctx: RunContext) -> list[Entry]:
    """Those since the model last replied."""
    replies = ctx.journal.replies
    since = replies[-1].id if replies else 0
    return [entry for entry in ctx.journal.entries if entry.key == OVERFLOW and entry.id > since]


def _photo(workspace: Path, path: str) -> Image | None:
    content = read_bytes_inside(workspace, path, PHOTO_SIZE)
    return Image(mimetypes.guess_type(path)[0] or "image/jpeg", content) if content else None
