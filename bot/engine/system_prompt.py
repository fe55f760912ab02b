"""Puts a run's system prompt together. Its fixed texts are in `bot/agent/prompts`."""

from bot.agent.prompts import prompt
from bot.authority import Authority, Trust
from bot.chat_settings import agent_of
from bot.engine import withheld
from bot.engine.context import RunContext
from bot.markup import clip
from bot.workspace.instructions import Instructions
from bot.workspace.workspace import Workspace

MIND_SIZE = 6000  # characters of mind.md in a prompt
_AUTHORITY_TEXT = {
    Authority.READ_ONLY: "read-only. You may read, and run commands that cannot write or connect.",
    Authority.SAFE: "safe. You may read, and write in the workspace. Commands have no network.",
    Authority.YOLO: "yolo. You may do all that the user can, with no sandbox, so take care.",
}


def system_parts(ctx: RunContext) -> dict[str, str]:
    """The system prompt by section. What changes least comes first, for providers' caches."""
    mind, skills = ctx.calls.result(_read_files, ctx.workspace, withheld.required_trust(ctx))
    withheld.offer(ctx, [*mind.withheld, *skills.withheld])
    memory, summary = mind.text.strip(), ctx.thread.summary
    authority = _AUTHORITY_TEXT[ctx.authority]
    return {
        "instructions": prompt("system", workspace=ctx.workspace.path, authority=authority),
        "agent": agent_of(ctx.config, ctx.chat, ctx.settings).instructions.strip(),
        "skills": skills.text,
        "job": ctx.kind.instructions(ctx),
        "mind.md": memory and f"# mind.md\n{clip(memory, MIND_SIZE)}",
        "summary": summary and f"# Earlier in this thread\n{summary}",
    }


async def _read_files(workspace: Workspace, trust: Trust) -> tuple[Instructions, Instructions]:
    mind = await workspace.instructions("mind.md", 20 * MIND_SIZE, trust)
    return mind, await workspace.skills(trust)
