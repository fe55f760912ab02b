"""What a child of `bot.child_process` runs: it makes each call that arrives, within its limits."""

import os
import pickle
import resource
import signal
import struct
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

Request = tuple[Callable[..., Any], tuple[Any, ...], float, int]  # with its seconds and megabytes
Reply = tuple[bool, Any]  # whether it succeeded, and its result or exception

SIZE = struct.Struct("!Q")  # precedes each reply


def serve() -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a library prints must not end up in a reply
    os.nice(10)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(EOFError):
        while True:
            reply = _answer(pickle.load(sys.stdin.buffer))
            replies.write(SIZE.pack(len(reply)))
            replies.write(reply)
            replies.flush()


def _answer(request: Request) -> bytes:
    function, args, seconds, megabytes = request
    # The alarm ends this process even if the bot was killed and cannot.
    signal.setitimer(signal.ITIMER_REAL, seconds + 1)
    _, ceiling = resource.getrlimit(resource.RLIMIT_DATA)
    with suppress(ValueError, OSError):  # macOS refuses this limit
        resource.setrlimit(resource.RLIMIT_DATA, (megabytes * 10**6, ceiling))
    try:
        return pickle.dumps((True, function(*args)))
    except Exception as error:
        return _pickled_error(error)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def _pickled_error(error: Exception) -> bytes:
    """Some libraries' exceptions do not survive pickling."""
    with suppress(Exception):
        pickle.loads(reply := pickle.dumps((False, error)))
        return reply
    return pickle.dumps((False, RuntimeError(repr(error))))
