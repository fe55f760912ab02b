"""Finds the check in an objective that says "until X passes"."""

import re
import shutil

from bot.lazy_regex import lazy_regex
from bot.workspace.workspace import Workspace

_UNTIL = lazy_regex(
    r"(?is)\buntil\s+((?:(?!\buntil\b).){1,1000}?)\s+(?:both |all )?"
    r"(?:pass(?:es)?|succeeds?|(?:is|are) green|exits (?:with )?0)\b"
)
_QUOTED = lazy_regex(r"""`([^`]+)`|["'“‘](.+)["'”’]""", re.DOTALL)
_RUNNERS = set(
    """bash bazel bun bundle cargo cmake composer ctest deno dotnet eslint flutter go gradle hatch
    jest just make meson mix mvn mypy node nox npm npx pdm phpunit pnpm poetry pre-commit pyright
    pytest python python3 rake rspec ruff sh swift tox tsc uv vitest yarn zig""".split()  # noqa: SIM905
)
# Programs that are likelier to be words, and words that make it a sentence.
_ENGLISH = lazy_regex(r"file|install|last|link|more|print|sort|test|time|top|watch")
_JOINING = lazy_regex(r"an?|the|it|is|sure|my|our|that|this|of|on|in|with")
_ADVERBS = lazy_regex(r"(?:\s+(?:finally|really|actually|always|fully|again))+\Z")


async def implied_check(objective: str, workspace: Workspace) -> str:
    for found in _UNTIL.finditer(objective):
        parts = re.split(r",?\s+and\s+(?=(?:[^`]*`[^`]*`)*[^`]*\Z)", _ADVERBS.sub("", found[1]))
        commands = [await _command(part.removeprefix("both ").strip(), workspace) for part in parts]
        if all(commands):
            return " && ".join(commands)
    return ""


async def _command(text: str, workspace: Workspace) -> str:
    if (quoted := _QUOTED.fullmatch(text)) and quoted[1]:
        return quoted[1].strip()
    line = quoted[2].strip() if quoted else text
    program, *arguments = line.split() or [""]
    if not re.fullmatch(r"[\w./+-]{1,200}", program) or (
        not quoted and any(map(_JOINING.fullmatch, arguments))
    ):
        return ""
    is_own = await workspace.is_executable(program)
    if program.lower() in _RUNNERS and not is_own:
        program = program.lower()
    elif is_own:
        program = program if "/" in program else f"./{program}"
    elif not (
        re.match(r"\./|[\w.]+/\.?bin/", program)
        or (arguments and not _ENGLISH.fullmatch(program) and shutil.which(program))
    ):
        return ""
    return f"{program} {line.partition(' ')[2]}".strip()
