"""Tasks that run a command and post its output, with no model."""

from functools import partial

import msgspec

from bot.agent.journal import Key
from bot.agent.steps import Action, Fail, Finish, Step
from bot.engine.context import RunContext
from bot.jobs.options import PROBE, TASK, without
from bot.jobs.recurring.run import RecurringRun, report
from bot.jobs.recurring.settings import RecurringSettings
from bot.markup import block, clip, shorten
from bot.sanitize import NOTHING_TO_REPORT
from bot.tools.context import ToolContext
from bot.tools.shell import run_script
from bot.tools.tool import Outcome

SCRIPT_OUTPUT = 200_000


class ScriptSettings(RecurringSettings, kw_only=True, tag="script"):
    script: str = ""

    run_kind = "script"
    options = (*without(TASK, *PROBE, "model", "worker", "tools"), "script")
    chosen_by = "script"
    takes_prompt = False

    def own_facts(self) -> dict[str, object]:
        return {"script": self.script}


class ScriptRun(RecurringRun):
    def step(self, ctx: RunContext) -> Step:
        key = Key.SCRIPT.of(ctx.run.retries)
        if not (ran := ctx.journal.get(key)):
            return Action(key, partial(_run_script, ctx.job.settings_as(ScriptSettings).script))
        if not ran.detail.ok:
            is_final = bool(ran.detail.not_run)
            return Fail(f"{ran.detail.remark}\n{clip(ran.text, 600)}".strip(), permanent=is_final)
        return Finish(ran.text or "no output", lambda: _post_output(ctx, ran.text))


async def _run_script(command: str, tool_ctx: ToolContext) -> Outcome:
    ran = await run_script(tool_ctx, command)
    output = clip(tool_ctx.services.secrets.redact(ran.output).rstrip(), SCRIPT_OUTPUT)
    return msgspec.structs.replace(ran, output=output)


def _post_output(ctx: RunContext, output: str) -> None:
    if output or ctx.run.wake.by == "hand":
        report(ctx, block(output) if output else NOTHING_TO_REPORT)
    ctx.emit("task_complete", ctx.job.name, job=ctx.job.name, result=shorten(output, 2000))
