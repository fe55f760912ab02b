"""`/goal diff`: a goal's own changes as pages, one file to a page, and as a patch."""

import re
from collections.abc import Callable
from functools import partial

from bot.agent.journal import Key
from bot.agent.steps import Action, Fail, Finish, Step
from bot.chat import Button, File, Post
from bot.engine.context import RunContext, RunKind
from bot.jobs.goal.changes import selection_of
from bot.jobs.goal.receipt import lines_changed
from bot.markup import block, bold, clip, code, count
from bot.store import Job
from bot.tools.context import ToolContext
from bot.tools.tool import Outcome
from bot.workspace.checkpoint.records import Selection
from bot.workspace.review import Review
from bot.workspace.workspace import Workspace

PAGE_SIZE, PAGES_OF_A_FILE = 2500, 10
FILES_LISTED = 12
WHOLE_SIZE = 1_000_000
WHOLE = "whole"  # the text of a wake from a shell, which has no buttons


class DiffRun(RunKind):
    def step(self, ctx: RunContext) -> Step:
        goal = ctx.store.jobs.get(ctx.run.wake.goal)
        if not (done := ctx.journal.get(Key.SURVEY)):
            return Action(Key.SURVEY, partial(_first_page, goal, ctx.run.wake.text == WHOLE))
        if not done.detail.ok:
            return Fail(done.detail.remark)
        return Finish(
            "done", partial(ctx.post, Post(done.text, buttons(goal, 1, done.detail.data["pages"])))
        )


async def _first_page(goal: Job, is_whole: bool, tool_ctx: ToolContext) -> Outcome:
    review, secrets = (
        await tool_ctx.workspace.review(selection_of(goal)),
        await tool_ctx.workspace.secrets(),
    )
    if is_whole or not review.own:
        whole = clip(secrets.redact("".join(each.text for each in review.own)), WHOLE_SIZE)
        return Outcome(
            "\n".join(filter(None, (_heading(goal.name, review), whole and block(whole, "diff")))),
            data={"pages": 1},
        )
    pages = _pages(goal.name, review, secrets.redact)
    patch = secrets.redact_bytes(b"".join(each.patch for each in review.own))
    return Outcome(
        pages[0],
        data={"pages": len(pages)},
        file=File(f"{goal.name}.patch", patch) if patch else None,
    )


async def pages_of(workspace: Workspace, name: str, selection: Selection) -> list[str]:
    review = await workspace.review(selection, fresh=False)
    return _pages(name, review, (await workspace.secrets()).redact) or [_heading(name, review)]


def buttons(goal: Job, page: int, pages: int) -> tuple[Button, ...]:
    moves = {"◀ Previous": page - 1, "Next ▶": page + 1}
    return tuple(
        Button(label, f"/goal diff --job {goal.ref} --page {to}")
        for label, to in moves.items()
        if 0 < to <= pages
    )


def _heading(name: str, review: Review) -> str:
    own = review.own
    lines = [
        f"• {code(each.change.name)}{lines_changed(each.added, each.removed)}"
        for each in own[:FILES_LISTED]
    ]
    lines += [f"… and {len(own) + review.more - FILES_LISTED:,} more"] * (len(own) > FILES_LISTED)
    generated = sum(review.generated.values()) + sum(
        each.is_ignored and each.is_own for each in review.files
    )
    others = sum(not each.is_own for each in review.files)
    left_out = (
        generated and count(generated, "generated or ignored file"),
        others and f"{count(others, 'file')} that others changed",
        (large := sum(not each.patch for each in own))
        and f"{count(large, 'large file')} in the patch",
    )
    lines += (
        [f"Left out: {', '.join(parts)}."] if (parts := [str(p) for p in left_out if p]) else []
    )
    first = (
        f"Changes since {bold(name)} began:"
        if own
        else f"Nothing has changed since {bold(name)} began."
    )
    return "\n".join([first, *lines])


def _pages(name: str, review: Review, redact: Callable[[str], str]) -> list[str]:
    pages = []
    for number, diff in enumerate(own := review.own, 1):
        title = f"{code(diff.change.name)} {diff.change.kind} · file {number} of {len(own)}"
        text = clip(redact(diff.hunks), PAGE_SIZE * PAGES_OF_A_FILE, "; the patch has all")
        parts = re.findall(rf"(?s).{{1,{PAGE_SIZE}}}(?:\n|\Z)|.{{{PAGE_SIZE}}}", text)
        pages += [
            f"{title}{f', part {n}' * (len(parts) > 1)}\n{block(part, 'diff')}"
            for n, part in enumerate(parts, 1)
        ]
    return [f"{_heading(name, review)}\n\n{pages[0]}", *pages[1:]] if pages else []
