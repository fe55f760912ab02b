"""What is around the bot both before and after the upgrade: a model, web servers and a user."""

import asyncio
import contextlib
import re
import shlex
import sys
from pathlib import Path

from aiohttp import web

from tests.rig import Reply, call, until
from tests.rig.server import LoopbackServer
from tests.world import SILENT, judged, turn

CHECKOUT = Path(__file__).parents[2]
SECONDS = 30
MODEL_KEY = "sk-only-in-the-installing-shell"
PRICE = {"input": 0.1, "output": 10}
LOOPS = {"librarian": {"goal": "file the papers", "schedule": "daily 08:50"}}

# The owner has paired, so the config names none.
SETTINGS = {"telegram": {"owners": []}, "model": {"price": PRICE}, "loops": LOOPS}

# Topics of the group. Each has a run or a goal that stands still.
TWO_COMMANDS, TWO_HOSTS, REVIEW, QUESTION, OUT_OF_TURNS = range(11, 16)

USERS = ("with-keepat-home", "with-usual-folders")
PROOF = "every file is converted"
MEDIA_TYPES = {".html": "text/html", ".json": "application/json", ".xml": "application/rss+xml"}


class Pages(LoopbackServer):
    """Serves the files in a folder. /moved?to=URL redirects."""

    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        self.app.router.add_get("/moved", self._redirect)
        self.app.router.add_get("/{name}", self._serve)

    async def _redirect(self, request):
        raise web.HTTPFound(request.query["to"])

    async def _serve(self, request):
        path = self.folder / request.match_info["name"]
        kind = MEDIA_TYPES.get(path.suffix, "text/plain")
        return web.Response(text=path.read_text(), content_type=kind)


def results(request):
    return f"Result: {' | '.join(request.results)}"


def spending(usd):
    return Reply("That was costly.", tokens=(1, round(usd / PRICE["output"] * 1e6)))


def outside(command):
    return call("shell", command=command, outside=True)


def write(path, content):
    return call("write_file", path=path, content=content)


def connecting(server):
    """A command that works only with the network. It holds the whole URL, which can be moved."""
    return f"url={server.url}; exec 3<>/dev/tcp/127.0.0.1/${{url##*:}} && echo connected"


def granted_calls(folder, pages):
    """For each kind of grant, the call for which the owner gave it to their chat."""
    return {
        "network": call("shell", command=connecting(pages), network=True),
        "command": outside("./deploy.sh now"),
        "prefix": outside("./report.sh weekly --short"),
        "host": call("fetch", url=f"{pages.url}/note.txt"),
        "write": write(str(folder / "elsewhere/list.txt"), "eggs\n"),
    }


def script(pages, mirror):
    """The model chooses what to do by a phrase in its goal or in its newest prompt."""
    claim = call("finish_goal", summary="All converted.", evidence=[PROOF])
    finish = (call("read_file", path="state.txt"), claim)
    goals = {
        "convert the recipes": turn(
            write("recipes/soup.txt", "new soup\n"),
            write("recipes/index.txt", "soup\n"),
            call("shell", command="rm recipes/stew.txt"),
            *finish,
        ),
        "convert the letters": turn(
            write("ann.txt", "Hello Ann\n"), write("bob.txt", "Hello Bob\n"), *finish
        ),
        "convert the tables": turn(write("check.sh", "#!/bin/sh\nexit 0\n"), *finish),
        "convert the units": turn(call("ask", question="Metric?", choices=["Yes", "No"]), *finish),
        "convert the maps": lambda r: turn(*finish)(r) if "turn 2" in r.prompt else "Not yet.",
    }
    others = {
        "ship the build": turn(outside("echo shipped >> shipped.log"), "The build is shipped."),
        "paint the fence": turn(
            call("ask", question="Which colour?", choices=["Red", "Green"]), results
        ),
        "run both steps": turn(
            Reply(calls=[*outside("echo one >> log").calls, *outside("echo two >> log").calls]),
            "Both steps ran.",
        ),
        "fetch the moved note": turn(
            call("fetch", url=f"{pages.url}/moved?to={mirror.url}/note.txt"), results
        ),
        "suggest a task": turn(
            call("propose", command="/task daily 19:00 --name plants water the plants"), "There."
        ),
        "keep an eye on the oven": turn(call("follow_up", when="in 45m", prompt="oven"), "I will."),
        "keep an eye on the kiln": turn(call("follow_up", when="in 5h", prompt="kiln"), "I will."),
        "follow the launch": turn(
            call("note", text="It was at stage 2."), call("next_run", after="47m"), "Not out yet."
        ),
        "tell me when the tests change": lambda request: (
            "The tests have changed."
            if "passed" in request.prompt
            else turn(call("watch", command="cat tests.txt"), SILENT)(request)
        ),
        "tell me when CI changes": lambda r: "CI has changed." if "passed" in r.prompt else SILENT,
        "look for trouble": lambda _: SILENT,
        "write the long report": lambda _: spending(6),
        "publish the weekly report": turn(outside("./report.sh monthly"), results),
    }

    def agent(request):
        if "finish_goal" in request.tools:
            # A thread's history can hold an earlier goal too.
            return goals[max(goals, key=request.text.rfind)](request)
        found = (act for phrase, act in others.items() if phrase in request.prompt)
        return next(found, lambda _: "Here is my report.")(request)

    return judged(agent)


class User:
    """Someone who has installed the service. Their `systemctl` is a stand-in that does nothing."""

    def __init__(self, folder, name):
        self.folder = folder / name
        self.unit = self.folder / ".config/systemd/user/keepat.service"
        self._base = {"HOME": str(self.folder), "PYTHONPATH": str(CHECKOUT)}
        self.environ = self._base | {
            "PATH": f"{folder}/bin:/usr/bin:/bin",
            "LANG": "C.UTF-8",
            "KEEPAT_MODEL_API_KEY": MODEL_KEY,
        }
        if name == "with-keepat-home":
            self.environ["KEEPAT_HOME"] = str(folder / "home")

    async def keepat(self, *arguments):
        """Gives the exit status and all that was printed."""
        program = Path(sys.executable).with_name("keepat")
        async with self._running([sys.executable, program, *arguments], self.environ) as process:
            printed, _ = await asyncio.wait_for(process.communicate(), SECONDS)
        return process.returncode, printed.decode()

    @contextlib.asynccontextmanager
    async def service(self):
        """As systemd does, runs the unit's command with the unit's variables."""
        await until(self.unit.exists, SECONDS, "the unit")
        unit = self.unit.read_text()
        [command] = re.findall(r"(?m)^ExecStart=(.*)", unit)
        variables = shlex.split(" ".join(re.findall(r"(?m)^Environment=(.*)", unit)))
        environ = self._base | dict(each.split("=", 1) for each in variables)
        async with self._running(shlex.split(command), environ) as process:
            yield process

    @contextlib.asynccontextmanager
    async def _running(self, command, environ):
        process = await asyncio.create_subprocess_exec(
            *command,
            cwd=self.folder,
            env=environ,
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
        )
        try:
            yield process
        finally:
            if process.returncode is None:
                process.terminate()
            await process.communicate()


async def printed_line(process, pattern):
    """The first match in what a process goes on to print."""
    printed = ""
    async with asyncio.timeout(SECONDS):
        while not (found := re.search(pattern, printed)):
            line = await process.stdout.readline()
            assert line, f"It exited without printing {pattern!r}:\n{printed}"
            printed += line.decode()
    return found[0]
