"""Puts a run's system prompt together. Its fixed texts are in `bot/agent/prompts`."""

from bot.agent.prompts import prompt
from bot.authority import Authority, Trust
from bot.chat_settings import agent_of
from bot.engine import withheld
from bot.engine.context import RunContext
from bot.markup import clip, shorten
from bot.workspace.instructions import Instructions
from bot.workspace.workspace import Workspace

MIND_SIZE, GUIDE_SIZE = 6000, 16_000  # characters of mind.md and of AGENTS.md in a prompt
_GUIDES = ("AGENTS.md", "CLAUDE.md")
_GRANT_TEXT = {
    "command": "`{}` with outside=true",
    "prefix": "`{} …` with outside=true",
    "host": "fetching from {}",
    "site": "fetching from {}",
    "tool": "{}",
    "write": "writing {}",
}
_AUTHORITY_TEXT = {
    Authority.READ_ONLY: "read-only. You may read, and run commands that cannot write.",
    Authority.SAFE: "safe. You may read, and write in the workspace.",
    Authority.YOLO: "yolo. You may do all that the user can, with no sandbox, so take care.",
}


def system_parts(ctx: RunContext) -> dict[str, str]:
    """The system prompt by section. What changes least comes first, for providers' caches."""
    # A goal on a branch has its checkout's memory and skills, which git need not know of.
    home = ctx.runtime.workspaces.at(ctx.settings.origin_workspace or ctx.workspace.path)
    mind, skills, guide = ctx.calls.result(_read_files, home, withheld.required_trust(ctx))
    withheld.offer(ctx, home, [*mind.withheld, *skills.withheld, *guide.withheld])
    memory, summary = mind.text.strip(), ctx.thread.summary
    return {
        "instructions": prompt("system", workspace=ctx.workspace.path, authority=_rights(ctx)),
        "agent": agent_of(ctx.config, ctx.chat, ctx.settings).instructions.strip(),
        "AGENTS.md": guide.text,
        "skills": skills.text,
        "job": ctx.kind.instructions(ctx),
        "mind.md": memory and f"# mind.md\n{clip(memory, MIND_SIZE)}",
        "summary": summary and f"# Earlier in this thread\n{summary}",
    }


def _rights(ctx: RunContext) -> str:
    text, grants = _AUTHORITY_TEXT[ctx.authority], ctx.grants
    if ctx.authority is Authority.YOLO:
        return text
    is_online = any(grant.kind == "network" for grant in grants)
    text += " Commands reach the public internet." if is_online else " Commands have no network."
    more = [
        _GRANT_TEXT[each.kind].format(shorten(each.subject, 200)) for each in grants if each.subject
    ]
    return f"{text} Also allowed: {'; '.join(more[:20])}." if more else text


async def _read_files(
    workspace: Workspace, trust: Trust
) -> tuple[Instructions, Instructions, Instructions]:
    mind = await workspace.instructions("mind.md", 20 * MIND_SIZE, trust)
    return mind, await workspace.skills(trust), await _read_guide(workspace, trust)


async def _read_guide(workspace: Workspace, trust: Trust) -> Instructions:
    for name in _GUIDES:
        if (found := await workspace.instructions(name, 20 * GUIDE_SIZE, trust)).text.strip():
            text = clip(found.text.strip(), GUIDE_SIZE, f"; read {name} for the rest")
            return Instructions(
                f"# {name}, this project's guide for agents\n{text}", found.withheld
            )
        if found.withheld:
            return found
    return Instructions("")
