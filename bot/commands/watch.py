"""/watch: takes a link, and words such as "under 40", as the options that they stand for."""

import re

from msgspec.structs import replace

from bot.addresses import with_scheme
from bot.commands import scheduling, tasks
from bot.commands.probe_options import FROM_LINK
from bot.commands.records import Args, Caller, Result
from bot.errors import Refusal
from bot.jobs.options import SCHEDULE
from bot.lazy_regex import lazy_regex
from scheduler import ScheduleError, is_schedule, read_line

USUAL_SCHEDULE = "every 1h"

_LINK = lazy_regex(
    r"(?i)(?<!\S)[<\"'“‘]?(https?://[^\s<>\"“”]+|www\.[\w-]+\.[^\s<>\"“”]+"
    r"|(?:[a-z\d-]+\.)+(?:com|org|net|io|dev|app|gov|edu|info|shop|co|uk|de|fr|es|it|nl|eu|ca|au|jp)"
    r"(?:/[^\s<>\"“”]*)?(?![\w.-]))[>\"'”’]?"
)
_AMOUNT = (
    r"\s*((?:[a-z]{0,2}[$€£¥₹]\s?)?[-−]?\.?\d(?:[\d.,'’]*\d| \d{3})*[km]?)"
    r"(?:\s?(?:[$€£¥₹%]|(?:euros?|dollars?|bucks|pounds?|eur|usd|gbp|chf|kr|zł)\b))?"
)
_MOVES = r"(?:\b(?:drops?|falls?|dips?|rises?|climbs?)\s+)?"
# By its option: the words for it, with a group for its value unless that is fixed.
_WISHES = (
    ("below", rf"{_MOVES}(?:\b(?:under|below|(?:less|lower|cheaper) than)|<){_AMOUNT}", ""),
    ("above", rf"{_MOVES}(?:\b(?:over|above|exceeds?|(?:more|higher) than)|>){_AMOUNT}", ""),
    ("stock", r"\b(?:out of stock|sold out|sells out)\b", "out"),
    ("stock", r"\b(?:(?:back )?in[ -]stock|restock(?:ed|s)?|available again)\b", "in"),
    ("price", r"\b(?:price|costs?)\b", ""),
)
_FILLER = set(
    """a about again alert an and any anything as at becomes by change changed changes check
    comes for get gets goes has if is it its kindly know let me message notify number of on once or
    page ping please s site something soon tell that the there this to until us value warn watch
    when whenever""".split()  # noqa: SIM905
)
_OUTAGE = {"down", "up", "back", "my", "offline", "online", "website"}  # any probe tells of these


def add(caller: Caller, args: Args) -> Result:
    if "probe" not in args and (link := _LINK.search(args.text)):
        url, rest = _url_of(link), f"{args.text[: link.start()]} {args.text[link.end() :]}".strip()
        before = args.text[: link.start()]
        is_first = not before or is_schedule(before, caller.store.now, caller.config.timezone)
        if is_first or _is_enough(caller, rest):
            args.text = ""  # all of it is read again
            return _with_probe(caller, args, url, rest)
    if "probe" in args:
        if asked := scheduling.settle(caller, args, tasks.STYLES["watch"]):
            return asked
        _take_wishes(caller, args)
        if not any(name in args for name in (*SCHEDULE, scheduling.READING)):
            args.schedule = USUAL_SCHEDULE
    return tasks.add(caller, args)


def _url_of(link: re.Match[str]) -> str:
    url = link[1].rstrip(".,;:!?'’")
    url = url[:-1] if url.endswith(")") and "(" not in url else url
    return with_scheme(url)


def _with_probe(caller: Caller, args: Args, url: str, rest: str) -> Result:
    """Run /watch again with the link as its probe, since `rest` may hold a schedule and options."""
    options = {name: given for name, given in args.options.items() if name != "prompt"}
    options |= {"probe": [url], FROM_LINK: [""]}
    if "prompt" in args and scheduling.READING in args:  # the agent gave its time apart
        invocation = replace(args.invocation, options=options | {"prompt": [rest]})
        return caller.execute(caller, invocation)
    # Without the `--`, a prompt that begins with "list" or "show" would be taken for that command.
    is_plain = not (args.schedule or re.match(r"[-—–]", rest) or _text_of(caller, rest) != rest)
    line = f"/{args.command} {'--' if is_plain else args.schedule} {rest}"
    return caller.execute(caller, replace(args.invocation, line=line, options=options))


def _is_enough(caller: Caller, words: str) -> bool:
    """Whether a sentence that holds a link can do without the model."""
    wishes = _wishes(caller, _text_of(caller, words))
    return wishes is not None and bool(wishes or not _has_model(caller))


def _take_wishes(caller: Caller, args: Args) -> None:
    """Replace the text with options, if they say all that it does."""
    wishes = _wishes(caller, args.text)
    if wishes or (wishes is not None and FROM_LINK in args):
        args.options = {name: [value] for name, value in wishes.items()} | args.options
        args.text = ""


def _wishes(caller: Caller, text: str) -> dict[str, str] | None:
    """The options that the words stand for, or None if they say more than options can."""
    wishes, rest = {}, text.lower()
    if len(rest) > 300:
        return None
    for name, pattern, value in _WISHES:
        if name not in wishes and (found := re.search(pattern, rest)):
            wishes[name] = found[1].replace("m", "M") if found.groups() else value
            rest = f"{rest[: found.start()]} {rest[found.end() :]}"
    words = set(re.findall(r"\w+", rest))
    # Two lines are always "or", and a line with the stock is always "and".
    is_either = "or" in words and "stock" in wishes
    is_band = "and" in words and {"below", "above"} <= wishes.keys()
    known = _FILLER if _has_model(caller) else _FILLER | _OUTAGE
    return wishes if words <= known and not (is_either or is_band) else None


def _text_of(caller: Caller, words: str) -> str:
    """The words without their schedule. One that is wrong is left for `/watch` to refuse."""
    try:
        parsed = read_line(words, caller.store.now, caller.config.timezone, tasks.STYLES["watch"])
    except ScheduleError:
        return ""
    return parsed.readings[0].text if parsed else words


def _has_model(caller: Caller) -> bool:
    try:
        caller.require_model()
    except Refusal:
        return False
    return True
