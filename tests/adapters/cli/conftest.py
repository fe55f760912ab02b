"""Runs the installed `keepat` as a person would: as a process, or at a terminal."""

import asyncio
import contextlib
import json
import os
import re
import sys
from dataclasses import dataclass
from pathlib import Path

import pexpect
import psutil
import pytest

from adapters.app.folders import try_lock
from adapters.terminal.client import running_host
from tests.rig import FakeModel, until

PROGRAM = str(Path(sys.executable).with_name("keepat"))
SECONDS = 20
ESCAPES = re.compile(r"\x1b\[[0-9;?]*[ -/]*[A-Za-z]|\r")


@dataclass
class Result:
    status: int
    out: str
    err: str


class Screen:
    """A process on a pty. `text` is all that it has written, without escape codes."""

    def __init__(self, arguments, folder, environ):
        self._child = pexpect.spawn(
            PROGRAM, arguments, cwd=folder, env=environ, dimensions=(40, 100)
        )
        self._child.delaybeforesend = None
        self._child.ptyproc.delayafterclose = 0
        self.raw = b""
        self._seen = 0
        asyncio.get_running_loop().add_reader(self._child.child_fd, self._read)

    def _read(self):
        try:
            self.raw += os.read(self._child.child_fd, 2**16)
        except OSError:
            asyncio.get_running_loop().remove_reader(self._child.child_fd)

    @property
    def text(self):
        return ESCAPES.sub("", self.raw.decode(errors="replace"))

    async def see(self, pattern):
        """Wait for something after what was last seen."""
        search = re.compile(pattern).search
        try:
            found = await until(lambda: search(self.text, self._seen), SECONDS)
        except TimeoutError:
            pytest.fail(f"{pattern!r} did not appear after:\n{self.text[-3000:]}")
        self._seen = found.end()
        return found

    def keys(self, keys):
        self._child.send(keys)

    def type(self, line):
        self.keys(f"{line}\r")

    async def choose(self, label):
        self.type((await self.see(rf"(\d+)\) \W*{label}"))[1])

    async def status(self):
        await until(lambda: not self._child.isalive(), SECONDS, "it to exit")
        self._read()
        return self._child.exitstatus

    def close(self):
        if not self._child.closed:
            asyncio.get_running_loop().remove_reader(self._child.child_fd)
            self._child.ptyproc.delayafterclose = 0.02
            self._child.close(force=True)


class Keepat:
    def __init__(self, folder, model):
        self.model = model
        self.home, self.work, self.user = folder / "home", folder / "work", folder / "user"
        for place in (self.home, self.work, self.user):
            place.mkdir()
        self.environ = {
            "KEEPAT_HOME": str(self.home),
            "HOME": str(self.user),
            "PATH": os.environ["PATH"],
            "TERM": "xterm",
            "LANG": "C.UTF-8",
        }
        self._screens, self._processes = [], []
        self.configure()

    def configure(self, **settings):
        model = {"name": "scripted", "base_url": self.model.base_url}
        usual = {"timezone": "UTC", "workspace": str(self.work), "model": model, "notify": []}
        (self.home / "config.yaml").write_text(json.dumps(usual | settings))

    async def start(self, *arguments, program=PROGRAM, stdin=asyncio.subprocess.DEVNULL):
        pipe = asyncio.subprocess.PIPE
        process = await asyncio.create_subprocess_exec(
            program,
            *arguments,
            cwd=self.work,
            env=self.environ,
            stdin=stdin,
            stdout=pipe,
            stderr=pipe,
        )
        self._processes.append(process)
        return process

    async def __call__(self, *arguments, program=PROGRAM, typed=""):
        process = await self.start(*arguments, program=program, stdin=asyncio.subprocess.PIPE)
        out, err = await asyncio.wait_for(process.communicate(typed.encode()), SECONDS)
        return Result(process.returncode, out.decode(), err.decode())

    async def run(self):
        """`keepat run`, once it answers."""
        process = await self.start("run")
        assert (await self.bot("foreground")).pid == process.pid
        return process

    async def bot(self, mode):
        async with asyncio.timeout(SECONDS):
            while True:
                found = await asyncio.to_thread(running_host, str(self.home))
                if found and found.mode == mode:
                    return found
                await asyncio.sleep(0.02)

    async def gone(self):
        os.close(await until(lambda: try_lock(str(self.home)), SECONDS, "the bot to leave"))

    def open(self, *arguments, **environ):
        self._screens.append(Screen(list(arguments), self.work, self.environ | environ))
        return self._screens[-1]

    async def close(self):
        for screen in self._screens:
            screen.close()
        for process in self._processes:
            if process.returncode is None:
                process.kill()
            await process.communicate()
        # A bot that keepat started for this home is no child of ours.
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                if process.environ().get("KEEPAT_HOME") == str(self.home):
                    process.kill()


@pytest.fixture
async def keepat(tmp_path):
    async with FakeModel() as model:
        installed = Keepat(tmp_path, model)
        yield installed
        await installed.close()
