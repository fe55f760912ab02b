"""Reads a command line. It is our own because shlex and argparse destroy a verbatim prompt."""

import re
from collections.abc import Mapping, Sequence

from bot.commands.forms import Args, Command, Form
from bot.commands.options import OPTIONS
from bot.errors import Refusal, did_you_mean
from bot.jobs.options import SCHEDULE
from bot.markup import shorten
from bot.store import Invocation
from scheduler import ScheduleError, take_schedule

_COMMAND = re.compile(r"\s*/([a-zA-Z][\w-]*)(?:@\w+)?(?=\s|\Z)\s*")
_OPTION = re.compile(r"(?:--|[—–]-?)([a-zA-Z][\w-]*)(=|\s+|\Z)")
_END_OF_OPTIONS = re.compile(r"(?:--|—)(?:\s+|\Z)")
_QUOTED = re.compile(r"""(?:["“”„«](.*?)["“”»]|['‘’‚](.*?)['‘’]|`(.*?)`)(?:\s+|\Z)""", re.DOTALL)
_WORD = re.compile(r"(\S+)\s*")
_DATE_AND_TIME = re.compile(r"(\d{4}\S\d\d\S\d\d \d\d?:\d\d\S*)\s*")
_OPENING_QUOTES = "\"“”„«'‘’‚`"
_AS_TYPED = str.maketrans({"“": '"', "”": '"', "„": '"', "‘": "'", "’": "'", "—": "--", "–": "--"})
_ANYWHERE = ("help", "prompt")
_IN_A_SHELL = ("chat", "json")


class _Misfit(Exception):
    """The line does not have this form."""


def is_command(text: str) -> bool:
    """A path such as /etc/hosts is not one."""
    return bool(_COMMAND.match(text))


def as_typed(code: str) -> str:
    """Undo what a phone did to a command."""
    return code.translate(_AS_TYPED)


def parse(
    invocation: Invocation, commands: Mapping[str, Command], now: float, zone: str
) -> tuple[Command, Form | None, Args]:
    """The form is None if the line asks for help."""
    if not (opening := _COMMAND.match(invocation.line)):
        raise Refusal(f"“{shorten(invocation.line, 40)}” is not a command.", "/help")
    name, rest = opening[1].lower(), invocation.line[opening.end() :]
    if not (command := commands.get(name)):
        listed = [known for known, each in commands.items() if each.listed]
        hint = did_you_mean(shorten(name, 40), listed, "/")
        raise Refusal(f"There is no command “/{shorten(name, 40)}”.{hint}", "" if hint else "/help")
    if "help" in invocation.options or re.fullmatch(
        r"((\w+\s+)?(--|[—–]))?help\s*", rest, re.IGNORECASE
    ):
        return command, None, Args(invocation, name)
    word = _WORD.match(rest)
    forms = [form for form in command.forms if invocation.from_cli or not form.shell_only]
    named = [form for form in forms if word and word[1].lower() in form.names.split("|")]
    tries = [(form, rest[word.end() :]) for form in named if word]
    if not (named and word and word.end() == len(rest) and "prompt" not in invocation.options):
        tries += [(form, rest) for form in forms if not form.names]
    for form, text in tries:
        try:
            return command, form, _Reader(invocation, name, form, text, now, zone).read()
        except _Misfit:
            continue
        except Refusal:
            if form.names or form is tries[-1][0]:  # or else a later form may take that option
                raise
        except ScheduleError as error:
            raise refusal_for(error, command, form) from None
    raise _misuse(command, named or forms, word[1] if word and not named else "")


def refusal_for(error: ScheduleError, command: Command, form: Form) -> Refusal:
    """Put the correct schedule that an error offers into a whole command."""
    verb = form.names.split("|")[0]
    rest = form.params.split()[-1].strip("[]…")
    words = ("NAME" if "JOB" in form.params else "", error.example, rest)
    return Refusal(error.cause, " ".join(filter(None, (f"/{command.name}", verb, *words))))


def _misuse(command: Command, forms: Sequence[Form], stray: str) -> Refusal:
    verbs = [verb for form in command.forms for verb in form.names.split("|") if verb]
    if stray and verbs:
        hint = did_you_mean(shorten(stray, 40), verbs) or f" It has {', '.join(verbs)}."
        cause = f"/{command.name} does not understand “{shorten(stray, 40)}”.{hint}"
    else:
        cause = f"The form is: {' or '.join(command.usage(form) for form in forms)}"
    return Refusal(cause, command.example(forms[-1]))


class _Reader:
    def __init__(
        self, invocation: Invocation, name: str, form: Form, text: str, now: float, zone: str
    ) -> None:
        self._form, self._rest, self._now, self._zone = form, text, now, zone
        self._args = Args(invocation, name)
        self._strays: list[str] = []
        self._options_ended = False

    def read(self) -> Args:
        args = self._args
        for param in self._form.params.split():
            self._read_options()
            name = param.strip("[]")
            if name.startswith("SCHEDULE"):
                self._read_schedule(takes_auto=name.endswith("auto"))
            elif name.endswith("…"):
                args.text, self._rest = self._rest.strip(), ""
                if not (args.text or param != name or self._has("prompt")):
                    raise _Misfit
            elif not self._read_word(name) and param == name:
                raise _Misfit
        self._read_options()
        if self._rest.strip():
            raise _Misfit
        return self._checked()

    def _has(self, option: str) -> bool:
        return option in self._args.options or option in self._args.invocation.options

    def _checked(self) -> Args:
        args, form = self._args, self._form
        known = (*form.options, *_ANYWHERE, *(_IN_A_SHELL if args.invocation.from_cli else ()))
        given = (*self._strays, *args.options, *args.invocation.options.keys() & OPTIONS.keys())
        if stray := next((name for name in given if name not in known), None):
            takes = f" It takes --{', --'.join(form.options)}." if form.options else " It has none."
            hint = did_you_mean(shorten(stray, 40), known, "--") or takes
            raise Refusal(
                f"--{shorten(stray, 40)} is not an option here.{hint}", f"/help {args.command}"
            )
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
        if name.islower() and (word := word.lower()) not in name.split("|"):
            return False
        self._args.words["MODE" if name.islower() else name] = word
        self._rest = self._rest[found.end() :]
        return True

    def _read_schedule(self, *, takes_auto: bool) -> None:
        """Only its extent is found here, since `--tz` may still follow."""
        if self._options_ended or any(map(self._has, SCHEDULE)):
            return
        if takes_auto and (auto := re.match(r"(?i)auto(\s+|\Z)", self._rest)):
            self._args.schedule, self._rest = "auto", self._rest[auto.end() :]
            return
        try:
            found = take_schedule(self._rest, self._now, self._zone)
        except ScheduleError as error:
            try:  # in another zone it may not be past
                found = take_schedule(self._rest, self._now - 2 * 86400, self._zone)
            except ScheduleError:
                raise error from None
        if found:
            self._args.schedule = self._rest[: len(self._rest) - len(found[1])].strip()
            self._rest = found[1]

    def _read_options(self) -> None:
        while not self._options_ended:
            if end := _END_OF_OPTIONS.match(self._rest):
                self._rest, self._options_ended = self._rest[end.end() :], True
            elif found := _OPTION.match(self._rest):
                name, self._rest = found[1].lower().replace("_", "-"), self._rest[found.end() :]
                if name not in OPTIONS:
                    self._strays.append(name)
                    self._checked()
                if found[2] == "=" and not OPTIONS[name].value:
                    raise Refusal(f"--{name} takes no value.", f"--{name}")
                value = self._read_value(name) if OPTIONS[name].value else ""
                self._args.options.setdefault(name, []).append(value)
            else:
                return

    def _read_value(self, name: str) -> str:
        rest, option = self._rest, OPTIONS[name]
        found = _QUOTED.match(rest) or _DATE_AND_TIME.match(rest)
        if not found and rest[:1] and rest[0] in _OPENING_QUOTES:
            raise Refusal(f"The quote after --{name} is never closed.", f"--{name} {option.value}")
        if not (found := found or _WORD.match(rest)) or _OPTION.match(rest):
            raise Refusal(f"--{name} needs a value.", f"--{name} {option.value}")
        self._rest, value = rest[found.end() :], found[found.lastindex or 0]
        return as_typed(value) if option.is_code else value


def from_argv(argv: Sequence[str], folder: str) -> Invocation:
    """A shell has split and unquoted the words, so its options are taken out here.

    They may also follow the prompt, as people expect of a shell command; `--` ends them.
    """
    words: list[str] = []
    options: dict[str, list[str]] = {}
    rest = list(reversed(argv))
    while rest:
        word = rest.pop()
        if word == "--":
            words += [word, *reversed(rest)]
            break
        name, equals, value = {"-c": "--chat", "-h": "--help", "-y": "--yes"}.get(
            word, word
        ).partition("=")
        option = OPTIONS.get(name[2:].lower()) if name.startswith("--") else None
        if not option:
            if re.fullmatch(r"--[a-zA-Z][\w-]*", name):
                raise Refusal(f"{name} is not an option.{did_you_mean(name[2:], OPTIONS, '--')}")
            words.append(word)
            continue
        if option.value and not equals:
            if not rest:
                raise Refusal(f"{name} needs a value.", f"{name} {option.value}")
            value = rest.pop()
        options.setdefault(name[2:].lower(), []).append(value)
    return Invocation(
        "/" + (" ".join(words).lstrip("/") or "help"), options, from_cli=True, folder=folder
    )
