"""The lines on a job's card that describe its probes, with the chart of a number's history."""

import re

from bot.markup import code, escape, shorten
from bot.readings import Trouble, format_amount
from bot.store import History, Job, Probe, Store

CHART_SIZE = 24
_BARS = "▁▂▃▄▅▆▇█"


def name_of(probe: Probe) -> str:
    target = without_login(probe.target)
    return shorten(f"{target} → {probe.selector}" if probe.selector else target, 200)


def without_login(text: str) -> str:
    return re.sub(r"(?i)(https?://)[^\s/@]+@", r"\1", text)


def probe_lines(store: Store, job: Job) -> list[str]:
    lines = []
    for probe in store.probes.of(job.id):
        health = probe.state.health
        trouble = health.told and ("down" if health.told is Trouble.DOWN else "blind")
        terms = " · ".join(shorten(term, 80) for term in probe.terms)
        lines += [
            f"Probe: {code(name_of(probe))}{f' ({trouble})' if trouble else ''}",
            escape(terms[:1].upper() + terms[1:]),
            escape(shorten(without_login(health.problem), 200)) if trouble else "",
            escape(_chart(probe.history)),
        ]
    return [line for line in lines if line]


def _chart(history: History) -> str:
    """A bar for each of the latest values that it has had."""
    if not (values := history.values[-CHART_SIZE:]):
        return ""
    low, span = min(values), max(values) - min(values)
    bars = "".join(_BARS[round((value - low) / span * 7) if span else 3] for value in values)
    now, lowest, highest = (
        format_amount(each, history.currency)
        for each in (values[-1], history.lowest, history.highest)
    )
    return f"{bars} now {now} · lowest {lowest} · highest {highest}"
