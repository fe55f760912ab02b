"""The processes that go on after the call that started them."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine

from bot.workspace.errors import WorkspaceError
from bot.workspace.process import Output, ProcessResult
from bot.workspace.sandbox.network import Network, new_network

MAX_RUNNING = 8  # in one group
START_POLLS, POLL_SECONDS = 5, 0.2
MAX_KEPT = 16  # with those that have ended


class BackgroundProcess:
    def __init__(
        self,
        number: int,
        command: str,
        run: Callable[[Output], Coroutine[None, None, ProcessResult]],
    ) -> None:
        self.number, self.command, self.output = number, command, Output()
        self.task = asyncio.create_task(run(self.output))
        self.is_online = False  # it may print text from the internet
        self.read_to = 0  # how many bytes of its output the agent has been given

    @property
    def state(self) -> str:
        if not self.task.done():
            return "is running."
        if self.task.cancelled():
            return "was ended."
        return f"has ended. {self.task.exception() or self.task.result().ending}"

    def read(self) -> str:
        """What it has printed since the last call."""
        text, self.read_to = self.output.since(self.read_to), self.output.size
        return text

    async def has_started(self, listens: Callable[[], Awaitable[bool]]) -> bool:
        """Wait a moment, or until it listens or has printed and paused. False if it ended."""
        size = 0
        for _ in range(START_POLLS):
            if (await asyncio.wait([self.task], timeout=POLL_SECONDS))[0]:
                return False
            if 0 < size == self.output.size or await listens():
                break
            size = self.output.size
        return True

    async def stop(self) -> None:
        self.task.cancel()
        await asyncio.wait([self.task])


class ProcessGroup:
    """A job's or a conversation's processes. Its sandboxed commands all share their network."""

    def __init__(self) -> None:
        self.processes: dict[int, BackgroundProcess] = {}
        self.network: Network | None = None

    @property
    def running(self) -> list[BackgroundProcess]:
        return [each for each in self.processes.values() if not each.task.done()]

    async def ports(self) -> set[int]:
        """The ports on which its sandboxed processes listen."""
        return await self.network.ports() if self.network else set()

    async def open_network(self) -> None:
        if not self.network:
            await (network := new_network()).open()
            self.network = network

    def start(
        self, command: str, run: Callable[[Output], Coroutine[None, None, ProcessResult]]
    ) -> BackgroundProcess:
        if len(running := self.running) >= MAX_RUNNING:
            raise WorkspaceError(f"{MAX_RUNNING} background processes are running. End one first.")
        number = max(self.processes, default=0) + 1
        self.processes = {
            n: p for n, p in self.processes.items() if p in running or n > number - MAX_KEPT
        }
        self.processes[number] = BackgroundProcess(number, command, run)
        return self.processes[number]

    async def aclose(self) -> None:
        await asyncio.gather(*(each.stop() for each in self.running))
        if network := self.network:
            self.network = None
            await network.aclose()
