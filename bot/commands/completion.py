"""Completes a command line as it is being typed."""

from bot.authority import Authority
from bot.chat_settings import DEFAULT_AGENT
from bot.commands.forms import Command, Form
from bot.commands.help_text import SCHEDULES
from bot.commands.lookup import KINDS
from bot.commands.table import COMMANDS
from bot.config import Config
from bot.engine.events import EVENTS
from bot.jobs.inner.loops import TEMPLATES
from bot.store import Chat, Store

SUGGESTIONS = 25


def suggest(store: Store, config: Config, chat: Chat | None, line: str) -> list[str]:
    """Whole lines. Without a chat, no job is named."""
    head, space, typed = line.rpartition(" ")
    if not space:
        known = [f"/{name}" for name, command in COMMANDS.items() if command.listed]
    elif command := COMMANDS.get(head.split()[0][1:].lower() if head.strip() else ""):
        known = _next_words(store, config, chat, command, head.lower().split()[1:], typed.lower())
    else:
        return []
    fitting = (word for word in dict.fromkeys(known) if word.startswith(typed.lower()))
    return [f"{head}{space}{word}" for word in fitting][:SUGGESTIONS]


def _next_words(
    store: Store, config: Config, chat: Chat | None, command: Command, said: list[str], typed: str
) -> list[str]:
    in_chats = [form for form in command.forms if not form.shell_only]
    named = [form for form in in_chats if said and said[0] in form.names.split("|")]
    forms = named or [form for form in in_chats if not form.names]
    if typed.startswith("-"):
        return [f"--{name}" for form in forms for name in form.options]
    jobs = store.jobs.live_names(chat.id, typed, 4 * SUGGESTIONS) if chat else []
    loops = [name for name, kind in jobs if kind == "loop"]
    agents = [DEFAULT_AGENT, *config.agents]
    models = [each.name for each in config.models]
    levels: list[str] = list(Authority)
    if said and said[-1].startswith("--"):
        return {"--loop": loops, "--authority": levels, "--agent": agents, "--model": models}.get(
            said[-1], []
        )
    offers = {
        "JOB": [name for name, kind in jobs if KINDS.get(command.name) in (None, kind)],
        "SCHEDULE": list(SCHEDULES),
        "SCHEDULE|auto": [*SCHEDULES[:4], "auto", *([] if named else loops)],
        "TYPE": list(EVENTS),
        "TRIGGER": list(EVENTS),
        "LEVEL…": levels,
        "COMMAND": [name for name, each in COMMANDS.items() if each.listed],
        "NAME": {"agent": agents, "model": models}.get(command.name, list(TEMPLATES)),
    }
    params = [_param(form, len(said) - bool(named)) for form in forms]
    found = [
        word
        for param in params
        for word in offers.get(param, param.split("|") if param.islower() else ())
    ]
    verbs = [] if said else [form.names.split("|")[0] for form in in_chats if form.names]
    return [*found[: SUGGESTIONS // 2], *verbs, *found]


def _param(form: Form, position: int) -> str:
    params = [param.strip("[]") for param in form.params.split() if param != "[me]"]
    return params[position] if position < len(params) else ""
