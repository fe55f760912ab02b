"""Works out which of a workspace's files a command may run, or take its orders from."""

import re
import stat
from fnmatch import fnmatch
from pathlib import PurePosixPath

from msgspec import Struct

from bot.authority import Trust
from bot.lazy_regex import lazy_regex
from bot.workspace.command_files import ASSIGNMENT, KEYWORDS, commands_in
from bot.workspace.workspace import Workspace

MAX_FILES, MAX_FILE_LENGTH = 40, 200_000  # that are read to follow what a script runs
# These programs run nothing from the folder in which they are started.
_SELF_CONTAINED = set(
    """: [ [[ aws basename break case cat cd chmod cmp continue cp curl cut date df diff dig dirname
    done du echo esac exit export false fi for free gh git grep gzip head hostname id journalctl jq
    kubectl ln local ls mkdir mktemp mv ping printenv printf ps pwd read readlink realpath return rm
    rmdir rsync scp seq set sha256sum shift sleep sort ssh stat systemctl tail tar tee test touch tr
    true uname uniq unset uptime wait wc wget which whoami }""".split()  # noqa: SIM905
)
_COPIERS = {"cp", "gh", "git", "mv", "patch", "rsync", "tar", "unzip"}
_SHELLS = {"sh", "bash", "dash", "zsh", ".", "source"}
_MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
_SHELL_SCRIPT = lazy_regex(r"(?!#!)|#!\S*[/ ](env +)?(ba|da|z)?sh\b")
MAX_DIFF_LENGTH = 500_000
# Files that programs do not run or take orders from, unless something names them.
_INERT = lazy_regex(
    r"(?i)(?!(.*/)?(requirements|constraints|cmakelists)[^/]*\Z)"
    r"(?!(.*/)?(\.|package|deno|composer|pom\.|[^/]*config)[^/]*\.(json|xml)\Z)"
    r".*\.(md|txt|rst|csv|tsv|log|pdf|png|jpe?g|gif|webp|svg|ogg|oga|mp[34]|docx|xlsx|ics|eml"
    r"|jsonl?|xml|html?|css|db|sqlite3?|parquet)"
)


class Reach(Struct):
    files: set[str] = set()  # those that it runs for certain
    mentioned: str = ""  # the command and the text of those files
    is_open: bool = False  # it may run any code or config in the workspace

    has_moved: bool = False  # it has changed folder, so its relative paths are not known
    copies: bool = False  # it may put files in place from git, an archive or another folder

    def names(self, path: str) -> bool:
        """Whether it runs the file, or mentions it by its path or by a pattern."""
        words = {
            word.removeprefix("./")
            for word in re.findall(r"[\w.*/-]+", self.mentioned)
            if "." in word or "/" in word
        }
        return (
            path in self.files
            or path in words
            or any(fnmatch(path, word) for word in words if "*" in word)
        )

    def includes(self, path: str, *, is_executable: bool) -> bool:
        if not self.is_open:
            return path in self.files
        return (
            is_executable
            or not _INERT.fullmatch(path)
            or PurePosixPath(path).name in self.mentioned
            or self.names(path)
        )


async def reach_of(workspace: Workspace, command: str) -> Reach:
    reach, scripts = Reach(mentioned=command), [command]
    while scripts and len(reach.files) < MAX_FILES:
        for words in commands_in(re.sub(r"(?m)^\s*#.*", "", scripts.pop())):
            for name in await _files_run(workspace, words, reach):
                if name not in reach.files:
                    reach.files.add(name)
                    text = await workspace.read_text(name, MAX_FILE_LENGTH)
                    reach.mentioned += f"\n{text}"
                    reach.is_open |= len(text) == MAX_FILE_LENGTH
                    scripts += _shell_in(name, text, reach)
    reach.is_open |= bool(scripts)
    return reach


async def _files_run(workspace: Workspace, words: list[str], reach: Reach) -> list[str]:
    """The files that one simple command runs. If that cannot be told, the reach becomes open."""
    words = [word for word in words if word not in KEYWORDS]
    reach.is_open |= any("$(" in word or "`" in word for word in words)
    while words and ASSIGNMENT.fullmatch(words[0]):
        reach.is_open |= bool(re.match(r"\w*(PATH|LD_|GIT_|BASH_ENV)", words.pop(0)))
    program, *arguments = words or [":"]
    named = [arguments[0]] if program in _SHELLS and arguments else [program] * ("/" in program)
    if program == "make" and not any(word.startswith("-") or "=" in word for word in arguments):
        named = list(_MAKEFILES)
    reach.copies |= program in _COPIERS
    if program == "cd":
        reach.has_moved = True
    if not named:
        shadowing = await workspace.program_on_path(program)
        has_hooks = program in ("git", "gh") and await workspace.has_git_hooks()
        reach.is_open |= has_hooks or not (program in _SELF_CONTAINED or arguments == ["--version"])
        return [shadowing] if shadowing else []
    found = [await workspace.names_of(name) for name in named]
    reach.is_open |= (
        reach.has_moved or not all(found) or any(re.search(r"[$*?]|^-", name) for name in named)
    )
    return [name for names in found for name in names]


def _shell_in(name: str, text: str, reach: Reach) -> list[str]:
    """The shell commands in a file that is run. If it holds other code, the reach becomes open."""
    if PurePosixPath(name).name in _MAKEFILES:
        reach.is_open |= bool(re.search(r"(?m)[$%]|^\s*-?s?include\b|^[^\t#].*[;=]", text))
        return [line.lstrip("\t@-+") for line in text.splitlines() if line.startswith("\t")]
    if _SHELL_SCRIPT.match(text) and "\0" not in text:
        return [text]
    reach.is_open = True
    return []


class Unseen(Struct, frozen=True):
    """What a command may run that a sandboxed run or a member wrote, and no approver has seen."""

    diff: str = ""
    contents: tuple[tuple[str, str], ...] = ()  # each path, with the id of its content
    folders: bool = False  # some of it is in derived folders, which have no diff
    may_copy: bool = False  # what it writes may come from something that nobody has seen


async def unseen_by(workspace: Workspace, command: str) -> Unseen:
    checkpoints, reach = workspace.checkpoints, await reach_of(workspace, command)
    may_copy = reach.copies and bool(await checkpoints.unseen(Trust.FULL, ()))
    if not (reach.files or reach.is_open):
        return Unseen(may_copy=may_copy)
    changes = [
        change
        for change in await checkpoints.unseen(
            Trust.FULL, None if reach.is_open else [*reach.files]
        )
        if change.after
        and not change.git_folder
        and reach.includes(change.path, is_executable=bool(change.after.mode & stat.S_IXUSR))
    ]
    folders = [
        folder
        for folder in await checkpoints.unseen_folders(Trust.FULL)
        if reach.is_open or any(path.startswith(f"{folder}/") for path in reach.files)
    ]
    if not (changes or folders):
        return Unseen(may_copy=may_copy)
    changes.sort(key=lambda change: change.path not in reach.files)
    names = [change.name for change in changes] + [f"{name}/ (not shown)" for name in folders]
    diff = await workspace.diff(changes, MAX_DIFF_LENGTH)
    contents = tuple((change.path, change.after.content) for change in changes if change.after)
    return Unseen(f"Files: {', '.join(names)}\n{diff}".strip(), contents, bool(folders), may_copy)
