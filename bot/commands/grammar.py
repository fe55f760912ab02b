"""Parses a command line. shlex and argparse are not used, as they alter a verbatim prompt."""

import re
from collections.abc import Mapping, Sequence

from bot.commands.options import OPTIONS
from bot.commands.records import Args, Command, Form
from bot.errors import Refusal, did_you_mean
from bot.jobs.options import SCHEDULE
from bot.lazy_regex import lazy_regex
from bot.markup import shorten
from bot.store import Invocation
from scheduler import ScheduleError, is_schedule

_COMMAND = lazy_regex(r"\s*/([a-zA-Z][\w-]*)(?:@\w+)?(?=\s|\Z)\s*")
_AFTER_SCHEDULE = lazy_regex(r"\s(?:(?:--|[—–]-?)[a-zA-Z]|(?:--|—)(?:\s|\Z))|\Z")
_POLITE = lazy_regex(r"(?i)(?:(?:it|this|that|now|please|pls|thanks|the goal)\b[\s,.!?]*)+")
_LENGTH_OR_TIME = lazy_regex(
    r"(?i)([\d.:]+ (?:[ap]m|(?:sec|second|min|minute|hr|hour|day|week)s?)"
    r"|(?:today|tomorrow) (?:at )?\d[\d:]*(?: ?[ap]m)?)(?:\s+|\Z)"
)
_ALIASES = {"remindme": "remind", "reminder": "remind", "list": "tasks"}
_OPTION_ALIASES = {"timezone": "tz"}
_OPTION = lazy_regex(r"(?:--|[—–]-?)([a-zA-Z][\w-]*)(=|\s+|\Z)")
_END_OF_OPTIONS = lazy_regex(r"(?:--|—)(?:\s+|\Z)")
_QUOTED = lazy_regex(r"""(?:["“”„«](.*?)["“”»]|['‘’‚](.*?)['‘’]|`(.*?)`)(?:\s+|\Z)""", re.DOTALL)
_WORD = lazy_regex(r"(\S+)\s*")
_DATE_AND_TIME = lazy_regex(r"(\d{4}\S\d\d\S\d\d \d\d?:\d\d\S*)\s*")
_HELP = lazy_regex(r"((\w+\s+)?(--|[—–]))?help\s*", re.IGNORECASE)
_OPENING_QUOTES = "\"“”„«'‘’‚`"
_AS_TYPED = str.maketrans({"“": '"', "”": '"', "„": '"', "‘": "'", "’": "'", "—": "--", "–": "--"})
_GLOBAL_OPTIONS = ("help", "prompt")
_SHELL_OPTIONS = ("chat", "json")
_SHORT_OPTIONS = {"-c": "--chat", "-h": "--help", "-y": "--yes"}


class _FormMismatch(Exception):
    """The line does not have this form."""


def is_command(text: str) -> bool:
    """A path such as /etc/hosts is not a command."""
    return bool(_COMMAND.match(text))


def as_typed(code: str) -> str:
    """Undo a phone's substitution of curly quotes and long dashes."""
    return code.translate(_AS_TYPED)


def parse(
    invocation: Invocation, commands: Mapping[str, Command], now: float, zone: str
) -> tuple[Command, Form | None, Args]:
    """The form is None if the line asks for help."""
    if not (opening := _COMMAND.match(invocation.line)):
        raise Refusal(f"“{shorten(invocation.line, 40)}” is not a command.", "/help")
    name, rest = opening[1].lower(), invocation.line[opening.end() :]
    if name not in commands and name in _ALIASES:
        name, rest = _ALIASES[name], f"me {rest}" if name == "remindme" else rest
    if not (command := commands.get(name)):
        listed = [known for known, each in commands.items() if each.listed]
        hint = did_you_mean(shorten(name, 40), listed, "/")
        raise Refusal(f"There is no command “/{shorten(name, 40)}”.{hint}", "" if hint else "/help")
    if "help" in invocation.options or _HELP.fullmatch(rest):
        return command, None, Args(invocation, name)
    word = _WORD.match(rest)
    forms = [form for form in command.forms if invocation.from_cli or not form.shell_only]
    named = [form for form in forms if word and word[1].lower() in form.names.split("|")]
    if word and named and not named[0].params and _POLITE.fullmatch(rest, word.end()):
        rest = rest[: word.end()]  # "/goal stop it" starts no goal
    tries = [(form, rest[word.end() :]) for form in named if word]
    if not (named and word and word.end() == len(rest) and "prompt" not in invocation.options):
        tries += [(form, rest) for form in forms if not form.names]
    for form, text in tries:
        try:
            return command, form, _Reader(Args(invocation, name), form, text, now, zone).read()
        except _FormMismatch:
            continue
        except Refusal:
            if form.names or form is tries[-1][0]:  # otherwise a later form may take the option
                raise
        except ScheduleError as error:
            raise refusal_for(error, command, form) from None
    raise _usage_error(command, named or forms, word[1] if word and not named else "")


def refusal_for(error: ScheduleError, command: Command, form: Form) -> Refusal:
    """Put the correct schedule that an error offers into a whole command."""
    rest = form.params.split()[-1].strip("[]…").replace("SCHEDULE", "").replace("EVERY", "")
    words = ("NAME" if "JOB" in form.params else "", error.example, rest)
    return Refusal(error.cause, " ".join(filter(None, (f"/{command.name}", form.verb, *words))))


def _usage_error(command: Command, forms: Sequence[Form], unknown: str) -> Refusal:
    if unknown and (verbs := command.verbs):
        hint = did_you_mean(shorten(unknown, 40), verbs) or f" It has {', '.join(verbs)}."
        cause = f"/{command.name} does not understand “{shorten(unknown, 40)}”.{hint}"
    else:
        cause = f"The form is: {' or '.join(command.usage(form) for form in forms)}"
    return Refusal(cause, command.example(forms[-1]))


class _Reader:
    def __init__(self, args: Args, form: Form, text: str, now: float, zone: str) -> None:
        self._args, self._form, self._rest, self._now, self._zone = args, form, text, now, zone
        self._options_ended = False

    def read(self) -> Args:
        args = self._args
        if self._has("prompt") and not (self._form.names or self._form.params):
            raise _FormMismatch  # `/task` alone lists the tasks, and with a prompt it adds one
        for param in self._form.params.split():
            self._read_options()
            name = param.strip("[]")
            if name.startswith("SCHEDULE"):
                self._read_schedule(takes_auto=name.endswith("auto"))
                if param == name and not args.schedule:
                    raise _FormMismatch
            elif name.endswith("…"):
                args.text, self._rest = self._rest.strip(), ""
                if not (args.text or param != name or self._has("prompt")):
                    raise _FormMismatch
            elif not self._read_word(name) and param == name:
                raise _FormMismatch
        self._read_options()
        if self._rest.strip():
            raise _FormMismatch
        return self._checked()

    def _has(self, option: str) -> bool:
        return option in self._args.options or option in self._args.invocation.options

    def _require_option(self, name: str) -> None:
        args, own = self._args, self._form.options
        known = (*own, *_GLOBAL_OPTIONS, *(_SHELL_OPTIONS if args.invocation.from_cli else ()))
        if name not in known:
            takes = f" It takes --{', --'.join(own)}." if own else " It has none."
            hint = did_you_mean(shorten(name, 40), known, "--") or takes
            cause = f"--{shorten(name, 40)} is not an option here.{hint}"
            raise Refusal(cause, f"/help {args.command}")

    def _checked(self) -> Args:
        args = self._args
        for name in (*args.options, *args.invocation.options.keys() & OPTIONS.keys()):
            self._require_option(name)
        args.options |= args.invocation.options
        if "prompt" in args:
            if args.text:
                raise Refusal("Give the prompt once: with --prompt, or after the options.")
            args.text = args.value("prompt").strip()
        return args

    def _read_word(self, name: str) -> bool:
        if not (found := _QUOTED.match(self._rest) or _WORD.match(self._rest)):
            return False
        word = found[found.lastindex or 0]
        if name == "N" and not re.fullmatch(r"[0-9]{1,18}", word):
            return False
        if name.islower() and (word := word.lower().rstrip(",:.…")) not in name.split("|"):
            return False
        self._args.words["MODE" if name.islower() else name] = word
        self._rest = self._rest[found.end() :]
        return True

    def _read_schedule(self, *, takes_auto: bool) -> None:
        """Take a schedule that stands apart. One that runs into the text is left to
        `scheduling.settle`, which needs the job's zone and may have to ask."""
        if self._options_ended or any(map(self._has, SCHEDULE)):
            return
        if takes_auto and (auto := re.match(r"(?i)auto(\s+|\Z)", self._rest)):
            self._args.schedule, self._rest = "auto", self._rest[auto.end() :]
            return
        words = self._rest[: next(_AFTER_SCHEDULE.finditer(self._rest)).start()].strip()
        if self._has("prompt") or is_schedule(words, self._now, self._zone):
            self._args.schedule, self._rest = words, self._rest[len(words) :].lstrip()
        else:
            self._args.words["SCHEDULE"] = ""  # it may be anywhere in the text

    def _read_options(self) -> None:
        while not self._options_ended:
            if end := _END_OF_OPTIONS.match(self._rest):
                self._rest, self._options_ended = self._rest[end.end() :], True
            elif found := _OPTION.match(self._rest):
                name, self._rest = found[1].lower().replace("_", "-"), self._rest[found.end() :]
                name = _OPTION_ALIASES.get(name, name)
                if name not in OPTIONS:
                    self._require_option(name)
                if found[2] == "=" and not OPTIONS[name].value:
                    raise Refusal(f"--{name} takes no value.", f"--{name}")
                value = self._read_value(name) if OPTIONS[name].value else ""
                self._args.options.setdefault(name, []).append(value)
                while name == "find" and self._rest and not _OPTION.match(self._rest):
                    self._args.options[name].append(self._read_value(name))
            else:
                return

    def _read_value(self, name: str) -> str:
        rest, option = self._rest, OPTIONS[name]
        found = _QUOTED.match(rest) or _DATE_AND_TIME.match(rest)
        found = found or (_LENGTH_OR_TIME.match(rest) if name in ("every", "at", "until") else None)
        if not found and rest[:1] and rest[0] in _OPENING_QUOTES:
            raise Refusal(f"The quote after --{name} is never closed.", f"--{name} {option.value}")
        if not (found := found or _WORD.match(rest)) or _OPTION.match(rest):
            raise Refusal(f"--{name} needs a value.", f"--{name} {option.value}")
        self._rest, value = rest[found.end() :], found[found.lastindex or 0]
        return as_typed(value) if option.is_code else value


def from_argv(argv: Sequence[str], folder: str) -> Invocation:
    """Take the options out of the words that a shell has already split and unquoted.

    Options may also follow the prompt, as people expect of a shell command; `--` ends them.
    """
    words: list[str] = []
    options: dict[str, list[str]] = {}
    rest = list(reversed(argv))
    while rest:
        word = rest.pop()
        if word == "--":
            words += [word, *reversed(rest)]
            break
        name, equals, value = _SHORT_OPTIONS.get(word, word).partition("=")
        key = _OPTION_ALIASES.get(name[2:].lower(), name[2:].lower())
        option = OPTIONS.get(key) if name.startswith("--") else None
        if not option:
            if re.fullmatch(r"--[a-zA-Z][\w-]*", name):
                raise Refusal(f"{name} is not an option.{did_you_mean(name[2:], OPTIONS, '--')}")
            words.append(word)
            continue
        if option.value and not equals:
            if not rest:
                raise Refusal(f"{name} needs a value.", f"{name} {option.value}")
            value = rest.pop()
        options.setdefault(key, []).append(value)
    line = "/" + (" ".join(words).lstrip("/") or "help")
    return Invocation(line, options, from_cli=True, folder=folder)
