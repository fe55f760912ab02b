"""Runs one command to its end, in bounded time and memory, and leaves no process behind."""

import asyncio
import hashlib
import os
import shutil
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from bot.workspace.errors import WorkspaceError

KEPT_BYTES = 2_000_000  # this much is kept of the output's head, and as much of its tail
MAX_BYTES = 200_000_000  # a command that prints more is stopped
DRAIN_SECONDS = 0.2  # a daemon that has left the process group may hold the pipe for ever

# keepat holds the other end of standard input and never writes to it. However keepat dies, the read
# returns and the process group is killed. The launcher's own messages are dropped.
_LAUNCHER = """
exec 3<&0 </dev/null 2>/dev/null
[ "$1" = 0 ] || ulimit -u "$1" || ulimit -p "$1"
shift
{ read -r _ <&3; kill -s KILL 0; } >/dev/null &
(exec "$@" 2>&1 3<&-)
status=$?
kill -s KILL $!
wait $!
exit $status
"""


class ProcessResult(Struct, frozen=True):
    status: int
    output: str  # standard output and standard error, as they came
    stopped: str = ""  # why keepat ended the command, if it did
    refused: tuple[str, ...] = ()  # the private addresses that the sandbox kept it from


def launcher(command: str, max_processes: int = 0) -> list[str]:
    """The arguments that run a command line under `_LAUNCHER`, in bash, which models expect."""
    shell = shutil.which("bash", path="/bin:/usr/bin:/usr/local/bin") or "/bin/sh"
    return ["/bin/sh", "-c", _LAUNCHER, "sh", str(max_processes), shell, "-c", "--", command]


class _OutputCollector(asyncio.SubprocessProtocol):
    def __init__(self) -> None:
        self.should_stop = asyncio.Event()
        self.exited = asyncio.Event()
        self.drained = asyncio.Event()
        self.size = 0
        self._kept = bytearray()
        self._middle = hashlib.sha256()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        self.size += len(data)
        self._kept += data
        if len(self._kept) > 3 * KEPT_BYTES:
            self._drop_middle()
        if self.size > MAX_BYTES:
            self.should_stop.set()

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd == 1:
            self.drained.set()

    def process_exited(self) -> None:
        self.exited.set()
        self.should_stop.set()

    def _drop_middle(self) -> None:
        self._middle.update(self._kept[KEPT_BYTES:-KEPT_BYTES])
        del self._kept[KEPT_BYTES:-KEPT_BYTES]

    def text(self) -> str:
        if (dropped := self.size - 2 * KEPT_BYTES) > 0:
            self._drop_middle()
            # The digest lets a probe notice a change in what was dropped.
            gap = f"\n[{dropped:,} bytes dropped, digest {self._middle.hexdigest()[:16]}]\n"
            self._kept[KEPT_BYTES:KEPT_BYTES] = gap.encode()
        return self._kept.decode(errors="replace")


async def run(
    arguments: Sequence[str],
    folder: Path,
    environment: Mapping[str, str],
    seconds: float,
    descriptors: Sequence[int] = (),
) -> ProcessResult:
    try:
        transport, collector = await asyncio.get_running_loop().subprocess_exec(
            _OutputCollector,
            *arguments,
            stderr=subprocess.STDOUT,
            cwd=folder,
            env=environment,
            pass_fds=descriptors,
            start_new_session=True,
        )
    except (OSError, ValueError) as error:
        raise WorkspaceError(f"The command could not be started: {error}.") from None
    try:
        in_time = await _wait_for(collector.should_stop, seconds)
    finally:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(transport.get_pid(), signal.SIGKILL)
        try:
            await _wait_for(collector.exited, 5)
            await _wait_for(collector.drained, DRAIN_SECONDS)
        finally:
            transport.close()
    stopped = "" if in_time else f"timed out after {seconds:g} s"
    if collector.size > MAX_BYTES:
        stopped = f"printed more than {MAX_BYTES // 10**6} MB"
    status = transport.get_returncode()
    status = -signal.SIGKILL if status is None or stopped else status
    return ProcessResult(status if status >= 0 else 128 - status, collector.text(), stopped)


async def _wait_for(event: asyncio.Event, seconds: float) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    return event.is_set()
