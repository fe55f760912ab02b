"""Puts a run's system prompt together. Its fixed texts are in `bot/agent/prompts`."""

from bot.agent.prompts import prompt
from bot.authority import Authority
from bot.chat_settings import agent_of
from bot.engine.context import RunContext
from bot.markup import clip

MIND_SIZE = 6000  # characters of mind.md in a prompt
_AUTHORITY_TEXT = {
    Authority.READ_ONLY: "read-only. You may read, and run commands that cannot write or connect.",
    Authority.SAFE: "safe. You may read, and write in the workspace. Commands have no network.",
    Authority.YOLO: "yolo. You may do all that the user can, with no sandbox, so take care.",
}


def system_parts(ctx: RunContext) -> dict[str, str]:
    """The system prompt by section. What changes least comes first, for providers' caches."""
    mind, skills = ctx.calls.result(ctx.workspace.mind_and_skills, 20 * MIND_SIZE)
    mind, summary = ctx.store.clean(mind).strip(), ctx.thread.summary
    authority = _AUTHORITY_TEXT[ctx.authority]
    return {
        "instructions": prompt("system", workspace=ctx.workspace.path, authority=authority),
        "agent": agent_of(ctx.config, ctx.chat, ctx.settings).instructions.strip(),
        "skills": skills,
        "job": ctx.kind.instructions(ctx),
        "mind.md": mind and f"# mind.md\n{clip(mind, MIND_SIZE)}",
        "summary": summary and f"# Earlier in this thread\n{summary}",
    }
