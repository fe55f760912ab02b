"""Runs asyncio tasks in groups that are cancelled together."""

import asyncio
from collections.abc import Coroutine
from typing import Any

Waiter = Coroutine[Any, Any, object]


async def first_completed(*coroutines: Waiter) -> object:
    """Return the result of whichever coroutine ends first, and cancel the rest."""
    tasks = [asyncio.create_task(coroutine) for coroutine in coroutines]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        return done.pop().result()
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
