"""Reads the name of a worker, as /worker and --worker take it."""

from bot.commands import values
from bot.commands.records import Caller
from bot.errors import Refusal
from bot.models.messages import ModelError
from bot.workers.choice import OWN_AGENT, find_worker, program_of, worker_names

_OWN_AGENT_WORDS = (OWN_AGENT, "off", "keepat")


def worker_named(caller: Caller, typed: str) -> str:
    """The name to store. A worker that is not installed is refused."""
    caller.require_owner("choose a worker")
    known = {name.lower(): name for name in worker_names(caller.config)}
    if typed.lower() not in known and typed.lower() in ("default", *_OWN_AGENT_WORDS):
        return "" if typed.lower() == "default" else OWN_AGENT
    name = known[values.one_of(*known, OWN_AGENT)(typed)]
    try:
        program_of(find_worker(caller.config, name))
    except ModelError as error:
        raise Refusal(str(error)) from None
    return name
