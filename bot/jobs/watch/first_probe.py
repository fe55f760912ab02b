"""The run that reads a person's new probes for the first time."""

from bot.addresses import is_url
from bot.agent.steps import Action, Fail, Finish, Step
from bot.chat import Button, Post
from bot.engine.context import RunContext, RunKind
from bot.engine.job_state import finish
from bot.jobs.watch import posts, probes
from bot.jobs.watch.assess import Assessment, save
from bot.readings import Trouble, View
from bot.store import Ending

KIND = "first-look"


class FirstProbeRun(RunKind):
    """Posts what the probes show, and unpins those that cannot be read.

    The text of its wake confirms a new job. It is posted only if the job is kept.
    """

    def step(self, ctx: RunContext) -> Step:
        if isinstance(step := probes.next_probe(ctx), Action):
            return step
        if failed := [each for each in probes.results(ctx) if not _is_kept(ctx, each)]:
            return Fail("\n".join(posts.problem_of(each) for each in failed))
        return Finish("first look", lambda: _post_sights(ctx))

    def failed(self, ctx: RunContext, why: str, permanent: bool) -> float | None:
        store, job = ctx.store, ctx.job
        kept = [each.probe for each in probes.results(ctx) if _is_kept(ctx, each)]
        if is_useless := not (kept or job.settings.takes_prompt):
            finish(ctx.runtime, job, Ending.FAILED, "its probe was blind")
        else:
            _post_sights(ctx)
        for probe in store.probes.of(job.id):
            if probe not in kept:
                store.probes.remove(probe)
        ctx.warn(f"{job.title} {'was not started' if is_useless else 'goes on without it'}.\n{why}")
        return None


def _is_kept(ctx: RunContext, assessed: Assessment) -> bool:
    """A site that is down stays pinned if the job has a prompt, which may be waiting for it."""
    trouble, is_site = assessed.finding.trouble, is_url(assessed.probe.target)
    return not trouble or (trouble is Trouble.DOWN and is_site and ctx.settings.takes_prompt)


def _post_sights(ctx: RunContext) -> None:
    store, found = ctx.store, [each for each in probes.results(ctx) if _is_kept(ctx, each)]
    sights = (
        posts.failure(each) if each.finding.trouble else posts.sight(store, each) for each in found
    )
    is_shop = len(found) == 1 and _is_shop(found[0]) and "price" in ctx.settings.options
    narrow = Button("Only price and stock", f"/{ctx.job.kind} edit {ctx.job.ref} --price")
    if text := "\n\n".join(filter(None, (ctx.run.wake.text, *sights))):
        ctx.post(Post(text, (narrow,) if is_shop else ()))
    for each in found:
        save(store, each)


def _is_shop(assessed: Assessment) -> bool:
    is_whole_page = assessed.probe.view == View() and is_url(assessed.probe.target)
    return is_whole_page and bool(assessed.finding.offer.currency)
