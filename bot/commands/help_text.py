"""Writes the help texts from the table of commands."""

import re
from collections.abc import Collection, Iterable

from bot.commands.options import OPTIONS
from bot.commands.records import Command
from bot.markup import bold, code, escape, shorten

WELCOME = (
    "I keep at things. Just write to me, or try:\n"
    "`/goal Fix the failing tests until ./check.sh passes`\n"
    "`/loop 10m check whether the deploy finished and tell me`\n"
    "`/remind in 20m take the bread out`\n"
    "/status shows what is going on, and /help all the rest."
)
SCHEDULES = ("10m", "every 1h30m", "daily 09:00", "cron 0 8 * * mon-fri", "in 20m", "at 17:30")


def overview(commands: Iterable[Command]) -> str:
    lines = (f"/{command.name} · {command.summary}" for command in commands if command.listed)
    return "\n".join([bold("Commands"), *lines, "", "For more on one: /help loop"])


def options_of(command: Command) -> list[str]:
    return list(dict.fromkeys(name for form in command.forms for name in form.options))


def explain(command: Command) -> str:
    also = "".join(f", /{name}" for name in command.names[1:])
    sections = [
        [f"{bold(f'/{command.name}')}{also} · {command.summary}"],
        [f"{code(command.usage(form))} · {escape(form.summary)}" for form in command.forms],
        [
            f"{code(f'--{name} {OPTIONS[name].value}'.strip())} · {escape(OPTIONS[name].summary)}"
            for name in options_of(command)
        ],
    ]
    if any("SCHEDULE" in form.params for form in command.forms):
        sections.append([f"Schedules: {', '.join(map(code, SCHEDULES))}"])
    if example := next((command.example(form) for form in command.forms if form.example), ""):
        sections.append([f"Example: {code(example)}"])
    return "\n\n".join("\n".join(lines) for lines in sections if lines)


def hint(command: Command) -> str:
    """Summarize what may follow the command's name, for a menu."""
    firsts = (
        form.verb or form.params or " ".join(f"--{name}" for name in form.options)
        for form in command.forms
    )
    return shorten(" | ".join(dict.fromkeys(filter(None, firsts))), 100)


def words(command: Command) -> list[str]:
    options = (*options_of(command), "chat", "json", "help")
    return [*command.verbs, *(f"--{name}" for name in options)]


def for_shell(text: str, names: Collection[str]) -> str:
    """Write `/loop list` as `keepat loop list`."""
    command = re.compile(r"(?<![^\s(])/([a-z]+)(?![\w/-]|\.\w)")
    return command.sub(lambda found: f"keepat {found[1]}" if found[1] in names else found[0], text)
