"""What a worker can do next, in the middle of a prompt."""

import asyncio

from msgspec import Struct

from bot.workers.calls import WorkerCall


class Event(Struct, kw_only=True):
    text: str = ""  # what it has said since the event before


class ToolCalled(Event):
    """It calls one of keepat's tools, and waits for the text and whether that succeeded."""

    name: str
    arguments: str
    result: asyncio.Future[tuple[str, bool]]


class PermissionAsked(Event):
    call: WorkerCall
    is_allowed: asyncio.Future[bool | None]  # None if the prompt was cancelled


class CallBegan(Event):
    call: WorkerCall


class CallEnded(Event):
    call: WorkerCall


class Answered(Event):
    stop_reason: str


def answer(event: ToolCalled | PermissionAsked, ok: bool, text: str = "") -> bool:
    """Returns False if the worker no longer waits for the answer."""
    if not is_awaited(event):
        return False
    if isinstance(event, ToolCalled):
        event.result.set_result((text, ok))
    else:
        event.is_allowed.set_result(ok)
    return True


def is_awaited(event: ToolCalled | PermissionAsked | None) -> bool:
    if not event:
        return False
    return not (event.result if isinstance(event, ToolCalled) else event.is_allowed).done()
