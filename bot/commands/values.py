"""Reads the values that people type: amounts, authorities, folders, schedules."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from bot.authority import Authority
from bot.chat_settings import zone_of
from bot.commands.options import OPTIONS
from bot.commands.records import Args, Caller
from bot.errors import Refusal, did_you_mean
from bot.jobs.options import SCHEDULE
from bot.jobs.recurring.settings import RecurringSettings
from bot.markup import shorten
from scheduler import (
    Once,
    Reading,
    Schedule,
    ScheduleError,
    parse_at,
    parse_cron,
    parse_every,
    zone_in,
)

READING = "reading"  # an option that no one can type: the schedule as it was read, in JSON

_AUTHORITIES = {level.value: level for level in Authority}
_AUTHORITIES |= {"readonly": Authority.READ_ONLY, "everything": Authority.YOLO}
_NUMBER = r"(?:[0-9]{1,3}(?:[,_][0-9]{3}){1,3}|[0-9]{1,12})"


@contextmanager
def example_on_error(example: str, prefix: str = "") -> Iterator[None]:
    """Turn an error in reading a value into a refusal that shows a correct example."""
    try:
        yield
    except (Refusal, ScheduleError) as error:
        raise Refusal(prefix + error.cause, example) from None


def option[T](args: Args, name: str, read: Callable[[str], T]) -> T:
    typed, usual = args.value(name), OPTIONS[name].value
    with example_on_error("" if typed == usual else f"--{name} {usual}", f"--{name}: "):
        return read(typed)


def whole_number(typed: str) -> int:
    found = re.fullmatch(rf"({_NUMBER}(?:\.[0-9]+(?=[km]))?)([km]?)", typed.strip().lower())
    if not found:
        raise Refusal(f"“{shorten(typed, 40)}” is not a whole number.")
    return round(float(re.sub("[,_]", "", found[1])) * {"k": 1000, "m": 10**6}.get(found[2], 1))


def positive_number(typed: str) -> int:
    if not (number := whole_number(typed)):
        raise Refusal("It must be 1 or more.")
    return number


def usd(typed: str) -> float:
    if not (found := re.fullmatch(rf"\$?({_NUMBER}(?:\.[0-9]+)?|\.[0-9]+)\$?", typed.strip())):
        raise Refusal(f"“{shorten(typed, 40)}” is not an amount in dollars, such as 2.50.")
    return float(re.sub("[,_]", "", found[1]))


def budget_usd(typed: str) -> float:
    if not (amount := usd(typed)):
        raise Refusal("It must be more than 0.")
    return amount


def one_of(*known: str) -> Callable[[str], str]:
    def read(typed: str) -> str:
        if (word := typed.strip().lower()) not in known:
            choices = (", " if len(known) > 2 else " or ").join(known)
            hint = did_you_mean(shorten(word, 40), known) or f" Use {choices}."
            raise Refusal(f"“{shorten(typed, 40)}” is not one of the choices.{hint}")
        return word

    return read


def authority(caller: Caller, typed: str, example: str = "/authority safe") -> Authority:
    if not (level := _AUTHORITIES.get(re.sub(r"[\s_–—]", "-", typed.strip().lower()))):
        cause = f"“{shorten(typed, 40)}” is not an authority. Use read-only, safe or yolo."
        raise Refusal(cause, example)
    if not caller.origin.ceiling.covers(level):
        caller.require_owner("give more than safe")
    return level


def folder(caller: Caller, args: Args, typed: str) -> str:
    caller.require_owner("choose a workspace")
    example = "/workspace ~/code/site"
    try:
        path = Path(args.invocation.folder) / Path(typed.strip().strip("\"'“”‘’`")).expanduser()
        is_folder = path.is_dir()
    except OSError, RuntimeError, ValueError:
        is_folder = False
    if not is_folder or not path.is_absolute():
        how = "Make it first" if typed.lstrip("\"'“‘`")[:1] in "/~" else "Give its whole path"
        raise Refusal(f"{shorten(typed, 200)} is not a folder. {how}.", example)
    path, home = path.resolve(), caller.config.home
    if Path.home().is_relative_to(path):
        raise Refusal("That would give the sandbox your whole home. Pick a folder in it.", example)
    if any(path.is_relative_to(own.resolve()) for own in (home.config, home.data)):
        raise Refusal("keepat's own folder cannot be a workspace.", example)
    return str(path)


def reading(args: Args) -> Reading | None:
    return msgspec.json.decode(args.value(READING), type=Reading) if READING in args else None


def schedule(
    caller: Caller, args: Args, settings: RecurringSettings, *, bare_minutes: bool = False
) -> Schedule | None:
    """The schedule of an option, or the one that `scheduling.settle` found, with its limits."""
    now, zone, shell = caller.store.now, zone_of(caller.config, settings), args.invocation.from_cli
    readers: dict[str, Callable[[str], Schedule]] = {
        "every": lambda text: parse_every(text, zone, now, shell=shell, bare_minutes=bare_minutes),
        "cron": lambda text: parse_cron(text, zone, now, shell=shell),
        "at": lambda text: parse_at(text, zone, now),
    }
    given = [name for name in SCHEDULE if name in args]
    if len(given) + (READING in args) > 1:
        raise Refusal("Give one schedule, not two.", f"/{args.command} every 2h PROMPT")
    if given:
        return option(args, given[0], readers[given[0]])
    if not (found := reading(args)):
        return None
    if (found.until and "until" in args) or (found.runs and "max-runs" in args):
        raise Refusal("Give its end once: in words, or as an option.")
    last = found.schedule.at if isinstance(found.schedule, Once) else found.until
    if 0 < last <= now:
        raise Refusal("That time has passed since I asked. Send the command again.")
    settings.until, settings.max_runs = (
        found.until or settings.until,
        found.runs or settings.max_runs,
    )
    if (named := zone_in(found.schedule, zone)) != zone:
        settings.zone = named
    return found.schedule
