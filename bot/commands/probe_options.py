"""Reads the options that make or change a job's probes."""

import re

from msgspec.structs import replace

from bot.addresses import is_url
from bot.commands import values
from bot.commands.records import Args, Caller
from bot.errors import Refusal
from bot.jobs.options import PROBE
from bot.jobs.watch.probes import PROBE_LIMIT
from bot.markup import shorten
from bot.secrets import REDACTED
from bot.store import Condition, History, Job, Probe, ProbeRules, ProbeState
lazy from bot.pages.ignored import check_ignore, is_field, is_selector
lazy from bot.pages.numbers import lone_number
lazy from bot.pages.selectors import check_select
lazy from bot.tools.probe import is_plainly_private

FROM_LINK = "from-link"  # an option that only /watch sets: the probe is the link in its text
MAX_IGNORES, MAX_HEADERS = 50, 20
_HEADER = re.compile(r"\s*([\w!#$%&'*+.^`|~-]+)\s*:\s*(\S[^\r\n\0]{0,8000}?)\s*", re.ASCII)


def apply(caller: Caller, args: Args, job: Job) -> bool:
    """Returns whether a probe now needs a first look."""
    store, given = caller.store, [name for name in PROBE if name in args and name != "probe"]
    if "probe" in args:
        _replace_probes(caller, args, job)
    if not given:
        return "probe" in args
    probes = store.probes.of(job.id)
    single = next((name for name in given if name != "ignore"), None)
    if not probes or (single and len(probes) > 1):
        example = "--probe https://example.com --select .price"
        raise Refusal(f"--{single or 'ignore'} goes with one --probe.", example)
    for probe in probes:
        _change(args, probe)
        store.probes.save(probe)
    return any(probe.snapshot is None for probe in probes)


def _replace_probes(caller: Caller, args: Args, job: Job) -> None:
    store, targets = caller.store, dict.fromkeys(map(str.strip, args.options["probe"]))
    if len(targets) > PROBE_LIMIT:
        raise Refusal(f"A job can have {PROBE_LIMIT} probes.")
    for old in store.probes.of(job.id):
        store.probes.remove(old)
    rules = ProbeRules(from_link=FROM_LINK in args)
    for target in targets:
        if is_url(target) and is_plainly_private(caller.config, target):
            caller.require_owner("probe a private address")
        store.probes.add(Probe(job=job.id, target=target, by_person=True, rules=rules))


def _change(args: Args, probe: Probe) -> None:
    """The snapshot is dropped if the probe is now read differently. An ignored pattern keeps it,
    because patterns are applied to the snapshot too."""
    before, rules = _how_it_is_read(probe), probe.rules
    if "select" in args:
        probe.selector, probe.history = _unless_none(args.value("select")), History()
        if probe.selector:
            check_select(probe.selector)
    if "header" in args and not is_url(probe.target):
        raise Refusal("--header goes with a URL.")
    probe.rules = replace(
        rules,
        ignore=_ignores(args, rules.ignore),
        from_link=rules.from_link
        and not {"select", "below", "above", "stock"} & args.options.keys(),
        headers=_headers(args, rules.headers),
        price_only=rules.price_only or "price" in args,
        condition=_condition(args, rules.condition),
    )
    probe.revision += 1
    if _how_it_is_read(probe) != before:
        probe.snapshot, probe.state = None, ProbeState(offered=probe.state.offered)


def _how_it_is_read(probe: Probe) -> tuple[object, ...]:
    rules, removed = (
        probe.rules,
        [each for each in probe.rules.ignore if is_selector(each) or is_field(each)],
    )
    return probe.selector, probe.view.aspect, rules.condition, rules.headers, removed


def _unless_none(typed: str) -> str:
    return "" if typed.strip().lower() == "none" else typed.strip()


def _ignores(args: Args, ignores: tuple[str, ...]) -> tuple[str, ...]:
    for typed in args.options.get("ignore", ()):
        check_ignore(typed)
        ignores = (*ignores, ignore) if (ignore := _unless_none(typed)) else ()
    if len(ignores := tuple(dict.fromkeys(ignores))) > MAX_IGNORES:
        raise Refusal(f"A probe can ignore {MAX_IGNORES} parts.", "--ignore none")
    return ignores


def _headers(args: Args, headers: dict[str, str]) -> dict[str, str]:
    """No refusal repeats what was typed, since that may be a secret."""
    example = "--header 'Authorization: Bearer TOKEN'"
    for typed in args.options.get("header", ()):
        if not _unless_none(typed):
            headers = {}
        elif not (found := _HEADER.fullmatch(typed)):
            raise Refusal("--header takes a name, a colon and a value, all in quotes.", example)
        elif REDACTED in typed:
            raise Refusal("That is one of keepat's own secrets, which it sends to nobody else.")
        else:
            others = {name: v for name, v in headers.items() if name.lower() != found[1].lower()}
            headers = others | {found[1]: found[2]}
    if len(headers) > MAX_HEADERS:
        raise Refusal(f"A probe can send {MAX_HEADERS} headers.", "--header none")
    return headers


def _condition(args: Args, condition: Condition) -> Condition:
    lines = {name: values.option(args, name, _line) for name in ("below", "above") if name in args}
    condition = replace(condition, **lines)
    if "stock" in args:
        wanted = values.option(args, "stock", values.one_of("in", "out", "none"))
        condition = replace(condition, in_stock={"in": True, "out": False}.get(wanted))
    if (
        condition.below is not None
        and condition.above is not None
        and condition.below > condition.above
    ):
        raise Refusal("--below must be the lower line.", "--below 40 --above 60")
    return condition


def _line(typed: str) -> float | None:
    if (number := lone_number(typed).number) is None and _unless_none(typed):
        raise Refusal(f"“{shorten(typed, 40)}” is not a number.")
    return number
