"""Runs a command in the operating system's sandbox, with a clean environment."""

import asyncio
import os
import re
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from msgspec.structs import replace

from bot.addresses import AllowList
from bot.secrets import Secrets
from bot.workspace import process
from bot.workspace.errors import WorkspaceError
from bot.workspace.sandbox import bubblewrap, caches, seatbelt
from bot.workspace.sandbox.network import Network, shared_or_new
from bot.workspace.sandbox.path_rules import Access, AccessRules, own_program, system_folders
lazy from bot.workspace.sandbox import internet
lazy from bot.workspace.sandbox.confined_program import ConfinedProgram, Confinement

_backend = seatbelt if sys.platform == "darwin" else bubblewrap

INHERITED = ("HOME", "USER", "LOGNAME", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "PYENV_VERSION")
CHECK_TIMEOUT_SECONDS = 10
DEFAULT_GIT_IDENTITY = {"user.name": "keepat", "user.email": "keepat@localhost"}


class Sandbox:
    def __init__(self, variables: Sequence[str], secrets: Secrets) -> None:
        self._variables = (*INHERITED, *variables)
        self._secrets = secrets
        self._program = _backend.program()
        self._check_lock = asyncio.Lock()
        self._problem: str | None = None
        self._identities: dict[Path, dict[str, str]] = {}

    async def problem(self) -> str:
        """Why there is no sandbox here and how to get one, or "" if it works."""
        async with self._check_lock:
            if self._problem is None:
                cause = await self._self_test()
                self._problem = cause and f"No sandbox works here: {cause}. {_backend.ADVICE}"
        return self._problem

    async def _self_test(self) -> str:
        if not self._program:
            return "its program is not installed"
        folders = system_folders()
        links = {name: path for name, path in folders.items() if name != path}
        rules = AccessRules(Path("/"), dict.fromkeys(sorted(folders.values()), Access.READ), links)
        try:
            result = await self._run(
                process.Command("true", CHECK_TIMEOUT_SECONDS), rules, {}, None
            )
        except WorkspaceError as error:
            return str(error).rstrip(".")
        cause = result.stopped or result.output.strip().rstrip(".")[:200]
        return (cause or f"status {result.status}") if result.status else ""

    async def run(
        self,
        command: process.Command,
        rules: AccessRules,
        allowed: AllowList | None,
        network: Network | None,
    ) -> process.ProcessResult:
        """With `allowed` it may reach those addresses and public ones, and otherwise none.

        With a `network` it shares its loopback with the other commands in that.
        """
        variables = await self._inherited(rules.workspace)
        if network:
            rules = replace(rules, ports=tuple(await network.ports()), may_listen=True)
        if not allowed:
            return await self._run(command, rules, variables, network)
        proxy = internet.new_proxy(allowed, is_shared=bool(network))
        async with (
            shared_or_new(network) as used,
            internet.serving(proxy, used, internet.open_ports(allowed)),
        ):
            rules = replace(rules, ports=(*rules.ports, proxy.port))
            result = await self._run(command, rules, variables | internet.variables(proxy), used)
        refused = tuple(dict.fromkeys(proxy.refused))
        return replace(result, refused=refused, was_online=proxy.was_used)

    async def start(
        self,
        argv: Sequence[str],
        variables: dict[str, str],
        line_limit: int,
        rules: AccessRules,
        allowed: AllowList | None,
        confinement: Confinement,
    ) -> ConfinedProgram:
        """Start a long-lived program. `allowed` is for the commands that it runs."""
        program = ConfinedProgram(rules)
        try:
            network, proxy = await program.connect(confinement.network, allowed)
            cleanup = program.cleanup.enter_context(ExitStack())
            prefix, descriptors, environment = self._confine(rules, network, cleanup)
            for name in ("XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME"):
                del environment[name]  # it must find its own files in the usual places
            environment |= await self._inherited(rules.workspace, confinement.variables)
            environment |= variables | proxy
            await program.start(
                argv, environment, line_limit, prefix, descriptors, _backend.MAX_PROCESSES
            )
        except BaseException:
            await program.aclose()
            raise
        return program

    async def _run(
        self,
        command: process.Command,
        rules: AccessRules,
        variables: dict[str, str],
        network: Network | None,
    ) -> process.ProcessResult:
        with ExitStack() as cleanup:
            prefix, descriptors, environment = self._confine(rules, network, cleanup)
            argv = [*prefix, *process.launcher(command.line, _backend.MAX_PROCESSES)]
            return await process.run(
                argv,
                rules.workspace,
                environment | variables,
                command.seconds,
                descriptors,
                command.output,
            )

    def _confine(
        self, rules: AccessRules, network: Network | None, cleanup: ExitStack
    ) -> tuple[list[str], list[int], dict[str, str]]:
        """The start of a sandboxed command, the descriptors that it names, and its variables."""
        try:
            if cache := rules.cache if rules.write else None:
                caches.prepare(cache)
            arguments, descriptors, scratch = _backend.confine(rules, cleanup)
        except OSError as error:
            raise WorkspaceError(f"The sandbox could not be set up: {error}.") from None
        search = os.environ.get("PATH", os.defpath).split(os.pathsep)
        environment = caches.variables(cache or scratch / ".cache") | {
            "PATH": os.pathsep.join(_usable_path(entry, rules) for entry in search),
            "TERM": "dumb",
            "TMPDIR": str(scratch),
            "PYTHONDONTWRITEBYTECODE": "1",  # bytecode would run later, and shows in no diff
        }
        enter = network.enter if network else []
        arguments = [*arguments[:-1], "--share-net", "--"] if enter else arguments
        return [*enter, str(self._program), *arguments], descriptors, environment

    async def _inherited(self, workspace: Path, prefixes: tuple[str, ...] = ()) -> dict[str, str]:
        given = {
            name: value
            for name, value in os.environ.items()
            if name in self._variables or name.startswith(prefixes)
        }
        return self._secrets.without_secrets(await self._git_identity(workspace) | given)

    async def _git_identity(self, workspace: Path) -> dict[str, str]:
        """The name and email that git uses there, without the rest of the user's git config."""
        if workspace not in self._identities:
            git = own_program("git", workspace)
            if not git:
                return {}
            query = [git, "config", "--null", "--get-regexp", r"^user\.(name|email)$"]
            environment = self._secrets.without_secrets(os.environ)
            result = await process.run(query, workspace, environment, CHECK_TIMEOUT_SECONDS)
            found = DEFAULT_GIT_IDENTITY | dict(
                re.findall(r"(user\.\w+)\n([^\0]*)\0", result.output)
            )
            identity = {"GIT_CONFIG_COUNT": str(len(found))}
            for n, (key, value) in enumerate(found.items()):
                identity |= {f"GIT_CONFIG_KEY_{n}": key, f"GIT_CONFIG_VALUE_{n}": value}
            self._identities[workspace] = identity
        return self._identities[workspace]


def _usable_path(entry: str, rules: AccessRules) -> str:
    """An entry of PATH that is a symlink in a hidden folder works only by its real path."""
    plain = not entry.startswith("/") or rules.access(Path(entry)) >= Access.READ
    return entry if plain else os.path.realpath(entry)
