"""Launches, stops, kills and measures the real `keepat run`, against the stand-ins of tests/rig."""

import asyncio
import contextlib
import json
import os
import sys
import tempfile
import time
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import psutil

from tests.rig import FakeModel, FakeTelegram, until
from tests.rig.telegram import OWNER

# $KEEPAT names another installation, such as one made from a wheel.
PROGRAM = os.environ.get("KEEPAT") or str(Path(sys.executable).with_name("keepat"))
START_SECONDS = 180
STOP_SECONDS = 20


def _cpu(process: psutil.Process) -> float:
    """From Linux's CPU clock for that process, since `cpu_times` counts in steps of 10 ms."""
    try:
        return time.clock_gettime(~process.pid << 3 | 2)
    except OSError:
        raise psutil.NoSuchProcess(process.pid) from None


class Program:
    """A bot's process, and those that it starts. What it prints goes to `log`."""

    def __init__(
        self, argv: list[str], env: dict[str, str], folder: Path, telegram: FakeTelegram
    ) -> None:
        self.argv, self.env, self.folder, self.telegram = argv, env, folder, telegram
        self.log = folder / "printed.log"
        self.process: psutil.Popen | None = None

    def launch(self) -> None:
        """Start it, without waiting for it to be ready."""
        with self.log.open("a") as log:
            self.process = psutil.Popen(
                self.argv, env=self.env, cwd=self.folder, stdout=log, stderr=log
            )

    async def start(self) -> None:
        """Start it, and wait for its first poll of Telegram."""
        polls = self.telegram.polls
        self.launch()
        await until(lambda: self.telegram.polls > polls or not self.alive, START_SECONDS, "a poll")
        if not self.alive:
            raise ChildProcessError(f"{self.argv[0]} exited:\n{self.log.read_text()[-2000:]}")

    @property
    def alive(self) -> bool:
        return self.process is not None and self.process.poll() is None

    async def stop(self) -> None:
        """Ask it to stop, then kill whatever is left."""
        family = self.family()
        if family:
            family[0].terminate()
            await asyncio.to_thread(psutil.wait_procs, family, STOP_SECONDS)
        await self._kill(family)

    async def kill(self, children: bool = True) -> None:
        """`kill -9`: of all its processes, as in a power cut, or of the bot's alone."""
        await self._kill(self.family() if children else self.family()[:1])

    async def _kill(self, processes: list[psutil.Process]) -> None:
        for process in processes:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        await until(lambda: not self.alive, STOP_SECONDS, "it to die")

    def family(self) -> list[psutil.Process]:
        return [self.process, *self.process.children(recursive=True)] if self.alive else []

    def cpu(self) -> float:
        """Seconds so far, with those of the children that have ended."""
        return self._total(lambda process: _cpu(process) + sum(process.cpu_times()[2:4]))

    def memory(self) -> float:
        """Resident MB."""
        return self._total(lambda process: process.memory_info().rss) / 2**20

    def peak_memory(self) -> float:
        """The most MB that the bot's own process has held. Only Linux records it."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) / 1024

    async def rest(self) -> None:
        """Wait until it has no child, and has not run for a moment."""
        before = None
        while True:
            switches = self.process.num_ctx_switches()
            is_asleep = self.process.status() == psutil.STATUS_SLEEPING
            if switches == before and is_asleep and not self.process.children():
                return
            before = switches
            await asyncio.sleep(0.006)

    def _total(self, measure: Callable[[psutil.Process], float]) -> float:
        total = 0.0
        for process in self.family():
            with contextlib.suppress(psutil.NoSuchProcess):
                total += measure(process)
        return total

    async def ask(self, text: str, answer: str = "", seconds: float = 90, **how: Any) -> float:
        """Say something in Telegram. Gives the seconds until that chat shows `answer`."""
        known, chat = len(self.telegram.messages), how.get("chat") or how.get("user", OWNER)

        def answers() -> list[float]:
            news = self.telegram.messages[known:]
            return [m.changed_at for m in news if m.chat == chat and answer in m.text]

        asked = time.time()
        self.telegram.say(text, **how)
        return (await until(answers, seconds, f"{answer!r} after {text[:60]!r}"))[0] - asked


class Keepat(Program):
    """keepat with a home of its own in `folder`, and the default settings but for `settings`."""

    def __init__(
        self, folder: Path, telegram: FakeTelegram, model: FakeModel, /, **settings: Any
    ) -> None:
        self.model, self.home, self.workspace = model, folder / "home", folder / "work"
        self.home.mkdir(exist_ok=True)
        self.workspace.mkdir(exist_ok=True)
        env = {"KEEPAT_HOME": str(self.home), "HOME": str(folder), "PATH": os.environ["PATH"]}
        super().__init__([PROGRAM, "run"], env | {"LANG": "C.UTF-8"}, folder, telegram)
        self.settings: dict[str, Any] = {
            "timezone": "UTC",
            "workspace": str(self.workspace),
            "model": {"name": "scripted", "base_url": model.base_url},
            "telegram": {"token": telegram.token, "owners": [OWNER], "api_url": telegram.url},
        }
        self.configure(**settings)

    def configure(self, **settings: Any) -> None:
        """A running bot takes it up too. A section is merged into what it held before."""
        for name, value in settings.items():
            old = self.settings.get(name)
            self.settings[name] = old | value if isinstance(old, dict) else value
        (self.home / "config.yaml").write_text(json.dumps(self.settings))

    async def shell(self, *argv: str) -> tuple[int, str]:
        """Run `keepat ARGV`. Gives its exit status and all that it printed."""
        pipes = asyncio.subprocess
        process = await asyncio.create_subprocess_exec(
            PROGRAM,
            *argv,
            env=self.env,
            cwd=self.workspace,
            stdin=pipes.DEVNULL,
            stdout=pipes.PIPE,
            stderr=pipes.STDOUT,
        )
        printed, _ = await process.communicate()
        return await process.wait(), printed.decode()


@contextlib.asynccontextmanager
async def stand_ins(flood_control: bool = False) -> AsyncIterator[tuple[Path, Any, Any]]:
    """A temporary folder, a Telegram and a model."""
    with tempfile.TemporaryDirectory(prefix="keepat-", ignore_cleanup_errors=True) as folder:
        async with FakeTelegram(flood_control) as telegram, FakeModel() as model:
            yield Path(folder), telegram, model


@contextlib.asynccontextmanager
async def keepat(*, flood_control: bool = False, **settings: Any) -> AsyncIterator[Keepat]:
    """A bot that is set up but not yet started, and is killed at the end."""
    async with stand_ins(flood_control) as place:
        bot = Keepat(*place, **settings)
        try:
            yield bot
        finally:
            await bot.kill()


def percentile(values: Iterable[float], percent: float) -> float:
    ordered = sorted(values)
    return ordered[min(int(len(ordered) * percent / 100), len(ordered) - 1)]


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """As Markdown, aligned so that it also reads in a terminal."""
    lines = [[_cell(value) for value in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    for line in lines:
        print("|", " | ".join(map(str.ljust, line, widths, strict=True)), "|")
    print(flush=True)


def _cell(value: object) -> str:
    if isinstance(value, float) and abs(value) < 100:
        return f"{value:.3g}" if abs(value) >= 1 else f"{value:.2f}"
    return f"{value:,.0f}" if isinstance(value, int | float) else str(value)
