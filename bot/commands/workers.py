"""/worker: shows or chooses the coding agent that takes a chat's turns."""

from bot.commands import settings
from bot.commands.records import Args, Caller, Result
from bot.commands.worker_option import worker_named
from bot.errors import Refusal
from bot.markup import bold, code
from bot.models.messages import ModelError
from bot.workers.choice import OWN_AGENT, find_worker, program_of, worker_names, worker_of


def worker(caller: Caller, args: Args) -> Result:
    config, chat = caller.config, caller.chat
    if typed := args.words.get("NAME"):
        settings.change(caller, "worker", worker_named(caller, typed))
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
    offered = [
        each for each in (*installed, *[OWN_AGENT] * bool(name and config.model)) if each != name
    ]
    buttons = settings.choices(caller, "worker", () if typed else offered)
    return Result("\n".join(lines), {"worker": name or None, "installed": installed}, buttons)


def _is_installed(caller: Caller, name: str) -> bool:
    try:
        return bool(program_of(find_worker(caller.config, name)))
    except ModelError, Refusal:
        return False
