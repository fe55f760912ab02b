"""Completes a command line as it is being typed."""

from bot.authority import Authority
from bot.chat_settings import DEFAULT_AGENT
from bot.commands import help_text, lookup
from bot.commands.records import Command, Form
from bot.commands.table import COMMANDS
from bot.config import Config
from bot.engine.events import EVENTS
from bot.jobs.inner.loops import TEMPLATES
from bot.store import Chat, Store

MAX_SUGGESTIONS = 25


def suggest(store: Store, config: Config, chat: Chat | None, line: str) -> list[str]:
    """Each suggestion is a whole line. Without a chat, no job names are suggested."""
    head, space, typed = line.rpartition(" ")
    if not space:
        known = [f"/{name}" for name, command in COMMANDS.items() if command.listed]
    elif command := COMMANDS.get(head.split()[0][1:].lower() if head.strip() else ""):
        known = _next_words(store, config, chat, command, head.lower().split()[1:], typed.lower())
    else:
        return []
    matching = (word for word in dict.fromkeys(known) if word.startswith(typed.lower()))
    return [f"{head}{space}{word}" for word in matching][:MAX_SUGGESTIONS]


def _next_words(
    store: Store, config: Config, chat: Chat | None, command: Command, words: list[str], typed: str
) -> list[str]:
    chat_forms = [form for form in command.forms if not form.shell_only]
    named = [form for form in chat_forms if words and words[0] in form.names.split("|")]
    forms = named or [form for form in chat_forms if not form.names]
    if typed.startswith("-"):
        return [f"--{name}" for form in forms for name in form.options]
    jobs = store.jobs.live_names(chat.id, typed, 4 * MAX_SUGGESTIONS) if chat else []
    loops = [name for name, kind in jobs if kind == "loop"]
    agents = [DEFAULT_AGENT, *config.agents]
    models = [each.name for each in config.models]
    levels: list[str] = list(Authority)
    if words and words[-1].startswith("--"):
        by_option = {"--loop": loops, "--authority": levels, "--agent": agents, "--model": models}
        return by_option.get(words[-1], [])
    wanted_kind = lookup.JOB_KIND_BY_COMMAND.get(command.name)
    offers = {
        "JOB": [name for name, kind in jobs if wanted_kind in (None, kind)],
        "SCHEDULE": list(help_text.SCHEDULES),
        "SCHEDULE|auto": [*help_text.SCHEDULES[:4], "auto", *([] if named else loops)],
        "TYPE": list(EVENTS),
        "TRIGGER": list(EVENTS),
        "LEVEL…": levels,
        "COMMAND": [name for name, each in COMMANDS.items() if each.listed],
        "NAME": {"agent": agents, "model": models}.get(command.name, list(TEMPLATES)),
    }
    params = [_param(form, len(words) - bool(named)) for form in forms]
    offers |= {param: param.split("|") for param in params if param.islower()}  # literal words
    found = [word for param in params for word in offers.get(param, ())]
    verbs = [] if words else [form.verb for form in chat_forms if form.names]
    return [*found[: MAX_SUGGESTIONS // 2], *verbs, *found]


def _param(form: Form, position: int) -> str:
    params = [param.strip("[]") for param in form.params.split() if param != "[me]"]
    return params[position] if position < len(params) else ""
