"""/worker and --worker: choose the coding agent that takes the turns of a chat or a job."""

from bot.commands import values
from bot.commands.records import Args, Caller, Result
from bot.errors import Refusal
from bot.markup import bold, code
from bot.models.messages import ModelError
from bot.workers.choice import OWN_AGENT, find_worker, program_of, worker_names, worker_of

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


def worker(caller: Caller, args: Args) -> Result:
    config, chat = caller.config, caller.chat
    if typed := args.words.get("NAME"):
        chat.worker = worker_named(caller, typed)
        caller.store.chats.save(chat)
        caller.audit(f"set the chat's worker to {chat.worker or 'the default'}")
    name = worker_of(config, chat)
    installed = [each for each in worker_names(config) if _is_installed(caller, each)]
    if name:
        lines = [f"{bold(name)} does the work in this chat, with its own sign-in."]
        lines.append("Its cost is counted where it reports one, and is otherwise unknown.")
        lines += ["/worker none goes back to keepat's own agent."] * bool(config.model)
    else:
        lines = ["This chat has no worker, so keepat's own agent does the work."]
    if others := [code(each) for each in installed if each != name]:
        lines.append(f"Installed: {', '.join(others)}. Choose one with /worker NAME.")
    elif not name:
        lines.append("None is installed. `keepat doctor` says how to add one.")
    return Result("\n".join(lines), {"worker": name or None, "installed": installed})


def _is_installed(caller: Caller, name: str) -> bool:
    try:
        return bool(program_of(find_worker(caller.config, name)))
    except (ModelError, Refusal):
        return False
