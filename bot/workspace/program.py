"""A program that keepat talks to over its standard input and output, and that dies with keepat."""

import asyncio
import os
import signal
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack, suppress
from enum import StrEnum
from pathlib import Path

from bot.markup import shorten
from bot.workspace.errors import WorkspaceError
from bot.workspace.process import as_seen, bash

EXIT_SECONDS = 2  # that it gets to save its state, once its input is closed
ERROR_BYTES = 2000

# keepat holds the other end of the descriptor $1 and never writes to it. However keepat dies, the
# read returns, and the program's process group is ended.
_LAUNCHER = """
[ "$2" = 0 ] || ulimit -u "$2" 2>/dev/null
{
  trap '' TERM; read -r _ <&"$1"; kill -s TERM 0; sleep 1; kill -s KILL 0
} </dev/null >/dev/null 2>&1 &
shift 2
exec "$@"
"""


class Opening(StrEnum):
    READ = "read"
    WRITE = "write"
    REPLACE = "replace"  # also delete or rename, for which its folder has to be opened


class Program:
    is_confined = False
    _process: asyncio.subprocess.Process

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.cleanup = AsyncExitStack()  # it is closed after the program has ended
        self._errors = b""

    async def start(
        self,
        argv: Sequence[str],
        environment: Mapping[str, str],
        line_limit: int,
        prefix: Sequence[str] = (),
        descriptors: Sequence[int] = (),
        max_processes: int = 0,
    ) -> None:
        """`prefix` is the command that confines it, which uses the `descriptors`."""
        theirs, ours = os.pipe()
        self.cleanup.callback(os.close, ours)
        launcher = [bash(), "-c", _LAUNCHER, "keepat", str(theirs), str(max_processes)]
        try:
            self._process = await asyncio.create_subprocess_exec(
                *prefix,
                *launcher,
                *argv,
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                stderr=asyncio.subprocess.PIPE,
                cwd=self.folder,
                env=environment,
                pass_fds=[theirs, *descriptors],
                start_new_session=True,
                limit=line_limit,
            )
        except (OSError, ValueError) as error:
            raise WorkspaceError(f"{argv[0]} could not be started: {error}.") from None
        finally:
            os.close(theirs)
        self._reading_errors = asyncio.create_task(self._read_errors())

    @property
    def streams(self) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        assert self._process.stdout
        assert self._process.stdin
        return self._process.stdout, self._process.stdin

    @property
    def errors(self) -> str:
        """The end of its standard error, without the frames of a stack trace."""
        lines = as_seen(self._errors.decode(errors="replace")).splitlines()
        return shorten(" ".join([line for line in lines if line[:1].strip()][-3:]), 400)

    async def mark_started(self) -> None:
        """The processes that it starts from now on are commands, and not part of the program."""

    async def open_paths(self, paths: Mapping[str, Opening]) -> None:
        """Let it use these real paths until `close_paths`, if it is confined."""

    async def close_paths(self) -> None:
        pass

    async def ending(self) -> str:
        """How it ended, once its output has."""
        await self._wait(EXIT_SECONDS)
        status = self._process.returncode
        return "closed its output" if status is None else f"ended with exit status {status}"

    async def aclose(self) -> None:
        async with self.cleanup:
            if not hasattr(self, "_reading_errors"):
                return
            # Agents give each command a process group of its own.
            group, family = -self._process.pid, descendants(self._process.pid)
            try:
                self.streams[1].close()
                # The sandbox's own process is spared, as its end would kill the rest at once.
                _signal(signal.SIGTERM, family if self.is_confined else [group])
                await self._wait(EXIT_SECONDS)
            finally:
                _signal(signal.SIGKILL, [group, *family])
                self._reading_errors.cancel()
                await self._wait(EXIT_SECONDS)
                self._process._transport.close()  # type: ignore[attr-defined]

    async def _wait(self, seconds: float) -> None:
        """`Process.wait` would also wait for each child that has inherited a pipe."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while self._process.returncode is None:  # noqa: ASYNC110
                    await asyncio.sleep(0.005)

    async def _read_errors(self) -> None:
        while self._process.stderr and (data := await self._process.stderr.read(2**16)):
            self._errors = (self._errors + data)[-ERROR_BYTES:]


def descendants(pid: int) -> list[int]:
    """Parents come before their children. It is empty where there is no /proc."""
    children: dict[int, list[int]] = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError, IndexError):
            parent = int(stat.read_bytes().rpartition(b")")[2].split()[1])
            children.setdefault(parent, []).append(int(stat.parent.name))
    found = [pid]
    for each in found:
        found += children.get(each, ())
    return found[1:]


def _signal(number: int, pids: Sequence[int]) -> None:
    for pid in pids:
        with suppress(ProcessLookupError, PermissionError):
            os.kill(pid, number)
