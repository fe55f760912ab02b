"""Writes a goal's receipt: the message that says it is done, with the evidence."""

from bot.agent.journal import Key
from bot.engine.context import RunContext
from bot.jobs.goal import proof
from bot.jobs.goal.settings import GoalSettings
from bot.markup import bold, clip, code, count, dollars, escape, plain, shorten
from bot.sanitize import for_chat
from bot.store import Detail
from scheduler import format_duration


def receipt(ctx: RunContext, assessment: proof.Assessment) -> str:
    job, changes = ctx.job, ctx.journal.get(Key.CHANGES)
    assert changes
    check = job.settings_as(GoalSettings).check
    evidence = [f"{code(check)} passed"] if check else []
    evidence += [code(shorten(quote, 200)) for quote in assessment.evidence[:6]]
    summary = escape(clip(plain(for_chat(assessment.reason)), 2000))
    took = format_duration(max(ctx.store.now - job.created, 1))
    parts = (
        f"✅ {bold(f'Goal {job.name} done')}\n{summary}",
        "\n".join([bold("Evidence"), *(f"• {line}" for line in evidence)]),
        _changed_files(changes.detail),
        escape(f"{count(job.runs, 'turn')} · {took} · {dollars(job.usd)} · {job.tokens:,} tokens"),
    )
    return "\n\n".join(parts)


def _changed_files(changes: Detail) -> str:
    if not changes.ok:
        return escape(f"The changed files are not known: {changes.remark}")
    own = changes.data.get("own", changes.data)  # an entry of format 1 has only the goal's own
    if not (total := own["count"]):
        return bold("No files changed")
    files = [f"• {kind} {code(path)}" for kind in proof.KINDS_OF_CHANGE for path in own[kind]]
    more = [f"… and {total - 12} more"] if len(files) > 12 else []
    hint = "/goal diff shows them, and /goal undo takes them back."
    return "\n".join([bold(f"{count(total, 'file')} changed"), *files[:12], *more, hint])
