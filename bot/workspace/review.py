"""Sorts a job's changes for whoever reviews them: what to read first, and what only to count."""

import os
from collections import defaultdict
from collections.abc import Callable
from enum import IntEnum
from itertools import accumulate

from msgspec import Struct

from bot.lazy_regex import lazy_regex
from bot.workspace import installed
from bot.workspace.checkpoint.patch import FileDiff, file_diffs
from bot.workspace.checkpoint.records import Change, Selection, net
from bot.workspace.checkpoint.tracker import Tracker

MAX_DIFFS = 1000  # further files are only counted
_TEST = lazy_regex(
    r"(^|/)(tests?|specs?|__tests__|testdata|e2e)/|(^|/)test_[^/]*\Z|[._-](tests?|spec)\.\w+\Z|Tests?\.\w+\Z|\.snap\Z"
)
_TEST_SETUP = lazy_regex(
    r"(^|/)(conftest\.py|sitecustomize\.py|(pytest|tox|mypy)\.ini|noxfile\.py|setup\.cfg|pyproject\.toml"
    r"|\.coveragerc|package\.json|tsconfig[^/]*\.json|(jest|vitest|vite|playwright|eslint)\.config\.\w+"
    r"|\.mocharc[^/]*|Cargo\.toml|build\.rs|(GNU)?[Mm]akefile|[Jj]ustfile|\.gitignore|\.github/workflows/.+)\Z"
)
_LOCK = lazy_regex(r"(^|/)([^/]+\.lock|package-lock\.json|pnpm-lock\.yaml|go\.sum)\Z")
_OUTPUT = lazy_regex(
    r"(^|/)(coverage|htmlcov|dist|build|out|target|\.nyc_output|test-results|[^/]+\.egg-info)/"
    r"|(^|/)(\.coverage|coverage\.(xml|out)|[^/]+\.(pyc|tsbuildinfo))\Z"
)


class Sort(IntEnum):
    """In the order in which they are read."""

    CHECK = 0  # the check runs it, or it configures the tests
    TEST = 1
    SOURCE = 2
    LOCK = 3


class ReviewedFile(Struct, frozen=True):
    diff: FileDiff
    sort: Sort
    is_own: bool  # the job changed it, and not only someone else
    is_ignored: bool


class Review(Struct):
    files: list[ReviewedFile] = []
    more: int = 0  # files past `MAX_DIFFS`
    generated: dict[str, int] = {}  # how many generated or ignored files changed, by folder
    overwritten: list[str] = []  # those of them that were there before

    @property
    def own(self) -> list[FileDiff]:
        return sorted(
            (each.diff for each in self.files if each.is_own and not each.is_ignored),
            key=lambda diff: diff.change.path,
        )


def review(
    tracker: Tracker, selection: Selection, is_run: Callable[[str], bool] = lambda _: False
) -> Review:
    """`is_run` says whether the check runs a file."""
    made, history = Review(), tracker.history(selection)
    new_folders = {f"{c.path}/" for c in history if c.after and c.after.is_folder and not c.before}
    history = [change for change in history if change.is_file]
    own = {change.path: change for change in net([c for c in history if selection.has(c)])}
    changes = [own.get(change.path, change) for change in net(history)]
    ignored, tools = (
        tracker.log.contents.git.ignored([c.path for c in changes]),
        _tool_folders(tracker, changes),
    )
    shown: dict[str, tuple[Sort, Change]] = {}
    generated = defaultdict[str, list[str]](list)
    for change in changes:
        path, sort = change.path, _sort_of(change.path, is_run)
        output = _OUTPUT.search(path)
        is_output = output and (
            path in ignored or output[0][-1] != "/" or path[: output.end()] in new_folders
        )
        is_hidden = is_output or (path in ignored and sort > Sort.TEST)
        if path.startswith(tools) or (is_hidden and not is_run(path)):
            generated[change.name.partition("/")[0]].append(change.name)
            made.overwritten += (
                [change.name] if change.before and not path.startswith(tools) else []
            )
        else:
            shown[path] = sort, change
    in_order = [change for _, change in sorted(shown.values(), key=lambda pair: pair[0])]
    for diff in file_diffs(tracker.log.contents, in_order[:MAX_DIFFS]):
        path = diff.change.path
        made.files.append(ReviewedFile(diff, shown[path][0], path in own, path in ignored))
    made.more = len(in_order[MAX_DIFFS:])
    made.generated = {
        os.path.commonpath(names) + "/" * (len(names) > 1): len(names)
        for names in generated.values()
    }
    return made


def altered_tools(tracker: Tracker, selection: Selection) -> tuple[tuple[str, ...], list[str]]:
    """The virtualenvs and `node_modules`, and the files in them that the job altered."""
    folders, spans = (
        _tool_folders(tracker, tracker.history(selection)),
        tracker.log.spans_of(selection),
    )
    return folders, sorted(
        folder + name
        for folder in folders
        for name in installed.altered(tracker.log.root / folder, spans)
    )


def _tool_folders(tracker: Tracker, changes: list[Change]) -> tuple[str, ...]:
    tops = {
        top
        for change in changes
        for top in [*accumulate(change.path.split("/")[:-1], "{}/{}".format)][:2]
    }
    candidates = {*tracker.derived_folders(), *tops}
    return tuple(
        f"{path}/" for path in candidates if installed.is_tool_folder(tracker.log.root / path)
    )


def _sort_of(path: str, is_run: Callable[[str], bool]) -> Sort:
    if is_run(path) or _TEST_SETUP.search(path):
        return Sort.CHECK
    return Sort.TEST if _TEST.search(path) else Sort.LOCK if _LOCK.search(path) else Sort.SOURCE
