"""Calls in a child process: their results, their limits, and that no child is left behind."""

import asyncio
import contextlib
import os
import time
from functools import partial

import psutil
import pytest

from bot import child_main, child_process
from bot.child_process import TooHeavy, call
from bot.errors import Refusal
from bot.tools.grants import host_grant
from tests.rig import until


async def test_a_call_returns_its_result_and_reuses_the_child():
    assert await call(bytes.upper, b"ab" * 3_000_000) == b"AB" * 3_000_000
    assert await call(os.getpid) == await call(os.getpid) != os.getpid()


async def test_an_exception_is_raised_in_the_caller():
    with pytest.raises(Refusal, match="Example: https://example"):
        await call(host_grant, "nowhere")
    with pytest.raises(ValueError, match="soon"):
        await call(int, "soon")


async def test_what_the_function_prints_does_not_spoil_the_reply():
    assert await call(os.write, 1, b"noise") == 5


async def test_a_call_past_its_deadline_is_killed():
    child = await call(os.getpid)
    with pytest.raises(Refusal, match=r"within 0\.2 s"):
        await call(time.sleep, 60, seconds=0.2)
    assert not psutil.pid_exists(child)


@pytest.mark.skipif(not psutil.LINUX, reason="only Linux enforces the limit")
async def test_a_call_past_its_memory_is_refused():
    with pytest.raises(TooHeavy, match="200 MB"):
        await call(bytearray, 400_000_000, megabytes=200)


async def test_a_crash_is_a_refusal_and_the_next_call_works():
    with pytest.raises(TooHeavy, match="crashed"):
        await call(os.abort)
    assert await call(abs, -1) == 1


async def test_cancelling_kills_the_child():
    child = await call(os.getpid)
    task = asyncio.create_task(call(time.sleep, 60))
    await asyncio.sleep(0.05)
    task.cancel()
    await asyncio.gather(task, return_exceptions=True)
    assert not psutil.pid_exists(child)


async def test_an_idle_child_does_not_stay(monkeypatch):
    monkeypatch.setattr(child_process, "IDLE_SECONDS", 0.05)
    child = await call(os.getpid)
    await until(lambda: not psutil.pid_exists(child))


async def test_background_calls_leave_room_for_a_person():
    busy = [asyncio.create_task(call(time.sleep, 60, in_background=True)) for _ in range(6)]
    await asyncio.sleep(0)
    assert await call(abs, -1) == 1
    for task in busy:
        task.cancel()
    await asyncio.gather(*busy, return_exceptions=True)


async def test_the_child_gets_no_secrets(monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", "hunter2")
    assert await call(os.getenv, "SOME_API_KEY") is None


async def test_a_prepared_child_takes_the_next_call():
    before = set(psutil.Process().children())
    await asyncio.gather(*(child_process.prepare("colorsys") for _ in range(9)))
    (child,) = set(psutil.Process().children()) - before
    asked = "__import__('os').getpid(), 'colorsys' in __import__('sys').modules"
    assert await call(eval, asked) == (child.pid, True)


def spreading(expression):
    """The arguments of a call that gives the expression's value for each `n` below 50."""
    code = f"__import__('bot.child_main').child_main.spread(lambda n: {expression}, 50, 10)"
    return eval, code.replace("os.", "__import__('os')."), {}


several_cores = pytest.mark.skipif(
    not psutil.LINUX or os.process_cpu_count() < 2, reason="needs two cores and Linux"
)


@several_cores
async def test_work_is_spread_over_the_cores_and_comes_back_in_order():
    numbers, pids = zip(*await call(*spreading("(n, os.getpid())")), strict=True)
    assert numbers == tuple(range(50))
    assert [psutil.pid_exists(pid) for pid in dict.fromkeys(pids)][:2] == [True, False]
    assert child_main.spread(lambda _: os.getpid(), 50, 10) == [os.getpid()] * 50


@several_cores
@pytest.mark.parametrize("failing", [0, 1])
async def test_a_failure_in_any_share_is_the_calls(failing):
    with pytest.raises(ZeroDivisionError):
        await call(*spreading(f"1 / (n - {failing})"))
    with pytest.raises(TooHeavy, match="crashed"):
        await call(*spreading(f"n == {failing} and os.abort()"))


@several_cores
async def test_a_crash_of_the_first_share_kills_the_others(tmp_path):
    await call(os.chdir, tmp_path)
    note, sleep = "os.mkdir(str(os.getpid()))", "__import__('time').sleep"
    crash = f"[*iter(lambda: bool(os.listdir()) or {sleep}(0.01), True)], os.abort()"
    with pytest.raises(TooHeavy, match="crashed"):
        await call(*spreading(f"({note}, {sleep}(60)) if n else ({crash})"))
    for copy in tmp_path.iterdir():
        with contextlib.suppress(psutil.NoSuchProcess):
            await until(partial(is_over, psutil.Process(int(copy.name))))


async def test_the_work_is_done_in_one_process_if_no_other_can_start():
    child = await call(os.getpid)
    await call(exec, "import os; os.fork = lambda: os.close(-1)", {})
    assert await call(*spreading("os.getpid()")) == [child] * 50


@several_cores
async def test_cancelling_kills_every_share():
    child = psutil.Process(await call(os.getpid))
    task = asyncio.create_task(call(*spreading("__import__('time').sleep(60)")))
    copies = await until(child.children)
    task.cancel()
    await asyncio.gather(task, return_exceptions=True)
    await until(lambda: all(is_over(each) for each in copies))


def is_over(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True
