"""What a child of `bot.child_process` runs: it makes each call that arrives, within its limits."""

import gc
import os
import pickle
import resource
import signal
import struct
import sys
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from typing import Any, BinaryIO

from bot.imports import lightly

Request = tuple[Callable[..., Any], tuple[Any, ...], float, int]  # with its seconds and megabytes
Reply = tuple[bool, Any]  # whether it succeeded, and its result or exception

SIZE = struct.Struct("!Q")  # precedes each reply

MAX_CORES = 4  # for one call

_replies: list[BinaryIO] = []  # the pipe to the bot, if this process is a child


def serve(*modules: str) -> None:
    """`modules` are imported before the first call comes."""
    _replies.append(replies := os.fdopen(os.dup(1), "wb"))
    os.dup2(2, 1)  # what a library prints must not end up in a reply
    os.nice(10)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    gc.set_threshold(50_000)  # parsing makes many objects and few cycles
    with lightly("typing_extensions"):  # nearly every call needs these two
        for name in ("logging", "msgspec"):
            import_module(name)
    for name in modules:
        import_module(name)
    with suppress(EOFError):
        while True:
            reply = _answer(pickle.load(sys.stdin.buffer))
            replies.write(SIZE.pack(len(reply)))
            replies.write(reply)
            replies.flush()


def spread[T](function: Callable[[int], T], count: int, least: int) -> list[T]:
    """`function` of each number below `count`. In a child, copies of the process share the work,
    with at least `least` numbers each. On macOS the system's libraries do not survive a fork."""
    may_fork = _replies and sys.platform == "linux"
    cores = max(min(os.process_cpu_count() or 1, MAX_CORES, count // least), 1) if may_fork else 1

    def share(first: int) -> list[T]:
        return [function(number) for number in range(first, count, cores)]

    copies: dict[int, tuple[int, BinaryIO]] = {}
    try:
        with suppress(OSError):  # the system may allow no more processes
            for first in range(1, cores):
                copies[first] = _fork(share, first)
        shares = [_result_from(copies[n][1]) if n in copies else share(n) for n in range(cores)]
    finally:
        for pid, pipe in copies.values():
            pipe.close()
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)
    return [shares[number % cores][number // cores] for number in range(count)]


def _fork(function: Callable[..., Any], *args: Any) -> tuple[int, BinaryIO]:
    """Make the call in a copy of this process, with the same limits. Returns its id and a pipe."""
    (read_end, write_end), seconds = os.pipe(), signal.getitimer(signal.ITIMER_REAL)[0]
    reader = os.fdopen(read_end, "rb")
    with os.fdopen(write_end, "wb") as writer:
        if pid := os.fork():
            return pid, reader
        try:
            _replies[0].close()  # or the bot would not notice that the first process has crashed
            reader.close()
            signal.setitimer(signal.ITIMER_REAL, seconds)
            writer.write(_pickled_outcome(function, args))
            writer.flush()
        finally:
            os._exit(0)


def _result_from(pipe: BinaryIO) -> Any:
    try:
        succeeded, result = pickle.load(pipe)
    except EOFError, pickle.UnpicklingError:
        os.killpg(0, signal.SIGKILL)  # a crash of one copy is a crash of the call
    if not succeeded:
        raise result
    return result


def _answer(request: Request) -> bytes:
    function, args, seconds, megabytes = request
    # The alarm ends this process even if the bot was killed and cannot.
    signal.setitimer(signal.ITIMER_REAL, seconds + 1)
    _, ceiling = resource.getrlimit(resource.RLIMIT_DATA)
    with suppress(ValueError, OSError):  # macOS refuses this limit
        resource.setrlimit(resource.RLIMIT_DATA, (megabytes * 10**6, ceiling))
    reply = _pickled_outcome(function, args)
    signal.setitimer(signal.ITIMER_REAL, 0)
    return reply


def _pickled_outcome(function: Callable[..., Any], args: tuple[Any, ...]) -> bytes:
    try:
        return pickle.dumps((True, function(*args)))
    except Exception as error:
        return _pickled_error(error)


def _pickled_error(error: Exception) -> bytes:
    """Some libraries' exceptions do not survive pickling."""
    with suppress(Exception):
        pickle.loads(reply := pickle.dumps((False, error)))
        return reply
    return pickle.dumps((False, RuntimeError(repr(error))))
