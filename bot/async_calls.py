"""Lets code in a transaction, which may not await, use the result of an async call.

The code asks for the result before it writes anything. If the call has not been made yet, the code
is abandoned, the call is awaited outside the transaction, and the code runs again from its start.
"""

from collections.abc import Awaitable, Callable, Hashable
from typing import Any

MAX_CALLS = 1000


class CallPending(BaseException):
    """A call has to be awaited first. This is not an `Exception`, so error handlers let it pass."""

    def __init__(self, make_call: Callable[[], Awaitable[None]]) -> None:
        self.make_call = make_call


class AsyncCalls:
    """The calls that one command or step has asked for so far, with their results."""

    def __init__(self) -> None:
        self._results: dict[Hashable, Any] = {}

    def result[*Args, T](self, function: Callable[[*Args], Awaitable[T]], *args: *Args) -> T:
        key = (function, args)

        async def make_call() -> None:
            try:
                self._results[key] = await function(*args)
            except Exception as error:
                self._results[key] = error

        if len(self._results) > MAX_CALLS:
            raise RuntimeError(f"{function!r} is asked for with new arguments each time")
        if key not in self._results:
            raise CallPending(make_call)
        result: T | Exception = self._results[key]
        if isinstance(result, Exception):
            raise result
        return result


async def with_async_calls[T](work: Callable[[AsyncCalls], T]) -> T:
    """Run `work`, and run it again after each call that it asks for."""
    calls = AsyncCalls()
    while True:
        try:
            return work(calls)
        except CallPending as pending:
            await pending.make_call()
