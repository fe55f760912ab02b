"""/authority, /model, /agent and /workspace: a chat's own settings."""

from bot.access import require_rank
from bot.authority import Authority, Rank
from bot.chat_settings import DEFAULT_AGENT, authority_of, model_of, workspace_of
from bot.commands import job_options, values
from bot.commands.forms import Args, Caller, Result
from bot.errors import Refusal
from bot.jobs.inner.loops import declare_loops
from bot.markup import bold, code, escape, shorten

_MEANS = {
    Authority.READ_ONLY: "it reads, and asks before it writes",
    Authority.SAFE: "it writes in the workspace, and asks for the network or anything outside",
    Authority.YOLO: "it does all that you can, with no sandbox, and never asks",
}


def _change(caller: Caller, name: str, value: object) -> None:
    require_rank(caller.origin, Rank.OWNER, "change settings")
    setattr(caller.chat, name, value)
    caller.store.chats.save(caller.chat)
    caller.audit(f"set the chat's {name} to {value or 'the default'}")


def authority(caller: Caller, args: Args) -> Result:
    if args.text:
        _change(caller, "authority", values.authority(caller, args.text))
    level = authority_of(caller.config, caller.chat)
    return Result(f"This chat's authority is {bold(level)}: {_MEANS[level]}.", {"authority": level})


def model(caller: Caller, args: Args) -> Result:
    typed = args.words.get("NAME", "")
    job_options.require_model(caller)
    if typed:
        _change(caller, "model", "" if typed.lower() == "default" else typed)
    name = caller.models.choose(model_of(caller.config, caller.chat)).name
    listed = list(dict.fromkeys(each.name for each in caller.config.models))
    lines = [f"This chat uses {code(name)}."]
    if name not in listed:
        lines.append("It is not in the config, so the default model's provider is asked for it.")
    if others := [code(each) for each in listed if each != name]:
        lines.append(f"In the config: {', '.join(others)}. /model default goes back to the first.")
    return Result("\n".join(lines), {"model": name, "configured": listed})


def agent(caller: Caller, args: Args) -> Result:
    if "NAME" in args.words:
        try:
            name = job_options.agent_named(caller, args.words["NAME"])
        except Refusal as error:
            raise Refusal(error.cause, "/agent assistant") from None
        _change(caller, "agent", name)
        declare_loops(caller.runtime)
    agents, bound = caller.config.agents, caller.chat.agent or DEFAULT_AGENT
    about = {DEFAULT_AGENT: ""} | {
        name: shorten(each.instructions, 80) for name, each in agents.items()
    }
    lines = [
        f"{'▸' if name == bound else '•'} {bold(name)}{text and ' · '}{escape(text)}"
        for name, text in about.items()
    ]
    return Result(
        "\n".join([f"This chat's agent is {bold(bound)}.", *lines]),
        {"agent": bound, "agents": list(about)},
    )


def workspace(caller: Caller, args: Args) -> Result:
    if args.text:
        is_reset = args.text.lower() == "default"
        _change(
            caller, "workspace", "" if is_reset else str(values.folder(caller, args, args.text))
        )
    path = str(workspace_of(caller.config, caller.chat))
    return Result(f"This chat works in {code(path)}.", {"workspace": path})
