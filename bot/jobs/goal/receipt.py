"""Writes a goal's receipt: the message that says it is done, with the evidence."""

import msgspec

from bot.agent.journal import Key
from bot.chat import Post
from bot.engine.context import RunContext
from bot.jobs.describe import spent
from bot.jobs.goal import proof
from bot.jobs.goal.card import branch_buttons
from bot.jobs.goal.settings import GoalSettings
from bot.jobs.goal.survey import Figures
from bot.markup import bold, clip, code, count, escape, plain, shorten
from bot.sanitize import for_chat
from scheduler import format_duration

FILES_SHOWN, COMMITS_SHOWN, WARNINGS_SHOWN = 15, 5, 3


def receipt(ctx: RunContext, assessment: proof.Assessment) -> Post:
    job, survey = ctx.job, ctx.journal.get(Key.SURVEY)
    assert survey
    settings = job.settings_as(GoalSettings)
    evidence = [f"{code(settings.check)} passed"] if settings.check else []
    evidence += [code(shorten(quote, 200)) for quote in assessment.evidence[:6]]
    summary = escape(clip(plain(for_chat(assessment.reason)), 2000))
    took = format_duration(max(ctx.store.now - job.created, 1))
    if survey.detail.ok:
        figures = msgspec.convert(survey.detail.data["figures"], Figures)
        changes = [_files(figures, settings), _warnings(figures), _commits(figures, settings)]
    else:
        changes = [escape(f"The changed files are not known: {survey.detail.remark}")]
    parts = (
        f"✅ {bold(f'Goal {job.name} done')}\n{summary}",
        "\n".join([bold("Evidence"), *(f"• {line}" for line in evidence)]),
        *changes,
        f"{count(job.runs, 'turn')} · {took} · {spent(job)}",
    )
    return Post("\n\n".join(filter(None, parts)), branch_buttons(job))


def _files(figures: Figures, settings: GoalSettings) -> str:
    generated = [f"Also {count(figures.generated, 'generated or ignored file')}."] * bool(
        figures.generated
    )
    if not figures.total:
        return "\n".join([bold("No files changed"), *generated])
    lines = [
        f"• {kind} {code(name)}{lines_changed(added, removed)}"
        for name, kind, added, removed in figures.files[:FILES_SHOWN]
    ]
    more = [f"… and {figures.total - len(lines)} more"] * (figures.total > len(lines))
    hint = [] if settings.branch else ["/goal diff shows them, and /goal undo takes them back."]
    return "\n".join(
        [bold(f"{count(figures.total, 'file')} changed"), *lines, *more, *generated, *hint]
    )


def lines_changed(added: int, removed: int) -> str:
    return f" +{added:,} -{removed:,}" if added or removed else ""


def _warnings(figures: Figures) -> str:
    return "\n".join(
        f"⚠️ {escape(shorten(text, 200))}" for text in figures.warnings[:WARNINGS_SHOWN]
    )


def _commits(figures: Figures, settings: GoalSettings) -> str:
    if not figures.branch:
        return ""
    commits = count(figures.commit_count, "commit") if figures.commit_count else "no commits"
    lines = [
        f"• {code(line.partition(' ')[0])} {escape(shorten(for_chat(line.partition(' ')[2]), 80))}"
        for line in figures.commits[:COMMITS_SHOWN]
    ]
    if branch := settings.branch:
        lines.append(
            "Merge brings it, with any uncommitted work, into "
            f"{code(branch.into or branch.checkout)}."
        )
    return "\n".join([f"{bold('Branch')} {code(figures.branch)} · {commits}", *lines])
