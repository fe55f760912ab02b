"""Watches that have a probe and no prompt. They post the difference and need no model."""

from bot.agent.steps import Finish, Step
from bot.engine.context import RunContext
from bot.jobs.options import TASK
from bot.jobs.recurring.run import RecurringRun, report
from bot.jobs.recurring.settings import RecurringSettings
from bot.jobs.watch import posts, probes
from bot.jobs.watch.assess import Assessment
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
        found = probes.results(ctx)
        has_changed = any(each.has_changed for each in found)
        outcome = "changed" if has_changed else probes.why_unchanged(found)
        return Finish(outcome, lambda: _post_difference(ctx, found), skipped=not has_changed)


def _post_difference(ctx: RunContext, found: list[Assessment]) -> None:
    lines = [posts.news(each) for each in found if each.has_changed]
    ctx.job.saved += not lines
    if ctx.run.wake.by == "hand":
        failed = [each for each in found if each.finding.trouble]
        lines += [posts.failure(each) for each in failed if not each.notice]
        if not (lines or failed):
            lines = [NOTHING_TO_REPORT, *(posts.sight(ctx.store, each) for each in found)]
    probes.save_results(ctx)
    if lines:
        report(ctx, "\n".join(lines))
    probes.offer_to_ignore(ctx, found)
