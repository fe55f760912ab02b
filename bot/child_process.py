"""Calls a function in a child process, where heavy work can be killed and holds up no chat.

The function must be importable, and its arguments and result must pickle. The child imports the
function's module, so that module should import little.
"""

import asyncio
import os
import pickle
import signal
import sys
from collections.abc import Callable
from contextlib import nullcontext, suppress
from weakref import WeakKeyDictionary

from bot import child_main
from bot.errors import Refusal

SECONDS, MEGABYTES = 60, 1000  # the usual limits of one call
MAX_CHILDREN = 4
MAX_IN_BACKGROUND = 2  # so that a person's call never waits for watches
IDLE_SECONDS = 3  # a child is kept this long for the next call

Child = asyncio.subprocess.Process

# With -I the current folder, which may be a workspace, cannot supply a module.
_START = "import sys; sys.path[:] = sys.argv[1:]; from bot.child_main import serve; serve(*{!r})"
_INHERITED = ("PATH", "HOME", "LANG", "LC_ALL", "TMPDIR", "TZ", "LD_LIBRARY_PATH")  # no secrets
# glibc keeps this much freed memory. Giving it back after each page would slow a PDF by a quarter.
_ALLOCATOR = {"MALLOC_TOP_PAD_": str(16 * 2**20)}


class TooHeavy(Refusal):
    """The call passed a limit, or crashed. `cause` is a sentence about "it", the input."""


async def call[*Args, T](
    function: Callable[[*Args], T],
    *args: *Args,
    seconds: float = SECONDS,
    megabytes: int = MEGABYTES,
    in_background: bool = False,
) -> T:
    """Return `function(*args)`, or raise what it raises. Cancelling this kills the child."""
    pool = _pools.setdefault(asyncio.get_running_loop(), _Pool())
    async with pool.background_slots if in_background else nullcontext(), pool.slots:
        child = await pool.take()
        try:
            async with asyncio.timeout(seconds):
                succeeded, result = await _exchange(child, (function, args, seconds, megabytes))
        except BaseException as error:
            await _kill(child)
            if isinstance(error, TimeoutError):
                raise TooHeavy(f"It could not be read within {seconds:g} s.") from None
            if isinstance(error, EOFError | ConnectionError):
                cause = f"Reading it crashed: it is damaged, or needs over {megabytes} MB."
                raise TooHeavy(cause) from None
            raise
        pool.keep(child)
    if isinstance(result, MemoryError):
        raise TooHeavy(f"It could not be read within {megabytes} MB of memory.")
    if not succeeded:
        raise result
    value: T = result
    return value


async def prepare(*modules: str) -> None:
    """Start a child and have it import the modules, while the input of a call is on its way."""
    pool = _pools.setdefault(asyncio.get_running_loop(), _Pool())
    if not (pool.has_idle or pool.preparing.locked() or pool.slots.locked()):
        async with pool.preparing:
            pool.keep(await _start(modules))


class _Pool:
    def __init__(self) -> None:
        self.slots = asyncio.Semaphore(MAX_CHILDREN)
        self.background_slots = asyncio.Semaphore(MAX_IN_BACKGROUND)
        self.preparing = asyncio.Lock()
        self._idle: dict[Child, asyncio.Task[None]] = {}

    @property
    def has_idle(self) -> bool:
        return bool(self._idle)

    async def take(self) -> Child:
        while self._idle:
            child, expiry = self._idle.popitem()
            expiry.cancel()
            if child.returncode is None:
                return child
        return await _start()

    def keep(self, child: Child) -> None:
        self._idle[child] = asyncio.create_task(self._expire(child))

    async def _expire(self, child: Child) -> None:
        """This is also cancelled when the event loop ends."""
        try:
            await asyncio.sleep(IDLE_SECONDS)
        finally:
            if self._idle.get(child) is asyncio.current_task():
                del self._idle[child]
                if child.returncode is None:
                    await _kill(child)


_pools: WeakKeyDictionary[asyncio.AbstractEventLoop, _Pool] = WeakKeyDictionary()


async def _start(modules: tuple[str, ...] = ()) -> Child:
    return await asyncio.create_subprocess_exec(
        *(sys.executable, "-I", "-c", _START.format(modules), *sys.path),
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.DEVNULL,
        env=_ALLOCATOR | {name: os.environ[name] for name in _INHERITED if name in os.environ},
        start_new_session=True,  # Ctrl-C is for the bot, which then ends its children
        limit=2**20,
    )


async def _exchange(child: Child, request: child_main.Request) -> child_main.Reply:
    assert child.stdin
    assert child.stdout
    child.stdin.write(pickle.dumps(request))
    await child.stdin.drain()
    (size,) = child_main.SIZE.unpack(await child.stdout.readexactly(child_main.SIZE.size))
    reply: child_main.Reply = pickle.loads(await child.stdout.readexactly(size))
    return reply


async def _kill(child: Child) -> None:
    """With the copies that share its work, which are still there if it has just crashed."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(child.pid, signal.SIGKILL)
    await child.communicate()  # `wait` would hang while unread output fills the pipe
