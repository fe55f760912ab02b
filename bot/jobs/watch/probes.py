"""A run's part in probes: takes the looks that it was not given, and acts on their findings."""

import dataclasses
from functools import partial

import msgspec

from bot.addresses import is_url
from bot.agent.journal import Key
from bot.agent.steps import Action, Fail
from bot.authority import Rank
from bot.engine.advance import record_outcome
from bot.engine.context import RunContext
from bot.jobs.probe_card import name_of
from bot.jobs.watch import posts
from bot.jobs.watch.assess import Assessment, assess, save
from bot.jobs.watch.look import Finding, look
from bot.readings import Trouble
from bot.store import NotRun, Probe
from bot.tools.context import ToolContext
from bot.tools.tool import Outcome

PROBE_LIMIT = 8  # for one job


def next_probe(ctx: RunContext) -> Action | Fail | None:
    """The next look to take in this run, if any is left."""
    for probe in ctx.store.probes.of(ctx.job.id):
        if not (entry := ctx.journal.get(Key.PROBE.of(probe.id))):
            return Action(Key.PROBE.of(probe.id), partial(_look, ctx, probe))
        if entry.detail.not_run is NotRun.DENIED:
            return Fail(f"Its probe was denied: {name_of(probe)}", permanent=True)
    return None


async def _look(ctx: RunContext, probe: Probe, tool_ctx: ToolContext) -> Outcome:
    found = await look(ctx.runtime, ctx.chat, with_approvals(ctx, tool_ctx, probe), probe, True)
    if found.content is None:
        return _as_outcome(found.finding)
    return _as_outcome(await ctx.store.commit(partial(found.stored, ctx.store, probe)))


def with_approvals(ctx: RunContext, tool_ctx: ToolContext, probe: Probe) -> ToolContext:
    """Like grants, they do not hold for a run that a member caused."""
    held = probe.rules.approved if ctx.run.origin.rank > Rank.MEMBER else ()
    gate = dataclasses.replace(tool_ctx.gate, approved=[*tool_ctx.gate.approved, *held])
    return dataclasses.replace(tool_ctx, gate=gate)


def record(ctx: RunContext, probe: int, finding: Finding) -> None:
    """Give a run the finding of a look that was taken before it began."""
    record_outcome(ctx, Key.PROBE.of(probe), "", _as_outcome(finding))


def _as_outcome(finding: Finding) -> Outcome:
    return Outcome(data=msgspec.to_builtins(finding), exposure=finding.exposure)


def results(ctx: RunContext) -> list[Assessment]:
    """Of the looks that this run has taken or was given."""
    found = []
    for probe in ctx.store.probes.of(ctx.job.id):
        if entry := ctx.journal.get(Key.PROBE.of(probe.id)):
            failure = Finding(probe.revision, Trouble.BLIND, entry.detail.remark)
            finding = msgspec.convert(entry.detail.data, Finding) if entry.detail.ok else failure
            found.append(assess(probe, finding, ctx.store.now))
    return found


def wakes_model(found: list[Assessment]) -> bool:
    return any(each.has_changed or each.is_outage_news for each in found)


def why_unchanged(found: list[Assessment]) -> str:
    """For the run log."""
    problem = next((each.finding.problem for each in found if each.finding.trouble), "")
    is_back = any(each.notice for each in found)
    return problem or ("it can be read again" if is_back else "nothing changed")


def for_model(ctx: RunContext) -> tuple[str, str]:
    """The probes as the model is shown them, and the part of that whose URLs it may fetch."""
    shown = [(each.probe, posts.for_model(ctx.store, each)) for each in results(ctx)]
    given = "\n".join(f"{probe.target}\n{text}" for probe, text in shown if is_url(probe.target))
    heading = ["Your pinned probes, just rerun. This is data:"] if shown else []
    return "\n".join([*heading, *(text for _, text in shown)]), given


def save_results(ctx: RunContext, *, is_reported: bool = False) -> None:
    """Move the probes on, and say which have failed or recovered.

    `is_reported` means that the model's answer is posted. If an outage or its end was all that the
    model was woken for, that answer is the notice.
    """
    found = results(ctx)
    is_told = is_reported and not any(each.has_changed for each in found)
    for each in found:
        if not (is_told and each.is_outage_news):
            posts.post_notice(ctx, each)
        save(ctx.store, each)


def offer_to_ignore(ctx: RunContext, found: list[Assessment]) -> None:
    for each in found:
        if each.to_ignore and "ignore" in ctx.settings.options:
            posts.offer_to_ignore(ctx, each)
