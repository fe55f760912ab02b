"""Finds the workspace files that a shell command names."""

import functools
import hashlib
import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path, PurePath

from bot.lazy_regex import lazy_regex
from bot.workspace import nofollow
from bot.workspace.files import inside

HASHED_BYTES = 8_000_000  # a larger file is identified by its size and the time of its last change
INTERPRETER = lazy_regex(
    r"(\.|source|(a|ba|c|da|fi|k|mk|tc|z)?sh|nu|pwsh|powershell|cmd|i?python|pypy|node(js)?|deno"
    r"|bun|tsx|ts-node|ruby|perl|php|lua(jit)?|r(script)?|julia|java|tclsh|expect|osascript"
    r"|[gmn]?awk|sed)[\d.]*(\.exe)?",
    re.IGNORECASE,
)
# These run whatever their arguments name.
WRAPPER = lazy_regex(
    r"env|sudo|doas|su|runuser|pkexec|xargs|parallel|find|ssh|eval|exec|command|builtin|trap|time"
    r"|timeout|nice|ionice|nohup|setsid|stdbuf|watch|flock|chroot|unshare|nsenter|strace|script"
    r"|busybox|tmux|screen|npx|bunx|uvx|systemd-run|caffeinate|wsl(\.exe)?|coproc",
    re.IGNORECASE,
)
_WRITE_WHAT_THEY_NAME = {"cat", "chmod", "cp", "date", "echo", "grep", "head", "ls", "mkdir", "mv"}
_WRITE_WHAT_THEY_NAME |= {"printf", "rm", "rmdir", "seq", "sleep", "tail", "tee", "touch", "true"}
KEYWORDS = {"!", "{", "if", "then", "elif", "else", "while", "until", "do"}
ASSIGNMENT = lazy_regex(r"\w+\+?=.*", re.DOTALL)


def named_files(workspace: Path, command: str) -> dict[str, str]:
    """A digest of each workspace file that the command names; "" for a program that is missing."""
    root = nofollow.realpath(workspace)
    files: dict[str, str] = {}
    for name, executed in dict.fromkeys(_names(command, PurePath())):
        path = Path(os.path.normpath(root / os.path.expanduser(name)))  # noqa: PTH111
        top = next((top for top in (root, workspace) if top in path.parents), None)
        if top and ((digest := _digest(root, str(root / path))) or executed):
            files[str(path.relative_to(top))] = digest
    return files


@functools.lru_cache(maxsize=64)
def named_paths(command: str) -> tuple[frozenset[str], bool]:
    """The words that may be relative paths, and whether the command can write nothing else."""
    programs = [words for words in commands_in(command) if words]
    words = {os.path.normpath(word) for word in re.findall(r"""[^\s;&|<>()'"=]+""", command)}
    words |= {os.path.normpath(word) for each in programs for word in each if word}
    is_plain = not re.search(r"[$*?`\[{~\\]|\s-\w*t\b", command)
    is_inside = not any(
        word == "." or word.startswith(("/", "..")) for word in words - {os.devnull}
    )
    return frozenset(words), bool(programs) and is_plain and is_inside and all(
        each[0] in _WRITE_WHAT_THEY_NAME for each in programs
    )


def _digest(root: Path, name: str) -> str:
    if not (path := inside(root, name)):
        return f"link to {nofollow.realpath(name)}"
    try:
        with nofollow.reader(path) as file:
            status = os.fstat(file.fileno())
            if status.st_size > HASHED_BYTES:
                return f"{status.st_size} bytes at {status.st_ctime_ns}"
            return hashlib.sha256(file.read(HASHED_BYTES)).hexdigest()
    except OSError:
        return ""


def _names(command: str, folder: PurePath, depth: int = 3) -> Iterator[tuple[str, bool]]:
    """Each word that may be a file, and whether the command would execute it."""
    start = folder
    for words in commands_in(command):
        program = ""
        expects_script = False
        for word in words:
            name = PurePath(word).name or word
            executed = False
            if depth and re.search(r"[\s;|&(`]", word):  # as in sh -c '…' and "$(…)"
                yield from _names(word, folder, depth - 1)
                expects_script = False
            elif word.startswith("-"):
                expects_script &= word not in ("-c", "-m", "-e")
            elif program == "cd":
                folder /= word
            elif program:
                executed, expects_script = expects_script and name not in ("run", "test"), False
            elif not (ASSIGNMENT.fullmatch(word) or word in KEYWORDS or word[:1].isdigit()):
                executed, expects_script = "/" in word, bool(INTERPRETER.fullmatch(name))
                expects_script &= not name.endswith(("awk", "sed"))
                # PATH may lead into the workspace, as with an active virtualenv.
                yield from ((str(folder / entry / word), False) for entry in os.get_exec_path())
                program = "" if WRAPPER.fullmatch(name) else name
            for spelling in (word, word.partition("=")[2], word.lstrip("@")):
                plain = re.sub(r"^\$(PWD|\{PWD\})/", "", spelling)
                yield str(folder / plain), executed and spelling == word
                yield str(start / plain), False  # a `cd` may fail, or end with its subshell


def commands_in(line: str) -> Iterator[list[str]]:
    """The words of each command on a line, without the files that it only writes to."""
    lexer = shlex.shlex(line.replace("\\\n", "").replace("\0", ""), None, True, "();<>|&`\n")
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    try:
        tokens = list(lexer)
    except ValueError:  # a lone quote, as in a comment or a here-document
        tokens = re.findall(r"""[();<>|&`\n]+|[^\s();<>|&`'"\0]+""", line)
    words: list[str] = []
    for before, token in zip(["", *tokens], tokens, strict=False):
        if token.strip(lexer.punctuation_chars):
            words += [] if before in (">", ">>", "&>", ">&") else [token]
        elif token.strip("<>"):
            yield words
            words = []
    yield words
