"""`/compact`: a run that summarizes its thread."""

from functools import partial

from bot.agent.steps import Finish, Step
from bot.engine import model_request
from bot.engine.context import RunContext, RunKind
from bot.markup import bold
from bot.sanitize import for_chat


class CompactionRun(RunKind):
    def step(self, ctx: RunContext) -> Step:
        return model_request.summarize_all(ctx) or Finish(
            "summarized", partial(_say_summarized, ctx)
        )


def _say_summarized(ctx: RunContext) -> None:
    summary = for_chat(ctx.thread.summary)
    ctx.post(f"🗜 {bold(ctx.thread.name)} is summarized. /history still has it all.\n\n{summary}")
