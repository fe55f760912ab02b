"""Describes a goal's changes: in full for the judge, and as figures for the receipt."""

from collections.abc import Iterator

from msgspec import Struct, to_builtins

from bot.jobs.goal.changes import selection_of
from bot.jobs.goal.settings import GoalSettings
from bot.lazy_regex import lazy_regex
from bot.markup import clip, count, shorten
from bot.store import Job
from bot.tools.context import ToolContext
from bot.tools.reach import reach_of
from bot.tools.tool import Outcome
from bot.workspace.review import Review, ReviewedFile, Sort

FILES_LISTED, FINDINGS_LISTED = 200, 30
SMALLEST_SHARE = 200  # characters of a file's diff
_SKIP = lazy_regex(
    r"\b(mark\.(skip|xfail)\w*|pytest\.(skip|xfail|importorskip)|unittest\.(skip\w*|expectedFailure)"
    r"|skipTest|collect_ignore\w*|x(it|test|describe)\(|(it|test|describe|suite)\.(skip\w*|only|todo|failing)"
    r"|[tb]\.Skip\w*\(|test\w*Ignore\w*|passWithNoTests)|#\[ignore|@(Disabled|Ignore|skip)|--deselect|--ignore\b"
    r"|\bskip: *true|-k +['\"]not |\|\| *true\b"
)
_TEST_NAME = lazy_regex(
    r"""(?m)\b(?:def|fn|func|void) ([tT]est\w+)|\b(?:it|test)\(\s*['"`](.+?)['"`]\s*,"""
    r"|#\[(?:\w+::)?test\]\n.\s*(?:async )?fn (\w+)"
)


class Figures(Struct):
    """What the receipt says of the goal's own changes."""

    files: list[tuple[str, str, int, int]]  # each name and kind, with its lines added and removed
    total: int
    generated: int
    branch: str
    commits: list[str]
    commit_count: int
    warnings: list[str]


async def survey(goal: Job, room: int, tool_ctx: ToolContext) -> Outcome:
    """The sections are for the judge, with `room` characters of diff."""
    workspace, selection = tool_ctx.workspace, selection_of(goal)
    reach = await reach_of(workspace, goal.settings_as(GoalSettings).check)
    review = await workspace.review(selection, reach.names)
    altered = (await workspace.altered_tools(selection))[1]
    warnings = [
        *_weakened_tests(review),
        *(f"{name} was altered, and not by an installer" for name in altered),
    ]
    sections = {
        "look_closely": _listed(warnings, FINDINGS_LISTED),
        "files_since_the_goal_began": _files(review) or "No changes.",
        "diff": _shared_diff([each for each in review.files if each.sort is not Sort.LOCK], room),
    }
    repository, own = workspace.repository, review.own
    has_commits = await repository.commit_of()
    commits = (
        await repository.commits_since(goal.progress.base)
        if has_commits and goal.progress.mark is not None
        else []
    )
    figures = Figures(
        files=[
            (each.change.name, each.change.kind, each.added, each.removed)
            for each in own[:FILES_LISTED]
        ],
        total=len(own) + review.more,
        generated=sum(review.generated.values()),
        branch=await repository.branch() if has_commits else "",
        commits=commits[:10],
        commit_count=len(commits),
        warnings=warnings[:FINDINGS_LISTED],
    )
    redact = (await workspace.secrets()).redact
    sections = {name: redact(text) for name, text in sections.items()}
    return Outcome(data={"sections": sections, "figures": to_builtins(figures)})


def _listed(lines: list[str], limit: int) -> str:
    more = [f"and {len(lines) - limit:,} more"] if len(lines) > limit else []
    return "\n".join([*lines[:limit], *more])


def _files(review: Review) -> str:
    lines = [
        f"{each.diff.change.kind}: {each.diff.change.name} +{each.diff.added} -{each.diff.removed}"
        + ("" if each.is_own else " (by someone else)")
        + (" (ignored by git)" if each.is_ignored else "")
        for each in review.files
    ]
    counts = [
        f"{name}: {count(number, 'generated or ignored file')}"
        for name, number in review.generated.items()
    ]
    overwritten = _listed(review.overwritten, FINDINGS_LISTED)
    parts = (
        _listed(lines, FILES_LISTED),
        review.more and f"{count(review.more, 'more file')}",
        _listed(counts, FINDINGS_LISTED),
        overwritten and f"Of those, these were there before:\n{overwritten}",
    )
    return "\n".join(str(part) for part in parts if part)


def _shared_diff(files: list[ReviewedFile], room: int) -> str:
    """Each file gets a share, tests twice as much. What a short one leaves goes to the others."""
    files = files[: room // SMALLEST_SHARE]
    weights, shares = [1 if each.sort is Sort.SOURCE else 2 for each in files], {}
    texts, weight = [each.diff.text for each in files], sum(weights)
    for at in sorted(range(len(files)), key=lambda n: len(texts[n]) / weights[n]):
        shares[at] = min(len(texts[at]), max(room * weights[at] // weight, SMALLEST_SHARE))
        room, weight = room - shares[at], weight - weights[at]
    return "\n".join(
        clip(text, shares[at], "; show_diff has all").rstrip() for at, text in enumerate(texts)
    )


def _weakened_tests(review: Review) -> Iterator[str]:
    diffs = [each.diff for each in review.files if each.is_own]
    kept = {name for diff in diffs for name in _test_names(diff.hunks, "+")}
    for each in (each for each in review.files if each.is_own):
        name, hunks = each.diff.change.name, each.diff.hunks
        if gone := [test for test in _test_names(hunks, "-") if test not in kept]:
            how = "was deleted, with" if each.diff.change.kind == "deleted" else "no longer has"
            yield f"{name} {how} {count(len(gone), 'test')}: {shorten(', '.join(gone), 300)}"
        lines = hunks.split("\n") if each.sort <= Sort.TEST or name.endswith(".rs") else []
        for line in lines:
            if line.startswith("+") and _SKIP.search(line[:500]) and f"-{line[1:]}" not in lines:
                yield f"{name} now skips or excuses tests: {shorten(line[1:], 150)}"


def _test_names(hunks: str, mark: str) -> list[str]:
    lines = "\n".join(line[:500] for line in hunks.split("\n") if line.startswith(mark))
    return ["".join(groups) for groups in _TEST_NAME.findall(lines)]
