"""The runs that need no model: reminders, scripts, timers and bare probes."""

from functools import partial

import msgspec

from bot.agent.steps import Action, Fail, Finish, Step
from bot.authority import Origin
from bot.engine import questions
from bot.engine.advance import DENIED, UNKNOWN
from bot.engine.context import RunContext, RunKind
from bot.engine.job_state import finish
from bot.engine.queue import wake_job
from bot.jobs.cards import schedule_of
from bot.jobs.recurring.run import RecurringRun, join_chat, report
from bot.jobs.watch import probes
from bot.markup import block, bold, clip, code, escape, shorten
from bot.sanitize import NOTHING_TO_REPORT
from bot.store.questions import Choice, Invocation, Question
from bot.store.runs import Priority, Wake
from bot.tools.context import ToolContext
from bot.tools.shell import run_script
from bot.tools.tool import Outcome
from scheduler import Once

SNOOZE = "10m"
SCRIPT_OUTPUT = 200_000


class Reminder(RecurringRun):
    priority = Priority.INSTANT

    def step(self, ctx: RunContext) -> Step:
        return Finish("reminded", partial(_remind, ctx))


def _remind(ctx: RunContext) -> None:
    job = ctx.job
    again = Invocation(f"/remind in {SNOOZE}", {"prompt": [job.prompt]})
    repeats = not isinstance(schedule_of(ctx.desk, job), Once)
    stops = [Choice("Stop repeating", Invocation(f"/job cancel {job.ref}"))] if repeats else []
    card = Question(
        kind="offer",
        chat=job.chat,  # and not the job's, which may end here while Snooze stays good
        text=f"⏰ {bold('Reminder')}\n{escape(job.prompt)}",
        choices=(Choice(f"Snooze {SNOOZE}", again), *stops),
    )
    questions.put(ctx.desk, card, loud=True, needs_person=True)
    join_chat(ctx, f"Reminder: {job.prompt}")


class Script(RecurringRun):
    def step(self, ctx: RunContext) -> Step:
        key = f"@script:{ctx.run.retries}"
        if not (ran := ctx.journal.get(key)):
            return Action(key, partial(_run_script, ctx.rules.script))
        if not ran.detail.ok:
            is_final = bool({DENIED, UNKNOWN} & ran.detail.data.keys())
            return Fail(f"{ran.detail.remark}\n{clip(ran.text, 600)}".strip(), permanent=is_final)
        return Finish(ran.text or "no output", partial(_post_output, ctx, ran.text))


async def _run_script(command: str, tool_ctx: ToolContext) -> Outcome:
    ran = await run_script(tool_ctx, command)
    output = clip(tool_ctx.services.secrets.redact(ran.output).rstrip(), SCRIPT_OUTPUT)
    return msgspec.structs.replace(ran, output=output)


def _post_output(ctx: RunContext, output: str) -> None:
    if output or ctx.run.wake.by == "hand":
        report(ctx, block(output) if output else NOTHING_TO_REPORT)
    ctx.emit("task_complete", ctx.job.name, job=ctx.job.name, result=shorten(output, 2000))


class TimerRun(RecurringRun):
    priority = Priority.INSTANT

    def step(self, ctx: RunContext) -> Step:
        store, timer = ctx.desk.store, ctx.job
        loop = store.jobs.get(timer.rules.loop)
        is_busy = any(run.wake.timer == timer.id for run in store.runs.open_of(loop.id))
        if ctx.run.wake.by != "hand" and (is_busy or loop.state != "active"):
            return Finish(f"{loop.name} was {'busy' if is_busy else 'off'}", skipped=True)
        why = Wake(ctx.run.wake.by, ctx.run.wake.mark, timer.prompt, timer=timer.id)
        origin = Origin(
            rank=timer.origin.rank, ceiling=timer.origin.ceiling, cause=ctx.run.origin.cause
        )
        return Finish(f"woke {loop.name}", partial(wake_job, ctx.desk, loop, why, origin))


class Difference(RecurringRun):
    """A watch with no prompt, which posts what changed."""

    def step(self, ctx: RunContext) -> Step:
        if look := probes.next_probe(ctx):
            return look
        has_changed = any(result.has_changed for result in probes.results(ctx))
        outcome = "changed" if has_changed else "nothing changed"
        return Finish(outcome, partial(_post_difference, ctx), skipped=not has_changed)


def _post_difference(ctx: RunContext) -> None:
    seen = probes.results(ctx)
    lines = [f"{code(s.name)} changed:\n{block(s.diff, 'diff')}" for s in seen if s.has_changed]
    ctx.job.saved += not lines
    if ctx.run.wake.by == "hand":
        lines += [f"{code(s.name)}: {escape(s.problem)}" for s in seen if s.output is None]
        same = [block(clip(result.output or "", 500)) for result in seen]
        lines = lines or [f"{NOTHING_TO_REPORT} It still shows:", *same]
    probes.save_results(ctx)
    if lines:
        report(ctx, "\n".join(lines))


class FirstProbeRun(RunKind):
    """Shows what a person's new probes see, and unpins those that are blind.

    Its wake holds the confirmation of a new job, which is posted only if the job stays.
    """

    def step(self, ctx: RunContext) -> Step:
        if isinstance(look := probes.next_probe(ctx), Action):
            return look
        blind = [result for result in probes.results(ctx) if result.output is None]
        if not blind:
            return Finish("first look", partial(_show_first, ctx))
        return Fail(
            "\n".join(f"{result.name} was not pinned. {result.problem}" for result in blind)
        )

    def failed(self, ctx: RunContext, why: str, permanent: bool) -> float | None:
        store, job = ctx.desk.store, ctx.job
        is_blind = all(result.output is None for result in probes.results(ctx))
        if is_useless := is_blind and job.rules.action == "difference":
            finish(ctx.desk, job, "its probe was blind")
        else:
            _show_first(ctx)
        for probe in store.probes.of(job.id):
            if probe.output is None:
                store.probes.remove(probe)
        ctx.warn(f"{why}\n{job.title} {'was not started' if is_useless else 'goes on without it'}.")
        return None


def _show_first(ctx: RunContext) -> None:
    parts = [ctx.run.wake.text]
    for result in probes.results(ctx):
        if result.output is not None:
            is_error = result.output.startswith(("HTTP status", "exit status"))
            doubt = " an error, which it will watch as it is" if is_error else ""
            value = block(clip(result.output, 1000) or "(nothing)")
            parts.append(f"👁 {code(result.name)} shows{doubt}:\n{value}")
    if text := "\n\n".join(filter(None, parts)):
        ctx.post(text)
    probes.save_results(ctx)
