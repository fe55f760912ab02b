"""Writes the help texts from the table of commands."""

import re
from collections.abc import Collection, Iterable

from bot.commands.options import OPTIONS
from bot.commands.records import Command, Form
from bot.markup import bold, code, escape, shorten

WELCOME = (
    "I keep at things. Just write to me, or try:\n"
    "`/goal Fix the failing tests until ./check.sh passes`\n"
    "`/loop 10m check whether the deploy finished and tell me`\n"
    "`/remind in 20m take the bread out`\n"
    "/status shows what is going on, and /help all the rest."
)
_ANSWERS = ("approve", "reject", "answer")  # subcommands
_RARE_VERBS = ("add", "start", "toggle", *_ANSWERS)  # a card or another form does the same
# The brief help explains the first few of these that a command has.
_USUAL_OPTIONS = ["check", "branch", "script", "probe", "select", "match", "debounce"]
_USUAL_OPTIONS += ["authority", "max-cost", "until", "max-runs", "name"]
BRIEF_OPTIONS = 4
BRIEF_FORMS = 3  # a command with more forms than this has a brief help too
SCHEDULES = ("in 20 minutes", "friday at 3pm", "every 2h", "weekdays at 8:30", "cron 0 8 * * mon")


def overview(commands: Iterable[Command]) -> str:
    lines = (f"/{command.name} · {command.summary}" for command in commands if command.listed)
    more = "Also for jobs and reminders: /job, /cancel, /snooze"
    return "\n".join([bold("Commands"), *lines, "", more, "For more on one: /help loop"])


def options_of(command: Command) -> list[str]:
    """`edit` is shared by several kinds of job, and accepts only what their other forms do."""
    forms = (form for form in _forms(command) if form.verb != "edit")
    return list(dict.fromkeys(name for form in forms for name in form.options))


def _forms(command: Command) -> list[Form]:
    """A job that has no authority, such as a reminder, never waits for an approval or an answer."""
    main = _main_form(command)
    never_asks = "SCHEDULE" in main.params and "authority" not in main.options
    return [form for form in command.forms if not (never_asks and form.verb in _ANSWERS)]


def _main_form(command: Command) -> Form:
    return next((form for form in command.forms if form.example), command.forms[0])


def explain(command: Command) -> str:
    options = [*map(_option_line, options_of(command))]
    return _page(command, [_form_line(command, form) for form in _forms(command)], options)


def explain_briefly(command: Command) -> str:
    """The main form, the usual options and the other verbs. Empty if the whole help is short."""
    main, forms = _main_form(command), _forms(command)
    if len(forms) <= BRIEF_FORMS or not main.options:
        return ""
    on_job = dict.fromkeys(form.verb for form in forms if form.params.startswith("JOB"))
    others = dict.fromkeys(f.verb for f in forms if f.verb not in on_job and not f.shell_only)
    lines = [_form_line(command, main)]
    for verbs, after in ((others, ""), (on_job, " NAME")):
        if named := [verb for verb in verbs if verb not in ("", main.verb, *_RARE_VERBS)]:
            lines.append(code(f"/{command.name} {' | '.join(named)}{after}"))
    options = [name for name in _USUAL_OPTIONS if name in main.options][:BRIEF_OPTIONS]
    return _page(command, lines, [*map(_option_line, options)])


def _option_line(name: str) -> str:
    return f"{code(f'--{name} {OPTIONS[name].value}'.strip())} · {escape(OPTIONS[name].summary)}"


def _form_line(command: Command, form: Form) -> str:
    return f"{code(command.usage(form))} · {escape(form.summary)}"


def _page(command: Command, forms: list[str], options: list[str]) -> str:
    also = "".join(f", /{name}" for name in command.names[1:])
    sections = [[f"{bold(f'/{command.name}')}{also} · {command.summary}"], forms, options]
    if any("SCHEDULE" in form.params for form in command.forms):
        sections.append([f"Schedules: {', '.join(map(code, SCHEDULES))}"])
    if (main := _main_form(command)).example:
        sections.append([f"Example: {code(command.example(main))}"])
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
