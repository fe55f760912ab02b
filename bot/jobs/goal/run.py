"""Runs a goal's turns, until it is proven done or has to pause for a person."""

import hashlib
from collections.abc import Sequence

from bot.agent import claims
from bot.agent.journal import Key
from bot.agent.prompts import prompt
from bot.agent.steps import Fail, Finish, Step, UserMessage
from bot.agent.turn import next_step
from bot.authority import Origin
from bot.engine import job_state, queue
from bot.engine.context import RunContext, RunKind
from bot.jobs import chat_tools, conversation, messaging
from bot.jobs.goal import judge, proof, recheck
from bot.jobs.goal.check import accepted_files
from bot.jobs.goal.receipt import receipt
from bot.jobs.goal.settings import GoalSettings
from bot.jobs.goal.start import first_step
from bot.jobs.goal.waiting import wait_tool
from bot.markup import clip, count, plain, shorten
from bot.sanitize import for_chat
from bot.store import Ending, Job, NotRun, Store, Wake
from bot.tools.tool import Tool

STALLED_TURNS = 3
FAILED_TURNS = 3
EARLY_TOKENS = 30_000  # until a goal has used these, the provider's cache saves little
DIGESTS_KEPT = 500
AMENDMENTS_KEPT = 20


class GoalRun(RunKind):
    posts_answer, shows_doing, own_tools_first = False, True, False

    def step(self, ctx: RunContext) -> Step:
        journal, job, progress = ctx.journal, ctx.job, ctx.job.progress
        if not journal.messages:
            began = journal.get(Key.SNAPSHOT)
            if progress.mark is None and (job.settings_as(GoalSettings).branch or not job.runs):
                if not began:
                    return first_step(ctx)
                if not began.detail.ok:
                    return Fail(began.detail.remark)
            given = "\n".join(
                [job.prompt, *progress.subgoals, *progress.notes, *progress.amendments]
            )
            return UserMessage(
                _first_message(ctx), Key.TURN, exposure=job.note_exposure, given=given
            )
        step = next_step(journal) or proof.decide(ctx)
        if not isinstance(step, proof.Assessment):
            return step
        if step.met:
            return Finish(step.reason, lambda: _complete(ctx, step))
        return Finish(step.card_text or journal.answer, lambda: _record_progress(ctx, step))

    def tools(self, ctx: RunContext) -> Sequence[Tool]:
        return [proof.finish_goal, wait_tool(ctx), chat_tools.note, *messaging.tools(ctx)]

    def instructions(self, ctx: RunContext) -> str:
        job = ctx.job
        lines = [job.prompt, *(f"Also required: {subgoal}" for subgoal in job.progress.subgoals)]
        if check := job.settings_as(GoalSettings).check:
            lines.append(f"After each turn, keepat runs this check, which must pass: {check}")
        if branch := job.settings_as(GoalSettings).branch:
            lines.append(prompt("branch", name=branch.name))
        brief = prompt("goal", name=job.name, objective="\n".join(lines))
        return f"{brief}\n\n{messaging.instructions(ctx)}".strip()

    def must_call(self, ctx: RunContext) -> bool:
        return ctx.job.progress.stalled > 0 or ctx.job.tokens < EARLY_TOKENS

    def failed(self, ctx: RunContext, why: str, permanent: bool) -> float | None:
        job = ctx.job
        job.failures, job.last_error = job.failures + 1, why
        job.progress.feedback = f"The last turn failed: {why}"
        job.progress.latest = "The last turn failed."
        return None

    def ended(self, ctx: RunContext) -> None:
        store, job = ctx.store, ctx.job
        if (claim := proof.claim_of(ctx.journal)) and ctx.journal.messages[-1].role == "tool":
            ctx.record("assistant", claim["summary"])  # a turn ends with a reply
        if ctx.journal.replies or ctx.run.state == "failed":
            job.runs += job.ending is not Ending.DONE
        else:  # it was stopped before the model answered, so it does not count as a turn
            ctx.store.entries.hide(ctx.run.id)
        job_state.save_job(store, job)
        if job.ended:
            return
        if reasons := _reasons_to_stop(job):
            _stop_for_person(ctx, reasons)
        elif job.state == "active":
            next_turn(store, job)

    def resumed(self, store: Store, job: Job) -> None:
        for run in store.runs.open_of(job.id):
            if run.kind == recheck.KIND and run.state == "queued":
                store.runs.remove(run)
        progress = job.progress
        progress.stalled = progress.bad_verdicts = 0
        if 0 < progress.last_turn <= job.runs:
            progress.last_turn = job.runs + job.settings_as(GoalSettings).max_turns
        job_state.save_job(store, job)
        next_turn(store, job)


def next_turn(store: Store, job: Job) -> None:
    if not any(run.kind == job.settings.run_kind for run in store.runs.open_of(job.id)):
        queue.wake_job(store, job, Wake("itself"), Origin())


def amend(store: Store, job: Job, origin: Origin, text: str) -> None:
    """What a person writes to a goal at work becomes part of its objective."""
    if text and job.state == "active" and origin.rank.trust >= job.origin.rank.trust:
        job.progress.amendments = [*job.progress.amendments, clip(text, 2000)][-AMENDMENTS_KEPT:]
        job.progress.stalled = 0
        job_state.save_job(store, job)


def _stop_for_person(ctx: RunContext, reasons: list[str]) -> None:
    job, why, ran = ctx.job, " Also, ".join(reasons), ctx.journal.get(Key.CHECK)
    is_only_stalled = (
        job.state == "active" and len(reasons) == 1 and job.progress.stalled >= STALLED_TURNS
    )
    may_recover = is_only_stalled and ran and not ran.detail.ok
    ctx.store.threads.tell(
        job.thread, f"{job.title} was paused: {why} {shorten(job.progress.feedback, 300)}"
    )
    job_state.pause_for_person(
        ctx.runtime,
        job,
        why + " It goes on by itself if its check starts to pass." * bool(may_recover),
    )
    if may_recover:
        recheck.schedule(ctx.store, job, ctx.store.now)


def _first_message(ctx: RunContext) -> str:
    job, progress = ctx.job, ctx.job.progress
    heading = f"Goal {job.name} · turn {job.runs + 1}"
    task = f"Keep at the goal: {shorten(job.prompt, 500)}" if job.runs else job.prompt
    note = job.note and f"Your note: {job.note}"
    since = progress.amendments and "\n- ".join(
        ["Since it began, people have written:", *progress.amendments]
    )
    return conversation.with_timestamp(
        ctx, heading, task, since or "", progress.feedback, *progress.notes, note
    )


def _record_progress(ctx: RunContext, assessment: proof.Assessment) -> None:
    """Update the goal's progress after a turn that did not finish it."""
    job, journal, progress = ctx.job, ctx.journal, ctx.job.progress
    calls = (f"{call.name}{call.arguments}{result.text}" for call, result in journal.calls())
    digests = (hashlib.sha256(call.encode()).hexdigest()[:10] for call in calls)
    fresh = [digest for digest in dict.fromkeys(digests) if digest not in progress.seen]
    progress.seen = [*progress.seen, *fresh][-DIGESTS_KEPT:]
    progress.stalled = 0 if fresh else progress.stalled + 1
    for verdict in judge.verdicts(journal):
        progress.bad_verdicts = 0 if verdict else progress.bad_verdicts + 1
    progress.check_files = accepted_files(journal) or progress.check_files
    progress.feedback = assessment.reason
    progress.notes = [note for note in progress.notes if note not in journal.messages[0].text]
    said = "" if claims.claims_too_much(journal, job.prompt) else journal.answer
    lines = (shorten(plain(for_chat(text)), 240) for text in (said, assessment.card_text))
    progress.latest = "\n".join(filter(None, lines))
    job.failures = 0
    if (ran := journal.get(Key.CHECK)) and ran.detail.not_run is NotRun.DENIED:
        why = "its check was denied, so it cannot be proven done."
        job_state.pause_for_person(ctx.runtime, job, why)


def _reasons_to_stop(job: Job) -> list[str]:
    progress, reasons = job.progress, []
    if progress.stalled >= STALLED_TURNS:
        reasons.append(f"it has stalled, with nothing new in {STALLED_TURNS} turns.")
    if progress.bad_verdicts >= proof.BAD_VERDICTS:
        advice = "Set judge_model to a model that can call tools."
        reasons.append(f"the judge gave no verdict {proof.BAD_VERDICTS} times in a row. {advice}")
    if job.failures >= FAILED_TURNS:
        reasons.append(f"{FAILED_TURNS} turns in a row failed. {job.last_error}")
    if 0 < progress.last_turn <= job.runs:
        more = job.settings_as(GoalSettings).max_turns
        reasons.append(f"it has had {count(job.runs, 'turn')}. Resume grants {more} more.")
    return reasons


def _complete(ctx: RunContext, assessment: proof.Assessment) -> None:
    job = ctx.job
    if job.ended:
        return
    job.runs += 1
    job.progress.latest, job.progress.seen = shorten(plain(for_chat(assessment.reason)), 240), []
    if branch := job.settings_as(GoalSettings).branch:
        branch.grants = [held.what for held in ctx.store.grants.held_by(job.chat, job.id)]
    job_state.finish(ctx.runtime, job, Ending.DONE, "done")
    main = ctx.store.threads.of_chat(job.chat).id if branch else job.thread
    ctx.store.threads.tell(
        main, f"The judge found {job.title} met, and it has ended: {job.progress.latest}"
    )
    ctx.post(receipt(ctx, assessment), needs_person=True)
    ctx.emit("task_complete", job.name, job=job.name, result=shorten(assessment.reason, 2000))
