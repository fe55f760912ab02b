"""A command ends with its call, in the sandbox or outside it."""

import asyncio
import os
import random
import sys
from contextlib import suppress

import psutil
import pytest

from bot.tools.shell import shell
from bot.workspace import process
from tests.rig.server import until

both = pytest.mark.parametrize(
    "authority", ["yolo", pytest.param("safe", marks=pytest.mark.sandbox)]
)

BOT = """
import asyncio, pathlib, sys
from bot.authority import Authority
from bot.config import Config, Home
from bot.tools.gate import Gate
from bot.tools.shell import shell
from bot.tools.context import ToolContext
from bot.secrets import Secrets
from bot.workspace.workspace import Workspaces
authority, own, workspace, command = sys.argv[1:]
config = Config(home=Home(pathlib.Path(own), pathlib.Path(own)))
workspaces = Workspaces(config, Secrets(config))
ctx = ToolContext(None, workspaces.at(workspace), Gate(Authority(authority)))
asyncio.run(shell(ctx, command))
"""


@pytest.fixture
def nap():
    """A command that can be told from every other process."""
    return f"sleep 30.{random.randrange(10**9)}"


def running(nap):
    found = 0
    for each in psutil.process_iter():
        with suppress(psutil.Error):
            found += each.name() == "sleep" and each.cmdline() == nap.split()
    return found


@both
async def test_both_streams_and_the_status_come_back_and_there_is_no_stdin(context_at, authority):
    outcome = await shell(context_at(authority), r"cat; echo a; printf 'b\xff' >&2; wait; exit 3")
    assert (outcome.output, outcome.ok, outcome.data["status"]) == ("a\nb�", False, 3)
    assert outcome.remark == "Exit status 3."


@both
async def test_a_timeout_keeps_the_output_and_kills_the_children(context_at, authority, nap):
    outcome = await shell(context_at(authority), f"echo begun; {nap} & {nap}", timeout=0.5)
    assert (outcome.output, outcome.ok) == ("begun\n", False)
    assert "timed out" in outcome.remark
    await until(lambda: not running(nap))


@both
async def test_cancelling_kills_the_children(context_at, authority, nap):
    call = asyncio.create_task(shell(context_at(authority), f"{nap} & {nap}"))
    await until(lambda: running(nap) == 2)
    call.cancel()
    with pytest.raises(asyncio.CancelledError):
        await call
    await until(lambda: not running(nap))


async def test_a_cancel_while_it_starts_kills_the_children_too(tmp_path, nap):
    call = asyncio.create_task(process.run(["sh", "-c", f"{nap} & {nap}"], tmp_path, os.environ, 9))
    for _ in range(2):  # one pass starts the call, and the next its process
        await asyncio.sleep(0)
    while running(nap) < 2:  # the event loop stands still, so the start is not complete
        pass
    call.cancel()
    with pytest.raises(asyncio.CancelledError):
        await call
    await until(lambda: not running(nap))


@both
async def test_a_background_child_neither_holds_the_call_nor_outlives_it(
    context_at, authority, nap
):
    outcome = await shell(context_at(authority), f"{nap} & echo done", timeout=10)
    assert (outcome.output, outcome.ok) == ("done\n", True)
    await until(lambda: not running(nap))


@both
async def test_commands_die_with_a_killed_bot(folders, authority, nap):
    arguments = (authority, folders.own, folders.workspace, f"{nap} & {nap}")
    bot = await asyncio.create_subprocess_exec(sys.executable, "-c", BOT, *arguments)
    await until(lambda: running(nap) == 2)
    bot.kill()
    await bot.wait()
    await until(lambda: not running(nap))


async def test_long_output_keeps_its_ends_and_a_digest_of_the_rest(context_at, monkeypatch):
    monkeypatch.setattr(process, "KEPT_BYTES", 1000)
    one, again, other = [
        (await shell(context_at("yolo"), f"seq 30000; echo {middle}; seq 30000")).output
        for middle in "aab"
    ]
    assert one.startswith("1\n2\n")
    assert one.endswith("30000\n")
    assert len(one) < 2100
    assert one == again != other


async def test_endless_output_is_stopped(context_at, monkeypatch):
    monkeypatch.setattr(process, "MAX_BYTES", 10**7)
    outcome = await shell(context_at("yolo"), "yes")
    assert outcome.remark == "Stopped: it printed more than 10 MB."
    assert len(outcome.output) < 2.1 * process.KEPT_BYTES
