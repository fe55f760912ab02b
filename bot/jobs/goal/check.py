"""Runs a goal's check, and notices when the files that it names have changed."""

import re

import msgspec
from msgspec.structs import replace

from bot.agent.journal import Journal, Key
from bot.diff import hunks
from bot.jobs.goal.changes import selection_of
from bot.jobs.goal.settings import GoalSettings
from bot.markup import clip, shorten
from bot.store import CheckFile, Job
from bot.tools import shell
from bot.tools.context import ToolContext
from bot.tools.tool import Outcome
from bot.workspace.errors import WorkspaceError
from bot.workspace.workspace import Workspace

OUTPUT_SIZE = 5000
FILE_SIZE = 20_000
_SUMMARIES = (
    re.compile(
        r"(?i)\btests?\b.*\b[1-9]\d* (failed|failing|failures?)|^\W*[1-9]\d* (failed|failing)"
    ),
    re.compile(
        r"(?i)\b[1-9]\d* (failed|failing|failures?|errors?|problems?)\b|fail(ed|ures)?\W{1,2}[1-9]"
    ),
    re.compile(r"(?i)^(?!npm |make\b|\W*ELIFECYCLE).*(fail|error|panic)"),
    re.compile(r"^(?!npm |make\b|\W*notice).*\w"),
)


async def check_files(workspace: Workspace, command: str) -> dict[str, CheckFile]:
    return {
        path: CheckFile(digest, await workspace.read_text(path, FILE_SIZE))
        for path, digest in (await workspace.command_files(command)).items()
    }


async def run_check(goal: Job, tool_ctx: ToolContext) -> Outcome:
    """Read the check's files and only then run it, so that it cannot hide a change to itself."""
    workspace, command, trusted = (
        tool_ctx.workspace,
        goal.settings_as(GoalSettings).check,
        goal.progress.check_files,
    )
    found = await check_files(workspace, command)
    present = {path: found.get(path, CheckFile("", "")) for path in trusted}
    changed = await _not_installed(
        workspace, goal, [path for path in trusted if trusted[path].digest != present[path].digest]
    )
    ran = await shell.run_check(tool_ctx, command)
    diff = "\n".join(_diff(path, trusted[path].text, present[path].text) for path in changed)
    diff = clip((await workspace.secrets()).redact(diff), 3000)
    data = {"command": command, "diff": diff, "files": present if diff else {}}
    return replace(ran, output=clip(ran.output, OUTPUT_SIZE), data=data)


async def _not_installed(workspace: Workspace, goal: Job, paths: list[str]) -> list[str]:
    """Leave out the programs that a package manager put there."""
    try:
        folders, altered = await workspace.altered_tools(selection_of(goal)) if paths else ((), [])
    except WorkspaceError:
        return paths
    real = {path: await workspace.names_of(path) for path in paths}
    return [
        path
        for path in paths
        if not all(name.startswith(folders) and name not in altered for name in (path, *real[path]))
    ]


def _diff(path: str, old: str, new: str) -> str:
    if not (lines := hunks(old, new)):
        return f"{path} has changed beyond what can be shown."
    return "\n".join([f"--- {path}", f"+++ {path}", *lines])


def accepted_files(journal: Journal) -> dict[str, CheckFile] | None:
    ran, review = journal.get(Key.CHECK), journal.get(Key.REVIEW)
    if ran and review and review.detail.ok:
        return msgspec.convert(ran.detail.data["files"], dict[str, CheckFile])
    return None


def summary_of(output: str) -> str:
    """The line of a failed check's output that says most, such as "60 failed, 3 passed"."""
    lines = [line[:500] for line in reversed(output.splitlines())]
    found = (line for pattern in _SUMMARIES for line in lines if pattern.search(line))
    return shorten(next(found, "").strip("= "), 200)
