"""`/compact`: a run that summarizes its thread."""

from bot.agent.steps import Finish, Step
from bot.engine.context import RunContext, RunKind
from bot.engine.model_request import summarize_all
from bot.markup import bold
from bot.sanitize import for_chat


class CompactionRun(RunKind):
    def step(self, ctx: RunContext) -> Step:
        return summarize_all(ctx) or Finish("summarized", lambda: _post_summary(ctx))


def _post_summary(ctx: RunContext) -> None:
    summary = for_chat(ctx.thread.summary)
    ctx.post(f"🗜 {bold(ctx.thread.name)} is summarized. /history still has it all.\n\n{summary}")
