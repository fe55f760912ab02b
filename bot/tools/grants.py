"""Makes the grants for commands and hosts, and says what a grant covers."""

import re
import shlex
from functools import lru_cache
from itertools import takewhile
from pathlib import PurePath
from urllib.parse import urlsplit

from bot.addresses import host_and_port
from bot.authority import Grant
from bot.errors import Refusal
from bot.lazy_regex import lazy_regex
from bot.tools.safe_options import are_safe
from bot.workspace.command_files import ASSIGNMENT, INTERPRETER, KEYWORDS, WRAPPER
from bot.workspace.workspace import Workspace

PREFIX_WORDS = 3

# With the right subcommand or option these run any program, so keepat never suggests them.
_OPEN_ENDED = lazy_regex(
    r"git|make|(docker|podman|kubectl|uv|pipx|poetry|pipenv|conda|npm|pnpm|yarn|bundle|go|cargo)"
    r"( compose| container| tool)?( (run|exec|dlx|x)( .*)?)?"
)
# Plain characters and quoted text: nothing that a shell would expand or take as an operator.
_SIMPLE = lazy_regex(r"""(?:[\w \t@%+=:,./-]|'[^']*'|"[^"$`\\]*")+""")


async def command_grant(workspace: Workspace, command: str) -> Grant:
    return Grant("command", command.strip(), await workspace.command_files(command))


async def prefix_grant(workspace: Workspace, prefix: str) -> Grant:
    example = "--allow 'gh run view'"
    if not (words := _simple_words(prefix)):
        raise Refusal("A prefix is plain words, with no shell operator or expansion.", example)
    if _runs_anything(words[0]):
        cause = f"{words[0]} can run any program, so it cannot be allowed by prefix."
        raise Refusal(cause, example)
    return Grant("prefix", shlex.join(words), await workspace.command_files(prefix))


async def suggested_prefix(workspace: Workspace, command: str) -> Grant | None:
    """The grant that the [Any …] button offers: the program and its subcommands."""
    words = _simple_words(command)
    if not words or _runs_anything(words[0]):
        return None
    verbs = list(takewhile(re.compile(r"[a-z][a-z-]*").fullmatch, words[1:PREFIX_WORDS]))
    if _OPEN_ENDED.fullmatch(" ".join([PurePath(words[0]).name, *verbs])):
        return None
    return await prefix_grant(workspace, shlex.join([words[0], *verbs]))


def host_grant(url: str) -> Grant:
    return Grant("host", host_and_port(*endpoint(url)))


@lru_cache(256)
def endpoint(url: str) -> tuple[str, int]:
    """A web address's host, in ASCII, and its port."""
    try:
        parts = urlsplit(url.strip())
        host = (parts.hostname or "").encode("idna").decode()
        port = parts.port or {"http": 80, "https": 443}[parts.scheme]
    except ValueError, KeyError:
        host = ""
    if not host:
        raise Refusal(f"{url} is not a web address.", "https://example.com/status")
    return host, port


def is_about(grant: Grant, command: str) -> bool:
    """Whether the grant was given for this command, even if its files have changed since."""
    if grant.kind == "prefix":
        prefix = _simple_words(grant.subject)
        return bool(prefix) and _simple_words(command)[: len(prefix)] == prefix
    return grant.kind == "command" and grant.subject == command.strip()


async def covers(grant: Grant, workspace: Workspace, command: str) -> bool:
    if not is_about(grant, command):
        return False
    prefix = _simple_words(grant.subject)
    if grant.kind == "prefix" and not are_safe(prefix, _simple_words(command)[len(prefix) :]):
        return False
    return grant.files == await workspace.command_files(grant.subject)


def _simple_words(command: str) -> list[str]:
    words = shlex.split(command) if _SIMPLE.fullmatch(command.strip()) else []
    return [] if words and (ASSIGNMENT.fullmatch(words[0]) or words[0] in KEYWORDS) else words


def _runs_anything(program: str) -> bool:
    name = PurePath(program).name or program
    return bool(INTERPRETER.fullmatch(name) or WRAPPER.fullmatch(name))
