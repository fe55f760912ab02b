"""The run that reads a person's new probes for the first time."""

from bot.agent.steps import Action, Fail, Finish, Step
from bot.engine.context import RunContext, RunKind
from bot.engine.job_state import finish
from bot.jobs.watch import probes
from bot.markup import block, clip, code
from bot.store import Ending


class FirstProbeRun(RunKind):
    """Posts the probes' output, and unpins those that cannot be read.

    The text of its wake confirms a new job. It is posted only if the job is kept.
    """

    def step(self, ctx: RunContext) -> Step:
        if isinstance(step := probes.next_probe(ctx), Action):
            return step
        if failed := [result for result in probes.results(ctx) if result.output is None]:
            return Fail("\n".join(f"{each.name} was not pinned. {each.problem}" for each in failed))
        return Finish("first look", lambda: _post_outputs(ctx))

    def failed(self, ctx: RunContext, why: str, permanent: bool) -> float | None:
        store, job = ctx.store, ctx.job
        all_failed = all(result.output is None for result in probes.results(ctx))
        if is_useless := all_failed and not job.settings.takes_prompt:
            finish(ctx.runtime, job, Ending.FAILED, "its probe was blind")
        else:
            _post_outputs(ctx)
        for probe in store.probes.of(job.id):
            if probe.output is None:
                store.probes.remove(probe)
        ctx.warn(f"{why}\n{job.title} {'was not started' if is_useless else 'goes on without it'}.")
        return None


def _post_outputs(ctx: RunContext) -> None:
    parts = [ctx.run.wake.text]
    for result in probes.results(ctx):
        if result.output is not None:
            caveat = " an error, which it will watch as it is" if result.is_error else ""
            value = block(clip(result.output, 1000) or "(nothing)")
            parts.append(f"👁 {code(result.name)} shows{caveat}:\n{value}")
    if text := "\n\n".join(filter(None, parts)):
        ctx.post(text)
    probes.save_results(ctx)
