"""Watches that have a probe and no prompt. They post the difference and need no model."""

from bot.agent.steps import Finish, Step
from bot.engine.context import RunContext
from bot.jobs.options import TASK
from bot.jobs.recurring.run import RecurringRun, report
from bot.jobs.recurring.settings import RecurringSettings
from bot.jobs.watch import probes
from bot.markup import block, clip, code, escape
from bot.sanitize import NOTHING_TO_REPORT


class ProbeTaskSettings(RecurringSettings, tag="probe-task"):
    run_kind = "difference"
    options = TASK
    takes_prompt = False


class ProbeWatchSettings(ProbeTaskSettings, tag="probe-watch"):
    label = "watch"


class DifferenceRun(RecurringRun):
    def step(self, ctx: RunContext) -> Step:
        if step := probes.next_probe(ctx):
            return step
        has_changed = probes.any_changed(ctx)
        outcome = "changed" if has_changed else "nothing changed"
        return Finish(outcome, lambda: _post_difference(ctx), skipped=not has_changed)


def _post_difference(ctx: RunContext) -> None:
    results = probes.results(ctx)
    lines = [f"{code(r.name)} changed:\n{block(r.diff, 'diff')}" for r in results if r.has_changed]
    ctx.job.saved += not lines
    if ctx.run.wake.by == "hand":
        lines += [f"{code(r.name)}: {escape(r.problem)}" for r in results if r.output is None]
        same = [block(clip(result.output or "", 500)) for result in results]
        lines = lines or [f"{NOTHING_TO_REPORT} It still shows:", *same]
    probes.save_results(ctx)
    if lines:
        report(ctx, "\n".join(lines))
