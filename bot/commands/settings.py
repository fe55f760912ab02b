"""/authority, /model, /agent and /workspace: show or change a chat's settings."""

from bot.authority import Authority
from bot.chat_settings import DEFAULT_AGENT, authority_of, workspace_of
from bot.commands import job_options, values
from bot.commands.records import Args, Caller, Result
from bot.jobs.inner.loops import declare_loops
from bot.markup import bold, code, escape, shorten

_EXPLANATIONS = {
    Authority.READ_ONLY: "it reads, and asks before it writes",
    Authority.SAFE: "it writes in the workspace, and asks for the network or anything outside",
    Authority.YOLO: "it does all that you can, unconfined, and asks only about less trusted code",
}


def _change(caller: Caller, name: str, value: object) -> None:
    caller.require_owner("change settings")
    setattr(caller.chat, name, value)
    for chat in caller.store.chats.family(caller.chat):
        setattr(chat, name, value)
        caller.store.chats.save(chat)
    caller.audit(f"set the chat's {name} to {value or 'the default'}")


def authority(caller: Caller, args: Args) -> Result:
    if args.text:
        _change(caller, "authority", values.authority(caller, args.text))
    level = authority_of(caller.config, caller.chat)
    text = f"This chat's authority is {bold(level)}: {_EXPLANATIONS[level]}."
    return Result(text, {"authority": level})


def model(caller: Caller, args: Args) -> Result:
    typed = args.words.get("NAME", "")
    caller.require_model()
    if typed:
        _change(caller, "model", "" if typed.lower() == "default" else typed)
    name = caller.model().name
    listed = list(dict.fromkeys(each.name for each in caller.config.models))
    lines = [f"This chat uses {code(name)}."]
    if name not in listed:
        lines.append("It is not in the config, so the default model's provider is asked for it.")
    if others := [code(each) for each in listed if each != name]:
        lines.append(f"In the config: {', '.join(others)}. /model default goes back to the first.")
    return Result("\n".join(lines), {"model": name, "configured": listed})


def agent(caller: Caller, args: Args) -> Result:
    if "NAME" in args.words:
        with values.example_on_error("/agent assistant"):
            name = job_options.agent_named(caller, args.words["NAME"])
        _change(caller, "agent", name)
        declare_loops(caller.runtime)
    bound = caller.chat.agent or DEFAULT_AGENT
    about = {DEFAULT_AGENT: ""}
    about |= {name: shorten(each.instructions, 80) for name, each in caller.config.agents.items()}
    lines = [f"This chat's agent is {bold(bound)}."]
    for name, text in about.items():
        lines.append(f"{'▸' if name == bound else '•'} {bold(name)}{text and ' · '}{escape(text)}")
    return Result("\n".join(lines), {"agent": bound, "agents": list(about)})


def workspace(caller: Caller, args: Args) -> Result:
    if args.text:
        folder = "" if args.text.lower() == "default" else values.folder(caller, args, args.text)
        _change(caller, "workspace", folder)
    path = str(workspace_of(caller.config, caller.chat))
    return Result(f"This chat works in {code(path)}.", {"workspace": path})
