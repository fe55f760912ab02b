"""/settings, /authority, /model, /agent and /workspace: show or change a chat's settings."""

from collections.abc import Iterable

from bot.authority import Authority, Rank
from bot.chat import Button
from bot.chat_settings import DEFAULT_AGENT, authority_of, workspace_of
from bot.commands import job_options, values
from bot.commands.records import Args, Caller, Result
from bot.engine import budget
from bot.jobs.inner.loops import declare_loops
from bot.markup import bold, code, dollars, escape, shorten
from bot.workers.choice import worker_of

MAX_BUTTON_BYTES = 64
CHOICES_SHOWN = 8
_EXPLANATIONS = {
    Authority.READ_ONLY: "it reads, and asks before it writes",
    Authority.SAFE: "it writes in the workspace, and asks for the network or anything outside",
    Authority.YOLO: "it does all that you can, unconfined, and asks only about less trusted code",
}


def change(caller: Caller, name: str, value: object) -> None:
    caller.require_owner("change settings")
    setattr(caller.chat, name, value)
    for chat in caller.store.chats.family(caller.chat):
        setattr(chat, name, value)
        caller.store.chats.save(chat)
    caller.audit(f"set the chat's {name} to {value or 'the default'}")


def choices(caller: Caller, command: str, values: Iterable[str]) -> tuple[Button, ...]:
    """A button for each value, for a person who may set it."""
    buttons = (Button(value, f"/{command} {value}") for value in values)
    fitting = [button for button in buttons if len(button.command.encode()) <= MAX_BUTTON_BYTES]
    return tuple(fitting[:CHOICES_SHOWN]) if caller.origin.rank is Rank.OWNER else ()


def overview(caller: Caller, args: Args) -> Result:
    store, config, chat = caller.store, caller.config, caller.chat
    caps: dict[budget.CapName, str] = {"daily": "a day", "monthly": "a month"}
    limits = {cap: budget.limit_of(store, config, cap) for cap in caps}
    in_words = [f"{dollars(usd)} {caps[cap]}" for cap, usd in limits.items() if usd is not None]
    # Each has its label, the command that changes it, and its value.
    rows = [
        ("Model", "model", config.model and caller.model().name),
        ("Worker", "worker", worker_of(config, chat) or (bool(config.workers) and "none")),
        ("Authority", "authority", str(authority_of(config, chat))),
        ("Agent", "agent", bool(config.agents) and (chat.agent or DEFAULT_AGENT)),
        ("Workspace", "workspace", str(workspace_of(config, chat))),
        ("Time zone", "timezone", config.timezone),
        ("Spend", "spend", f"at most {' and '.join(in_words)}" if in_words else "no cap"),
    ]
    shown = [(label, command, value) for label, command, value in rows if isinstance(value, str)]
    lines = [bold("Settings"), *(f"{label}: {escape(value)}" for label, _, value in shown)]
    lines += [f"Quiet hours: {escape(config.quiet_hours)}"] if config.quiet_hours else []
    lines += ["Background work is paused until /resume."] if store.paused else []
    buttons = tuple(Button(label, f"/{command}") for label, command, _ in shown)
    data = {command: value for _, command, value in shown} | {"spend": limits}
    return Result("\n".join(lines), data, buttons)


def authority(caller: Caller, args: Args) -> Result:
    if args.text:
        change(caller, "authority", values.authority(caller, args.text))
    level = authority_of(caller.config, caller.chat)
    text = f"This chat's authority is {bold(level)}: {_EXPLANATIONS[level]}."
    others = () if args.text else (str(each) for each in Authority if each is not level)
    return Result(text, {"authority": level}, choices(caller, "authority", others))


def model(caller: Caller, args: Args) -> Result:
    typed = args.words.get("NAME", "")
    caller.require_model()
    if typed:
        change(caller, "model", "" if typed.lower() == "default" else typed)
    name = caller.model().name
    listed = list(dict.fromkeys(each.name for each in caller.config.models))
    lines = [f"This chat uses {code(name)}."]
    if name not in listed:
        lines.append("It is not in the config, so the default model's provider is asked for it.")
    if others := [code(each) for each in listed if each != name]:
        lines.append(f"In the config: {', '.join(others)}. /model default goes back to the first.")
    buttons = choices(caller, "model", (each for each in listed if each != name and not typed))
    return Result("\n".join(lines), {"model": name, "configured": listed}, buttons)


def agent(caller: Caller, args: Args) -> Result:
    if "NAME" in args.words:
        with values.example_on_error("/agent assistant"):
            name = job_options.agent_named(caller, args.words["NAME"])
        change(caller, "agent", name)
        declare_loops(caller.runtime)
    bound = caller.chat.agent or DEFAULT_AGENT
    about = {DEFAULT_AGENT: ""}
    about |= {name: shorten(each.instructions, 80) for name, each in caller.config.agents.items()}
    lines = [f"This chat's agent is {bold(bound)}."]
    for name, text in about.items():
        lines.append(f"{'▸' if name == bound else '•'} {bold(name)}{text and ' · '}{escape(text)}")
    buttons = choices(caller, "agent", (name for name in about if name != bound))
    return Result("\n".join(lines), {"agent": bound, "agents": list(about)}, buttons)


def workspace(caller: Caller, args: Args) -> Result:
    if args.text:
        folder = "" if args.text.lower() == "default" else values.folder(caller, args, args.text)
        change(caller, "workspace", folder)
    path = str(workspace_of(caller.config, caller.chat))
    how = "" if args.text else f"\nTo change it: {code('/workspace ~/code/site')}"
    return Result(f"This chat works in {code(path)}.{how}", {"workspace": path})
