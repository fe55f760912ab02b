"""Runs one command to its end, in bounded time and memory, and leaves no process behind."""

import asyncio
import hashlib
import os
import re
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

_ESCAPES = re.compile(r"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\a\x1b\n]*(\a|\x1b\\)|[()][A-Z0-9]|[=>78M])")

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
    was_online: bool = False  # it used the sandbox's proxy, or ran with no sandbox

    running_as: int = 0  # its number, if it goes on in the background

    @property
    def ending(self) -> str:
        return f"Stopped: it {self.stopped}." if self.stopped else f"Exit status {self.status}."


class Command(Struct, frozen=True):
    line: str
    seconds: float | None  # None for no limit
    output: Output | None = None  # to read it while the command runs


def bash() -> str:
    return shutil.which("bash", path="/bin:/usr/bin:/usr/local/bin") or "/bin/sh"


def launcher(command: str, max_processes: int = 0) -> list[str]:
    """The arguments that run a command line under `_LAUNCHER`, in bash, which models expect."""
    return ["/bin/sh", "-c", _LAUNCHER, "sh", str(max_processes), bash(), "-c", "--", command]


class Output(asyncio.SubprocessProtocol):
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

    def since(self, size: int) -> str:
        """What came after that many bytes, as far as it is kept."""
        count = min(self.size - size, len(self._kept), KEPT_BYTES)
        return self._kept[len(self._kept) - count :].decode(errors="replace")

    def text(self) -> str:
        if (dropped := self.size - 2 * KEPT_BYTES) > 0:
            self._drop_middle()
            # The digest lets a probe notice a change in what was dropped.
            gap = f"\n[{dropped:,} bytes dropped, digest {self._middle.hexdigest()[:16]}]\n"
            head, tail = self._kept[:KEPT_BYTES], self._kept[KEPT_BYTES:]
            return (head + gap.encode() + tail).decode(errors="replace")
        return self._kept.decode(errors="replace")


async def run(
    arguments: Sequence[str],
    folder: Path,
    environment: Mapping[str, str],
    seconds: float | None,
    descriptors: Sequence[int] = (),
    output: Output | None = None,
) -> ProcessResult:
    spawn = asyncio.get_running_loop().subprocess_exec(
        lambda: output or Output(),
        *arguments,
        stderr=subprocess.STDOUT,
        cwd=folder,
        env=environment,
        pass_fds=descriptors,
        start_new_session=True,
    )
    # If a cancel reached it, asyncio would kill the shell alone, and then wait for its children.
    starting = asyncio.ensure_future(spawn)
    try:
        transport, collector = await asyncio.shield(starting)
    except asyncio.CancelledError:
        with suppress(OSError, ValueError):
            await _end(*await starting)
        raise
    except (OSError, ValueError) as error:
        raise WorkspaceError(f"The command could not be started: {error}.") from None
    try:
        in_time = await _wait_for(collector.should_stop, seconds)
    finally:
        await _end(transport, collector)
    stopped = "" if in_time else f"timed out after {seconds:g} s"
    if collector.size > MAX_BYTES:
        stopped = f"printed more than {MAX_BYTES // 10**6} MB"
    status = transport.get_returncode()
    status = -signal.SIGKILL if status is None or stopped else status
    return ProcessResult(status if status >= 0 else 128 - status, collector.text(), stopped)


async def _end(transport: asyncio.SubprocessTransport, collector: Output) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(transport.get_pid(), signal.SIGKILL)
    try:
        await _wait_for(collector.exited, 5)
        await _wait_for(collector.drained, DRAIN_SECONDS)
    finally:
        transport.close()


async def _wait_for(event: asyncio.Event, seconds: float | None) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    return event.is_set()


def as_seen(output: str) -> str:
    """What a terminal would show: no escape codes, and only the last state of a progress line."""
    text = _ESCAPES.sub("", output).replace("\r\n", "\n")
    return (
        "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n"))
        if "\r" in text
        else text
    )
