"""A goal: turn after turn, until it is proven done or has to stop for a person."""

import hashlib
from collections.abc import Sequence
from functools import partial

from bot.agent.prompts import prompt
from bot.agent.steps import Action, Finish, Step, UserMessage
from bot.agent.turn import next_step
from bot.authority import Origin, Rank
from bot.engine.advance import DENIED
from bot.engine.context import RunContext, RunKind
from bot.engine.desk import Desk
from bot.engine.job_state import changed, finish, pause_for_person
from bot.engine.queue import wake_job
from bot.jobs.chat_tools import NOTE
from bot.jobs.conversation import stamp
from bot.jobs.goal import proof
from bot.jobs.goal.receipt import receipt
from bot.jobs.messaging import team_brief, team_tools
from bot.markup import count, plain, shorten
from bot.sanitize import for_chat
from bot.store.jobs import Job
from bot.store.runs import Wake
from bot.tools.context import ToolContext
from bot.tools.tool import Outcome, Tool
from bot.workspace.checkpoint.snapshots import Snapshots

DONE = "done"
STALL = 3
FAILURES = 3
SEEN_KEPT = 500


class Goal(RunKind):
    def step(self, ctx: RunContext) -> Step:
        journal, job = ctx.journal, ctx.job
        if not journal.spoken:
            if not job.runs and not journal.get("@snapshot"):
                return Action("@snapshot", partial(_take_snapshot, job.ref))
            return UserMessage(_opening(ctx), "@turn")
        step = next_step(journal) or proof.decide(ctx)
        if not isinstance(step, proof.Decision):
            return step
        if step.met:
            return Finish(step.reason, partial(_complete, ctx, step))
        return Finish(step.gist or journal.answer, partial(_take_stock, ctx, step))

    def tools(self, ctx: RunContext) -> Sequence[Tool]:
        return [proof.FINISH_GOAL, NOTE, *team_tools(ctx)]

    def brief(self, ctx: RunContext) -> str:
        job = ctx.job
        lines = [job.prompt, *(f"Also required: {subgoal}" for subgoal in job.progress.subgoals)]
        if job.rules.check:
            lines.append(
                f"After each turn, keepat runs this check, which must pass: {job.rules.check}"
            )
        brief = prompt("goal", name=job.name, objective="\n".join(lines))
        return f"{brief}\n\n{team_brief(ctx)}".strip()

    def grant_holders(self, job: Job | None) -> list[int | None]:
        its_own = super().grant_holders(job)
        return [*its_own, None] if job and job.origin.rank is Rank.OWNER else its_own

    def failed(self, ctx: RunContext, why: str, permanent: bool) -> float | None:
        job = ctx.job
        job.failures, job.last_error = job.failures + 1, why
        job.progress.feedback = f"The last turn failed: {why}"
        job.progress.latest = "The last turn failed."
        return None

    def ended(self, ctx: RunContext) -> None:
        desk, job = ctx.desk, ctx.job
        if (claim := proof.claim_of(ctx.journal)) and ctx.journal.spoken[-1].role == "tool":
            ctx.record("assistant", claim["summary"])  # so that the turn ends as any other does
        job.runs += bool(ctx.journal.spoken) and job.why != DONE
        changed(desk, job)
        if job.ended:
            return
        if reasons := _reasons_to_stop(job):
            pause_for_person(desk, job, " Also, ".join(reasons))
        elif job.state == "active":
            next_turn(desk, job)

    def resumed(self, desk: Desk, job: Job) -> None:
        progress = job.progress
        progress.stalled = progress.bad_verdicts = 0
        if 0 < progress.last_turn <= job.runs:
            progress.last_turn = job.runs + job.rules.max_turns
        changed(desk, job)
        next_turn(desk, job)


def next_turn(desk: Desk, job: Job) -> None:
    if not desk.store.runs.open_of(job.id):
        wake_job(desk, job, Wake("itself"), Origin())


async def _take_snapshot(name: str, tool_ctx: ToolContext) -> Outcome:
    await Snapshots(tool_ctx.services.home, tool_ctx.workspace).take(name)
    return Outcome()


def _opening(ctx: RunContext) -> str:
    job = ctx.job
    task = f"Keep at the goal: {shorten(job.prompt, 500)}" if job.runs else job.prompt
    note = job.note and f"Your note: {job.note}"
    parts = (
        f"Goal {job.name} · turn {job.runs + 1}",
        task,
        job.progress.feedback,
        *job.progress.notes,
        note,
    )
    return "\n\n".join([*filter(None, parts), f"[{stamp(ctx)}]"])


def _take_stock(ctx: RunContext, decision: proof.Decision) -> None:
    """Note what a turn that did not finish the goal has brought."""
    job, journal, progress = ctx.job, ctx.journal, ctx.job.progress
    made = [
        hashlib.sha256(f"{call.name}{call.arguments}{result.text}".encode()).hexdigest()[:10]
        for call, result in journal.calls()
    ]
    fresh = [digest for digest in dict.fromkeys(made) if digest not in progress.seen]
    progress.seen = [*progress.seen, *fresh][-SEEN_KEPT:]
    progress.stalled = 0 if fresh else progress.stalled + 1
    for verdict in proof.verdicts(journal):
        progress.bad_verdicts = 0 if verdict else progress.bad_verdicts + 1
    progress.check_files = proof.accepted_files(journal) or progress.check_files
    progress.feedback = decision.reason
    progress.notes = [note for note in progress.notes if note not in journal.spoken[0].text]
    said = (shorten(plain(for_chat(text)), 240) for text in (journal.answer, decision.gist))
    progress.latest = "\n".join(filter(None, said))
    job.failures = 0
    if (ran := journal.get("@check")) and ran.detail.data.get(DENIED):
        pause_for_person(ctx.desk, job, "its check was denied, so it cannot be proven done.")


def _reasons_to_stop(job: Job) -> list[str]:
    progress, reasons = job.progress, []
    if progress.stalled >= STALL:
        reasons.append(f"it has stalled, with nothing new in {STALL} turns.")
    if progress.bad_verdicts >= proof.BAD_VERDICTS:
        advice = "Set judge_model to a model that can call tools."
        reasons.append(f"the judge gave no verdict {proof.BAD_VERDICTS} times in a row. {advice}")
    if job.failures >= FAILURES:
        reasons.append(f"{FAILURES} turns in a row failed. {job.last_error}")
    if 0 < progress.last_turn <= job.runs:
        more = job.rules.max_turns
        reasons.append(f"it has had {count(job.runs, 'turn')}. Resume grants {more} more.")
    return reasons


def _complete(ctx: RunContext, decision: proof.Decision) -> None:
    job = ctx.job
    if job.ended:
        return
    job.runs += 1
    job.progress.latest, job.progress.seen = shorten(plain(for_chat(decision.reason)), 240), []
    finish(ctx.desk, job, DONE)
    ctx.post(receipt(ctx, decision), needs_person=True)
    ctx.emit("task_complete", job.name, job=job.name, result=shorten(decision.reason, 2000))
