"""Reads the name of a worker, as /worker and --worker take it."""

from bot.commands import values
from bot.commands.records import Caller
from bot.errors import Refusal
from bot.models.messages import ModelError
from bot.workers.choice import OWN_AGENT, find_worker, program_of, stored_name, worker_names


def worker_named(caller: Caller, typed: str) -> str:
    """The name to store. A worker that is not installed is refused."""
    caller.require_owner("choose a worker")
    if (name := stored_name(caller.config, typed)) in ("", OWN_AGENT):
        return name
    values.one_of(*map(str.lower, worker_names(caller.config)), OWN_AGENT)(typed)
    try:
        program_of(find_worker(caller.config, name))
    except ModelError as error:
        raise Refusal(str(error)) from None
    return name
