"""Waits for the first of several things, and ends the rest."""

import asyncio
from collections.abc import Coroutine
from typing import Any

End = Coroutine[Any, Any, object]


async def first(*ends: End) -> object:
    tasks = [asyncio.create_task(end) for end in ends]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        return done.pop().result()
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
